"""Exact k nearest neighbours."""

from classwise.methods.knn.method import KNN

__all__ = ["KNN"]
