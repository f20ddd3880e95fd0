"""Every file that evlive writes goes through here, to be staged, locked and put in place."""

from evlive.files.outputs import OutputFile, OutputFolder, unused_name, write_file
from evlive.files.staging import locked

__all__ = ["OutputFile", "OutputFolder", "locked", "unused_name", "write_file"]
