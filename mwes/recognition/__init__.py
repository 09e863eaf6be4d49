"""Naming actions: training on a collection's labels, then classifying, annotating and watching."""
