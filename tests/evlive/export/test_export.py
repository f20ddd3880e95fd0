import csv
import shutil
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest

import evlive
from evlive.calibration_files.reading import read_lens
from evlive.engine.methods.bicubic import BicubicMethod
from evlive.export.job import ExportJob
from evlive.export.layout import Layout
from evlive.export.targets import Target
from evlive.recordings.recording import Recording
from tests.support.davis import Hardware
from tests.support.exports import (
    read_back,
    still,
)
from tests.support.files import (
    bicubic,
    filmed,
    frames_in,
    pngs,
    psnr,
    read,
    write,
)


def test_a_png_folder_has_every_frame_and_its_times_as_the_api_gives_them(export, take, tmp_path):
    export(tmp_path / "out").ok()
    frames = list(evlive.upscale(take, model="evtexture++", scale=4))
    assert np.array_equal(pngs(tmp_path / "out"), [each.image for each in frames])
    rows = list(csv.reader((tmp_path / "out/timestamps.csv").read_text().splitlines()))
    assert rows == [["file", "timestamp_us", "exposure_us"]] + [
        [f"{k:06}.png", str(each.timestamp_us), "10000"]
        for k, each in enumerate(frames_in(filmed()))
    ]
    assert len(list((tmp_path / "out").iterdir())) == 10


def test_a_range_side_by_side_shows_what_the_whole_export_does(export, take, tmp_path):
    export(tmp_path / "out", "--start", 0.08, "--duration", 0.12, "--layout", "side-by-side").ok()
    for image, frame in zip(pngs(tmp_path / "out"), list(evlive.upscale(take))[2:5], strict=True):
        assert (image[:, 256:] == frame.image).all() and (
            image[::4, :256:4] == frame.original.image
        ).all()
    export(tmp_path / "late", "--start", 5).refused("lasts 0.32 s")


def test_a_camera_is_a_source_and_loses_no_frame(app, desk, tmp_path):
    desk.append(Hardware("DAVIS240C"))
    options = "--camera", "davis240c", "--model", "bicubic", "--duration", 1.5
    app("export", *options, "-o", tmp_path / "out").ok()
    times = np.loadtxt(tmp_path / "out/timestamps.csv", delimiter=",", skiprows=1, usecols=1)
    assert set(np.diff(times)) == {40_000} and pngs(tmp_path / "out")[0].shape == (720, 960)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["out", "out-take.aedat4"]
    assert len(read(tmp_path / "out-take.aedat4")[0]) >= len(times)


def test_a_second_take_never_replaces_the_first(app, tmp_path):
    options = "--camera", "simulated", "--model", "bicubic", "--duration", 0.1, "--overwrite"
    assert "kept in" in app("export", *options, "-o", tmp_path / "a.mkv").ok().err
    first = (tmp_path / "a-take.aedat4").read_bytes()
    assert "a-take-2.aedat4" in app("export", *options, "-o", tmp_path / "a.mkv").ok().err
    assert (tmp_path / "a-take.aedat4").read_bytes() == first


@pytest.mark.parametrize(("name", "suffix"), [("png", ""), ("mkv", ".mkv")])
def test_many_inputs_go_on_after_a_bad_one_and_skip_those_done(app, take, tmp_path, name, suffix):
    inputs = [tmp_path / "x/a.aedat4", tmp_path / "bad.aedat4", tmp_path / "y/a.aedat4"]
    for path in inputs:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"" if path.stem == "bad" else take.read_bytes())
    words = "export", *inputs, "-o", tmp_path / "out", "--format", name, "--model", "bicubic"
    first = app(*words)
    assert first.status == 1 and "bad.aedat4 is empty" in first.err
    assert sorted(each.name for each in (tmp_path / "out").iterdir()) == [
        f"x-a{suffix}",
        f"y-a{suffix}",
    ]
    shutil.copy(take, inputs[1])
    second = app(*words).ok().err
    assert second.count("skipped") == 2 and second.count("wrote") == 1


def assert_shows(path, images, times_us):
    found, found_us = read_back(path)
    assert len(found) == len(images)
    if path.suffix in (".mp4", ".mkv"):
        assert found_us == pytest.approx(np.subtract(times_us, times_us[0]), abs=501)
    else:
        assert found_us == times_us
    if path.suffix == ".mp4":
        assert min(map(psnr, found, images)) > 35
    else:
        assert np.array_equal(found, images)


