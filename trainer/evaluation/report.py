"""Collects the scores of an evaluation, for its table, scores.json and crops.png."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import numpy as np

from evlive.export.comparison import Candidate
from evlive.export.provenance import SCORES_MANIFEST, Provenance
from evlive.figures.crop import most_detailed
from evlive.figures.strip import PAPER, Panel, strip
from evlive.files.manifest import unchanged_files
from evlive.files.png import is_own_png
from evlive.models.catalogue import BICUBIC
from evlive.packets import Array
from trainer.evaluation.evaluation import GROUND_TRUTH, Outcome
from trainer.evaluation.scoring import Figures
from trainer.evaluation.table import Table

SCORES = "scores.json"
CROPS = "crops.png"
CSV, LATEX = "scores.csv", "scores.tex"
FILES = SCORES, CSV, LATEX, CROPS

Rows = dict[str, Figures]  # by method


class Summary:
    def __init__(self, methods: Sequence[Candidate]) -> None:
        self._methods = methods
        self._clips: dict[str, Rows] = {}
        self._groups: defaultdict[str, list[Rows]] = defaultdict(list)
        self._strips: list[Array] = []
        self._measured: dict[str, Provenance] = {}

    @property
    def provenance(self) -> Provenance:
        methods = {each.name: each.provenance for each in self._methods}
        return {"methods": methods, "measured": self._measured}

    def add(self, outcome: Outcome) -> None:
        rows = {name: dict(score.figures) for name, score in outcome.scores.items()}
        for row in rows.values():
            if "psnr" in row:
                row["gain"] = round(row["psnr"] - rows[BICUBIC]["psnr"], 5)
            if "matches" in row and rows[BICUBIC].get("matches"):
                row["match_ratio"] = round(row["matches"] / rows[BICUBIC]["matches"], 5)
        clip = outcome.clip
        self._clips[clip.name] = rows
        self._measured[clip.name] = outcome.measured
        self._groups[(clip.group or "all") if clip.ground_truth else "no truth"].append(rows)
        self._strips.append(_strip_of(outcome, self._methods))

    def table(self) -> Table:
        means = {f"{group} (mean)": rows for group, rows in self._means(least=2).items()}
        return Table(self._clips | means)

    def to_json(self, provenance: Provenance) -> str:
        """The first method also stands under "model", so that a script need not know its name."""
        first = self._methods[0]
        document = {
            "model": first.identity,
            "methods": {each.name: each.identity for each in self._methods},
            "clips": {
                name: {"model": rows[first.name]} | rows for name, rows in self._clips.items()
            },
            "means": self._means(least=1),
            "provenance": provenance,
        }
        return json.dumps(document, indent=2) + "\n"

    def crops(self) -> Array:
        width = max(each.shape[1] for each in self._strips)
        margins = (((0, 0), (0, width - each.shape[1])) for each in self._strips)
        pairs = zip(self._strips, margins, strict=True)
        return np.vstack([np.pad(each, margin, constant_values=PAPER) for each, margin in pairs])

    def _means(self, least: int) -> dict[str, Rows]:
        return {name: _mean(each) for name, each in self._groups.items() if len(each) >= least}


def earlier_files(folder: Path) -> list[Path]:
    """What an earlier evaluation wrote there, and nobody has edited."""
    return unchanged_files(folder, SCORES_MANIFEST) or list(_without_manifest(folder))


def _without_manifest(folder: Path) -> Iterator[Path]:
    """Earlier releases wrote none."""
    with suppress(OSError, ValueError):
        document = json.loads((folder / SCORES).read_bytes())
        if isinstance(document, dict) and {"model", "clips"} <= document.keys():
            yield folder / SCORES
            yield from filter(is_own_png, [folder / CROPS])


def _mean(clips: list[Rows]) -> Rows:
    """Each clip counts once, however long. A figure that one of them lacks is left out."""
    return {
        method: {
            key: round(fmean(clip[method][key] for clip in clips), 5)
            for key in figures
            if all(key in clip[method] for clip in clips)
        }
        for method, figures in clips[0].items()
    }


def _strip_of(outcome: Outcome, candidates: Sequence[Candidate]) -> Array:
    samples = {name: score.sample for name, score in outcome.scores.items()}
    plain = samples.pop(BICUBIC)
    crop = most_detailed(samples.get(GROUND_TRUTH, plain), outcome.frame_size)
    titles = {each.name: each.title for each in candidates} | {GROUND_TRUTH: "Ground truth"}
    captioned = [(f"{outcome.clip.name}: {titles[BICUBIC]}", plain)]
    captioned += [(titles[name], each) for name, each in samples.items()]
    return strip([Panel(caption, crop.of(each, outcome.frame_size)) for caption, each in captioned])
