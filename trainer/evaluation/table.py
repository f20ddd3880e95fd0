"""The table of scores as text, CSV and LaTeX."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from evlive.cli.running import printable


class Column(NamedTuple):
    format: str
    title: str  # in LaTeX


COLUMNS = {
    "psnr": Column(".2f", "PSNR (dB)"),
    "gain": Column("+.2f", "Gain (dB)"),
    "ssim": Column(".4f", "SSIM"),
    "lpips": Column(".4f", "LPIPS"),
    "tof": Column(".4f", "tOF"),
    "tcc": Column(".4f", "TCC"),
    "grain": Column(".2f", "Grain"),
    "edges": Column(".2f", "Edges"),
    "matches": Column(".0f", "Matches"),
    "match_ratio": Column(".2f", "Match ratio"),
    "texture": Column(".3f", "Texture"),
    "interp": Column(".2f", "Interpolated (dB)"),
    "vs_flow": Column("+.2f", "Over flow (dB)"),
    "worst": Column(".2f", "Worst frame (dB)"),
    "worst_vs_flow": Column("+.2f", "Worst over flow (dB)"),
}
LATEX_ESCAPES = str.maketrans(
    {each: f"\\{each}" for each in "&%$#_{}"}
    # After a row's end, these would be read as its arguments.
    | {each: f"{{{each}}}" for each in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


@dataclass(frozen=True)
class Table:
    blocks: dict[str, dict[str, dict[str, float]]]  # clip, method, measure

    @property
    def _keys(self) -> list[str]:
        rows = [figures for block in self.blocks.values() for figures in block.values()]
        return [key for key in COLUMNS if any(key in figures for figures in rows)]

    def _formatted(self) -> Iterator[list[str]]:
        """Yield the rows. Only a block's first one names the clip."""
        keys = self._keys
        for clip, block in self.blocks.items():
            for index, (method, row) in enumerate(block.items()):
                cells = (format(row[k], COLUMNS[k].format) if k in row else "" for k in keys)
                yield ["" if index else clip, method, *cells]

    def as_lines(self) -> Iterator[str]:
        rows = [["", "", *self._keys], *self._formatted()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            cells = enumerate(zip(row, widths, strict=True))
            yield "  ".join(c.ljust(w) if k < 2 else c.rjust(w) for k, (c, w) in cells).rstrip()

    def as_csv(self) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(text, ["clip", "method", *self._keys])
        writer.writeheader()
        for clip, block in self.blocks.items():
            for method, figures in block.items():
                writer.writerow(
                    {"clip": _not_a_formula(clip), "method": _not_a_formula(method), **figures}
                )
        return text.getvalue()

    def as_latex(self) -> str:
        """A tabular that needs no package."""
        titles = ["Clip", "Method", *(COLUMNS[key].title for key in self._keys)]
        lines = [rf"\begin{{tabular}}{{ll{'r' * len(self._keys)}}}", r"\hline", _latex_row(titles)]
        for clip, method, *cells in self._formatted():
            names = (printable(each).translate(LATEX_ESCAPES) for each in (clip, method))
            lines += [r"\hline"] * bool(clip)
            lines.append(_latex_row([*names, *(each and f"${each}$" for each in cells)]))
        return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])


def _latex_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _not_a_formula(name: str) -> str:
    """A spreadsheet would run a name that starts like one."""
    name = printable(name)
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
