"""Support vector machines with the Gaussian (RBF) kernel."""

from classwise.methods.kernel_svm.method import KernelSVM

__all__ = ["KernelSVM"]
