"""Numba functions on plain arrays. They know no labels, files or options."""