@pytest.mark.parametrize("fps", [None, 130])
def test_every_format_holds_the_apis_pictures_at_their_instants(quick, take, output, fps):
    quick(*output, *(["--fps", fps] if fps else [])).ok()
    results = list(evlive.upscale(take, "bicubic", fps=fps))
    assert len(results) == (37 if fps else 8)
    assert_shows(output[0], [each.image for each in results], [each.time_us for each in results])


def test_a_rate_goes_with_a_range_a_lens_and_two_sides(quick, take, output, lens_file):
    options = "--start", 0.08, "--duration", 0.12, "--calibration", lens_file, "--undistort"
    quick(*output, "--fps", 100, "--left", "bicubic", *options).ok()
    keywords = {"start": 0.08, "duration": 0.12, "calibration": lens_file, "undistort": True}
    measured = list(evlive.upscale(take, "bicubic", **keywords))
    results = list(evlive.upscale(take, "bicubic", fps=100, **keywords))
    lefts = [measured[each.original.number - 2].image for each in results]
    sides = [np.hstack([left, each.image]) for left, each in zip(lefts, results, strict=True)]
    assert_shows(output[0], sides, [measured[0].time_us + 10_000 * k for k in range(9)])


def test_slowing_stretches_only_a_videos_times(quick, output):
    quick(*output, "--slow", 4, "--duration", 0.12).ok()
    times_us = read_back(output[0])[1]
    step_us = 1e6 / (30 if output[0].suffix in (".mp4", ".mkv") else 120)
    assert np.diff(times_us) == pytest.approx([step_us] * 9, rel=0.03)


@pytest.mark.parametrize(
    ("options", "cause", "status"),
    [
        (["--fps", 1e6], "10000", 2),
        (["--slow", 1000], "give --fps too", 1),
        (["--fps", 2000], "at most 1000 frames a second", 1),
        (["--crop", "60,0,8,8"], "64x48", 1),
        (["--crop", "1,2,3"], "four whole numbers", 2),
        (["--levels", "90,20"], "black < white", 2),
        (["--left", "raw", "--label", "a"], "twice", 2),
        (["--plain"], "only .aedat4", 2),
        (["--format", "euroc"], "does not fit", 2),
    ],
)
def test_a_wrong_option_is_refused_and_leaves_nothing(quick, tmp_path, options, cause, status):
    quick(tmp_path / "a.mkv", *options).refused(cause, status=status)
    assert not any(tmp_path.iterdir())


def test_a_crop_has_its_pixels_its_levels_and_its_intrinsics(quick, take, tmp_path, lens_file):
    quick(tmp_path, "--crop", "10,6,21,15", "--levels", "0,127.5", "--calibration", lens_file).ok()
    whole = bicubic(read(take)[0][3].image).astype(int)
    assert np.array_equal(pngs(tmp_path)[3], np.minimum(2 * whole[24:84, 40:124], 255))
    lens = read_lens(tmp_path / "intrinsics.json")
    assert lens.size == (84, 60)
    assert lens.centre == pytest.approx((4 * 30.8 - 0.5 - 40, 4 * 25.6 - 0.5 - 24))


