"""Compiling with numba, and vector instructions inside kernels."""
