"""What speaks for a place besides its alignment: the words that it shares with the move."""

from mwes.compiled import kernel
from mwes.lanes import WIDTH, add_up, load, minimum, spread, where_greater
from mwes.motion import Floats, Words
from mwes.words.track import Offsets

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
