from dataclasses import replace

import av
import numpy as np
import pytest

from evlive.packets import Frame
from tests.support.exports import (
    read_back,
    video_frames,
)
from tests.support.files import (
    bicubic,
    filmed,
    frames_in,
    psnr,
    write,
)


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


def with_times(path, times_us):
    frames = zip(frames_in(filmed(frames=len(times_us))), times_us, strict=True)
    return write(path, [replace(frame, timestamp_us=time_us) for frame, time_us in frames])


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize(
    ("hole", "shown", "said"),
    [(7200, 7200, "120 minutes"), (50_000, 50_000, "833 minutes"), (1.7e9, 1, "more than a day")],
)
def test_a_hole_of_hours_keeps_every_frame_and_is_reported(
    quick, tmp_path, suffix, hole, shown, said
):
    seconds = np.cumsum([1, 0.04, 0.04, hole, 0.04, 0.04])
    source = with_times(tmp_path / "a.aedat4", [round(each * 1e6) for each in seconds])
    assert said in quick(tmp_path / f"a.{suffix}", source=source).ok().err
    steps = np.diff([each.time for each in video_frames(tmp_path / f"a.{suffix}")])
    assert steps == pytest.approx([0.04, 0.04, shown, 0.04, 0.04], abs=0.001)


def test_a_video_plays_on_across_a_reset_of_the_clock(quick, tmp_path):
    source = with_times(tmp_path / "a.aedat4", [9_000_000, 9_040_000, 9_080_000, 0, 40_000, 80_000])
    quick(tmp_path / "a.mp4", source=source).ok()
    assert read_back(tmp_path / "a.mp4")[1] == list(range(0, 240_000, 40_000))


@pytest.mark.parametrize("colour", [(30, 30, 30), (128, 128, 128), (230, 230, 230), (40, 90, 200)])
def test_colours_keep_their_hue_in_an_mp4(quick, tmp_path, colour):
    image = np.full((48, 64, 3), colour, np.uint8)
    source = write(tmp_path / "a.aedat4", [Frame(image, 40_000 * k, 1000) for k in range(2)])
    quick(tmp_path / "a.mp4", source=source).ok()
    frame = video_frames(tmp_path / "a.mp4")[0]
    if len(set(colour)) == 1:
        assert (frame.to_ndarray()[frame.height :] == 128).all()
    assert frame.to_ndarray(format="rgb24")[9, 9, ::-1] == pytest.approx(colour, abs=3)
