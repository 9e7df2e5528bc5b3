"""Pure functions of a block of pixels. Files, xarray, Dask and the sampling of training pixels all run these."""
