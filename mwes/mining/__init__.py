"""Questions about a whole collection: its closest pairs, its groups, its oddities and its recurring moves."""

from mwes.mining.clusters import clusters
from mwes.mining.graph import Graph, neighbours
from mwes.mining.motifs import patterns
from mwes.mining.outliers import outliers
from mwes.mining.pairs import pairs

__all__ = ["Graph", "clusters", "neighbours", "outliers", "pairs", "patterns"]
