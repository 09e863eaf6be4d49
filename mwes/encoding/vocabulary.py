"""The vocabulary: all that a collection learnt about its motion, as plain arrays."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from mwes.body.parts import ALL_PARTS, PARTS
from mwes.encoding.settings import MAX_WORDS, Settings
from mwes.errors import MismatchError
from mwes.motion import SEGMENT_SHIFT, Floats, Motion, Recording, Words

SAMPLE_SECONDS = 20_000.0  # More motion than this does not change a vocabulary.
_MAX_AUTOMATIC_WORDS = 4096
# The body parts' words follow the hard words. After them come words that say which parts a recording has.
PART_WORDS, MAX_PART_WORDS = MAX_WORDS, 1024
PARTS_HELD = PART_WORDS + len(PARTS) * MAX_PART_WORDS
LIFTED = PARTS_HELD + ALL_PARTS + 1  # Image poses are listed under this word, so that a store counts them.


@dataclasses.dataclass(frozen=True)
class Kind:
    """Recordings of one kind can share a collection."""

    overlays: int  # of imported words; 0 for poses, in 3D or in an image

    def __str__(self) -> str:
        return f"motion words of {self.overlays} overlays" if self.overlays else "poses"


def kind_of(recording: Recording) -> Kind:
    return Kind(0 if isinstance(recording, Motion) else recording.words.shape[1])


def fitting_size(seconds: float) -> int:
    """Words an overlay for so much motion. The paper's 350 suit its 2.6 hours."""
    return min(_MAX_AUTOMATIC_WORDS, math.ceil(1.32 * math.sqrt(seconds / SEGMENT_SHIFT)))


def posting_shares(documents: Sequence[Words], size: int) -> Floats:
    """(size,): each hard word's share of the postings."""
    held = [word for words in documents for word in set(words[:, 0].tolist())]
    return (np.bincount(held, minlength=size) / len(held)).astype(np.float32)


def _no_array() -> Floats:
    return np.zeros(0, np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class Vocabulary:
    """The arrays are float32. For imported words, `projection` is empty and `centre` is a segment vector.

    The names of the fields are the stored format.
    """

    encoder: str  # its identity
    parameters: dict[str, float]  # the encoder's
    settings: Settings
    coordinates: int  # 3, or 0 for words alone. Format 1 had 2 for image poses, which are now lifted.
    recordings: int  # how many the collection held when this was trained
    seconds: float  # and how long they were
    word_vectors: Floats  # (overlays, size, DIMENSIONS), unit length
    centre: Floats  # (features,)
    projection: Floats  # (features, DIMENSIONS)
    shares: Floats  # (size,): each hard word's share of the postings in the training sample
    parts: int = ALL_PARTS  # that most of the sample had
    lifting: str = ""  # the digest of the weights that lift its image poses
    part_projection: Floats = dataclasses.field(default_factory=_no_array)  # (features, 16 * parts)
    part_covariance: Floats = dataclasses.field(default_factory=_no_array)  # (16 * parts, 16 * parts)
    part_word_vectors: Floats = dataclasses.field(
        default_factory=_no_array
    )  # (parts, words, DIMENSIONS), unit length

    @property
    def size(self) -> int:
        """Words in each overlay."""
        return self.word_vectors.shape[1]

    @property
    def overlays(self) -> int:
        return len(self.word_vectors)

    @cached_property
    def kind(self) -> Kind:
        return Kind(0 if self.coordinates else self.overlays)

    @cached_property
    def digest(self) -> str:
        """Equal digests mean equal words and vectors."""
        content = self.word_vectors.tobytes() + self.centre.tobytes() + self.projection.tobytes()
        return hashlib.sha256(content + self.lifting.encode()).hexdigest()[:32]

    def to_bytes(self) -> bytes:
        """A safetensors file, whose `about` is the UTF-8 JSON of the fields that are not arrays."""
        fields = dataclasses.asdict(self)
        arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
        about = json.dumps({name: value for name, value in fields.items() if name not in arrays})
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        return save({**contiguous, "about": np.frombuffer(about.encode(), np.uint8)})

    @classmethod
    def from_bytes(cls, content: bytes) -> "Vocabulary":
        arrays: dict[str, Any] = load(content)
        about = json.loads(arrays.pop("about").tobytes())
        about.setdefault("encoder", "pose components 1" if about["coordinates"] else "imported words 1")
        about.setdefault("parameters", {})  # Format 1 stored neither.
        return cls(settings=Settings(**about.pop("settings")), **about, **arrays)

    def require(self, recording: Recording) -> None:
        """Refuse a recording that this vocabulary cannot describe."""
        if (kind := kind_of(recording)) != self.kind:
            raise MismatchError(
                f"{recording.name or 'the recording'} holds {kind}, but the collection holds {self.kind}: "
                "keep each kind in a collection of its own"
            )
