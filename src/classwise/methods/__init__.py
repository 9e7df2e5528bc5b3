"""The classification methods, and what they share. `registry.py` lists them."""
