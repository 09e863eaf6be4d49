"""What an encoder must do, and which one serves a vocabulary."""

from collections.abc import Sequence
from typing import Protocol

from mwes.body.parts import WHOLE
from mwes.encoding.imported import WordEncoder
from mwes.encoding.poses import PoseEncoder
from mwes.encoding.settings import Settings
from mwes.encoding.track import Document, Tracks
from mwes.encoding.vocabulary import Vocabulary
from mwes.errors import StoreError
from mwes.motion import Floats, Motion, Recording


class Encoder(Protocol):
    """Turns recordings of one kind into documents, and documents into tracks.

    Its identity and its parameters are stored with the vocabulary. Whatever changes the documents that a
    vocabulary gives needs a new identity, and a migration.
    """

    identity: str
    vocabulary: Vocabulary
    rarity: float  # A segment weighs its word's IDF to this power.

    def encode(self, recordings: Sequence[Recording], parts: bool = True) -> list[Document]:
        """Without `parts`, the documents give the whole body's tracks alone."""

    def decode(
        self, documents: Sequence[Document], rarity: Floats | None = None, parts: int = WHOLE
    ) -> Tracks:
        """With each weight times its word's `rarity`, (65536,)."""

    def fault_in(self, document: Document) -> str | None:
        """Why this encoder cannot have written a document."""


_ENCODERS: dict[str, type[PoseEncoder | WordEncoder]] = {
    kind.identity: kind for kind in (PoseEncoder, WordEncoder)
}


def encoder_for(vocabulary: Vocabulary) -> Encoder:
    if vocabulary.encoder not in _ENCODERS:
        raise StoreError(
            f"the collection's words were made by the encoder {vocabulary.encoder!r}, which this mwes lacks"
        )
    return _ENCODERS[vocabulary.encoder](vocabulary)


def train(
    sample: Sequence[Recording], settings: Settings, recordings: int, seconds: float, foreseen: float = 1.0
) -> Vocabulary:
    """Without labels. `sample` is of one kind, and stands for so many `recordings` and `seconds`.

    The number of words suits `foreseen` times as much motion.
    """
    kind = PoseEncoder if isinstance(sample[0], Motion) else WordEncoder
    return kind.train(sample, settings, recordings, seconds, foreseen)
