"""The messages that the window shows."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from evlive.errors import EvliveError, one_line

Severity = Literal["news", "warning", "error"]
SHOWN_SECONDS: dict[Severity, float] = {"news": 6, "warning": 15, "error": float("inf")}
MAX_SHOWN, MAX_LOGGED = 3, 500


@dataclass(frozen=True, eq=False)
class Message:
    text: str
    severity: Severity = "news"
    choices: dict[str, Callable[[], object]] = field(default_factory=dict)  # ways on, by name
    reported_at: float = field(default_factory=time.monotonic)

    @property
    def seconds_shown(self) -> float:
        """One that offers a choice leaves time to make it."""
        return max(SHOWN_SECONDS[self.severity], SHOWN_SECONDS["warning"] * bool(self.choices))


class MessageLog:
    """Errors stay until they are dismissed. All that was reported stays in the log."""

    def __init__(self) -> None:
        self._shown: list[Message] = []
        self.log: deque[str] = deque(maxlen=MAX_LOGGED)

    @property
    def shown(self) -> list[Message]:
        now = time.monotonic()
        return [each for each in self._shown if now - each.reported_at < each.seconds_shown]

    def report(
        self,
        text: str,
        severity: Severity = "news",
        choices: dict[str, Callable[[], object]] | None = None,
    ) -> Message:
        self.log.append(f"{datetime.now():%H:%M:%S}  {text}")
        earlier = [each for each in self.shown if each.text != text]
        if len(earlier) == MAX_SHOWN:
            earlier.remove(min(earlier, key=lambda each: each.seconds_shown))
        self._shown = [*earlier, Message(text, severity, choices or {})]
        return self._shown[-1]

    def dismiss(self, message: Message | None = None) -> None:
        """Without a message, all."""
        self._shown = [each for each in self._shown if message not in (None, each)]

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Turn a failure into a message."""
        try:
            yield
        except (EvliveError, OSError) as error:
            self.report(one_line(error), "error")
