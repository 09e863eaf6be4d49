import pytest

from mwes import Error
from mwes.body.reading import read_all
from mwes.formats import numbers
from tests.formats.files import messif, saved

DOCUMENTS = {"3405_0_0_0": [[1, 2, 3], [4, 5, 349]], "with space": [[0, 0, 7]], "hard": [[5], [6], [7]]}


@pytest.mark.parametrize("block", [16, 2**20])
@pytest.mark.parametrize(
    "change",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace(",", ", ").rstrip(),
    ],
)
def test_documents_keep_their_keys_and_words(tmp_path, monkeypatch, change, block):
    monkeypatch.setattr(numbers, "BLOCK_BYTES", block)
    documents = read_all(saved(tmp_path / "words.data", change(messif(DOCUMENTS))))
    assert {document.name: document.words.tolist() for document in documents} == DOCUMENTS


@pytest.mark.parametrize("broken", ["4,5\n", "4,5,x\n", "4,5,70000\n", "4,5,-1\n", "4,5,0.5\n", ""])
def test_a_broken_document_is_named(tmp_path, broken):
    with pytest.raises(Error, match="3405_0_0_0"):
        read_all(saved(tmp_path / "words.data", messif(DOCUMENTS).replace("4,5,349\n", broken)))
