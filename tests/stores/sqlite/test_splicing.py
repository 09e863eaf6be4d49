import bm25s
import numpy as np

from benchmarks.splicing import Splices, bm25s_index
from mwes import WordDocument


def test_the_peer_of_the_scale_benchmark_holds_what_its_own_indexer_makes():
    random = np.random.default_rng(0)
    real = [WordDocument(random.integers(60, size=(length, 2), dtype=np.uint16)) for length in range(20, 50)]
    splices = Splices(real, 200)
    own = bm25s.BM25()
    corpus = [np.unique(episode.words[:, 0]).tolist() for episode in [*real, *splices]]
    tokens = bm25s.tokenization.Tokenized(corpus, {str(word): word for word in range(60)})
    own.index(tokens, show_progress=False)

    for part, values in bm25s_index(real, splices).scores.items():
        np.testing.assert_allclose(values, own.scores[part], rtol=1e-5)
