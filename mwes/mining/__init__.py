"""What is in a collection: its closest pairs, clusters, outliers and motifs."""
