"""Compiled kernels and the scores made of them. Nothing here knows a store or a file."""
