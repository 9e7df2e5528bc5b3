"""What each command does, as a Python function. `__init__.pyi`, which is generated, spells out their keywords."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "assessing": ["assess"],
        "batch": ["classify_each"],
        "changing": ["change"],
        "cleaning": ["clean"],
        "clustering": ["cluster"],
        "comparing": ["compare"],
        "converting": ["convert"],
        "demonstration": ["demo"],
        "evaluating": ["evaluate"],
        "inspecting": ["inspect"],
        "mapping": ["classify_raster", "map_scene"],
        "models": ["load", "save"],
        "predicting": ["predict"],
        "reading": ["read_samples", "read_table"],
        "sampling": ["sample_map"],
        "suggesting": ["suggest"],
        "training": ["train"],
        "xarrays": ["classify_xarray"],
    },
)
