"""Filters for any core: `kernels` adds them, and `reference` says in NumPy what they compute."""
