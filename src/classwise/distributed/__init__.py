"""Dask and xarray, as the extra `classwise[dask]`. They only share out the work that threads otherwise do."""
