"""The worker thread. It opens sources and models too, so that the window never waits."""

from contextlib import suppress
from functools import partial
from threading import Thread

from evlive.cameras.choice import open_camera
from evlive.config import Config
from evlive.playback import open_recording
from evlive.viewer.mailbox import Mailbox, Superseded
from evlive.viewer.request import Origin, RenderRequest
from evlive.viewer.worker.camera_feed import CameraFeed, CameraLostError
from evlive.viewer.worker.feed import Feed
from evlive.viewer.worker.recording_feed import RecordingFeed
from evlive.viewer.worker.renderer import MethodCache


class Worker:
    """Serves the mailbox's newest request."""

    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox = mailbox
        self._methods = MethodCache(mailbox.report)
        self.feed: Feed | None = None
        self._thread = Thread(target=self._run, name="evlive-inference")
        self._thread.start()

    def stop(self) -> None:
        self._mailbox.stop()
        self._thread.join()

    def _run(self) -> None:
        while not self._mailbox.stopping:
            request = self._mailbox.request
            with suppress(Superseded):
                self._serve(request)
                self._mailbox.wake()
                self._mailbox.sleep(request)
        self._close_feed()

    def _serve(self, request: RenderRequest) -> None:
        try:
            if request.origin:
                self._feed_of(request.origin, request.config).serve(request)
            else:
                self._close_feed()
        except Exception as error:  # whatever it is, the window shows it and goes on
            if isinstance(error, CameraLostError):
                self._close_feed()
            elif self.feed:
                self.feed.start_afresh()
            self._mailbox.failures.append((request.generation, error))

    def _feed_of(self, origin: Origin, config: Config) -> Feed:
        """The source that is open stays so if the new one fails."""
        if not (self.feed and self.feed.origin == origin):
            feed = self._open(origin, config)
            self._close_feed()
            self.feed = feed
        return self.feed

    def _open(self, origin: Origin, config: Config) -> Feed:
        mailbox = self._mailbox
        if not origin.path:
            camera = open_camera(config.camera, origin.settings, mailbox.report, or_simulated=True)
            return CameraFeed(origin, camera, mailbox, self._methods)
        progress = partial(self._note_progress, origin)
        try:
            recording = open_recording(origin.path, config, progress)
        finally:
            mailbox.progress = None
        return RecordingFeed(origin, recording, mailbox, self._methods)

    def _note_progress(self, origin: Origin, fraction: float) -> None:
        if self._mailbox.stopping or self._mailbox.request.origin != origin:
            raise Superseded
        self._mailbox.progress = fraction

    def _close_feed(self) -> None:
        feed = self.feed
        self.feed = None
        if feed:
            feed.close()
