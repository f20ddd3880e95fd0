"""A DAVIS's pixels: the event circuit and the frame read-out, with their faults."""

from dataclasses import dataclass

import numpy as np

from evlive.packets import Array, Size, make_events

WARM_FRACTION = 0.002


@dataclass(frozen=True)
class SensorProfile:
    """Light is in units of the frame's full scale, thresholds in natural-log units."""

    on_threshold: float = 0.22
    off_threshold: float = 0.25
    threshold_spread: float = 0.1  # relative, from pixel to pixel
    threshold_jitter: float = 0.05  # relative, from event to event
    dark_level: float = 0.03  # dark current, which flattens the logarithm in shadows
    lag_us: float = 500.0
    dark_lag_us: float = 0.0  # further lag at a tenth of full scale; it grows as light fades
    refractory_us: float = 100.0
    background_hz: float = 0.3  # per pixel
    leak_hz: float = 0.0  # ON events a pixel, from the reset switch's leak; it also delays OFF ones
    hot_fraction: float = 2e-4
    hot_hz: float = 300.0
    hot_touching: bool = False  # hot pixels come in pairs that touch
    burst_fraction: float = 0.0  # of pixels that fire when the shutter opens or closes
    read_noise: float = 1.2  # grey levels
    shot_noise: float = 0.0  # grey levels at full scale
    pattern_noise: float = 0.0  # grey levels, fixed to the chip
    column_noise: float = 0.0  # the same, of whole columns
    odd_columns: float = 0.0  # grey levels by which every second column is brighter
    row_noise: float = 0.0  # grey levels, of whole rows, anew in each frame
    warm_pixels: float = 0.0  # grey levels by which one pixel in 500 is off
    gain_spread: float = 0.0  # relative, from pixel to pixel
    column_gain_spread: float = 0.0
    black_level: float = 0.0  # what a frame shows of no light


