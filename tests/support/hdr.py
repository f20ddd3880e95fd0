"""Scenes that the frames clip, and how like them a picture is."""

from dataclasses import replace

import cv2
import numpy as np

from evlive.engine.hdr.stage import HdrStage
from evlive.engine.windows import Windower
from evlive.packets import Frame
from tests.support.files import SIZE

FRAMES = 16
WINDOW, SHADOW = 12, 1 / 80
CAMERA = {"dark_level": 0.001, "background_hz": 1.5}


def with_images(packets, change):
    return [replace(p, image=change(p.image)) if isinstance(p, Frame) else p for p in packets]


def windows_of(packets):
    return list(Windower(capacity=10**6).run(packets))


def filled(windows):
    stage = HdrStage(None)
    return [stage.filled(each).frame.image for each in windows]


def detail(image, size=SIZE):
    image = cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    return (image - cv2.GaussianBlur(image, (0, 0), 3))[4:-4, 4:-4].ravel()


def likeness(image, scene, time=FRAMES - 1):
    truth = np.log(scene.irradiance(time))
    ours, true = (detail(each, truth.shape[::-1]) for each in (image, truth))
    return ours @ true / np.linalg.norm(true) / np.hypot(np.linalg.norm(ours), len(ours) ** 0.5)
