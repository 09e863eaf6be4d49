"""How a collection turns poses into words."""

from dataclasses import dataclass

from mwes.errors import UsageError

FEATURES = ("rich", "plain")
NORMALISATIONS = ("pose", "motion")
MAX_OVERLAYS = 16
MAX_WORDS = 16_384


@dataclass(frozen=True)
class Settings:
    """The defaults suit every data set tried; the rest is for experiments."""

    features: str = "rich"  # "plain": joint positions alone, as in the paper
    normalise: str = "pose"  # centre and turn each pose, or ("motion") the whole motion by its first pose
    overlays: int = 5  # independent clusterings; the first gives the hard words
    words: int | None = None  # in each overlay; None follows the collection's size
    seed: int = 0

    def __post_init__(self) -> None:
        for valid, rule in (
            (self.features in FEATURES, f"features must be one of {', '.join(FEATURES)}"),
            (self.normalise in NORMALISATIONS, f"normalise must be one of {', '.join(NORMALISATIONS)}"),
            (1 <= self.overlays <= MAX_OVERLAYS, f"overlays must be from 1 to {MAX_OVERLAYS}"),
            (self.words is None or 1 <= self.words <= MAX_WORDS, f"words must be from 1 to {MAX_WORDS}"),
            (0 <= self.seed < 2**32, "seed must be from 0 to 4294967295"),
        ):
            if not valid:
                raise UsageError(rule)
