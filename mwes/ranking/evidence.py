"""What speaks for a place besides its alignment: the words that it shares, and its surroundings."""

import math

import numpy as np

from mwes.compiled import kernel
from mwes.lanes import WIDTH, add_up, load, minimum, spread, where_greater
from mwes.motion import Floats, Words
from mwes.words.track import DIMENSIONS, Offsets

SAMPLES = WIDTH  # segments of a move or place whose words are compared


@kernel
def share_words(own: Floats, words: Words, firsts: Offsets, lasts: Offsets, shares: Floats) -> None:
    """Fill `shares` with how much of `own`, (overlays, SAMPLES), each stretch of `words` holds."""
    for place in range(len(shares)):
        held = spread(0.0)
        for overlay in range(len(own)):
            wanted, nearest = load(own, overlay * WIDTH), spread(1.0)
            for sample in range(SAMPLES):
                row = firsts[place] + sample * (lasts[place] - firsts[place]) // (SAMPLES - 1)
                apart = wanted - spread(words[row, overlay])
                nearest = minimum(nearest, apart * apart)
            held = held + where_greater(nearest, spread(0.0), spread(0.0), spread(1.0))
        shares[place] = add_up(held) / own.size


@kernel
def add_cosines(own: Floats, sums: Floats, firsts: Offsets, stops: Offsets, totals: Floats) -> None:
    """Add to each total the cosines of the unit rows of `own` with as many differences of running `sums`.

    firsts, stops: (places, len(own)), rows of `sums`. An empty stretch adds nothing.
    """
    for place in range(len(totals)):
        for part in range(len(own)):
            first, stop = firsts[place, part] * DIMENSIONS, stops[place, part] * DIMENSIONS
            low = load(sums, stop) - load(sums, first)
            high = load(sums, stop + WIDTH) - load(sums, first + WIDTH)
            product = low * load(own, part * DIMENSIONS) + high * load(own, part * DIMENSIONS + WIDTH)
            totals[place] += add_up(product) / math.sqrt(add_up(low * low + high * high) + np.float32(1e-12))
