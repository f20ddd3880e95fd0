"""`evlive.export_recording`: one recording to one output, as one task of a larger job."""

from pathlib import Path
from typing import Any

from evlive.api.keywords import Name, config_of, file_failures, log
from evlive.backends.cpu import limit_cores
from evlive.config import option_names
from evlive.errors import EvliveError
from evlive.export.exporter import Exporter, ExportRequest
from evlive.export.targets import FOLDERS, FORMATS, PNG, Target


def export_recording(
    recording: Name,
    output: Name,
    *,
    format: str | None = None,
    overwrite: bool = False,
    cores: int | None = None,
    **options: Any,
) -> str:
    """Write what `evlive export` would, and return a line that says what was done.

    An output that exists is skipped if it has the same settings, and is an error if it has others.
    `cores` limits the threads of all that evlive starts in this process from now on.
    The other keywords are those of `upscale`.
    """
    config = config_of("export_recording", option_names(), **options)
    name = output if isinstance(output, str) else Path(output)  # a final slash names a folder
    target = Target.named(name, format if format in FOLDERS else PNG)
    if format not in (None, target.format):
        raise EvliveError(f"format must fit {target.path.name}, and be one of {', '.join(FORMATS)}")
    if cores is not None:
        if not (isinstance(cores, int) and cores > 0):
            raise EvliveError(f"cores must be a whole number of 1 or more, not {cores!r}")
        limit_cores(cores)
    with file_failures():
        exporter = Exporter(ExportRequest(config, overwrite=overwrite), log.warning)
        return exporter.export_unless_done(Path(recording), target)
