"""Ensembles of linear SVMs."""

from classwise.methods.svm.method import SVM

__all__ = ["SVM"]
