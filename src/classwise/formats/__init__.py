"""Bytes to values and back: tables, Pandore and VisionX files, and the model file."""
