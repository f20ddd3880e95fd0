"""`export -o -`, read by FFmpeg's own demuxer."""

import io

import av
import numpy as np
import pytest

import evlive
from evlive.packets import Frame
from tests.support.commands import finish, start
from tests.support.exports import still
from tests.support.files import texture, write


def piped(source, *options):
    outcome = finish(start("export", source, "-o", "-", *options, text=False)).ok()
    with av.open(io.BytesIO(outcome.out)) as video:
        return list(video.decode(video=0)), video.streams.video[0].average_rate, outcome.err


def test_every_frame_comes_through_unchanged_whatever_the_method_prints(take, tmp_path):
    (tmp_path / "mine.py").write_text(
        "print('loaded')\ndef up(frame, events):\n    print('busy')\n"
        "    return frame.image.repeat(4, 0).repeat(4, 1)"
    )
    model = f"{tmp_path}/mine.py:up"
    frames, rate, said = piped(take, "--model", model, "--fps", 25, "--slow", 2)
    expected = [each.image for each in evlive.upscale(take, model, fps=25)]
    assert np.array_equal([each.to_ndarray(format="gray") for each in frames], expected)
    assert rate == 12.5 and b"wrote 8 frames to standard output" in said


def test_colour_keeps_its_values(tmp_path):
    image = np.dstack([255 * texture(seed)[:48, :64] for seed in range(3)]).astype(np.uint8)
    source = write(tmp_path / "a.aedat4", [Frame(image, 0, 1000)])
    (frame,), _, _ = piped(source, "--model", "bicubic")
    (result,) = evlive.upscale(source, "bicubic")
    assert frame.to_ndarray(format="bgr24") == pytest.approx(result.image.astype(int), abs=2)


def test_it_ends_quietly_when_the_reader_goes_away(tmp_path):
    source = still(tmp_path / "a.aedat4", 300)
    process = start("export", source, "-o", "-", "--model", "bicubic", text=False)
    assert process.stdout.read(9) == b"YUV4MPEG2"
    process.stdout.close()
    assert process.wait(60) == 0 and b"ipe" not in process.stderr.read()


def test_a_pipe_takes_one_recording_and_no_other_format(app, take):
    app("export", take, take, "-o", "-").refused("one by one")
    app("export", take, "-o", "-", "--format", "mp4").refused("does not fit", status=2)
