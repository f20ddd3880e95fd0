"""How a source is read and what is made of it. Every interface fills in this one `Config`.

A field of `Config` is the only declaration of an option. It gives the command line its flag and
its help, Python its keyword, and both the same default and the same error message.
"""

import hashlib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from pathlib import Path
from typing import Any, Literal, Self, get_args

from evlive import option_types as types
from evlive.errors import EvliveError
from evlive.models.architectures import NETWORKS, SIZES
from evlive.option_types import OptionType, number, one_of

DEFAULT_MODEL = "evtexture++"
MAX_EXPOSURE_MS = 4200  # the longest that a DAVIS can expose
MAX_OFFSET_MS = 1e13  # enough to lead from Unix time to a clock that starts at 0
MAX_SECONDS = 1e9
MIN_THRESHOLD, MAX_THRESHOLD = 0.02, 2.0  # of contrast
MIN_FPS = 0.001
# A DAVIS pixel takes a tenth of a millisecond or more to answer, so more frames show nothing new.
MAX_FPS = 10_000

LOOK_AHEAD = "best", "two_way"  # the options that need later frames

Flip = Literal["none", "x", "y", "xy"]
UserFunction = Callable[[Any, Any], Any]  # (frame, events) -> image


class Section(Enum):
    """An interface takes whole sections, so a new option reaches all that it applies to."""

    MODEL = "model"
    SOURCE = "source"
    TIMING = "events and timing"
    CALIBRATION = "calibration"
    RANGE = "range and frame rate"


@dataclass(frozen=True)
class Option:
    section: Section
    type: OptionType
    help: str
    flags: tuple[str, ...] = ()  # by default, the field's name with hyphens
    title: str = ""  # in the viewer; by default, the field's name in words
    changes_output: bool = True
    # Of an option that only some methods support: what is said of one that does not.
    if_unsupported: str = ""
    name: str = ""
    default: Any = None

    @property
    def is_switch(self) -> bool:
        """Its flag takes no value, and gives the opposite of the default."""
        return self.type is types.SWITCH

    @property
    def tip(self) -> str:
        """The help as a sentence, for a control that shows the value and not the flag."""
        return (
            f"Switch it off to {self.help}"
            if self.default is True
            else f"{self.help[0].upper()}{self.help[1:]}"
        )

    def parsed(self, text: str, called: str = "") -> Any:
        """Return the value of what a user typed."""
        value: Any = text
        with suppress(ValueError):  # the check says what is wanted instead
            value = self.type.parse(text)
        return self.checked(value, called)

    def checked(self, value: Any, called: str = "") -> Any:
        """Return the value in the form that is kept. None stands for the default."""
        try:
            return self.default if value is None else self.type.convert(value)
        except (ValueError, TypeError, OverflowError):
            shown = f"{value:g}" if isinstance(value, float) else f"{value!r:.40}"
            raise EvliveError(
                f"{called or self.name} must be {self.type.wanted}, not {shown}"
            ) from None


def option(default: Any, section: Section, kind: OptionType, help: str, **more: Any) -> Any:
    return field(default=default, metadata={"option": Option(section, kind, help, **more)})


