"""Runs stages over the windows of a scene: to map it, to sample it under labelled areas, and to picture it."""
