"""Word vectors distilled from a sentence model: each word is embedded alone, and the main axes are kept."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from mwes.motion import Floats
from mwes.text.stems import stem

TEACHER = "sentence-transformers/all-MiniLM-L6-v2"  # Reimers and Gurevych; Apache 2.0
NUMBERS = 192


def sentence_vectors(texts: Sequence[str]) -> Floats:
    """(texts, 384), of unit length."""
    from transformers import AutoModel, AutoTokenizer

    tokenizer, teacher = AutoTokenizer.from_pretrained(TEACHER), AutoModel.from_pretrained(TEACHER).eval()
    vectors = []
    for first in range(0, len(texts), 256):
        tokens = tokenizer(list(texts[first : first + 256]), padding=True, return_tensors="pt")
        with torch.no_grad():
            vectors.append((teacher(**tokens).last_hidden_state * tokens.attention_mask[..., None]).sum(1))
    return torch.nn.functional.normalize(torch.cat(vectors)).numpy()


def word_vectors(own_words: Sequence[str], cache: Path) -> dict[str, Floats]:
    """By stem, for the teacher's whole words and `own_words`. What the teacher says is kept in `cache`."""
    if cache.exists():
        with np.load(cache) as file:
            words, vectors = file["words"].tolist(), file["vectors"]
    else:
        from transformers import AutoTokenizer

        numbers, forms = AutoTokenizer.from_pretrained(TEACHER).get_vocab(), {}
        for word in sorted(numbers, key=lambda word: (len(word), numbers[word])):
            if word.isascii() and word.isalpha() and len(word) > 2:
                forms.setdefault(stem(word), word)
        words = list(forms.values())
        vectors = sentence_vectors(words)
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.savez(cache, words=words, vectors=vectors)
    centre = vectors.mean(axis=0)
    axes = np.linalg.eigh(np.cov(vectors.T))[1][:, -NUMBERS:].astype(np.float32)
    known = set(map(stem, words))
    if new := sorted(word for word in set(own_words) if stem(word) not in known):
        words, vectors = words + new, np.concatenate([vectors, sentence_vectors(new)])
    reduced = (vectors - centre) @ axes
    return dict(zip(map(stem, words), reduced / np.linalg.norm(reduced, axis=1, keepdims=True), strict=True))
