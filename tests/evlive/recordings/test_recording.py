from dataclasses import replace

import cv2
import numpy as np
import pytest

import evlive
from evlive.packets import Frame, join_events
from evlive.recordings.reader import Stream
from evlive.recordings.recording import Recording
from tests.support.files import SIZE, events_in, filmed, frames_in, pngs, psnr, read, stereo, write


def changed(change):
    return [change(each) if isinstance(each, Frame) else each for each in filmed(frames=3)]


def results(path, **options):
    return np.array([frame.image for frame in evlive.upscale(path, **options)])


@pytest.fixture
def plain(tmp_path):
    return results(write(tmp_path / "plain.aedat4", filmed(frames=3)))


@pytest.mark.parametrize("name", ["TAKE.AEDAT4", "prise d'été 事件.aedat4", "take.aedat"])
def test_any_name_opens(tmp_path, plain, name):
    assert (results(write(tmp_path / name, filmed(frames=3))) == plain).all()


@pytest.mark.parametrize("factor", [4, 16, 256, 257])
def test_sixteen_bits_give_what_eight_do(tmp_path, plain, factor):
    deep = changed(lambda frame: replace(frame, image=frame.image.astype(np.uint16) * factor))
    assert (results(write(tmp_path / "deep.aedat4", deep)) == plain).all()


def test_colour_has_its_luma_super_resolved_and_keeps_its_hue(tmp_path, plain):
    def tinted(frame):
        planes = [frame.image, np.full_like(frame.image, 138), np.full_like(frame.image, 120)]
        return replace(frame, image=cv2.cvtColor(cv2.merge(planes), cv2.COLOR_YCrCb2BGR))

    luma, red, blue = cv2.split(
        cv2.cvtColor(
            results(write(tmp_path / "colour.aedat4", changed(tinted)))[-1], cv2.COLOR_BGR2YCrCb
        )
    )
    assert psnr(luma, plain[-1]) > 45
    assert (np.median(red), np.median(blue)) == (138, 120)


def test_a_cropped_odd_frame_shows_its_part_of_the_whole(tmp_path, plain):
    cropped = changed(lambda frame: replace(frame, image=frame.image[4:45, 8:59], position=(8, 4)))
    images = results(write(tmp_path / "cropped.aedat4", cropped))
    assert images.shape == (3, 164, 204)
    assert psnr(images[0], plain[0, 16:180, 32:236], 32) > 45


@pytest.mark.parametrize("size", [(1, 1), (5, 3), (33, 70)])
@pytest.mark.parametrize("model", ["evtexture++", "efsr-net"])
def test_any_resolution_works(tmp_path, size, model):
    path = write(tmp_path / "a.aedat4", filmed(frames=2, size=size), size)
    assert results(path, model=model).shape == (2, 4 * size[1], 4 * size[0])


def test_exposure_rate_and_size_may_change(tmp_path):
    packets = filmed(frames=6)
    packets[0], packets[4] = (
        replace(packets[0], exposure_us=0),
        replace(packets[4], exposure_us=30_000),
    )
    packets[10] = replace(packets[10], image=packets[10].image[:30, :40])
    del packets[6]
    frames = list(evlive.upscale(write(tmp_path / "a.aedat4", packets)))
    assert [each.exposure_us for each in frames] == [0, 10_000, 30_000, 10_000, 10_000]
    assert all(
        psnr(
            cv2.resize(each.image, each.original.size, interpolation=cv2.INTER_AREA),
            each.original.image,
        )
        > 33
        for each in frames
    )


def test_frames_without_events_work_and_say_so(app, tmp_path):
    path = write(tmp_path / "a.aedat4", frames_in(filmed()))
    assert "no events" in app("export", path, "-o", tmp_path / "out").ok().err
    assert len(pngs(tmp_path / "out")) == 8


def test_each_segment_of_a_reset_clock_keeps_its_own_events(tmp_path):
    before, after = filmed(frames=4, first=2), filmed(frames=4, first=0)
    path = write(tmp_path / "a.aedat4", before + after)
    frames, events, notices = read(path)
    assert len(frames) == 8 and "reset" in notices
    assert events.tolist() == join_events([events_in(before), events_in(after)]).tolist()
    with Recording(path) as recording:
        assert recording.duration_us == 8 * 40_000


def test_a_seek_reads_only_what_it_needs(tmp_path, monkeypatch):
    with Recording(write(tmp_path / "a.aedat4", filmed(frames=60))) as recording:
        reads, body = [], recording.reader.body
        monkeypatch.setattr(
            recording.reader, "body", lambda entry: reads.append(entry) or body(entry)
        )
        assert [each.number for each in frames_in(recording.packets(50, 52))] == [50, 51]
    assert len(reads) < 15


def test_a_stereo_file_names_its_cameras_and_lets_the_user_choose(app, tmp_path):
    path = stereo(tmp_path / "a.aedat4")
    app("export", path, "-o", tmp_path / "out").refused("DAVIS346_L1", "DAVIS346_R2", "--camera")
    app("export", path, "-o", tmp_path / "out", "--camera", "R2").ok()
    assert len(pngs(tmp_path / "out")) == 3
    assert len(read(path, "DAVIS346_L1")[0]) == 2


@pytest.mark.parametrize(
    "events",
    [
        Stream(0, "EVTS", "events", "DVXplorer_1", SIZE),
        Stream(0, "EVTS", "events", "A_1", (640, 480)),
    ],
)
def test_different_sensors_are_refused(app, tmp_path, events):
    path = write(
        tmp_path / "a.aedat4",
        filmed(frames=1),
        streams=[events, Stream(1, "FRME", "frames", "A_1", SIZE)],
    )
    app("export", path, "-o", tmp_path / "out").refused("different sensors")


def test_no_frames_a_folder_and_a_missing_file_are_refused(app, tmp_path):
    only_events = write(tmp_path / "a.aedat4", [events_in(filmed())])
    (tmp_path / "empty").mkdir()
    for path, cause in (
        (only_events, "no frames"),
        (tmp_path / "empty", "folder"),
        (tmp_path / "b.aedat4", "does not exist"),
    ):
        app("export", path, "-o", tmp_path / "out").refused(cause)
        app(path).refused(cause)
    assert not (tmp_path / "out").exists()
