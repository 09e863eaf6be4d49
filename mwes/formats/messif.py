"""Motion-word documents as the MESSIF library writes them.

A document is a line `#objectKey CLASS KEY`, a line `COUNT;CLASS`, then one line of words a segment.
"""

import codecs
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mwes.errors import ReadError
from mwes.formats import archives
from mwes.formats.capture import MAX_FRAMES
from mwes.formats.numbers import blocks, parse_lines
from mwes.motion import WordDocument

_MARK = b"#objectKey"
_MOST_WORDS = 2**16 - 1


def is_motion(path: Path, head: bytes) -> bool:
    return _MARK in head[:1024]


def read(path: Path) -> Iterator[WordDocument]:
    """Stream the documents, holding only a block of text at a time."""
    pending = b""
    with archives.open_file(path) as file:
        for block in blocks(file):
            text = pending + block.removeprefix(codecs.BOM_UTF8)
            last = max(text.rfind(_MARK), 0)
            yield from _documents(text[:last])
            pending = text[last:]
            if len(pending) > 16 * MAX_FRAMES:
                raise ReadError(f"a document takes more than {16 * MAX_FRAMES:,} bytes")
    if _MARK not in pending:
        raise ReadError(f"it has no {_MARK.decode()} line")
    yield from _documents(pending)


def _documents(text: bytes) -> Iterator[WordDocument]:
    if not text:
        return
    lines = parse_lines(text, ",")
    marked = np.flatnonzero(np.frombuffer(text + b"\n", np.uint8)[lines.offsets] == _MARK[0])
    starts = [line for line in marked.tolist() if text.startswith(_MARK, lines.offsets[line])]
    words = lines.values.astype(np.uint16)
    unfit = np.flatnonzero((words != lines.values) | (words == _MOST_WORDS))
    # Lines that hold something other than words, or another count of them than the line before.
    headings = np.unique(np.searchsorted(lines.firsts, unfit, "right") - 1)
    changes = np.cumsum(np.diff(lines.counts, prepend=0) != 0)
    ends = np.array([*starts[1:], len(lines.offsets)][: len(starts)], np.int64)
    bodies = headings[np.searchsorted(headings, ends) - 1] + 1
    offsets = np.append(lines.offsets, len(text))
    even = changes[np.minimum(bodies, ends - 1)] == changes[ends - 1]
    for begin, body, first, last, segments, is_even in zip(
        offsets[starts].tolist(),
        offsets[bodies].tolist(),
        lines.firsts[bodies].tolist(),
        lines.firsts[ends].tolist(),
        (ends - bodies).tolist(),
        even.tolist(),
        strict=True,
    ):
        title, *others = text[begin:body].strip().splitlines()
        key = title.split(maxsplit=2)[-1].strip().decode(errors="replace")
        stated = [line.partition(b";")[0].strip() for line in others if line.strip() and line[:1] != b"#"]
        if stated not in ([], [b"%d" % segments]) or not segments or not is_even:
            raise ReadError(
                f"document {key} is cut short or is not motion words: it needs its stated number of lines, "
                f"each with as many whole numbers below {_MOST_WORDS}"
            )
        yield WordDocument(words[first:last].reshape(segments, -1).copy(), key)
