"""What holds for every format."""

import os
import random
import shutil

import numpy as np
import pytest

import evlive
from evlive.errors import EvliveError
from evlive.recordings import cache, scanning
from evlive.recordings.columns import arrays, text
from evlive.recordings.formats import open_reader
from evlive.recordings.recording import Recording
from evlive.recordings.summary import summarise
from tests.support.bags import LENS
from tests.support.files import SIZE, events_in, frames_in, pngs, shared
from tests.support.formats import (
    WITHOUT_EXPOSURE,
    WITHOUT_IMU,
    WRITERS,
    assert_is,
    everything,
    take,
)


@pytest.fixture(scope="module", params=WRITERS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def written(name, tmp_path_factory):
    """Without a suffix, so that only its content tells what it is."""
    return WRITERS[name](tmp_path_factory.mktemp(name) / "take", take(), SIZE)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that a short take has many."""
    monkeypatch.setattr(scanning, "BATCH_BYTES", 10_000)
    monkeypatch.setattr(arrays, "BLOCK_ROWS", 700)
    monkeypatch.setattr(text, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr("evlive.recordings.aedat2.BLOCK_BYTES", 8 * 1001)
    monkeypatch.setattr("evlive.recordings.ros.sqlite_file.BATCH_BYTES", 10_000)


def test_it_gives_back_what_was_written(name, written):
    found = everything(written)
    assert_is(found, take(), name not in WITHOUT_EXPOSURE, name not in WITHOUT_IMU)
    assert "took the times" in found[3] if name == "reblur" else not found[3]


@pytest.fixture(scope="module")
def expected_images(tmp_path_factory):
    return images_of(WRITERS["aedat4"](tmp_path_factory.mktemp("a") / "a.aedat4", take(), SIZE))


def images_of(path, **options):
    return np.array([each.image for each in evlive.upscale(path, "edi", 2, **options)])


def test_it_gives_the_same_images(name, written, expected_images):
    stated = {"exposure": 10, "event_offset": 0} if name in WITHOUT_EXPOSURE else {}
    assert np.array_equal(images_of(written, **stated), expected_images)


def test_a_seek_gives_the_events_that_playing_does(written):
    with Recording(written) as recording:
        played, sought = (list(recording.packets(first, 5)) for first in (0, 4))
    assert [each.number for each in frames_in(sought)] == [4]
    events = events_in(sought).tolist()
    assert len(events) > 500 and events == events_in(played).tolist()[-len(events) :]


def test_info_counts_what_it_holds(app, written):
    log = app("info", written).ok().out
    assert f"{len(events_in(take())):,} events" in log and "6 frames, 64x48" in log
    assert "no damage found" in log


def test_the_first_pass_is_not_repeated_until_the_file_changes(name, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MIN_CACHED_BYTES", 0)
    path = WRITERS[name](tmp_path / "take", take(), SIZE)
    if name == "aedat4":
        os.truncate(path, path.stat().st_size - 10)  # which leaves it without an index

    def fractions():
        shown = []
        assert_is(
            everything(path, progress=shown.append), take(), name not in WITHOUT_EXPOSURE, False
        )
        return shown

    assert fractions() and not fractions()
    with open_reader(path) as reader:
        os.utime(reader.files[0], (1, 1))
    assert fractions()


def test_a_file_without_frames_says_what_it_holds(app, name, tmp_path):
    events = [each for each in take() if isinstance(each, np.ndarray)]
    path = WRITERS[name](tmp_path / "take", events, SIZE)
    outcome = app("export", path, "-o", tmp_path / "out")
    outcome.refused("no frames", f"{len(events_in(events)):,} events")


def test_cuts_and_flips_give_valid_data_or_one_error(written, tmp_path):
    chance = random.Random(0)
    case = shutil.copytree(written, tmp_path / "case") if written.is_dir() else tmp_path / "case"
    originals = {case / each.name: each for each in written.glob("*.*")} or {case: written}
    for _ in range(12):
        target = chance.choice(sorted(originals))
        data = bytearray(originals[target].read_bytes())
        for _ in range(chance.randint(0, 4)):
            data[chance.randrange(len(data))] = chance.randrange(256)
        target.write_bytes(data[: chance.choice([None, chance.randrange(len(data))])])
        try:
            with open_reader(case) as reader:
                summarise(reader)
            frames, events, _, _ = everything(case)
        except EvliveError as error:
            assert "\n" not in str(error)
        else:
            assert all(each.image.dtype == np.uint8 for each in frames)
            assert ((events["x"] >= 0) & (events["y"] >= 0) & (events["polarity"] < 2)).all()
        shutil.copy(originals[target], target)


@pytest.mark.parametrize("kind", ["aedat2", "aedat3", "bag", "mcap-libcaer"])
def test_a_cut_file_gives_its_start_and_says_so(tmp_path, kind):
    path = WRITERS[kind](tmp_path / "take", take(), SIZE)
    os.truncate(path, path.stat().st_size * 6 // 10 | 1)
    frames, events, _, log = everything(path)
    assert 2 < len(frames) < 6 and "the data ends at byte" in log
    assert len(events) > 1000 and events.tolist() == events_in(take()).tolist()[: len(events)]


@pytest.mark.parametrize("kind", ["bag", "db3", "text"])
def test_the_lens_in_a_file_serves_undistort_and_the_outputs(app, tmp_path, kind):
    path = WRITERS[kind](tmp_path / "take", take(), SIZE)
    with Recording(path) as recording:
        lens = recording.info.lens
    assert (*lens.focal, *lens.centre, *lens.coefficients) == LENS
    for folder, options in ("bent", []), ("straight", ["--undistort"]):
        app("export", path, "-o", tmp_path / folder, "--model", "bicubic", *options).ok()
    assert not np.array_equal(pngs(tmp_path / "bent")[0], pngs(tmp_path / "straight")[0])


@pytest.mark.parametrize(
    ("kind", "inside"),
    [
        ("text", "events.txt"),
        ("text", "images"),
        ("text", "images/frame_00000001.png"),
        ("evreal", "images.npy"),
        ("db3", "metadata.yaml"),
        ("db3", "take.db3"),
    ],
)
def test_a_file_inside_a_folder_stands_for_it(tmp_path, kind, inside):
    folder = WRITERS[kind](tmp_path / "take", take(), SIZE)
    assert_is(everything(folder / inside), take(), kind not in WITHOUT_EXPOSURE, False)


def test_slider_depth_plays():
    with Recording(shared("formats/slider_depth")) as recording:
        assert (recording.frame_count, recording.info.size) == (87, (240, 180))
        assert recording.info.lens.focal == (335.419462958, 335.352935612)
        assert events_in(recording.everything())[:2].tolist() == [
            (3811, 96, 133, 0),
            (3820, 127, 171, 0),
        ]
    assert len(list(evlive.upscale(shared("formats/slider_depth"), duration=0.15))) == 4


@pytest.mark.parametrize(
    ("sample", "holds"),
    [
        ("IMU_translBoxes.aedat", "162,771 events, 4,833 IMU samples"),
        ("test_events_1.bag", "encoded as evt3"),
        ("test_events_2", "571,266 events"),
        ("test_data_libcaer_rollover", "334,331 events"),
    ],
)
def test_real_files_without_frames_say_what_they_hold(app, tmp_path, sample, holds):
    app("export", shared(f"formats/{sample}"), "-o", tmp_path / "out").refused("no frames", holds)
