"""Which recordings are like this one? `ranking` is the way in."""
