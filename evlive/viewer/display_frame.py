"""What the worker thread gives the window: all that is known of one instant."""

from dataclasses import dataclass, field
from fractions import Fraction

from evlive.calibration_files.use import NO_CALIBRATION, Calibration
from evlive.engine.timing.timing import AS_GIVEN, Timing
from evlive.figures.tone_curve import ToneCurve
from evlive.packets import Array, Frame


@dataclass(frozen=True)
class MethodStatus:
    """What really ran for one model."""

    name: str
    backend: str
    why_this_backend: str = ""
    supports: frozenset[str] = frozenset()
    sharpen: float | None = None  # None if it cannot sharpen
    identity: str = ""
    checksum: str | None = None


@dataclass(frozen=True, eq=False)
class DisplayFrame:
    frame: Frame  # as measured; of an instant between two frames, the nearer one
    position: Fraction  # in a recording's frames
    time_us: int
    scale: int
    results: dict[str, Array] = field(default_factory=dict)  # by model, not yet rectified
    events: tuple[Array, ...] = ()  # recent batches, in order
    events_end_us: int = 0  # how far they reach
    period_us: int = 0  # from one frame to the next
    calibration: Calibration = NO_CALIBRATION
    timing: Timing = AS_GIVEN
    methods: dict[str, MethodStatus] | None = None  # by model
    broken_frames: int = 0
    levels: ToneCurve = field(default_factory=ToneCurve)  # fitted to the source
    draft: bool = False  # a better picture of this instant is on its way
    arrived_at: float | None = None  # when the frame came in, if it came in real time

    @property
    def is_between(self) -> bool:
        return self.position.denominator > 1

    @property
    def is_bare(self) -> bool:
        """The frame alone, shown before any model has seen it."""
        return self.methods is None
