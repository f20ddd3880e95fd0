"""What `lens` and `sensor` share: a recording or a camera in, a file and its picture out."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from evlive.cli.options import add_source_options, camera_settings, config_of
from evlive.cli.record import open_for_recording, record_with_progress
from evlive.cli.running import positive, printable, tell
from evlive.config import Section, option_names

if TYPE_CHECKING:
    from evlive.files import OutputFile
    from evlive.packets import Array
    from evlive.recordings.recording import Recording


def add_measuring_options(parser: argparse.ArgumentParser, seconds: int, *more: Section) -> None:
    parser.add_argument(
        "input", type=Path, nargs="?", metavar="REC", help="without it, --camera is filmed"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT")
    parser.add_argument("--overwrite", action="store_true")
    parser.add_argument(
        "--duration",
        type=positive,
        default=seconds,
        metavar="SECONDS",
        help=f"to film a camera for (default: {seconds})",
    )
    add_source_options(parser, option_names(Section.SOURCE, *more))


@dataclass(frozen=True)
class Measurement:
    recording: "Recording"
    output: "OutputFile"
    picture_path: Path

    def save(self, text: str, picture: "Array") -> None:
        from evlive.files.png import png_bytes

        self.output.partial.write_text(text, "utf-8")
        self.output.part(self.picture_path.name).write_bytes(png_bytes(picture))
        self.output.publish()
        print(printable(f"wrote {self.output.path}; the fit is drawn in {self.picture_path}"))


@contextmanager
def measurement(options: argparse.Namespace) -> Iterator[Measurement]:
    """The output is checked and locked before a camera is filmed."""
    from evlive.files import OutputFile, unused_name
    from evlive.files.png import is_own_png

    if not (options.input or config_of(options).camera):
        options.parser.error("name a recording, or a camera with --camera")
    camera_settings(options, for_file=options.input is not None)
    picture = options.output.with_suffix(".png")
    redrawn = options.output.exists() and is_own_png(picture)
    with ExitStack() as stack:
        given = options.input and stack.enter_context(_opened(options.input, options))
        output = OutputFile(
            options.output,
            options.overwrite,
            inputs=given.paths if given else (),
            earlier=lambda place: [place.with_suffix(".png")] if redrawn else [],
        )
        stack.enter_context(output)
        recording = given or stack.enter_context(_opened(_film(options), options))
        for notice in recording.notices:
            if notice.kind == "damage":
                tell(notice.text)
        yield Measurement(recording, output, picture if redrawn else unused_name(picture))


def _film(options: argparse.Namespace) -> Path:
    """The take is kept beside the output, under a free name, so that it can be used again."""
    from evlive.files import unused_name

    path = unused_name(options.output.with_suffix(".aedat4"))
    with open_for_recording(options) as camera:
        record_with_progress(camera, path, options.duration)
    return path


def _opened(path: Path, options: argparse.Namespace) -> "Recording":
    from evlive.playback import open_recording

    config = config_of(options)
    return open_recording(path, config if options.input else config.without("camera"))
