"""The pictures that show how well a calibration fits."""

import cv2
import numpy as np

from calibration.lens import LensFit
from calibration.sensor import SensorFit
from evlive.engine.sensor.fit import ContrastFit
from evlive.engine.timing.fit import TimingFit
from evlive.packets import Array

SIDE, MARGIN = 420, 44
INK, FAINT, BLUE, RED = (40, 40, 40), (205, 205, 205), (180, 110, 30), (40, 40, 220)
COVERAGE_CELLS = 8, 6
COVERAGE_WIDTH = 1000


def _text(picture: Array, text: str, left: int, baseline: int) -> None:
    cv2.putText(picture, text, (left, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.5, INK, 1, cv2.LINE_AA)


def covered_cells(fit: LensFit) -> Array:
    x, y = np.concatenate([view.in_image for view in fit.views]).T
    return (
        np.histogram2d(y, x, COVERAGE_CELLS[::-1], [(0, side) for side in fit.lens.size[::-1]])[0]
        > 0
    )


def coverage_picture(fit: LensFit) -> Array:
    zoom = COVERAGE_WIDTH / fit.lens.size[0]
    shades = np.array([(215, 215, 255), (255, 255, 255)], np.uint8)[covered_cells(fit).astype(int)]
    picture = cv2.resize(
        shades, (COVERAGE_WIDTH, round(zoom * fit.lens.size[1])), interpolation=cv2.INTER_NEAREST
    )
    corners = [np.rint(zoom * (view.in_image + 0.5)).astype(np.int32) for view in fit.views]
    cv2.polylines(picture, [cv2.convexHull(each) for each in corners], True, FAINT, 1, cv2.LINE_AA)
    for corner, error in zip(
        np.concatenate(corners).tolist(), np.concatenate(fit.errors), strict=True
    ):
        cv2.circle(picture, corner, 3, RED if error > 0.5 else BLUE, -1, cv2.LINE_AA)
    caption = np.full((30, COVERAGE_WIDTH, 3), 255, np.uint8)
    _text(
        caption,
        f"{len(fit.views)} views, {fit.rms:.2f} px rms. Red dots are over 0.5 px off; "
        "pink areas were never covered.",
        8,
        20,
    )
    return np.vstack([caption, picture])


def sensor_picture(fit: SensorFit) -> Array:
    measured = fit.calibration
    return np.hstack(
        [
            _changes_panel(fit.thresholds),
            _offsets_panel(fit.lag.fit, measured.offset_us),
            _hot_panel(fit.scene, measured.hot_pixels),
        ]
    )


def _changes_panel(fit: ContrastFit | None) -> Array:
    panel = _panel("Change in log intensity: frames over events")
    if fit is None:
        return _unmeasured(panel)
    limit = round(float(np.percentile(np.abs(fit.measured), 99.5)), 1) + 0.1
    every = max(len(fit.measured) // 4000, 1)
    cv2.line(panel, (MARGIN, SIDE - MARGIN), (SIDE - MARGIN, MARGIN), RED, 1, cv2.LINE_AA)
    span = -limit, limit
    _scatter(panel, fit.predicted[::every], fit.measured[::every], span, span, 1)
    _text(panel, str(fit.contrast), MARGIN + 6, MARGIN + 18)
    return panel


def _offsets_panel(fit: TimingFit | None, offset_us: int | None) -> Array:
    panel = _panel("Correlation over time offset, in ms")
    if fit is None:
        return _unmeasured(panel)
    times = fit.offsets_us / 1000
    _scatter(panel, times, fit.correlations, (times[0], times[-1]), (-1, 1), 2)
    best = "not measured" if offset_us is None else f"{offset_us / 1000:+.2f} ms"
    _text(panel, best, MARGIN + 6, SIDE - MARGIN - 10)
    return panel


def _hot_panel(image: Array, hot_pixels: tuple[tuple[int, int], ...] | None) -> Array:
    panel = _panel(f"Hot pixels: {'not measured' if hot_pixels is None else len(hot_pixels)}")
    zoom = (SIDE - 2 * MARGIN) / max(image.shape)
    scene = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    panel[MARGIN : MARGIN + len(scene), MARGIN : MARGIN + scene.shape[1]] = scene[..., None]
    for x, y in hot_pixels or ():
        centre = MARGIN + round(zoom * x), MARGIN + round(zoom * y)
        cv2.circle(panel, centre, 4, RED, 1, cv2.LINE_AA)
    return panel


def _unmeasured(panel: Array) -> Array:
    _text(panel, "not measured", SIDE // 2 - 50, SIDE // 2)
    return panel


def _panel(title: str) -> Array:
    panel = np.full((SIDE, SIDE, 3), 255, np.uint8)
    cv2.rectangle(panel, (MARGIN, MARGIN), (SIDE - MARGIN, SIDE - MARGIN), FAINT)
    _text(panel, title, MARGIN, MARGIN - 12)
    return panel


def _scatter(
    panel: Array,
    x: Array,
    y: Array,
    across: tuple[float, float],
    up: tuple[float, float],
    radius: int,
) -> None:
    low, high = MARGIN, SIDE - MARGIN
    for point in (
        np.column_stack([np.interp(x, across, (low, high)), np.interp(y, up, (high, low))])
        .astype(int)
        .tolist()
    ):
        cv2.circle(panel, point, radius, BLUE, -1)
    for value, place in zip(
        (*across, *up),
        ((low - 8, high + 20), (high - 14, high + 20), (6, high), (6, low + 10)),
        strict=True,
    ):
        _text(panel, f"{value:.3g}", *place)
