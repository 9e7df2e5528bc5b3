"""Labelled rows of features, and the ways in which they are split and thinned."""

from classwise.samples.samples import Matrix, Samples, dense, is_sparse, stacked

__all__ = ["Matrix", "Samples", "dense", "is_sparse", "stacked"]
