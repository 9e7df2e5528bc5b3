"""The classification methods, and what they share. `registry.py` lists them."""

import lazy_loader

# The registry imports every method, which `classwise --help` can do without.
__getattr__ = lazy_loader.attach(__name__, submodules=["registry"])[0]
