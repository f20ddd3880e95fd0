"""The views that a side can show, and their names."""

from dataclasses import dataclass
from typing import Literal

from evlive.figures import labels
from evlive.models.architectures import NETWORKS
from evlive.models.catalogue import BICUBIC, EDI

METHODS = EDI, *reversed(NETWORKS)  # from the baseline to the best
TITLES = {
    "events": "Events",
    "difference": "Difference from bicubic",
    "disagreement": "Disagreement with the frame",
}


@dataclass(frozen=True)
class View:
    """Only a result has a `model`."""

    kind: Literal["raw", "bicubic", "result", "events", "difference", "disagreement"]
    model: str = ""

    @classmethod
    def of_model(cls, model: str) -> "View":
        return cls("bicubic") if model == BICUBIC else cls("result", model)

    @property
    def title(self) -> str:
        return TITLES.get(self.kind) or labels.title_of(self.model or self.kind)

    @property
    def short_title(self) -> str:
        return self.title if self.is_photo else self.kind.capitalize()

    @property
    def is_photo(self) -> bool:
        """Display levels apply to these."""
        return self.kind in ("raw", "bicubic", "result")

    @property
    def needs_model(self) -> bool:
        return self.kind in ("result", "difference", "disagreement")


def all_views(shown: tuple[View, ...] = ()) -> list[View]:
    """The standard ones, and any model's folder among those shown."""
    results = dict.fromkeys([*map(View.of_model, METHODS), *(each for each in shown if each.model)])
    analyses = View("events"), View("difference"), View("disagreement")
    return [View("raw"), View("bicubic"), *results, *analyses]
