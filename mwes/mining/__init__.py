"""What is in a collection: its duplicates, closest pairs, clusters, outliers and motifs."""
