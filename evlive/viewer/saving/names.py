"""Where saved things go, and what they are called. Nothing is replaced unasked."""

import re
from datetime import datetime
from pathlib import Path

from evlive.files import unused_name
from evlive.viewer.pipeline import Pipeline

MAX_STEM = 48  # characters of up to four bytes, so that the whole name fits any disk


class Names:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self.folder = Path.cwd()

    @property
    def source(self) -> str:
        recording = self._pipeline.recording
        name = self._pipeline.source_label or "evlive"
        return _for_a_file(Path(name).stem if recording and recording.path.is_file() else name)

    def for_take(self) -> Path:
        return unused_name(self.folder / f"evlive-{_now()}.aedat4")

    def for_still(self, ending: str = "") -> Path:
        """A camera's frames have no numbers, so the time of day stands in."""
        displayed = self._pipeline.displayed
        instant = _now()
        if self._pipeline.recording and displayed:
            width = "09.2f" if displayed.is_between else "06.0f"
            instant = f"frame{float(displayed.position):{width}}"
        return unused_name(self.folder / f"{self.source}-{instant}{ending}.png")

    def for_export(self, model_title: str, suffix: str) -> Path:
        return unused_name(
            self.folder / f"{self.source}-{_for_a_file(model_title).lower()}{suffix}"
        )


def _now() -> str:
    return f"{datetime.now():%Y%m%d-%H%M%S}"


def _for_a_file(name: str) -> str:
    return re.sub(r"[^\w.+-]+", "-", name).strip("-.")[:MAX_STEM] or "evlive"
