"""The parts of the viewer's logic, put together. They live on the window's thread."""

from evlive.errors import EvliveError
from evlive.viewer.inbox import Inbox
from evlive.viewer.look import Look
from evlive.viewer.pipeline import Pipeline
from evlive.viewer.player import Player
from evlive.viewer.saving.exports import Exports
from evlive.viewer.saving.names import Names
from evlive.viewer.saving.stills import Stills
from evlive.viewer.saving.taker import Taker
from evlive.viewer.sources import Sources
from evlive.viewer.status import Status
from evlive.viewer.tuning import Tuning
from evlive.viewer.wish import Wish


class Session:
    def __init__(self, wish: Wish) -> None:
        self.inbox = inbox = Inbox()
        self.pipeline = pipeline = Pipeline(wish, inbox)
        self.look = Look(pipeline)
        self.player = Player(pipeline)
        self.tuning = Tuning(pipeline, inbox)
        self.status = Status(pipeline)
        self.names = Names(pipeline)
        self.taker = Taker(pipeline, inbox, self.names)
        self.stills = Stills(pipeline, self.look, inbox, self.names)
        self.exports = Exports(self.look, self.player, inbox, self.names)
        self.sources = Sources(pipeline, inbox)
        self.last_word: str | EvliveError = ""  # on a recording that closing finished

    def poll(self) -> None:
        """Take in what the threads have to tell."""
        if moment := self.pipeline.poll():
            self.look.viewport.set_frame_size(moment.frame.size)
        for part in self.player, self.tuning, self.taker, self.stills, self.exports:
            part.poll()
        self.tuning.need_every_method(self.look.loupe.is_on or self.stills.needs_every_method)

    def close(self) -> None:
        """A recording is finished first; an export is cancelled."""
        try:
            self.last_word = self.taker.finish() or self.last_word
        except EvliveError as error:
            self.last_word = error
        self.exports.close()
        self.pipeline.close()
