"""Labelled rows of features, and the ways in which they are split and thinned."""

from classwise.samples.samples import Matrix, Samples, checked_matrix, dense, is_sparse, stacked

__all__ = ["Matrix", "Samples", "checked_matrix", "dense", "is_sparse", "stacked"]
