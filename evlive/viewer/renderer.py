"""Runs the networks that the panes need, and draws both panes from one window."""

from collections import OrderedDict
from dataclasses import replace

import cv2

from evlive.calibration_files.use import NO_CALIBRATION
from evlive.engine.painters.base import Painter
from evlive.engine.painters.loading import ModelRequest, load_painter
from evlive.engine.windows import Window
from evlive.errors import Report
from evlive.models.catalogue import BICUBIC, DEFAULT_SCALE, NETWORKS
from evlive.packets import NO_EVENTS, Array, Size
from evlive.source import SourceInfo
from evlive.viewer.messages import Shown, Wish
from evlive.viewer.views import draw

KEPT_PAINTERS = 4  # so that switching back is instant


def request_for(model: str, wish: Wish) -> ModelRequest:
    """A model's folder brings its own scale and size, whatever the menu says after the start."""
    if (
        model in NETWORKS
        or model == BICUBIC
        or (model == wish.request.model and not wish.generation)
    ):
        return replace(wish.request, model=model)
    return ModelRequest(model, backend=wish.request.backend)


class Renderer:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._loaded: OrderedDict[ModelRequest, Painter] = OrderedDict()
        self._running: dict[str, Painter] = {}
        self.calibration, self.event_count = NO_CALIBRATION, 0
        self._calibrated_for: object = None

    def load(self, request: ModelRequest) -> Painter:
        if request not in self._loaded:
            self._loaded[request] = load_painter(request, self._report)
        self._loaded.move_to_end(request)
        while len(self._loaded) > KEPT_PAINTERS:
            self._loaded.popitem(last=False)
        return self._loaded[request]

    def prepare(self, wish: Wish, source: SourceInfo, frame_size: Size) -> None:
        """Load what the wish needs, and forget earlier frames."""
        if self._calibrated_for != (wish.calibration, source):
            self.calibration = wish.calibration.load(source, self._report)
            self._calibrated_for = wish.calibration, source
        self._running = {model: self.load(request_for(model, wish)) for model in wish.models}
        for painter in self._running.values():
            painter.prepare(frame_size)
            painter.reset(self.calibration.hot_pixels)
        self.event_count = max(
            (each.event_count(source.size) for each in self._running.values()), default=0
        )

    def advance(self, window: Window, wish: Wish) -> dict[str, Array]:
        seen = window if wish.with_events else replace(window, events=NO_EVENTS)
        # The viewer cannot wait for a painter that looks ahead.
        return {
            model: (painter.push(seen) or painter.flush())[0].image
            for model, painter in self._running.items()
        }

    def render(self, window: Window, wish: Wish, is_live: bool = False) -> Shown:
        results, running = self.advance(window, wish), list(self._running.values())
        first = next(iter(results.values()), None)
        scale = running[0].scale if running else wish.request.scale or DEFAULT_SCALE
        left, right = (
            self._rectified(draw(view, window, results.get(view.model, first), scale), window)
            for view in wish.views
        )
        models = " and ".join(each.name for each in running) or (f"{BICUBIC} x{scale}")
        backend = " and ".join(dict.fromkeys(each.backend for each in running)) or "cpu"
        why = running[0].why_this_backend if running else ""
        faults = sum(each.faults for each in self._loaded.values())
        return Shown(
            wish.generation,
            window.frame,
            wish.views,
            (left, right),
            models,
            backend,
            why,
            faults,
            window.frame.arrived_at if is_live else None,
        )

    def _rectified(self, picture: Array, window: Window) -> Array:
        if not self.calibration.undistort:
            return picture
        is_raw = picture.shape[:2] == window.frame.image.shape[:2]
        return self.calibration.rectified(
            picture, window.frame, cv2.INTER_NEAREST if is_raw else cv2.INTER_CUBIC
        )
