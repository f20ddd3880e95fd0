"""From what the window shows to an export, and the word on how it went."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from evlive.errors import EvliveError
from evlive.export.layout import Layout, Plain
from evlive.export.targets import FILE_SUFFIXES, FOLDERS, PNG, VIDEOS, Target
from evlive.figures.labels import title_of
from evlive.models.catalogue import BICUBIC
from evlive.viewer.display_state import SINGLE, DisplayState
from evlive.viewer.messages import MessageLog
from evlive.viewer.player import Player
from evlive.viewer.saving.exporter import Exporter, ExportOrder
from evlive.viewer.saving.names import Names
from evlive.viewer.views import View


@dataclass(frozen=True)
class ExportChoices:
    name: str  # as typed; one that ends in a slash is a folder
    home: Path  # of a name that is not a whole path
    left: Plain | None = None
    labels: bool = False
    zoomed: bool = False
    levels: bool = False
    slow: float = 1
    overwrite: bool = False
    folder_format: str = PNG

    @property
    def target(self) -> Target:
        if not self.name.strip():
            raise EvliveError("give the export a name")
        path = self.home / os.path.expanduser(self.name.strip())  # noqa: PTH111 (Path's may raise)
        return Target.named(f"{path}{'/' * self.name.endswith('/')}", self.folder_format)

    def in_format(self, format_name: str) -> "ExportChoices":
        """What other programs read gets the plain result, whole and unlabelled."""
        name = self.name.rstrip("/")
        stem = name.rpartition(".")[0] if name.lower().endswith(FILE_SUFFIXES) else name
        if format_name in FOLDERS:
            choices = replace(self, name=f"{stem}/", folder_format=format_name)
        else:
            choices = replace(self, name=f"{stem}.{format_name}")
        if format_name in (PNG, *VIDEOS):
            return choices
        return ExportChoices(choices.name, self.home, folder_format=choices.folder_format)


class Exports:
    def __init__(
        self, display: DisplayState, player: Player, messages: MessageLog, names: Names
    ) -> None:
        self._pipeline = display.pipeline
        self._display = display
        self._player = player
        self._messages = messages
        self._names = names
        self.exporter: Exporter | None = None

    @property
    def model(self) -> str:
        """The right side's, where both show one."""
        request = self._pipeline.request
        plain = BICUBIC if View("bicubic") in request.views else request.model
        return (request.side_models or [plain])[-1]

    def suggestion(self) -> ExportChoices:
        """As near to what the window shows as an export can be."""
        display, request = self._display, self._pipeline.request
        left: Plain | None = None
        if display.layout != SINGLE:
            left = "bicubic" if request.views[0].kind == "bicubic" else "raw"
        return ExportChoices(
            str(self._names.for_export(title_of(self.model), ".mp4")),
            self._names.folder,
            left,
            labels=left is not None,
            zoomed=not display.viewport.is_fitted,
            slow=max(round(1 / request.speed), 1) if request.between else 1,
        )

    def start(self, choices: ExportChoices) -> None:
        with self._messages.guarded():
            if self.exporter:
                raise EvliveError("an export is running; wait for it or cancel it")
            order = ExportOrder(
                self._pipeline.request,
                self.model,
                self._player.marked_frames,
                choices.target,
                self._layout(choices),
                choices.slow,
                choices.overwrite,
            )
            self.exporter = Exporter(order)

    def cancel(self) -> None:
        if self.exporter:
            self.exporter.cancelled = True

    def poll(self) -> None:
        if not (exporter := self.exporter):
            return
        has_ended = not exporter.running
        while exporter.messages:
            self._messages.report(exporter.messages.popleft(), "warning")
        if has_ended:
            self.exporter = None
            outcome = exporter.failure or exporter.summary or "the export was cancelled"
            self._messages.report(outcome, "error" if exporter.failure else "news")

    def close(self) -> None:
        self.cancel()
        if self.exporter:
            self.exporter.wait()

    def _layout(self, choices: ExportChoices) -> Layout:
        result = title_of(self.model, not self._pipeline.request.config.use_events)
        labels = (title_of(choices.left), result) if choices.left else (result,)
        return Layout(
            choices.left,
            labels if choices.labels else (),
            self._display.viewport.visible if choices.zoomed else None,
            self._display.levels if choices.levels else None,
        )
