"""Scores a model and bicubic on recordings that have a truth."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from evlive.engine.engine import Engine, EngineOptions
from evlive.engine.painters.base import Painter
from evlive.engine.timing.timing import Timing
from evlive.errors import EvliveError, Report, import_extra
from evlive.export.sinks import write_png
from evlive.images import enlarged, grey
from evlive.packets import Array, Frame
from evlive.recordings.recording import Recording
from trainer import metrics
from trainer.data.library import read_picture
from trainer.simulate import truth_folder

BORDER, CROP, LPIPS_FRAMES = 8, 160, 3
METHODS = "model", "bicubic"
DIGITS = {"psnr": 2, "ssim": 4, "lpips": 4, "tof": 4, "tcc": 4, "texture": 3}

Distance = Callable[[Array, Array], float]


@dataclass(frozen=True)
class Trial:
    painter: Painter
    lpips: Distance | None = None
    with_events: bool = True
    every: int = 1  # only these frames are given, as in a busy viewer


def find_clips(paths: Sequence[Path]) -> list[Path]:
    """Return the recordings that have a truth, at or under some paths."""
    found = [
        each
        for path in paths
        for each in (sorted(path.rglob("*.aedat4")) if path.is_dir() else [path])
    ]
    clips = [each for each in found if truth_folder(each).is_dir()]
    if not clips:
        raise EvliveError(
            f"no recording with a truth folder under {', '.join(map(str, paths))}; "
            "make one with `simulate`"
        )
    return clips


def pretrained_lpips() -> Distance:
    torch = import_extra("torch", "train")
    from trainer.lpips import Lpips

    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = Lpips.pretrained().to(device)
    return lambda *pair: float(
        network(*(torch.tensor(each, device=device)[None, None] / 255 for each in pair))
    )


def evaluate(clips: Sequence[Path], trial: Trial, output: Path, report: Report) -> str:
    """Write scores.json and crops.png, and return the table."""
    scores, strips = {}, []
    for path in tqdm(clips, unit="clip", leave=False, disable=None):
        name = "/".join(path.resolve().parts[-3:-1]) if path.stem == "recording" else path.stem
        name = str(path) if name in scores else name
        if scored := _score(path, trial):
            scores[name] = scored[0]
            strips.append(_captioned(scored[1], f"{name}: bicubic | {trial.painter.name} | truth"))
        else:
            report(f"{name} is left out: its truth is coarser than x{trial.painter.scale}")
    if not scores:
        raise EvliveError("no clip has a truth as fine as this scale; try --scale 2")
    output.mkdir(parents=True, exist_ok=True)
    (output / "scores.json").write_text(
        json.dumps({"model": trial.painter.identity, "clips": scores}, indent=2) + "\n", "utf-8"
    )
    write_png(output / "crops.png", np.vstack(strips))
    return _table(scores)


def _score(path: Path, trial: Trial) -> tuple[dict[str, Any], Array] | None:
    values: dict[str, defaultdict[str, list[float]]] = {
        each: defaultdict(list) for each in (*METHODS, "truth")
    }
    truths = sorted(truth_folder(path).glob("*.png"))
    costly = set(
        np.linspace(0, (len(truths) - 1) // trial.every, LPIPS_FRAMES + 2)[1:-1].astype(int)
    )
    before, strip = None, np.zeros((CROP, 3 * CROP), np.uint8)
    for index, (frame, image) in enumerate(_results(path, trial, len(truths))):
        truth = read_picture(truths[frame.number], colour=False)
        if truth.shape[1] < image.shape[1]:
            return None
        truth = cv2.resize(truth, image.shape[1::-1], interpolation=cv2.INTER_AREA)
        whole = {
            "bicubic": enlarged(grey(frame.image), trial.painter.scale),
            "model": grey(image),
            "truth": truth,
        }
        now = {
            name: np.ascontiguousarray(each[BORDER:-BORDER, BORDER:-BORDER])
            for name, each in whole.items()
        }
        for name, own in values.items():
            own["texture"].append(metrics.texture_magnitude(now[name]))
        for name in METHODS:
            own, pair = values[name], (now[name], now["truth"])
            own["psnr"].append(metrics.psnr(*pair))
            own["ssim"].append(metrics.ssim(*pair))
            if trial.lpips and index in costly:
                own["lpips"].append(trial.lpips(*pair))
            if before:
                changes = (before[name], now[name]), (before["truth"], now["truth"])
                own["tof"].append(metrics.tof(*changes))
                own["tcc"].append(metrics.tcc(*changes))
        before, strip = now, _crops(now) if index == max(costly) else strip
    return {
        name: {key: round(float(np.mean(each)), 5) for key, each in own.items()}
        for name, own in values.items()
    }, strip


def _results(path: Path, trial: Trial, truths: int) -> Iterator[tuple[Frame, Array]]:
    with Recording(path) as recording:
        if truths != len(recording.frames):
            raise EvliveError(
                f"{path} has {len(recording.frames)} frames, but its truth has {truths}"
            )
        size = recording.info.size
        packets = (
            each
            for each in recording.packets()
            if not (isinstance(each, Frame) and each.number % trial.every)
        )
        options = EngineOptions(timing=Timing(withheld=not trial.with_events))
        for result in Engine(size, trial.painter, options).run(packets):
            yield result.original, result.image


def _crops(images: dict[str, Array]) -> Array:
    """Cut where the truth has the most texture, which favours no method."""
    truth = images["truth"].astype(np.float32)
    side = min(CROP, *truth.shape)
    busy = cv2.boxFilter(np.abs(cv2.Laplacian(truth, -1)), -1, (side, side), anchor=(0, 0))
    left, top = cv2.minMaxLoc(busy[: len(truth) - side + 1, : truth.shape[1] - side + 1])[3]
    cuts = (each[top : top + side, left : left + side] for each in images.values())
    return np.hstack(
        [cv2.resize(each, (2 * CROP, 2 * CROP), interpolation=cv2.INTER_NEAREST) for each in cuts]
    )


def _captioned(strip: Array, text: str) -> Array:
    caption = np.full((24, strip.shape[1]), 255, np.uint8)
    cv2.putText(caption, text, (4, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 0, 1, cv2.LINE_AA)
    return np.vstack([caption, strip])


def _table(scores: dict[str, Any]) -> str:
    width = max(map(len, scores)) + 2
    lines = [" " * (width + 8) + "".join(f"{key:>9}" for key in DIGITS)]
    for name, methods in scores.items():
        for method, values in methods.items():
            cells = (
                f"{values[key]:9.{digits}f}" if key in values else " " * 9
                for key, digits in DIGITS.items()
            )
            lines.append(f"{name * (method == 'model'):{width}}{method:8}{''.join(cells)}")
    return "\n".join(lines)