class Sensor:
    """Turns a series of irradiance images into events, and exposures into frames."""

    def __init__(self, profile: SensorProfile, size: Size, rng: np.random.Generator) -> None:
        self.profile = profile
        self.size = size
        self._rng = rng
        pixels = size[0] * size[1]
        spread = np.exp(profile.threshold_spread * rng.standard_normal((2, pixels), np.float32))
        self._on, self._off = spread[0] * profile.on_threshold, spread[1] * profile.off_threshold
        self.hot_pixels = rng.choice(pixels, round(profile.hot_fraction * pixels), replace=False)
        if profile.hot_touching:
            leaders = self.hot_pixels[:-1:2]
            self.hot_pixels[1::2] = (leaders + rng.choice([1, size[0]], len(leaders))) % pixels
        self._hot_hz = profile.hot_hz * rng.uniform(0.3, 1.7, len(self.hot_pixels))
        self._hot_polarity = rng.random(len(self.hot_pixels)) < 0.75
        pattern = rng.standard_normal(size[::-1], np.float32)
        pattern += 0.4 * rng.standard_normal(size[0], np.float32)  # each column has an amplifier
        self._pattern = profile.pattern_noise * pattern + 255 * profile.black_level
        self._pattern += self._noise(profile.column_noise, size[0])
        self._pattern += profile.odd_columns * (np.arange(size[0]) % 2 - 0.5)
        if profile.warm_pixels:
            warm = rng.random(size[::-1]) < WARM_FRACTION
            self._pattern += warm * self._noise(profile.warm_pixels, size[1], size[0])
        self._gain = 1 + self._noise(profile.gain_spread, size[1], size[0])
        self._gain += self._noise(profile.column_gain_spread, size[0])
        self._last_event_us = np.full(pixels, -np.inf)
        self._pending: list[tuple[Array, Array, Array]] = []

    def start(self, time_us: int, irradiance: Array) -> None:
        self._time_us = self._drained_us = time_us
        self._input = self._level = self._logarithm(irradiance)
        # A camera that has been running is anywhere between its two thresholds.
        phase = self._rng.uniform(-0.5, 0.5, self._level.shape).astype(np.float32)
        self._reference = self._level + phase * self._on

    def advance(self, time_us: int, irradiance: Array) -> None:
        """Follow the light, taken to change linearly, up to a later time."""
        step_us = time_us - self._time_us
        before, target = self._level, self._logarithm(irradiance)
        lag = self.profile.lag_us + 1e-3 + self.profile.dark_lag_us * 0.1 * np.exp(-target)
        trail = (target - self._input) * (lag / step_us)  # a first-order filter behind a ramp
        after = target - trail + (before - self._input + trail) * np.exp(-step_us / lag)
        if self.profile.leak_hz:
            self._reference -= self._on * np.float32(self.profile.leak_hz * step_us / 1e6)
        self._fire(before, after, step_us)
        self._time_us, self._input, self._level = time_us, target, after

    def switch_shutter(self) -> None:
        """The global shutter couples into the event circuit, which fires a burst."""
        count = self._rng.poisson(self.profile.burst_fraction * len(self._on))
        times = self._time_us + self._rng.exponential(150, count)
        self._add_noise(times, on_fraction=0.5)

    def drain(self) -> Array:
        """Return the events since the last call, noise included, in order."""
        rng, start, end = self._rng, self._drained_us, self._time_us
        seconds = (end - start) / 1e6
        count = rng.poisson(self.profile.background_hz * len(self._on) * seconds)
        self._add_noise(rng.uniform(start, end, count), on_fraction=0.7)
        hot = np.repeat(np.arange(len(self._hot_hz)), rng.poisson(self._hot_hz * seconds))
        self._pending.append(
            (rng.uniform(start, end, len(hot)), self.hot_pixels[hot], self._hot_polarity[hot])
        )
        times, pixels, polarity = (
            np.concatenate(part) for part in zip(*self._pending, strict=True)
        )
        order = np.argsort(times)
        due, late = np.split(order, [np.count_nonzero(times < end)])
        self._pending, self._drained_us = [(times[late], pixels[late], polarity[late])], end
        y, x = np.divmod(pixels[due], self.size[0])
        return make_events(np.floor(times[due]), x, y, polarity[due])

    def read_out(self, exposed: Array) -> Array:
        """Digitise the mean irradiance of an exposure."""
        variance = self.profile.read_noise**2 + self.profile.shot_noise**2 * exposed.clip(0)
        noise = np.sqrt(variance) * self._rng.standard_normal(exposed.shape, np.float32)
        noise += self._noise(self.profile.row_noise, len(exposed), 1)
        levels = 255 * exposed * self._gain + noise + self._pattern
        return np.rint(levels).clip(0, 255).astype(np.uint8)

    def _noise(self, spread: float, *shape: int) -> Array:
        if not spread:
            return np.zeros(shape, np.float32)
        return np.float32(spread) * self._rng.standard_normal(shape, np.float32)

    def _logarithm(self, irradiance: Array) -> Array:
        return np.log(np.maximum(irradiance.ravel(), 0) + np.float32(self.profile.dark_level))

    def _add_noise(self, times: Array, on_fraction: float) -> None:
        pixels = self._rng.integers(len(self._on), size=len(times))
        self._pending.append((times, pixels, self._rng.random(len(times)) < on_fraction))

    def _fire(self, before: Array, after: Array, step_us: int) -> None:
        change = after - self._reference
        pixels = np.flatnonzero((change >= self._on) | (change <= -self._off))
        while len(pixels):
            rising = after[pixels] > self._reference[pixels]
            threshold = np.where(rising, self._on[pixels], -self._off[pixels])
            crossed = self._reference[pixels] + threshold
            slope = after[pixels] - before[pixels]
            fraction = (crossed - before[pixels]) / np.where(slope == 0, 1, slope)
            times = self._time_us + step_us * fraction.clip(0, 1).astype(np.float64)
            # A pixel that is still resetting misses the change for good.
            awake = times - self._last_event_us[pixels] >= self.profile.refractory_us
            self._pending.append((times[awake], pixels[awake], rising[awake]))
            self._last_event_us[pixels[awake]] = times[awake]
            jitter = self.profile.threshold_jitter * self._rng.standard_normal(len(pixels))
            self._reference[pixels] = crossed + threshold * jitter.clip(-0.5, 0.5)
            change = after[pixels] - self._reference[pixels]
            pixels = pixels[(change >= self._on[pixels]) | (change <= -self._off[pixels])]
