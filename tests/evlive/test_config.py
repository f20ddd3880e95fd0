import json
import logging
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest

import evlive
from evlive import EvliveError
from evlive.backends.choice import AUTO, BACKENDS
from evlive.cli.main import main
from evlive.cli.options import config_of
from evlive.cli.running import Parser
from evlive.config import OPTIONS, Config, Section, option_names
from evlive.packets import Frame
from tests.support.commands import caller
from tests.support.files import SIZE, filmed, sweep, write
from trainer.cli import main as train

RANGE = "start", "duration", "fps"
# Each command's first words, and the options that apply to it.
COMMANDS = {
    "viewer": ([], option_names(without=RANGE)),
    "export": (["export", "-o", "out"], option_names()),
    "figure": (
        ["figure", "in", "-o", "out"],
        option_names(without=("model", "interpolator", *RANGE)),
    ),
    "evaluate": (["evaluate", "in"], option_names(without=("model", "undistort", *RANGE))),
    "finetune": (
        ["finetune", "in", "-o", "out"],
        ["model", "scale", "size", *option_names(Section.SOURCE, Section.TIMING)],
    ),
    "info": (["info", "in"], ["bits", "bayer"]),
}
FUNCTIONS = {
    "upscale": (lambda **given: next(evlive.upscale("in", **given)), option_names()),
    "read": (lambda **given: next(evlive.read("in", **given)), ["camera", "bits", "bayer"]),
    "Upscaler": (
        lambda **given: evlive.Upscaler(SIZE, **given),
        option_names(without=("camera", "start", "duration")),
    ),
}
TEXTS = "2", "0.5", "12", "base", "cpu", "rggb", "inverted", "xy"


def valid_examples(option):
    """Yield the words to type, and the value that they stand for."""
    if option.is_switch:
        yield [option.flags[0]], not option.default
    for text in () if option.is_switch else TEXTS:
        try:
            value = option.type.convert(option.type.parse(text))
        except ValueError:
            continue
        yield [option.flags[0], text], value


@pytest.fixture
def parsed(monkeypatch, capfd):
    """Parses a command without running it, and returns its outcome and its configuration."""
    parse, configs = Parser.parse_args, []

    def only_parse(self, arguments):
        configs.append(config_of(parse(self, arguments)))
        return Namespace(command=lambda _: 0)

    def call(command, *words):
        configs.clear()
        program = train if command in ("evaluate", "finetune") else main
        return caller(program, capfd)(*COMMANDS[command][0], *words), next(iter(configs), None)

    monkeypatch.setattr(Parser, "parse_args", only_parse)
    return call


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_takes_every_option_that_applies_with_the_one_default(parsed, command):
    assert parsed(command)[1] == Config()
    for name in COMMANDS[command][1]:
        words, value = next(valid_examples(OPTIONS[name]))
        assert parsed(command, *words)[1] == Config(**{name: value}) != Config()


@pytest.mark.parametrize("name", OPTIONS)
def test_every_interface_refuses_a_wrong_value_in_the_same_words(parsed, name):
    option = OPTIONS[name]
    for function, names in FUNCTIONS.values():
        with pytest.raises(EvliveError if name in names else TypeError) as caught:
            function(**{name: -1e20})
        if name in names:
            assert str(caught.value) == f"{name} must be {option.type.wanted}, not -1e+20"
    takes_any_text = len(list(valid_examples(option))) == len(TEXTS)
    for command, (_, names) in COMMANDS.items():
        if name in names and not (option.is_switch or takes_any_text):
            message = f"{option.flags[0]} must be {option.type.wanted}, not 'wrong'"
            parsed(command, option.flags[0], "wrong")[0].refused(message, status=2)


def test_a_second_value_is_refused_unless_it_is_the_same(parsed):
    parsed("export", "--size", "live", "--size", "base")[0].refused("live and base", status=2)
    parsed("export", "--slow", 2, "--slow", 4)[0].refused("--slow takes one value", status=2)
    assert parsed("export", "--fps", "50", "--fps", "50.0")[1].fps == 50
    config = parsed("export", "--calibration", "a", "--calibration", "b")[1]
    assert config.calibration == (Path("a"), Path("b"))


def test_the_back_ends_on_offer_are_those_that_exist():
    assert OPTIONS["backend"].type.metavar == "{" + ",".join([AUTO, *BACKENDS]) + "}"


def test_a_models_suffixes_are_options():
    assert Config("evtexture++:base:two-way") == Config(size="base", two_way=True)
    assert Config(size="live").for_model("edi:no-events") == Config(
        "edi", size="live", use_events=False
    )
    assert Config(size="live").for_model("efsr-net:base").size == "base"
    assert Config("mine.py:base").model == "mine.py:base"
    with pytest.raises(EvliveError, match="leave out --size"):
        Config("evtexture++:base", size="live")
    with pytest.raises(EvliveError, match="after the colon, give live, base"):
        Config("evtexture++:huge")


def test_it_is_recorded_without_paths_and_knows_what_changes_an_output(tmp_path):
    (lens := tmp_path / "lens.json").write_text("one")
    config = Config(tmp_path / "mine.py:upscale", np.int64(2), calibration=lens, fps=np.float32(50))
    text = json.dumps(config.to_json())
    assert tmp_path.name not in text and "mine.py:upscale" in text
    recorded = json.loads(text)
    assert recorded.keys() == OPTIONS.keys()
    assert config.differences(recorded | {"backend": "cpu"}) == []
    del recorded["two_way"]  # as if an older version had written it
    lens.write_text("two")
    assert config.without("fps").differences(recorded) == ["calibration", "fps"]


@pytest.mark.parametrize("keywords", [{"sharpen": 0.5}, {"two_way": True}])
def test_an_option_that_the_method_lacks_is_refused(keywords):
    with pytest.raises(EvliveError, match=r"edi x4 .*; leave out --"):
        evlive.Upscaler(SIZE, "edi", **keywords)


def test_withholding_events_changes_no_timing_and_blames_nobody(tmp_path, caplog):
    packets = [
        Frame(each.image, each.middle_us) if isinstance(each, Frame) else each
        for each in filmed(sweep(6), 8, 24_000)
    ]
    path = write(tmp_path / "no-exposure.aedat4", packets)
    runs = []
    for use_events in True, False:
        seen = []

        def note(frame, events, seen=seen):
            seen.append((frame.exposure_us, len(events)))
            return frame.image.repeat(2, 0).repeat(2, 1)

        caplog.clear()
        with caplog.at_level(logging.WARNING):
            list(evlive.upscale(path, note, 2, fps=50, use_events=use_events))
        runs.append((*zip(*seen, strict=True), caplog.messages))
    (exposures, counts, messages), withheld = runs
    assert min(exposures) > 10_000 and min(counts) > 0
    assert withheld == (exposures, (0,) * 8, messages)
