"""Draws any instant between two painted frames."""

from functools import cached_property

import cv2
import numpy as np

from evlive import images
from evlive.engine.painters.base import Painted
from evlive.engine.tensors.contrast import DARK_LEVEL, LOG_LEVELS
from evlive.engine.tensors.flow import MIN_DIS_SIDE
from evlive.engine.tensors.voxels import Columns
from evlive.packets import Array, Result, events_between

MAX_GAP_US = 1_000_000
NO_EVENTS_REMARK = "some frames have no events between them; optical flow alone draws those between"
BREAK_REMARK = "nothing is drawn across a scene cut, a clock reset or a pause of a second or more"


class Interval:
    """The time between two frames that follow each other. It keeps their images, unchanged."""

    def __init__(self, before: Painted, after: Painted) -> None:
        self._ends = before, after
        self.start_us = before.window.frame.middle_us
        self.end_us = after.window.frame.middle_us
        self._size = after.window.frame.size
        events = events_between(after.window.events, self.start_us, self.end_us)
        self._events = Columns.of(events, self.start_us, self._size)

    @property
    def drawable(self) -> bool:
        before, after = self._ends
        gap_us = after.window.frame.timestamp_us - before.window.frame.end_us
        follows = after.window.start_us == self.start_us and not after.restart
        return follows and gap_us < MAX_GAP_US

    @property
    def remark(self) -> str:
        """What the user should know of this interval, if anything."""
        if not self.drawable:
            return BREAK_REMARK
        return "" if len(self._events.time) else NO_EVENTS_REMARK

    def result_at(self, time_us: int) -> Result:
        nearer = self._ends[2 * time_us > self.start_us + self.end_us]
        return Result(self.image_at(time_us), time_us, 0, nearer.result.original, between=True)

    def image_at(self, time_us: int) -> Array:
        share = (time_us - self.start_us) / (self.end_us - self.start_us)
        early, late = self._lumas
        if len(self._events.time):
            estimate = self._estimate(time_us, share)
            flows = _flow(estimate, early), _flow(estimate, late)
        else:
            flows = -share * _flow(early, late), (share - 1) * _flow(late, early)
        first, second = (
            _warped(end.image, flow) for end, flow in zip(self._ends, flows, strict=True)
        )
        return cv2.addWeighted(first, 1 - share, second, share, 0)

    @cached_property
    def _lumas(self) -> list[Array]:
        return [
            cv2.resize(images.grey(end.image), self._size, interpolation=cv2.INTER_AREA)
            for end in self._ends
        ]

    def _count(self, time_us: int) -> Array:
        stop = self._events.index_at(time_us)
        (count,) = self._events.planes(1)
        np.add.at(count.ravel(), self._events.pixel[:stop], self._events.sign[:stop])
        return count.clip(-20, 20)

    def _estimate(self, time_us: int, share: float) -> Array:
        early, late = (cv2.LUT(luma, LOG_LEVELS) for luma in self._lumas)
        whole = self._count(self.end_us)
        contrast = max(float((whole * (late - early)).sum() / ((whole * whole).sum() + 1)), 0)
        level = early + share * (late - early) + contrast * (self._count(time_us) - share * whole)
        return (255 * (np.exp(level) - DARK_LEVEL)).clip(0, 255).astype(np.uint8)


def _flow(source: Array, target: Array) -> Array:
    height, width = source.shape
    extra = 0, max(MIN_DIS_SIDE - height, 0), 0, max(MIN_DIS_SIDE - width, 0)
    padded = [cv2.copyMakeBorder(each, *extra, cv2.BORDER_REPLICATE) for each in (source, target)]
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    dis.setFinestScale(0)
    return dis.calc(*padded, None)[:height, :width]  # type: ignore[call-overload]


def _warped(image: Array, flow: Array) -> Array:
    offsets = cv2.resize(flow * (len(image) // len(flow)), image.shape[1::-1])
    method = cv2.INTER_CUBIC | cv2.WARP_RELATIVE_MAP
    return cv2.remap(image, offsets, None, method, borderMode=cv2.BORDER_REPLICATE)
