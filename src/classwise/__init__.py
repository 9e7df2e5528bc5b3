"""Fast, exact supervised classification of satellite scenes and feature tables.

The public names are those of `__init__.pyi`. Each is imported on first use, so a program pays only for what it needs.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
