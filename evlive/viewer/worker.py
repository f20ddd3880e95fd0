"""The inference thread. It opens sources and models too, so that the window never waits."""

from contextlib import suppress
from functools import partial
from threading import Thread

from evlive.cameras.choice import open_camera
from evlive.config import Config
from evlive.playback import open_recording
from evlive.viewer.feeds.base import Feed
from evlive.viewer.feeds.replay import Replay
from evlive.viewer.feeds.watch import CameraLostError, Watch
from evlive.viewer.link import Link, Superseded
from evlive.viewer.renderer import Renderer
from evlive.viewer.wish import Origin, Wish


class Worker:
    """Grants the link's newest wish."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._renderer = Renderer(link.remark)
        self.feed: Feed | None = None
        self._thread = Thread(target=self._run, name="evlive-inference")
        self._thread.start()

    def stop(self) -> None:
        self._link.stop()
        self._thread.join()

    def _run(self) -> None:
        while not self._link.stopping:
            wish = self._link.wish
            with suppress(Superseded):
                self._serve(wish)
                self._link.wake()
                self._link.sleep(wish)
        self._close_feed()

    def _serve(self, wish: Wish) -> None:
        try:
            if wish.origin:
                self._feed_of(wish.origin, wish.config).serve(wish)
            else:
                self._close_feed()
        except Exception as error:  # whatever it is, the window shows it and goes on
            if isinstance(error, CameraLostError):
                self._close_feed()
            elif self.feed:
                self.feed.start_afresh()
            self._link.failures.append((wish.generation, error))

    def _feed_of(self, origin: Origin, config: Config) -> Feed:
        """The source that is open stays so if the new one fails."""
        if not (self.feed and self.feed.origin == origin):
            feed = self._open(origin, config)
            self._close_feed()
            self.feed = feed
        return self.feed

    def _open(self, origin: Origin, config: Config) -> Feed:
        link = self._link
        if not origin.path:
            camera = open_camera(config.camera, origin.settings, link.remark, or_simulated=True)
            return Watch(origin, camera, link, self._renderer)
        progress = partial(self._note_progress, origin)
        try:
            recording = open_recording(origin.path, config, progress)
        finally:
            link.progress = None
        return Replay(origin, recording, link, self._renderer)

    def _note_progress(self, origin: Origin, share: float) -> None:
        if self._link.stopping or self._link.wish.origin != origin:
            raise Superseded
        self._link.progress = share

    def _close_feed(self) -> None:
        feed = self.feed
        self.feed = None
        if feed:
            feed.close()