@dataclass(frozen=True)
class Config:
    """Times are in the units that users type. Where a value is None, evlive finds it out."""

    model: str | UserFunction = option(
        DEFAULT_MODEL,
        Section.MODEL,
        types.MODEL,
        "evtexture++ (the default), efsr-net, edi, bicubic, a model's folder, "
        "or your own method as FILE.py:function",
    )
    scale: int | None = option(
        None,
        Section.MODEL,
        one_of(2, 4, 8),
        "how many times to enlarge (default: 4, or a model folder's own scale)",
    )
    size: str | None = option(
        None,
        Section.MODEL,
        one_of(*SIZES),
        "the size of the network (default: base on a GPU, and live on a CPU)",
    )
    backend: str = option(
        "auto",
        Section.MODEL,
        one_of("auto", "tensorrt", "cuda", "cpu"),
        "what runs the network (default: the fastest that passes its self-check)",
        title="Back end",
        changes_output=False,
    )
    sharpen: float | None = option(
        None,
        Section.MODEL,
        number("a number from 0 to 1", lambda value: 0 <= value <= 1, "0..1"),
        "how much of the lens's blur to remove (default: chosen from the measured blur)",
        if_unsupported="cannot sharpen",
    )
    two_way: bool = option(
        False,
        Section.MODEL,
        types.SWITCH,
        "run EvTexture++ backwards through a recording too, which is better and slower",
        title="Both directions of time",
        if_unsupported="carries nothing from frame to frame, so it has no second direction",
    )
    best: bool = option(
        False,
        Section.MODEL,
        types.SWITCH,
        "take the largest network, both directions of time, and a slow refinement over 17 frames",
        title="Best quality",
        if_unsupported="is no network, so it has no result to refine",
    )
    use_events: bool = option(
        True,
        Section.MODEL,
        types.SWITCH,
        "withhold the events from the model, to show what they add",
        title="Use the events",
        flags=("--no-events", "--without-events"),
    )
    hdr: bool = option(
        False,
        Section.MODEL,
        types.SWITCH,
        "fill in white and black areas from the events, and compress the tones to show them",
        title="High dynamic range",
    )
    hdr_model: Path | None = option(
        None,
        Section.MODEL,
        types.FOLDER,
        "your own trained network for --hdr (default: the one that comes with evlive)",
    )
    interpolator: Path | None = option(
        None,
        Section.MODEL,
        types.FOLDER,
        "your own trained network for slow motion (default: the one that comes with evlive)",
    )

    camera: str | None = option(
        None, Section.SOURCE, types.NAME, "which camera to read from a stereo recording"
    )
    bits: int | None = option(
        None,
        Section.SOURCE,
        one_of(*range(8, 17), wanted="a whole number from 8 to 16", metavar="N"),
        "how many bits of a 16-bit frame are in use (default: measured)",
    )
    bayer: str | None = option(
        None,
        Section.SOURCE,
        one_of("rggb", "bggr", "grbg", "gbrg", "none"),
        "the colours of the top left four pixels of a raw frame",
    )

    exposure: float | None = option(
        None,
        Section.TIMING,
        number(
            f"above 0 and at most {MAX_EXPOSURE_MS} milliseconds",
            lambda value: 0 < value <= MAX_EXPOSURE_MS,
            "MS",
        ),
        "the exposure that a recording was filmed with (default: as stored, or else measured)",
    )
    event_offset: float | None = option(
        None,
        Section.TIMING,
        number("a number of milliseconds", lambda value: abs(value) < MAX_OFFSET_MS, "MS"),
        "how much later the events are stamped than the frames (default: measured)",
    )
    polarity: str | None = option(
        None,
        Section.TIMING,
        one_of("normal", "inverted"),
        "whether ON and OFF events are swapped (default: measured)",
    )
    event_flip: Flip | None = option(
        None,
        Section.TIMING,
        one_of(*get_args(Flip)),
        "the axes along which the events are mirrored against the frames (default: measured)",
    )
    contrast: tuple[float, float] | None = option(
        None,
        Section.TIMING,
        types.one_or_two(
            f"one threshold or two, from {MIN_THRESHOLD} to {MAX_THRESHOLD:g}",
            lambda value: MIN_THRESHOLD <= value <= MAX_THRESHOLD,
            "ON[,OFF]",
        ),
        "the change in natural-log intensity that one event stands for (default: measured)",
    )

    calibration: tuple[Path, ...] = option(
        (), Section.CALIBRATION, types.FILES, "a lens, sensor or IMU file; repeat it to give more"
    )
    calibration_camera: str | None = option(
        None, Section.CALIBRATION, types.NAME, "which camera to take from a lens file with several"
    )
    undistort: bool = option(
        False, Section.CALIBRATION, types.SWITCH, "remove the lens's distortion from the result"
    )

    start: float = option(
        0.0,
        Section.RANGE,
        number("0 or more seconds", lambda value: 0 <= value < MAX_SECONDS, "SECONDS"),
        "start this long after the first frame",
    )
    duration: float | None = option(
        None,
        Section.RANGE,
        number("more than 0 seconds", lambda value: 0 < value < MAX_SECONDS, "SECONDS"),
        "stop after this long (default: at the end)",
    )
    fps: float | None = option(
        None,
        Section.RANGE,
        number(f"between {MIN_FPS} and {MAX_FPS}", lambda value: MIN_FPS <= value <= MAX_FPS, "N"),
        "give N frames a second, interpolated with the events (default: the measured frames)",
        title="Frame rate",
    )

    def __post_init__(self) -> None:
        values = {name: each.checked(getattr(self, name)) for name, each in OPTIONS.items()}
        model, variant = split_model(values["model"])
        for name, value in variant.items():
            if values[name] not in (OPTIONS[name].default, value):
                raise EvliveError(
                    f"the model {values['model']} has {name} {value}, not {values[name]}; "
                    f"leave out {OPTIONS[name].flags[0]}"
                )
        for name, value in (values | variant | {"model": model}).items():
            object.__setattr__(self, name, value)

    def for_model(self, model: str | UserFunction) -> Self:
        """Return the configuration of one row of a comparison, whose own suffixes win."""
        name, variant = split_model(model)
        return replace(self, model=name, **variant)

    def without(self, *names: str) -> Self:
        """Return it with these options at their defaults."""
        return replace(self, **{name: OPTIONS[name].default for name in names})

    def only(self, *names: str) -> Self:
        """Return it with all other options at their defaults."""
        return self.without(*OPTIONS.keys() - names)

    def limited_to(self, supported: Collection[str]) -> Self:
        """Return it without the options that a method lacks, given those that it supports."""
        optional = (name for name, each in OPTIONS.items() if each.if_unsupported)
        return self.without(*(name for name in optional if name not in supported))

    def given(self) -> dict[str, Any]:
        """Return the options that are not at their defaults."""
        values = {name: getattr(self, name) for name in OPTIONS}
        return {name: value for name, value in values.items() if value != OPTIONS[name].default}

    @property
    def look_ahead(self) -> Option | None:
        """The option, if one is given, that needs later frames and so cannot run live."""
        return next((OPTIONS[name] for name in LOOK_AHEAD if getattr(self, name)), None)

    @property
    def model_name(self) -> str:
        """The model's name, without the folders that lead to it."""
        if callable(self.model):
            return getattr(self.model, "__name__", type(self.model).__name__)
        path = Path(self.model)
        return path.name if path.name not in ("", "..") else path.resolve().name

    def to_json(self) -> dict[str, Any]:
        """Return every option as plain data. A file is given by its name and its checksum."""
        values = {name: _plain(getattr(self, name)) for name in OPTIONS}
        return values | {"model": self.model_name}

    def differences(self, recorded: Mapping[str, Any]) -> list[str]:
        """Name the options by which its output would differ from that of an earlier `to_json`.

        An option that was added since counts as having had its default.
        """
        ours, theirs = self.to_json(), Config().to_json() | dict(recorded)
        deciding = (name for name, each in OPTIONS.items() if each.changes_output)
        return [name for name in deciding if ours[name] != theirs[name]]


