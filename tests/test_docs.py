"""`sh` and `python` blocks run; commands in `text` blocks at least parse."""

import re
import shlex
import shutil
from argparse import Namespace
from glob import glob

import cv2
import pytest

from calibration.cli import main as calibrate
from evlive.calibration_files.lens import Lens
from evlive.calibration_files.writing import as_dv
from evlive.cli.main import COMMANDS
from evlive.cli.main import main as evlive
from evlive.cli.running import Parser
from evlive.export.provenance import read_provenance
from tests.support.commands import finish, python
from tests.support.files import CAMERA, ROOT, SIZE, pngs, sweep, truth_of
from trainer.cli import main as train

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PROGRAMS = {"evlive": evlive, "evlive-train": train, "evlive-calibrate": calibrate}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def commands(page, language):
    lines = [
        shlex.split(line.partition(" | ")[0], comments=True)
        for block in blocks(page, language)
        for line in block.splitlines()
    ]
    return [words for words in lines if words and words[0] in PROGRAMS]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if commands(page, "sh") or blocks(page, "python")],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, take, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "take.aedat4", "other.aedat4":
        shutil.copy(take, name)
    cv2.imwrite("photo.png", truth_of(sweep(), 0))
    (tmp_path / "lens.json").write_text(
        as_dv(Lens(CAMERA, SIZE, (50, 50), (32, 24), "radial-tangential", (-0.2, 0, 0, 0)))
    )
    for code in blocks(page, "python"):
        if named := re.match(r"# (\w+\.py)\n", code):  # a file that the reader is to save
            (tmp_path / named[1]).write_text(code)
    for program, *words in commands(page, "sh"):
        words = [each for word in words for each in sorted(glob(word)) or [word]]  # noqa: PTH207
        # The viewer, which needs an end.
        if program == "evlive" and not (words and words[0] in COMMANDS):
            end = [] if "--duration" in words else ["--duration", 0.5]
            finish(python(ROOT / "app.py", *words, *end, cwd=tmp_path)).ok()
        else:
            assert PROGRAMS[program](words) == 0, words
    for code in blocks(page, "python"):
        exec(code, {"__name__": "__main__"})
    if page.name == "tutorial.md":
        rows = ["evtexture++", "evtexture++:base", "edi", "mine.py:unsharp"]
        assert list(read_provenance(tmp_path / "figure.png")["methods"]) == rows
        assert all(f"take,{row}," in (tmp_path / "scores/scores.csv").read_text() for row in rows)
    if page.name == "batches.md":  # its Dask example prints failures, and goes on
        assert [len(pngs(tmp_path / "enlarged" / name)) for name in ("take", "other")] == [8, 8]


def test_the_examples_that_need_hardware_or_hours_parse(monkeypatch):
    parse, parsed = Parser.parse_args, []

    def only_parse(self, arguments):
        parsed.append(parse(self, arguments))
        return Namespace(command=lambda _: 0)

    monkeypatch.setattr(Parser, "parse_args", only_parse)
    for page in PAGES:
        for program, *words in commands(page, "text"):
            PROGRAMS[program](words)
    assert len(parsed) > 5


def test_every_option_has_a_description(monkeypatch):
    parsers = []

    def collect(self, arguments):
        parsers.append(self)
        return Namespace(command=lambda _: 0)

    monkeypatch.setattr(Parser, "parse_args", collect)
    for program, words in (train, []), (evlive, []), *((evlive, [name]) for name in COMMANDS):
        program(words)
    for parser in parsers:
        for action in parser._actions:
            if isinstance(action.choices, dict):
                parsers += action.choices.values()
            else:
                assert action.help, (parser.prog, action.dest)


def test_links_lead_somewhere():
    links = [
        page.parent / link
        for page in PAGES
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    ]
    assert links and [link for link in links if not link.exists()] == []
