"""A running ROS 2 driver as a source. Its messages go through the bag reader's decoders."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evlive.calibration_files.lens import Lens
from evlive.clock import split_at_reset
from evlive.config import Config
from evlive.errors import EvliveError, Report, once
from evlive.packets import Array, Deadline, Frame, Notice, Packet, Size, valid_events
from evlive.recordings.damage import DamageError
from evlive.recordings.pixels import NO_BAYER, Pixels, detect_bayer, detect_range
from evlive.recordings.reader import (
    EVENTS,
    EXPOSURES,
    FRAMES,
    IMUS,
    LENSES,
    MAX_EXPOSURE_US,
    MAX_SENSOR_SIDE,
)
from evlive.recordings.ros.container import Message
from evlive.recordings.ros.messages import UnsupportedEncodingError
from evlive.recordings.ros.scan import DV_ROS_PACKAGES
from evlive.serve.dds import Node
from evlive.serve.driver_topics import SILENT_SECONDS, DriverTopics
from evlive.source import Source, SourceInfo

POLL_SECONDS = 0.005
CHECK_SECONDS = 0.02  # between looks for new and silent topics
LENS_WAIT_SECONDS = 1.5  # some drivers send their camera_info only once a second
EARLY_EVENT_NS = 300_000_000  # events are kept from this long before the first frame
# An exposure has no stamp, and is sent right after its image.
EXPOSURE_WAIT_SECONDS = 0.02
EXPOSURE_SLACK_NS = 5_000_000


class WaitingFrame(NamedTuple):
    frame: Frame
    sent_ns: int
    read_at: float


class RosInput(Source):
    """`info` is known only once `wait_for_frames` has succeeded."""

    def __init__(
        self, node: Node, namespace: str, config: Config, with_imu: bool, report: Report
    ) -> None:
        self._namespace = namespace
        self._config = config
        self._report = report
        self._report_once = once(report)
        kinds = [EVENTS, FRAMES, EXPOSURES, LENSES] + [IMUS] * with_imu
        self._topics = DriverTopics(node, namespace, kinds)
        self._check_at = 0.0
        self._early_events: deque[Message] = deque()
        self._frames: deque[WaitingFrame] = deque()
        self._exposures: deque[tuple[int, int]] = deque(maxlen=64)  # sent_ns, microseconds
        self._lens: Lens | None = None
        self._has_camera_info = False
        self._pixels: Pixels | None = None
        self._closed = False

    def close(self) -> None:
        self._closed = True

    @property
    def stamped_at_start(self) -> bool:
        events = self._topics.by_kind.get(EVENTS)
        is_dv_ros = bool(events and events.publication.type.startswith(DV_ROS_PACKAGES))
        return is_dv_ros and EXPOSURES not in self._topics.by_kind

    def wait_for_frames(self, deadline: float) -> bool:
        """Wait for the first frame and its lens, up to a time of `time.monotonic`."""
        started_at = time.monotonic()
        while (now := time.monotonic()) < deadline:
            for notice in self._checked():
                self._report(notice.text)
            self._keep_early_events()
            self._read_frames()
            self._read_lens()
            if self._frames and not self._awaits_lens(now):
                self.info = self._source_info(self._frames[0].frame.size)
                return True
            if now > started_at + SILENT_SECONDS and FRAMES not in self._topics.by_kind:
                self._report_once(self._topics.why_no_frames())
            time.sleep(POLL_SECONDS)
        return False

    def packets(self) -> Iterator[Packet | None]:
        while self._early_events:
            yield from self._events_of(self._early_events.popleft())
        while not self._closed:
            yield from self._checked()
            for message in self._topics.take(EVENTS):
                yield from self._events_of(message)
            if samples := self._topics.take(IMUS):
                with self._skipping_damage(IMUS):
                    yield self._topics.by_kind[IMUS].codec.records(samples)
            self._read_frames()
            yield from self._ready_frames()
            if not (self.info.lens or self._config.calibration):
                self._read_lens()
                if self._lens and self._lens.size == self.info.size:
                    self._report_once("the camera_info came late; restart evlive to use its lens")
            yield None

    def _checked(self) -> list[Notice]:
        if time.monotonic() < self._check_at:
            return []
        self._check_at = time.monotonic() + CHECK_SECONDS
        self._topics.discover()
        return list(self._topics.notices())

    def _awaits_lens(self, now: float) -> bool:
        is_due = LENSES in self._topics.by_kind and not self._has_camera_info
        return is_due and now < self._frames[0].read_at + LENS_WAIT_SECONDS

    def _source_info(self, size: Size) -> SourceInfo:
        stated = None
        if self._early_events:
            with self._skipping_damage(EVENTS):
                stated = self._topics.by_kind[EVENTS].codec.sensor_size(self._early_events[-1])
        sizes = "in {} the frames are {}x{}".format(self._namespace, *size)
        if stated and stated not in (size, size[::-1]):
            raise EvliveError(
                f"{sizes} and the events {stated[0]}x{stated[1]}, so of different sensors; "
                "evlive needs both from one DAVIS"
            )
        if max(size) > MAX_SENSOR_SIDE:
            raise EvliveError(f"{sizes}; the limit is {MAX_SENSOR_SIDE} a side")
        if EVENTS not in self._topics.by_kind:
            self._report(
                f"{self._namespace} has no topic of events; going on with the frames alone"
            )
        lens = self._lens if self._lens and self._lens.size == size else None
        return SourceInfo(self._namespace, self._namespace, size, lens)

    def _keep_early_events(self) -> None:
        early = self._early_events
        early += self._topics.take(EVENTS)
        if early and not self._frames:
            while early[0].received_ns < early[-1].received_ns - EARLY_EVENT_NS:
                early.popleft()

    def _events_of(self, message: Message) -> Iterator[Array]:
        topic = self._topics.by_kind[EVENTS]
        with self._skipping_damage(EVENTS):
            decoded = topic.codec.records([message])
            assert isinstance(decoded, np.ndarray)
            for events in split_at_reset(decoded):
                valid = valid_events(events, self.info.size)
                if len(valid) < len(events):
                    self._report_once(
                        f"left out events of {topic.name} that are off the sensor or out of order"
                    )
                if len(valid):
                    yield valid

    def _read_lens(self) -> None:
        for message in self._topics.take(LENSES)[-1:]:
            self._has_camera_info = True
            with self._skipping_damage(LENSES):
                self._lens = self._topics.by_kind[LENSES].codec.lens(message, self._namespace)

    def _read_frames(self) -> None:
        for message in self._topics.take(FRAMES):
            with self._skipping_damage(FRAMES):
                frame, bayer = self._topics.by_kind[FRAMES].codec.frame(message)
                self._pixels = self._pixels or self._pixels_of(frame, bayer)
                frame = replace(frame, image=self._pixels.image_of(frame))
                self._frames.append(WaitingFrame(frame, message.received_ns, time.monotonic()))
        for message in self._topics.take(EXPOSURES):
            with self._skipping_damage(EXPOSURES):
                value_us = self._topics.by_kind[EXPOSURES].codec.exposure_us(message)
                is_valid = 0 <= value_us <= MAX_EXPOSURE_US
                self._exposures.append((message.received_ns, value_us if is_valid else 0))

    def _pixels_of(self, first: Frame, stated_bayer: str | None) -> Pixels:
        bits, bayer = self._config.bits, self._config.bayer or stated_bayer
        if not bits and first.image.dtype != np.uint8:
            bits, _ = detect_range([first.image])
            self._report(f"took the 16-bit frames to use {bits} bits; --bits overrides that")
        if not bayer and (bayer := detect_bayer([first])) != NO_BAYER:
            self._report(
                f"took the frames to be raw colour in the pattern {bayer}; --bayer overrides that"
            )
        return Pixels(bits or 16, bayer or NO_BAYER)

    def _ready_frames(self) -> Iterator[Frame | Deadline]:
        while self._frames:
            frame, sent_ns, read_at = self._frames[0]
            later = (value for at, value in self._exposures if at >= sent_ns - EXPOSURE_SLACK_NS)
            exposure_us = next(later, None)
            if exposure_us is None:
                may_come = time.monotonic() < read_at + EXPOSURE_WAIT_SECONDS
                if may_come and EXPOSURES in self._topics.by_kind:
                    return
                exposure_us = self._exposures[-1][1] if self._exposures else 0
            self._frames.popleft()
            if frame.size != self.info.size:
                sizes = "{}x{}, not {}x{}".format(*frame.size, *self.info.size)
                self._report_once(f"left out frames that are {sizes}; restart evlive to use them")
                continue
            # The driver that sends exposures stamps their middle.
            start_us = frame.timestamp_us - exposure_us // 2
            yield replace(frame, timestamp_us=start_us, exposure_us=exposure_us)
            events = self._topics.by_kind.get(EVENTS)
            if not events or events.is_silent:
                yield Deadline()

    @contextmanager
    def _skipping_damage(self, kind: str) -> Iterator[None]:
        try:
            yield
        except DamageError as error:
            name = self._topics.by_kind[kind].name
            if isinstance(error, UnsupportedEncodingError):
                self._report_once(f"{name} has {error}, which evlive cannot read")
            else:
                self._report_once(f"skipped a damaged message of {name}: {error}")
