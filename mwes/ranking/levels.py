"""The tutorial's multi-level segmentation: a few segment lengths that stand for all."""


def levels(shortest: float, longest: float, elasticity: float) -> list[float]:
    """Segment lengths, so that any length in the range differs from one of them by at most `elasticity`."""
    lengths = [float(shortest / (1 - elasticity))]
    while lengths[-1] * (1 + elasticity) < longest:
        lengths.append(lengths[-1] * (1 + elasticity) / (1 - elasticity))
    return lengths
