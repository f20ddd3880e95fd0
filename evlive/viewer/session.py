"""The parts of the viewer's logic, put together. They live on the window's thread."""

from evlive.errors import EvliveError
from evlive.viewer.display_state import DisplayState
from evlive.viewer.messages import MessageLog
from evlive.viewer.pipeline import Pipeline
from evlive.viewer.player import Player
from evlive.viewer.request import RenderRequest
from evlive.viewer.saving.exports import Exports
from evlive.viewer.saving.names import Names
from evlive.viewer.saving.record_control import RecordControl
from evlive.viewer.saving.stills import Stills
from evlive.viewer.sources import Sources
from evlive.viewer.status import Status
from evlive.viewer.tuning import Tuning


class Session:
    def __init__(self, request: RenderRequest) -> None:
        self.messages = messages = MessageLog()
        self.pipeline = pipeline = Pipeline(request, messages)
        self.display = DisplayState(pipeline)
        self.player = Player(pipeline)
        self.tuning = Tuning(pipeline, messages)
        self.status = Status(self.display)
        self.names = Names(pipeline)
        self.sources = Sources(pipeline, messages)
        self.record_control = RecordControl(pipeline, messages, self.names, self.sources)
        self.stills = Stills(pipeline, self.display, messages, self.names)
        self.exports = Exports(self.display, self.player, self.status, messages, self.names)
        self.last_word: str | EvliveError = ""  # on a recording that closing finished

    def poll(self) -> None:
        """Take in what the threads have to tell."""
        if displayed := self.pipeline.poll():
            self.display.viewport.set_frame_size(displayed.frame.size)
        for part in self.player, self.tuning, self.record_control, self.stills, self.exports:
            part.poll()
        self.tuning.need_every_method(self.display.loupe.is_on or self.stills.needs_every_method)

    def close(self) -> None:
        """A recording is finished first; an export is cancelled."""
        self.last_word = self.record_control.finish() or self.last_word
        self.exports.close()
        self.pipeline.close()