def test_fitted_levels_serve_both_sides_and_are_reported(quick, tmp_path):
    dark = [replace(each, image=each.image // 4) for each in frames_in(filmed(frames=2))]
    source = write(tmp_path / "a.aedat4", dark)
    said = quick(tmp_path / "a", "--left", "bicubic", "--levels", source=source).ok().err
    stated = said.partition("--levels ")[2].split()[0]
    quick(tmp_path / "b", "--levels", stated, source=source).ok()
    (image, _), (alone, _) = pngs(tmp_path / "a"), pngs(tmp_path / "b")
    assert np.array_equal(image, np.hstack([alone, alone])) and image.mean() > 100


def test_labels_mark_each_side_and_nothing_else(quick, tmp_path):
    ways = {
        "bare": [],
        "named": ["--labels"],
        "typed": ["--label", "Raw pixels", "--label", "Bicubic"],
    }
    for name, options in ways.items():
        quick(tmp_path / name, "--layout", "side-by-side", "--duration", 0.01, *options).ok()
    bare, named, typed = (pngs(tmp_path / name)[0] for name in ways)
    changed = bare != named
    assert changed[:, :256].any() and changed[:, 256:].any() and not changed[40:].any()
    assert np.array_equal(named, typed)


def test_labels_and_metadata_mark_the_interpolated_pictures_alone(quick, tmp_path):
    ways = {"named": ["--labels"], "typed": ["--label", "Bicubic"]}
    for name, options in ways.items():
        quick(tmp_path / name, "--fps", 50, "--duration", 0.05, *options).ok()
    named, typed = (pngs(tmp_path / name) for name in ways)
    assert list(map(np.array_equal, named, typed)) == [True, False, True]
    note = b"tEXtComment\0interpolated, not measured"
    paths = sorted((tmp_path / "typed").glob("*.png"))
    assert [note in each.read_bytes() for each in paths] == [False, True, False]


def test_a_slowed_video_has_one_label_throughout(quick, tmp_path):
    note = "Bicubic (between frames: interpolated, not measured)"
    for name, options in {"named": ["--labels"], "typed": ["--label", note]}.items():
        quick(tmp_path / f"{name}.mkv", "--fps", 50, "--duration", 0.05, *options).ok()
    assert np.array_equal(*(read_back(tmp_path / f"{name}.mkv")[0] for name in ("named", "typed")))


def test_withheld_events_give_what_a_recording_without_them_gives(export, tmp_path):
    source = write(tmp_path / "a.aedat4", frames_in(filmed()))
    export(tmp_path / "none", "--model", "edi", source=source).ok()
    export(tmp_path / "withheld", "--model", "edi", "--no-events").ok()
    export(tmp_path / "used", "--model", "edi").ok()
    assert np.array_equal(pngs(tmp_path / "withheld"), pngs(tmp_path / "none"))
    assert not np.array_equal(pngs(tmp_path / "withheld"), pngs(tmp_path / "used"))


def test_a_job_counts_its_images_and_cancels_cleanly(take, tmp_path):
    with Recording(take) as recording:
        job = ExportJob(
            recording, range(8), Target.named(tmp_path / "a.mp4"), method=BicubicMethod(2), slow=4
        )
        steps = job.run()
        next(steps)
        steps.close()
        assert not any(tmp_path.iterdir())
        job = replace(job)
        assert sum(1 for _ in job.run()) == job.total == job.written == 34


@pytest.mark.parametrize(
    "failure",
    [
        MemoryError(),
        cv2.error("error: (-4:Insufficient memory) Failed to allocate 64 bytes"),
        RuntimeError("Exception from src/inference:\nstd::bad_alloc"),
    ],
)
def test_running_out_of_memory_is_one_line(quick, tmp_path, monkeypatch, failure):
    def fail(*_):
        raise failure

    monkeypatch.setattr(Layout, "applied", fail)  # on the writing thread
    quick(tmp_path / "a.mp4").refused("out of memory")
    assert not any(tmp_path.iterdir())


def peak_bytes(run, *arguments, scale=2, **keywords):
    tracemalloc.start()
    try:
        run(*arguments, "--scale", scale, "--overwrite", **keywords).ok()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_does_not_grow_with_the_length(quick, tmp_path):
    sources = [still(tmp_path / f"{frames}.aedat4", frames) for frames in (2, 300, 600)]
    _, short, long = (peak_bytes(quick, tmp_path / "a.mkv", source=each) for each in sources)
    assert long < short + 400_000  # keeping even the input frames would take 900 kB


def test_memory_does_not_grow_with_the_rate(quick, tmp_path, monkeypatch):
    # The peaks of two threads would coincide only by chance.
    monkeypatch.setattr("evlive.engine.interpolation.interval.THREADS", 1)
    options = tmp_path / "a", "--duration", 0.08, "--fps"
    _, low, high = (peak_bytes(quick, *options, fps, scale=4) for fps in (50, 1000, 10_000))
    assert high < low + 3_500_000  # keeping the images would take 17 MB
