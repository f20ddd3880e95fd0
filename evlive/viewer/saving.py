"""What the viewer writes: raw recordings, snapshots and exports. Nothing is replaced unasked."""

from datetime import datetime
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from evlive.cameras.capture import Capture
from evlive.cameras.recorder import Recorder
from evlive.errors import EvliveError
from evlive.export.sinks import write_png
from evlive.export.targets import Target
from evlive.models.catalogue import BICUBIC
from evlive.source import SourceInfo
from evlive.viewer.exporter import Exporter
from evlive.viewer.messages import Shown, Wish
from evlive.viewer.renderer import request_for
from evlive.viewer.views import View


class Saving:
    def __init__(self) -> None:
        self.folder = Path.cwd()
        self.recorder: Recorder | None = None
        self.exporter: Exporter | None = None

    def start_recording(self, capture: Capture, source: SourceInfo) -> Path:
        self.recorder, self._capture = Recorder(self._new_path(".aedat4"), source), capture
        capture.record_to(self.recorder)
        return self.recorder.path

    def finish_recording(self) -> str:
        recorder, self.recorder = self.recorder, None
        assert recorder
        self._capture.record_to(None)
        return recorder.finish()

    def snapshot(self, shown: Shown) -> Path:
        """Both panes side by side, without display gain."""
        height = max(len(picture) for picture in shown.pictures)
        panes = [
            cv2.resize(
                each,
                None,
                fx=height / len(each),
                fy=height / len(each),
                interpolation=cv2.INTER_NEAREST,
            )
            for each in shown.pictures
        ]
        if panes[0].ndim != panes[1].ndim:
            panes = [
                each if each.ndim == 3 else cv2.cvtColor(each, cv2.COLOR_GRAY2BGR) for each in panes
            ]
        path = self._new_path(".png")
        write_png(path, np.hstack(panes))
        return path

    def start_export(self, wish: Wish, numbers: range, path: Path) -> None:
        """The network is the right pane's where both show one.

        The user has agreed to replace a file.
        """
        assert wish.origin and wish.origin.path
        if self.exporter:
            raise EvliveError("an export is running; wait for it or cancel it")
        target = Target.named(path)
        plain = View("bicubic") in wish.views
        request = request_for((wish.models or [BICUBIC if plain else wish.request.model])[-1], wish)
        self.exporter = Exporter(
            wish.origin.path, wish.origin.camera, numbers, target, request, wish.calibration
        )

    def _new_path(self, suffix: str) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        stem = f"evlive-{datetime.now():%Y%m%d-%H%M%S}"
        paths = (self.folder / (stem + f"-{number}" * (number > 1) + suffix) for number in count(1))
        return next(path for path in paths if not path.exists())
