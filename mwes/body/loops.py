"""Loops: short recordings that end as they begin, such as one cycle of a game's walk."""

import dataclasses
import math

import numpy as np

from mwes.motion import Motion


@dataclasses.dataclass(frozen=True)
class Looping:
    """What counts as a loop, and how long it is made."""

    shortest: float = 0.3  # seconds
    longest: float = 2.0  # A longer recording shows enough as it is.
    repeated_seconds: float = 4.0  # at least
    overlap: float = 0.3  # the share of the frames that may belong to the next cycle already
    gap: float = 0.7  # between the poses at the seam, as a share of how far the poses spread
    flow: float = 0.2  # the product of the velocities at the seam, as a share of the mean squared speed


LOOPING = Looping()


def repeated(motion: Motion) -> Motion:
    """A loop, going on for some seconds; any other motion as it is.

    A loop moves through its seam. So a kick, which starts and ends at rest, is none.
    """
    frames = len(motion.positions)
    if frames < 5 or not LOOPING.shortest <= motion.duration <= LOOPING.longest:
        return motion
    points = motion.positions[:, np.isfinite(motion.positions.sum(axis=(0, 2)))]
    if points.shape[1] < 3:
        return motion
    centres = points.mean(axis=1)
    poses = (points - centres[:, None]).reshape(frames, -1)
    steps = np.diff(poses, axis=0)
    gaps = np.square(poses[: 1 + int(LOOPING.overlap * frames)] - (poses[-1] + steps[-1])).sum(axis=1)
    resumed = int(gaps.argmin())  # the frame that follows the last
    is_closed = gaps[resumed] < LOOPING.gap**2 * poses.var(axis=0).sum()
    if not (is_closed and steps[-1] @ steps[resumed] > LOOPING.flow * np.vdot(steps, steps) / len(steps)):
        return motion
    travel = 2 * centres[-1] - centres[-2] - centres[resumed]
    travel[1] = 0
    count = math.ceil((LOOPING.repeated_seconds * motion.fps - frames) / (frames - resumed))
    cycles = [motion.positions[resumed:] + number * travel for number in range(1, count + 1)]
    return dataclasses.replace(motion, positions=np.concatenate([motion.positions, *cycles]))
