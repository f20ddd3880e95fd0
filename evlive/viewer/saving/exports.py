"""Exports what the window shows, on a thread of its own so that viewing goes on."""

import os
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

from evlive.config import LOOK_AHEAD, OPTIONS, Config
from evlive.errors import EvliveError, one_line
from evlive.export.layout import Layout, Plain, side_labels
from evlive.export.targets import AEDAT4, FILE_SUFFIXES, FOLDERS, PNG, VIDEOS, Target
from evlive.figures.labels import title_of
from evlive.models.catalogue import BASELINES, BICUBIC
from evlive.recordings.recording import Recording
from evlive.viewer.display_state import SINGLE, DisplayState
from evlive.viewer.messages import MessageLog
from evlive.viewer.player import Player
from evlive.viewer.saving.names import Names
from evlive.viewer.status import Status
from evlive.viewer.views import View

if TYPE_CHECKING:
    from evlive.export.exporter import ExportRequest
    from evlive.export.job import Job


class ExportThread:
    """It has its own file handle and its own copy of the model."""

    def __init__(
        self, recording: Path, target: Target, request: "ExportRequest", total: int
    ) -> None:
        self.done = 0
        self.total = total
        self.cancelled = False
        self.messages: deque[str] = deque()
        self.summary: str | None = None
        self.failure: str | None = None
        self._thread = Thread(
            target=self._run, args=(recording, target, request), name="evlive-export"
        )
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def wait(self) -> None:
        self._thread.join()

    def _run(self, recording: Path, target: Target, request: "ExportRequest") -> None:
        from evlive.export.exporter import Exporter

        try:
            exporter = Exporter(request, self.messages.append, self._counted)
            self.summary = exporter.export(recording, target)
        except CancelledError:
            pass
        except Exception as error:  # a thread has nobody to raise to
            self.failure = one_line(error)

    def _counted(self, job: "Job", steps: Iterable[None]) -> Iterator[None]:
        self.total = job.total
        for _ in steps:
            self.done += 1
            if self.cancelled:
                raise CancelledError
            yield


@dataclass(frozen=True)
class ExportChoices:
    name: str  # as typed; one that ends in a slash is a folder
    home: Path  # of a name that is not a whole path
    config: Config
    left: Plain | None = None
    labels: bool = False
    zoomed: bool = False
    levels: bool = False
    slow: float = 1
    overwrite: bool = False
    folder_format: str = PNG
    plain: bool = False  # only convert to .aedat4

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
        return ExportChoices(
            choices.name, self.home, self.config, folder_format=choices.folder_format
        )


class Exports:
    def __init__(
        self,
        display: DisplayState,
        player: Player,
        status: Status,
        messages: MessageLog,
        names: Names,
    ) -> None:
        self._pipeline = display.pipeline
        self._display = display
        self._player = player
        self._status = status
        self._messages = messages
        self._names = names
        self.exporter: ExportThread | None = None

    @property
    def model(self) -> str:
        """The right side's, where both show one."""
        request = self._pipeline.request
        plain = BICUBIC if View("bicubic") in request.views else request.model
        return (request.side_models or [plain])[-1]

    @property
    def supported_options(self) -> Collection[str]:
        """Of those that only some methods have. A network that is still loading may have any."""
        method = self._status.method(self.model)
        return method.supports if method else () if self.model in BASELINES else OPTIONS

    def suggestion(self) -> ExportChoices:
        """As near to what the window shows as an export can be."""
        display, request = self._display, self._pipeline.request
        look_ahead = {name: getattr(request.config, name) for name in LOOK_AHEAD}
        config = replace(request.config_of(self.model), **look_ahead)
        left: Plain | None = None
        if display.layout != SINGLE:
            left = "bicubic" if request.views[0].kind == "bicubic" else "raw"
        return ExportChoices(
            str(self._names.for_export(title_of(self.model), ".mp4")),
            self._names.folder,
            config.limited_to(self.supported_options),
            left,
            labels=left is not None,
            zoomed=not display.viewport.is_fitted,
            slow=max(round(1 / request.speed), 1) if request.between else 1,
        )

    def start(self, choices: ExportChoices) -> None:
        from evlive.export.exporter import ExportRequest  # its libraries would slow the start

        with self._messages.guarded():
            if self.exporter:
                raise EvliveError("an export is running; wait for it or cancel it")
            if not (recording := self._pipeline.recording):
                raise EvliveError("only a recording can be exported")
            request = ExportRequest(
                self._with_range(choices.config, recording),
                self._layout(choices),
                slow=choices.slow,
                plain=choices.plain and choices.target.format == AEDAT4,
                overwrite=choices.overwrite,
            )
            total = len(self._player.marked_frames)
            self.exporter = ExportThread(recording.path, choices.target, request, total)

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

    def _with_range(self, config: Config, recording: Recording) -> Config:
        """Turn the marks into a start and a duration."""
        if len(self._player.marked_frames) == recording.frame_count:
            return config
        numbers = self._player.marked_frames
        first_us, last_us = recording.positions_us[[numbers[0], numbers[-1]]].tolist()
        return replace(config, start=first_us / 1e6, duration=(last_us - first_us + 1) / 1e6)

    def _layout(self, choices: ExportChoices) -> Layout:
        labels, between_labels = (
            side_labels(choices.config, choices.left, choices.target, choices.slow)
            if choices.labels
            else [(), ()]
        )
        return Layout(
            choices.left,
            labels,
            self._display.viewport.visible if choices.zoomed else None,
            self._display.levels if choices.levels else None,
            between_labels,
        )
