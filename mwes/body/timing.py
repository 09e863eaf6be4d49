"""The rate, and an even timeline from time stamps or frame numbers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.formats.capture import LEAST_FPS, MOST_FPS, Capture
from mwes.motion import Floats

USUAL_FPS = 30.0
_TICKS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "100 ns ticks": 1e7, "nanoseconds": 1e9}
ASSUMED = "assumed: the file has none"
_SPARSEST = 50  # A timeline with more frames than this for each row comes from a broken clock.


class Timing(NamedTuple):
    fps: float
    origin: str
    places: NDArray[np.float64] | None = None  # (rows,): each row's frame, unless they simply follow

    def apply(self, points: Floats) -> Floats:
        """Rows (rows, points, axes) to frames. A frame with no row near it is NaN."""
        if self.places is None:
            return points
        frames = np.arange(round(self.places[-1]) + 1)
        after = np.clip(np.searchsorted(self.places, frames), 1, len(points) - 1)
        span = self.places[after] - self.places[after - 1]
        share = np.clip((frames - self.places[after - 1]) / np.maximum(span, 1e-9), 0, 1)
        even = points[after - (share < 0.5)]
        between = np.flatnonzero((share > 0) & (share < 1) & (span < 2))
        weight = share[between, None, None]
        even[between] = (1 - weight) * points[after[between] - 1] + weight * points[after[between]]
        even[(np.minimum(share, 1 - share) * span > 0.5) & (span >= 2)] = np.nan
        return even


def find_timing(capture: Capture, given: float | None, usual: float | None) -> Timing:
    """Time stamps overrule a stated rate, and a rate `given` by the user overrules both."""
    stated = capture.fps if capture.fps and LEAST_FPS <= capture.fps <= MOST_FPS else None
    timing = Timing(stated, capture.fps_origin) if stated else Timing(float(usual or USUAL_FPS), ASSUMED)
    stamped = _steps(capture.stamps)
    if stamped and stamped[0] != 1:  # Stamps that go up by 1 are frame numbers.
        step, places = stamped
        oddness = {name: abs(np.log(ticks / step / (stated or 40))) for name, ticks in _TICKS.items()}
        unit = min(_TICKS, key=lambda name: oddness[name] + 0.7 * name.endswith("ticks"))  # the rarest unit
        fps = _TICKS[unit] / step
        if stated and abs(fps / stated - 1) < 0.02:
            timing = timing._replace(places=places)
        elif LEAST_FPS <= fps <= MOST_FPS:
            whole = max(round(fps), 1)
            if places is not None and (places % 1).any() and abs(fps / whole - 1) < 0.02:
                fps, places = whole, places * whole / fps  # Uneven rows are resampled anyway.
            elif abs(fps / whole - 1) < min(0.01, 1 / len(capture.points)):  # less than a frame in all
                fps = whole
            timing = Timing(float(round(fps, 4)), f"time stamps in {unit}", places)
    elif numbered := stamped or _steps(capture.numbers):
        timing = timing._replace(places=numbered[1])
    return timing._replace(fps=float(given), origin="given") if given else timing


def _steps(clock: NDArray[np.float64] | None) -> tuple[float, NDArray[np.float64] | None] | None:
    """The usual step of a clock, and each row's place in such steps. None if the clock says nothing."""
    known = np.flatnonzero(np.isfinite(clock)) if clock is not None else ()
    if clock is None or len(known) < max(2, len(clock) / 2):
        return None
    if len(known) < len(clock):
        trend = np.arange(len(clock)) * np.median(np.diff(clock[known]) / np.diff(known))
        clock = trend + np.interp(np.arange(len(clock)), known, (clock - trend)[known])
    steps = np.diff(clock)
    if (steps == 0).mean() > 0.5:  # coarser than the frames
        return ((clock[-1] - clock[0]) / len(steps), None) if clock[-1] > clock[0] else None
    if not (steps > 0).any():
        return None
    typical = np.quantile(steps[steps > 0], 0.5, method="lower")
    step = float(steps[(steps >= 0) & (steps <= 1.6 * typical)].mean())
    whole = np.maximum(np.round(steps / step), 1)
    if (steps < 0).any() or whole.sum() > _SPARSEST * len(clock) + 1000:
        return step, None
    if (np.abs(steps / step - whole) > 0.35).mean() > 0.02:
        return step, (clock - clock[0]) / step
    return float(steps.sum() / whole.sum()), np.append(0, np.cumsum(whole)) if (whole > 1).any() else None
