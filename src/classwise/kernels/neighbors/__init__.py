"""Exact nearest neighbours. Each search filters with a proven lower bound, and `nearest.offer` settles the rest."""