OPTIONS: dict[str, Option] = {
    each.name: replace(
        each.metadata["option"],
        name=each.name,
        default=each.default,
        title=each.metadata["option"].title or each.name.replace("_", " ").capitalize(),
        flags=each.metadata["option"].flags or (f"--{each.name.replace('_', '-')}",),
    )
    for each in fields(Config)
}
# What may follow a model's name after a colon: a size, or the flag of one of its switches.
SUFFIXES: dict[str, tuple[str, Any]] = {size: ("size", size) for size in SIZES} | {
    each.flags[0].removeprefix("--"): (name, not each.default)
    for name, each in OPTIONS.items()
    if each.is_switch and each.section == Section.MODEL
}


def option_names(*sections: Section, without: tuple[str, ...] = ()) -> list[str]:
    """Name the options of these sections, or of all."""
    chosen = (name for name, each in OPTIONS.items() if each.section in (sections or Section))
    return [name for name in chosen if name not in without]


def split_model(model: Any) -> tuple[Any, dict[str, Any]]:
    """Split a name such as `evtexture++:base` into the model and the options that follow it."""
    variant: dict[str, Any] = {}
    while isinstance(model, str):
        rest, _, suffix = model.rpartition(":")
        if rest in NETWORKS and suffix not in SUFFIXES:
            raise EvliveError(f"no model {model}; after the colon, give {', '.join(SUFFIXES)}")
        if not rest or suffix not in SUFFIXES or rest.endswith(".py"):
            break
        name, value = SUFFIXES[suffix]
        if variant.setdefault(name, value) != value:
            raise EvliveError(f"a model has one {name}, not both {value} and {variant[name]}")
        model = rest
    return model, variant


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    if isinstance(value, Path):
        file = value / "card.json" if value.is_dir() else value  # a card has its model's checksums
        return {"name": value.name, "sha256": hashlib.sha256(file.read_bytes()).hexdigest()}
    return value


DEFAULT_CONFIG = Config()
