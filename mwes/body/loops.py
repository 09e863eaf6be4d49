"""Loops: short recordings that end as they begin, such as one cycle of a game's walk."""

import dataclasses
import math

import numpy as np

from mwes.motion import Motion


@dataclasses.dataclass(frozen=True)
class Looping:
    """What counts as a loop, and how long it is made."""

    shortest: float = 0.3  # seconds
    longest: float = 1.7  # A longer recording shows enough as it is.
    repeated_seconds: float = 4.0  # at least
    slack: float = 0.3  # the share of the frames that may be too many for one cycle, or too few
    gap: float = 0.6  # between the poses at the seam, as a share of how far the poses spread
    flow: float = 0.15  # the squared velocity through the seam, as a share of the mean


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
    # The last frame may lead on to any of the first few, or to the very first after some that are missing.
    slack = 1 + int(LOOPING.slack * frames)
    velocities, jumps = (steps[-1] + steps[:slack]) / 2, poses[:slack] - poses[-1]
    flows, spans = np.vecdot(velocities, velocities), np.ones(slack, np.int64)
    spans[0] = min(slack, max(1, round(float(jumps[0] @ velocities[0] / (flows[0] + 1e-12)))))
    gaps = np.square(jumps - spans[:, None] * velocities).sum(axis=1)
    resumed = int(gaps.argmin())
    is_closed = gaps[resumed] < LOOPING.gap**2 * poses.var(axis=0).sum()
    speeds = np.vecdot(steps, steps)  # squared
    if not (is_closed and min(flows[resumed], speeds[resumed], speeds[-1]) > LOOPING.flow * speeds.mean()):
        return motion
    span, cycle = int(spans[resumed]), motion.positions[resumed:]
    travel = (centres[-1] - centres[resumed]) * np.float32((len(cycle) - 1 + span) / (len(cycle) - 1))
    travel[1] = 0
    bridge = np.linspace(cycle[-1] - travel, cycle[0], span, endpoint=False, dtype=np.float32)[1:]
    cycle = np.concatenate([bridge, cycle])
    count = math.ceil((LOOPING.repeated_seconds * motion.fps - frames) / len(cycle))
    cycles = [cycle + number * travel for number in range(1, count + 1)]
    return dataclasses.replace(motion, positions=np.concatenate([motion.positions, *cycles]), feet=None)
