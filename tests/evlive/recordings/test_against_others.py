"""Our reader and writer, held against dv-processing and `aedat`."""

import aedat
import dv_processing as dv
import numpy as np
import pytest

from evlive.packets import IMU, TRIGGER, Frame, Readings
from evlive.recordings.aedat4.reader import AedatFile
from evlive.recordings.compression import NAMES
from tests.support.files import CAMERA, SIZE, events_in, filmed, frames_in, read, shared, write


def described(frames):
    return [
        (each.timestamp_us, each.exposure_us, each.position, each.image.tobytes())
        for each in frames
    ]


def by_dv(path):
    file = dv.io.MonoCameraRecording(str(path))
    frames = [
        Frame(
            each.image.copy(),
            each.timestamp,
            each.exposure.microseconds,
            (each.positionX, each.positionY),
        )
        for each in iter(file.getNextFrame, None)
    ]
    imu = [
        tuple(getattr(each, name) for name in IMU.names)
        for batch in iter(file.getNextImuBatch, None)
        for each in batch
    ]
    triggers = [
        (each.timestamp, each.type.value)
        for batch in iter(file.getNextTriggerBatch, None)
        for each in batch
    ]
    events = [
        each for batch in iter(file.getNextEventBatch, None) for each in batch.numpy().tolist()
    ]
    return described(frames), events, imu, triggers


def by_us(path):
    with AedatFile(path) as file:
        packets = [file.content(entry) for entry in file.entries]
    readings = [each.records for each in packets if isinstance(each, Readings)]
    imu, triggers = (
        [row for each in readings if each.dtype == kind for row in each.tolist()]
        for kind in (IMU, TRIGGER)
    )
    return described(frames_in(packets)), events_in(packets).tolist(), imu, triggers


def assert_aedat_agrees(path):
    packets, (frames, events, imu, triggers) = list(aedat.Decoder(path)), by_us(path)
    assert [each["frame"]["pixels"].tobytes() for each in packets if "frame" in each] == [
        each[3] for each in frames
    ]
    assert [
        row for each in packets if "events" in each for row in each["events"].tolist()
    ] == events
    assert sum(len(each.get("imus", ())) for each in packets) == len(imu)
    assert sum(len(each.get("triggers", ())) for each in packets) == len(triggers)


@pytest.mark.parametrize("name", ["cradle", "street"])
def test_real_recordings_read_as_in_the_other_readers(name):
    path = shared(f"recordings/{name}.aedat4")
    assert by_us(path) == by_dv(path)
    assert_aedat_agrees(path)


@pytest.mark.parametrize("compression", NAMES)
def test_the_others_read_what_we_write(tmp_path, compression):
    imu, triggers = (
        np.array([(5, *range(10)), (6, *range(1, 11))], IMU),
        np.array([(7, 0), (8, 9)], TRIGGER),
    )
    packets = [Readings(imu), Readings(triggers), *filmed(frames=3)]
    path = write(tmp_path / "ours.aedat4", packets, compression=compression)
    expected = (
        described(frames_in(packets)),
        events_in(packets).tolist(),
        imu.tolist(),
        triggers.tolist(),
    )
    assert by_dv(path) == by_us(path) == expected
    assert_aedat_agrees(path)
    second = frames_in(packets)[1].timestamp_us  # a range needs the index
    assert len(dv.io.MonoCameraRecording(str(path)).getFramesTimeRange(second, second + 1)) == 1


@pytest.mark.parametrize("compression", NAMES)
def test_we_read_what_dv_writes_under_any_stream_names(tmp_path, compression):
    config = dv.io.MonoCameraWriter.Config(CAMERA, dv.CompressionType.__members__[compression])
    config.addEventStream(SIZE, "dvs")
    config.addFrameStream(SIZE, "aps")
    writer, packets, store = (
        dv.io.MonoCameraWriter(str(tmp_path / "dv.aedat4"), config),
        filmed(frames=3),
        dv.EventStore(),
    )
    for frame in frames_in(packets):  # all the frames first, as converters write them
        writer.writeFrame(
            dv.Frame(
                frame.timestamp_us, frame.exposure_us, 0, 0, frame.image, dv.FrameSource.SENSOR
            ),
            "aps",
        )
    for event in events_in(packets).tolist():
        store.push_back(*event)
    writer.writeEvents(store, "dvs")
    del writer
    frames, events, notices = read(tmp_path / "dv.aedat4")
    assert (described(frames), events.tolist(), notices) == (
        described(frames_in(packets)),
        events_in(packets).tolist(),
        "",
    )
