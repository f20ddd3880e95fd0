"""Snapshots and strips: what the window shows, at the results' own resolution."""

import math
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from evlive.figures.crop import Crop
from evlive.figures.labels import draw_label
from evlive.figures.strip import MIN_SIDE, Panel, overview, strip
from evlive.files import write_file
from evlive.files.png import png_bytes
from evlive.packets import Array
from evlive.viewer.display_state import WIPE, DisplayState
from evlive.viewer.messages import MessageLog
from evlive.viewer.pipeline import Pipeline
from evlive.viewer.saving.names import Names
from evlive.viewer.views import View, all_views


class Stills:
    """A still waits for the finished picture, so that no draft is ever saved."""

    def __init__(
        self, pipeline: Pipeline, display: DisplayState, messages: MessageLog, names: Names
    ) -> None:
        self._pipeline = pipeline
        self._display = display
        self._messages = messages
        self._names = names
        self._waiting: dict[str, Callable[[DisplayState], Array]] = {}  # by the ending of the name
        self._place: object = None

    @property
    def needs_every_method(self) -> bool:
        return "-strip" in self._waiting

    def ask_for_snapshot(self) -> None:
        self._ask("", snapshot_of)
        self.poll()

    def ask_for_strip(self) -> None:
        """It pauses, since all methods must have seen the same frames."""
        self._pipeline.change(playing=False, every_method=True)
        self._ask("-strip", strip_of)

    def poll(self) -> None:
        if not self._waiting:
            return
        if self._place != self._where():
            self._waiting = {}
            self._messages.report("nothing was saved, as the view moved on first", "warning")
        while self._waiting and self._pipeline.is_settled:
            ending, draw = self._waiting.popitem()
            with self._messages.guarded():
                path = self._names.for_still(ending)
                write_file(path, png_bytes(draw(self._display), self._provenance()))
                self._messages.report(f"Saved {path}")

    def _provenance(self) -> dict[str, Any]:
        from evlive.export import provenance  # its formats' libraries would slow the start

        displayed = self._display.displayed
        methods = (displayed.methods or {}).values()
        return provenance.describe_settings(self._pipeline.request.config) | {
            "recording": {"name": self._names.source, "time_us": displayed.time_us},
            "methods": {each.name: provenance.describe_method(each) for each in methods},
            "measured": provenance.describe_timing(displayed.timing),
        }

    def _ask(self, ending: str, draw: Callable[[DisplayState], Array]) -> None:
        self._waiting[ending] = draw
        self._place = self._where()

    def _where(self) -> object:
        request = self._pipeline.request
        return request.origin, request.position, request.playing, request.every_method


def snapshot_of(display: DisplayState) -> Array:
    """The layout, the zoom, the levels and the labels are the window's."""
    crop = display.viewport.visible
    panes = _alike([display.cropped(view, crop) for view in display.views])
    labels = [_label(display, view) for view in display.views]
    if display.layout == WIPE:
        edge = round(display.wipe * panes[0].shape[1])
        panes = [panes[0][:, :edge], panes[1][:, edge:]]
        panes[0][:, -1:] = 255
    for pane, label in zip(panes, labels, strict=True):
        if pane.shape[1] >= MIN_SIDE // 6:  # a sliver of a wipe has no room for one
            draw_label(pane, label)
    return np.hstack(panes)


def strip_of(display: DisplayState) -> Array:
    """Of the loupe's pixels if it is on, and else of those on the screen."""
    size = display.displayed.frame.size
    crop = display.loupe.crop(size) if display.loupe.is_on else display.viewport.visible
    views = [each for each in all_views(display.pipeline.request.views) if each.is_photo]
    panels = [Panel(_label(display, view), display.cropped(view, crop)) for view in views]
    if (crop.width, crop.height) != size:
        whole = display.cropped(View("bicubic"), Crop(0, 0, *size))
        panels.insert(0, overview("Frame", whole, crop, size))
    return strip(panels)


def _label(display: DisplayState, view: View) -> str:
    legend = display.picture(view).legend
    scale = f"{legend.low} to {legend.high} {legend.unit}" if legend else ""
    notes = ", ".join(filter(None, [display.note(view), scale]))
    return f"{view.title} ({notes})" if notes else view.title


def _alike(images: list[Array]) -> list[Array]:
    """New arrays of one size and kind, enlarged only by repeating pixels."""
    finest = max(images, key=len)
    factor = math.ceil(MIN_SIDE / max(finest.shape[:2]))
    size = finest.shape[1] * factor, finest.shape[0] * factor
    images = [cv2.resize(each, size, interpolation=cv2.INTER_NEAREST_EXACT) for each in images]
    if all(each.ndim == 2 for each in images):
        return images
    return [each if each.ndim == 3 else cv2.cvtColor(each, cv2.COLOR_GRAY2BGR) for each in images]
