"""Ensembles of linear SVMs."""

from classwise.methods.svm.ensemble import SVM

__all__ = ["SVM"]
