"""Turns the plain Python functions of `classwise.kernels` into machine code, and calls it."""

from classwise.kernels.runtime.loader import Strided, helper, kernel

__all__ = ["Strided", "helper", "kernel"]
