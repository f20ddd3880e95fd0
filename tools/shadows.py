"""Measures whether a model recovers detail in shadows that the frames lost and the events saw.

    python tools/shadows.py MODEL CLIP...

Each clip has an x4 truth, as `evlive-train simulate` writes. The darkest quarter of its frames is
flattened to one grey level, and only that area is scored.
"""

import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from evlive.engine.painters import ModelRequest, Upscaler, load_upscaler
from evlive.engine.windows import WindowCutter, cut_windows
from evlive.images import enlarged
from evlive.packets import NO_EVENTS, Array
from evlive.recordings.recording import Recording
from trainer.data.library import read_picture
from trainer.evaluate import find_clips
from trainer.metrics import psnr
from trainer.simulate import truth_folder

SCALE, DARKEST_PERCENT = 4, 25
INSIDE = np.ones((7, 7), np.uint8)  # sensor pixels; at a shadow's edge the frame still tells


def detail(image: Array) -> Array:
    return image - cv2.GaussianBlur(image.astype(np.float32), (0, 0), SCALE)


def score(path: Path, upscaler: Upscaler, with_events: bool) -> tuple[float, float]:
    """Return the gain over bicubic in dB, and how the detail correlates with the truth's."""
    truths, found = sorted(truth_folder(path).glob("*.png")), []
    with Recording(path) as recording:
        size = recording.info.size
        windows = cut_windows(recording.packets(), upscaler.event_count(size), WindowCutter(size))
        for window, truth_path in zip(windows, truths, strict=True):
            floor = int(np.percentile(window.frame.image, DARKEST_PERCENT))
            frame = replace(window.frame, image=window.frame.image.clip(floor))
            events = window.events if with_events else NO_EVENTS
            image = upscaler.process(replace(window, frame=frame, events=events))
            truth = read_picture(truth_path, colour=False)
            flat = cv2.erode((frame.image == floor).astype(np.uint8), INSIDE)
            lost = flat.repeat(SCALE, 0).repeat(SCALE, 1) > 0
            plain = enlarged(frame.image, SCALE)
            gain = psnr(image[lost], truth[lost]) - psnr(plain[lost], truth[lost])
            found.append((gain, np.corrcoef(detail(image)[lost], detail(truth)[lost])[0, 1]))
    gain, correlation = np.mean(found, axis=0)
    return gain, correlation


if __name__ == "__main__":
    model = load_upscaler(ModelRequest(sys.argv[1], SCALE))
    for clip in find_clips([Path(each) for each in sys.argv[2:]]):
        for label, given in ("with events", True), ("without", False):
            print(
                "{} {}: {:+.2f} dB, correlation {:.2f}".format(
                    clip, label, *score(clip, model, given)
                )
            )
