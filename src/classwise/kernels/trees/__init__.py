"""Kernels that rank features, grow trees and walk them."""
