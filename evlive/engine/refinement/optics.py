"""Measures what one pixel sees: its aperture, and the blur of the lens."""

from collections.abc import Sequence

import cv2
import numpy as np

from evlive.engine.refinement.errors import compared, detail
from evlive.engine.refinement.observation import Observation, PointSpread
from evlive.engine.refinement.solver import FIRST_STEPS, Fit, Prior
from evlive.packets import Array

LENSES = 0.0, 0.2, 0.3, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65  # standard deviations, in pixels
LENS_SHORTFALL = 1.12  # a simulated lens's blur over what a network removes of it
MAX_LENS_RATIO = 1.4  # of a lens's squared error to a whole pixel's
TRIAL_APERTURE = 0.75
# The trial's squared error over the whole pixel's, and the aperture that is then assumed.
ERROR_RATIOS, APERTURES = (0.89, 0.935, 0.98), (0.5, 0.75, 1.0)


def measured_spread(
    result: Array, observations: Sequence[Observation], is_sharpened: bool
) -> PointSpread | None:
    """Return the spread that the frames bear out, or None if they fit none.

    One that is too wide rings, and cannot explain the finest detail. So a whole pixel is assumed
    only if a narrower one fits no better, and a soft lens only if the network has taken it on.
    """
    lens = LENS_SHORTFALL * _removed_lens(result, observations) if is_sharpened else 0.0
    trial = PointSpread(lens=lens) if lens else PointSpread(TRIAL_APERTURE)
    prior = Prior(result)
    rough = Fit(result, observations, trial)
    improved = result + rough.solved(prior, FIRST_STEPS)
    fit = Fit(improved, rough.realigned(improved), trial)
    if not fit.observations:
        return None
    trial_error, whole_error = (fit.tried(result, each, prior) for each in (trial, PointSpread()))
    ratio = (trial_error + 1) / (whole_error + 1)
    if lens:
        return trial if ratio <= MAX_LENS_RATIO else PointSpread(TRIAL_APERTURE)
    return PointSpread(float(np.interp(ratio, ERROR_RATIOS, APERTURES)))


def _removed_lens(result: Array, observations: Sequence[Observation]) -> float:
    """Return the blur that leads from a sharpened result back to the nearest frames."""

    def error(lens: float) -> float:
        seen = PointSpread(lens=lens).applied(result)
        errors = (detail(compared(each, seen)[1], each.valid) for each in observations[:3])
        return sum(cv2.norm(each, cv2.NORM_L1) for each in errors)

    return min(LENSES, key=error)
