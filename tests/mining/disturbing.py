"""What happens to recordings in real libraries."""

import numpy as np

from tests.samples import action, moved, turned

# None, the upper body, the legs, an arm, and an arm and a leg.
ABSENT = [[], [], [1, 2, 3, 4, 5, 6, 7, 8], [0, 9, 10, 11, 12, 13, 14], [4, 5], [7, 8, 10, 11]]


def played(motion, start, end, speed=1, fps=30, **changes):
    """A stretch in seconds, at another speed and rate."""
    places = np.arange(
        start * motion.fps, min(end * motion.fps, len(motion.positions) - 1), speed * motion.fps / fps
    )
    before, share = places.astype(int), (places % 1)[:, None, None]
    positions = (1 - share) * motion.positions[before] + share * motion.positions[before + 1]
    return moved(motion, positions, fps=float(fps), **changes)


def noisy(motion, metres, random):
    return moved(motion, motion.positions + random.normal(0, metres, motion.positions.shape))


def without(motion, joints):
    positions = motion.positions.copy()
    positions[:, joints] = np.nan
    return moved(motion, positions)


def standing(name, random, noise):
    """One of three people, who sways from the ankles, as a tracker with this noise sees them."""
    person = action("bow", int(random.integers(3)))
    seconds = np.arange(random.integers(90, 200))[:, None, None] / 30
    sway = 0.015 * np.sin(random.uniform(1, 2.5, 3) * seconds + random.uniform(0, 7, 3)) * [1, 0, 1]
    swaying = moved(person, person.positions[0] + sway * person.positions[0, :, 1:2], name=name)
    return turned(noisy(swaying, noise, random), random.uniform(0, 7))
