"""Forests, boosted trees and boosted stumps, which share one ranking of the features."""
