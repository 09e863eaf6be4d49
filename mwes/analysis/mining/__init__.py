"""Questions about a whole collection: its closest pairs, its groups, its oddities and its recurring moves."""

from mwes.analysis.mining.clustering import clusters
from mwes.analysis.mining.graph import Graph, neighbours
from mwes.analysis.mining.oddities import outliers
from mwes.analysis.mining.pairing import pairs
from mwes.analysis.mining.recurrence import patterns

__all__ = ["Graph", "clusters", "neighbours", "outliers", "pairs", "patterns"]
