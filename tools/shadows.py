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

from evlive.config import Config
from evlive.engine.engine import Engine, EngineOptions
from evlive.engine.methods.base import Method
from evlive.engine.methods.loading import load_method
from evlive.images import enlarged, read_picture
from evlive.packets import Array, Frame, Packet
from evlive.recordings.recording import Recording
from trainer.evaluation.clips import find_clips
from trainer.metrics import psnr
from trainer.simulate import ground_truth_folder

SCALE, DARKEST_PERCENT = 4, 25
INSIDE = np.ones((7, 7), np.uint8)  # sensor pixels; at a shadow's edge the frame still tells


def detail(image: Array) -> Array:
    return image - cv2.GaussianBlur(image.astype(np.float32), (0, 0), SCALE)


def without_shadows(packet: Packet) -> Packet:
    if not isinstance(packet, Frame):
        return packet
    floor = int(np.percentile(packet.image, DARKEST_PERCENT))
    return replace(packet, image=packet.image.clip(floor))


def score(path: Path, method: Method, with_events: bool) -> tuple[float, float]:
    """Return the gain over bicubic in dB, and how the detail correlates with the truth's."""
    truths, found = sorted(ground_truth_folder(path).glob("*.png")), []
    with Recording(path) as recording:
        options = EngineOptions(Config(use_events=with_events))
        engine = Engine(recording.info.size, method, options)
        results = engine.run(map(without_shadows, recording.packets()))
        for result, truth_path in zip(results, truths, strict=True):
            image, frame = result.image, result.original
            floor = frame.image.min()
            truth = read_picture(truth_path, colour=False)
            flat = cv2.erode((frame.image == floor).astype(np.uint8), INSIDE)
            lost = flat.repeat(SCALE, 0).repeat(SCALE, 1) > 0
            plain = enlarged(frame.image, SCALE)
            gain = psnr(image[lost], truth[lost]) - psnr(plain[lost], truth[lost])
            found.append((gain, np.corrcoef(detail(image)[lost], detail(truth)[lost])[0, 1]))
    gain, correlation = np.mean(found, axis=0)
    return gain, correlation


if __name__ == "__main__":
    model = load_method(Config(sys.argv[1], SCALE))
    clips = find_clips([Path(each) for each in sys.argv[2:]])
    for clip in (each.path for each in clips if each.ground_truth):
        for label, given in ("with events", True), ("without", False):
            print(
                "{} {}: {:+.2f} dB, correlation {:.2f}".format(
                    clip, label, *score(clip, model, given)
                )
            )
