import aedat
import dv_processing as dv
import numpy as np
import pytest

import evlive
from evlive.recordings.aedat4.reader import AedatFile
from tests.support import formats
from tests.support.files import (
    SIZE,
    events_in,
    filmed,
    read,
    shared,
    write,
)


def test_an_aedat4_export_keeps_every_stream_and_adds_one(export, app, tmp_path):
    source, out = shared("recordings/street.aedat4"), tmp_path / "out.aedat4"
    export(out, source=source).ok()
    with AedatFile(source) as old, AedatFile(out) as new:
        assert old.header.streams.items() < new.header.streams.items()
        assert [new.body(each) for each in new.entries if each["stream"] < 4] == list(
            map(old.body, old.entries)
        )
    theirs, expected = dv.io.MonoCameraRecording(str(out)), list(evlive.upscale(source))
    added = list(iter(lambda: theirs.getNextFrame("super_resolved"), None))
    assert [(each.timestamp, each.image.tobytes()) for each in added] == [
        (each.timestamp_us, each.image.tobytes()) for each in expected
    ]
    assert sum("frame" in packet for packet in aedat.Decoder(out)) == 8
    assert "made by evtexture++ live x4" in app("info", out).out
    assert np.array_equal(
        [each.image for each in evlive.upscale(out)], [each.image for each in expected]
    )


def test_a_range_of_an_aedat4_holds_its_frames_and_their_events(export, take, tmp_path):
    export(tmp_path / "out.aedat4", "--start", 0.12, "--duration", 0.08, "--model", "bicubic").ok()
    frames, events, _ = read(tmp_path / "out.aedat4")
    assert [each.timestamp_us for each in frames] == [
        each.timestamp_us for each in read(take)[0][3:5]
    ]
    assert (
        events["timestamp"][0] < frames[0].timestamp_us
        and events["timestamp"][-1] > frames[-1].middle_us
    )


def test_a_plain_copy_opens_in_dv_and_holds_all_that_was_recorded(export, tmp_path):
    source = shared("recordings/street.aedat4")
    export(tmp_path / "a.aedat4", "--plain", source=source).ok()

    def contents(path):
        file = dv.io.MonoCameraRecording(str(path))
        frames = [
            (each.timestamp, each.exposure, each.image.tobytes())
            for each in iter(file.getNextFrame, None)
        ]
        events = np.concatenate([each.numpy() for each in iter(file.getNextEventBatch, None)])
        imu = [
            (each.timestamp, each.gyroscopeX)
            for batch in iter(file.getNextImuBatch, None)
            for each in batch
        ]
        return file.getCameraName(), sorted(file.getStreamNames()), frames, events.tolist(), imu

    assert contents(tmp_path / "a.aedat4") == contents(source)


def test_a_plain_copy_needs_no_options_to_give_the_same_pictures(export, take, tmp_path):
    faulty = filmed()
    for events in faulty[1::2]:
        events["polarity"] ^= 1
        events["timestamp"] += 9000
    source = write(tmp_path / "a.aedat4", faulty)
    export(
        tmp_path / "b.aedat4",
        "--plain",
        "--event-offset",
        9,
        "--polarity",
        "inverted",
        source=source,
    ).ok()
    assert read(tmp_path / "b.aedat4")[1].tolist() == read(take)[1].tolist()


@pytest.mark.parametrize("options", [["--plain"], ["--model", "bicubic"]])
@pytest.mark.parametrize("name", ["aedat2", "aedat3", "bag", "db3", "mvsec", "evreal", "text"])
def test_any_format_converts_to_a_file_that_dv_and_evlive_open(export, tmp_path, name, options):
    packets = formats.take()
    source = formats.WRITERS[name](tmp_path / "take", packets, SIZE)
    export(tmp_path / "a.aedat4", *options, source=source).ok()
    has = name not in formats.WITHOUT_EXPOSURE, name not in formats.WITHOUT_IMU
    formats.assert_is(formats.everything(tmp_path / "a.aedat4"), packets, *has)
    theirs = dv.io.MonoCameraRecording(str(tmp_path / "a.aedat4"))
    assert ("super_resolved" in theirs.getStreamNames()) == ("--plain" not in options)
    assert len(list(iter(theirs.getNextFrame, None))) == 6
    start_us, end_us = theirs.getTimeRange()
    assert len(theirs.getEventsTimeRange(start_us, end_us + 1)) == len(events_in(packets))


def test_a_file_inside_an_input_folder_is_never_replaced(export, tmp_path):
    folder = formats.WRITERS["text"](tmp_path / "take", formats.take(), SIZE)
    (tmp_path / "a.aedat4").hardlink_to(folder / "events.txt")
    for output in folder, tmp_path / "a.aedat4":
        export(output, "--overwrite", source=folder).refused("is an input")
