"""How the display frame is shown. Nothing here needs the worker thread."""

from dataclasses import dataclass, field

from evlive.figures.crop import Crop
from evlive.figures.labels import INTERPOLATED_NOTE, NEAREST_NOTE, SLOWED_NOTE
from evlive.figures.tone_curve import ToneCurve
from evlive.packets import Array, Size
from evlive.viewer import pictures
from evlive.viewer.display_frame import DisplayFrame
from evlive.viewer.pictures import Picture
from evlive.viewer.pipeline import Pipeline
from evlive.viewer.tone import DisplayTone
from evlive.viewer.viewport import Point, Viewport
from evlive.viewer.views import View

SIDE_BY_SIDE, WIPE, SINGLE = LAYOUTS = "Side by side", "Wipe", "Single"
LOUPE_SIDES = 8, 12, 16, 24, 32, 48, 64  # sensor pixels


@dataclass
class Loupe:
    """It follows the cursor until it is pinned."""

    is_on: bool = False
    is_pinned: bool = False
    side: int = 24
    place: Point | None = None

    def toggle(self) -> None:
        self.is_on = not self.is_on
        self.is_pinned = False

    def resize(self, steps: int) -> None:
        index = LOUPE_SIDES.index(self.side) + steps
        self.side = LOUPE_SIDES[min(max(index, 0), len(LOUPE_SIDES) - 1)]

    def crop(self, frame_size: Size) -> Crop:
        side = min(self.side, *frame_size)
        place = self.place or (frame_size[0] / 2, frame_size[1] / 2)
        x, y = (
            min(max(round(at - side / 2), 0), limit - side)
            for at, limit in zip(place, frame_size, strict=True)
        )
        return Crop(x, y, side, side)


@dataclass
class DisplayState:
    pipeline: Pipeline
    layout: str = SIDE_BY_SIDE
    flipped: bool = False
    wipe: float = 0.5  # a fraction of the picture's width on the screen, so no zoom can lose it
    span: str = pictures.FRAME_SPAN
    cursor: Point | None = None  # in sensor pixels
    tone: DisplayTone = field(default_factory=DisplayTone)
    viewport: Viewport = field(default_factory=Viewport)
    loupe: Loupe = field(default_factory=Loupe)
    _pictures: dict[tuple[View, str], Picture] = field(default_factory=dict)
    _pictures_of: DisplayFrame | None = None

    @property
    def displayed(self) -> DisplayFrame:
        assert self.pipeline.displayed
        return self.pipeline.displayed

    @property
    def sides(self) -> list[int]:
        """Those on the screen, from left to right."""
        both = [1, 0] if self.flipped else [0, 1]
        return both[1:] if self.layout == SINGLE else both

    @property
    def views(self) -> list[View]:
        return [self.pipeline.request.views[side] for side in self.sides]

    @property
    def levels(self) -> ToneCurve:
        return self.tone.levels(self.displayed.levels)

    def picture(self, view: View) -> Picture:
        if self._pictures_of is not self.displayed:
            self._pictures_of = self.displayed
            self._pictures = {}
        if (view, self.span) not in self._pictures:
            self._pictures[view, self.span] = pictures.draw(view, self.displayed, self.span)
        return self._pictures[view, self.span]

    def toned(self, view: View, image: Array) -> Array:
        levels = self.levels
        return levels.applied(image) if view.is_photo and levels != ToneCurve() else image

    def cropped(self, view: View, crop: Crop) -> Array:
        return self.toned(view, crop.of(self.picture(view).image, self.displayed.frame.size))

    def note(self, view: View) -> str:
        """What a label must add, so that the picture is not taken for something else."""
        displayed = self.displayed
        if not pictures.is_ready(view, displayed):
            return "bicubic until it is ready" if view.is_photo else "not ready yet"
        if view.kind == "events":
            start_us, end_us = pictures.span_of(displayed, self.span)
            return f"{round((end_us - start_us) / 1000, 1):g} ms"
        request = self.pipeline.request
        # While it plays, one note for all pictures, as one that came and went would flicker.
        is_slowed = request.plays_between and self.pipeline.recording is not None
        if not view.needs_model:
            return NEAREST_NOTE if displayed.is_between or is_slowed else ""
        notes = {
            SLOWED_NOTE: is_slowed,
            INTERPOLATED_NOTE: displayed.is_between and not is_slowed,
            "without events": displayed.timing.withheld or not request.config.use_events,
            "refining…": displayed.draft,
        }
        return ", ".join(note for note, holds in notes.items() if holds)

    def point_at(self, place: Point | None) -> None:
        width, height = self.viewport.frame_size
        self.cursor = place if place and 0 <= place[0] < width and 0 <= place[1] < height else None
        if self.cursor and not self.loupe.is_pinned:
            self.loupe.place = self.cursor

    def reading(self, view: View, place: Point) -> str:
        width, height = self.displayed.frame.size
        if not (pictures.is_ready(view, self.displayed) and place[0] < width and place[1] < height):
            return ""
        return self.picture(view).reading(place[0] / width, place[1] / height)

    def describe_cursor(self) -> str:
        if not (self.cursor and self.pipeline.displayed):
            return ""
        readings = (f"{view.short_title}: {self.reading(view, self.cursor)}" for view in self.views)
        return "   ".join([f"x {int(self.cursor[0])}, y {int(self.cursor[1])}", *readings])
