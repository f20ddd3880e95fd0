import csv
import shutil
import signal
import tracemalloc
from dataclasses import replace

import aedat
import av
import dv_processing as dv
import numpy as np
import pytest

import evlive
from evlive.recordings.aedat4.reader import AedatFile
from tests.support.commands import finish, start, wait_until
from tests.support.davis import Hardware
from tests.support.files import bicubic, filmed, frames_in, pngs, psnr, read, shared, write


@pytest.fixture
def export(app, take):
    return lambda output, *options, source=take: app("export", source, "-o", output, *options)


def test_a_png_folder_has_every_frame_and_its_times_as_the_api_gives_them(export, take, tmp_path):
    export(tmp_path / "out").ok()
    frames = list(evlive.upscale(take, model="evtexture++", scale=4))
    assert np.array_equal(pngs(tmp_path / "out"), [each.image for each in frames])
    rows = list(csv.reader((tmp_path / "out/timestamps.csv").read_text().splitlines()))
    assert rows == [["file", "timestamp_us", "exposure_us"]] + [
        [f"{k:06}.png", str(each.timestamp_us), "10000"]
        for k, each in enumerate(frames_in(filmed()))
    ]
    assert len(list((tmp_path / "out").iterdir())) == 9


def test_a_range_side_by_side_shows_what_the_whole_export_does(export, take, tmp_path):
    export(tmp_path / "out", "--start", 0.08, "--duration", 0.12, "--layout", "side-by-side").ok()
    for image, frame in zip(pngs(tmp_path / "out"), list(evlive.upscale(take))[2:5], strict=True):
        assert (image[:, 256:] == frame.image).all() and (
            image[::4, :256:4] == frame.original.image
        ).all()
    export(tmp_path / "late", "--start", 5).refused("lasts 0.32 s")


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "h264"), ("mkv", "ffv1")])
def test_videos_carry_each_frames_real_time(export, tmp_path, suffix, codec, colour):
    frames = [frames_in(filmed(frames=9, size=(33, 25)))[k] for k in (0, 1, 2, 7, 8)]
    frames = [
        replace(each, image=np.dstack([each.image, each.image // 2, each.image]))
        if colour
        else each
        for each in frames
    ]
    export(
        tmp_path / f"take: 1.{suffix}",
        "--model",
        "bicubic",
        "--scale",
        2,
        source=write(tmp_path / "a.aedat4", frames, (33, 25)),
    ).ok()
    with av.open(str(tmp_path / f"take: 1.{suffix}")) as video:
        decoded = list(video.decode(video=0))
        assert video.streams.video[
            0
        ].codec_context.name == codec and video.duration / 1e6 == pytest.approx(0.36, abs=0.002)
    assert [each.time for each in decoded] == pytest.approx([0, 0.04, 0.08, 0.28, 0.32], abs=0.001)
    picture, expected = (
        decoded[3].to_ndarray(format="bgr24" if colour else "gray"),
        bicubic(frames[3].image, 2),
    )
    assert (
        (picture == expected).all()
        if suffix == "mkv"
        else psnr(picture, expected) > 28 and decoded[0].format.name == "yuv420p"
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


def test_a_camera_is_a_source_and_loses_no_frame(app, desk, tmp_path):
    desk.append(Hardware("DAVIS240C"))
    app("export", "--camera", "davis240c", "--duration", 0.4, "-o", tmp_path / "out").ok()
    times = np.loadtxt(tmp_path / "out/timestamps.csv", delimiter=",", skiprows=1, usecols=1)
    assert set(np.diff(times)) == {40_000} and pngs(tmp_path / "out")[0].shape == (720, 960)
    assert [each.name for each in tmp_path.iterdir()] == ["out"]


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


def test_nothing_is_replaced_unasked_and_an_input_never(export, take, tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"precious")
    export(tmp_path / "a.mp4").refused("exists", "--overwrite")
    assert (tmp_path / "a.mp4").read_bytes() == b"precious"
    (tmp_path / "link.aedat4").symlink_to(take)
    for output in take, tmp_path / "link.aedat4":
        export(output, "--overwrite").refused("is an input")
    export(tmp_path / "a.avi").refused(".mp4")


def test_a_reused_folder_never_mixes_two_runs(export, tmp_path):
    export(tmp_path, "--model", "bicubic").ok()
    (tmp_path / "notes.txt").write_text("mine")
    export(tmp_path, "--duration", 0.08).refused("--overwrite")
    export(tmp_path, "--duration", 0.08, "--overwrite", "--model", "bicubic").ok()
    assert sorted(each.name for each in tmp_path.iterdir()) == [
        "000000.png",
        "000001.png",
        "notes.txt",
        "timestamps.csv",
    ]


def still(path, frames):
    frame, events = filmed(frames=1)

    def later(index):
        moved = events.copy()
        moved["timestamp"] += 40_000 * index
        return replace(frame, timestamp_us=frame.timestamp_us + 40_000 * index), moved

    return write(path, (packet for index in range(frames) for packet in later(index)))


@pytest.mark.parametrize(
    ("output", "stop"),
    [
        ("out", signal.SIGINT),
        ("out", signal.SIGKILL),
        ("out.mp4", signal.SIGINT),
        ("out.aedat4", signal.SIGKILL),
    ],
)
def test_an_interrupted_export_is_not_taken_for_a_finished_one(export, tmp_path, output, stop):
    folder = tmp_path / "exports"
    process = start(
        "export", still(tmp_path / "long.aedat4", 3000), "-o", folder / output, "--model", "bicubic"
    )
    wait_until(lambda: any(each.is_file() for each in folder.rglob("*")))
    process.send_signal(stop)
    assert finish(process).status != 0
    assert all(".evlive-partial" in str(each) for each in folder.rglob("*") if each.is_file())
    export(folder / output, "--model", "bicubic").ok()
    assert not list(folder.rglob("*partial*"))


def test_memory_does_not_grow_with_the_length(export, tmp_path):
    def peak(frames):
        source = still(tmp_path / f"{frames}.aedat4", frames)
        tracemalloc.start()
        export(tmp_path / f"{frames}.mkv", "--model", "bicubic", source=source).ok()
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # imports count too
    assert peak(400) > peak(1200) - 400_000  # keeping even the input frames would take 2.4 MB
