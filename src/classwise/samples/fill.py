"""The numbers that files use for no data without saying so."""

import numpy as np

WHOLE_FILLS = (-999, -9999, -28672, -32767, -32768, -99999, -(2**31), 65535, 2**31 - 1, 2**32 - 1)
# Those of weather records, of climate models and of netCDF, and the ends of float32, as they are rounded in print.
_ROUGH_FILLS = ((999.9, 1e-6), (9999.9, 1e-6), (1e20, 1e-6), (1e30, 1e-6), (9.969e36, 1e-3), (3.4e38, 2e-3))


def is_fill(values: np.ndarray) -> np.ndarray:
    found = np.isin(values, WHOLE_FILLS)
    if values.dtype == np.int16:
        found |= values == 32767
    if values.dtype.kind == "f":
        size = abs(values).astype(np.float64)
        found |= (size > 1e308) & (size < np.inf)
        for fill, tolerance in _ROUGH_FILLS:
            found |= (abs(size / fill - 1) < tolerance) & ((values < 0) | (fill >= 1e20))
    return found


def with_fill_missing(X: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Rows with NaN for the fill that lies far outside each feature's known range."""
    rows, columns = np.nonzero((X >= 999) | (X <= -999))
    values, reach = X[rows, columns], (high - low)[columns]
    found = is_fill(values) & ((values < low[columns] - reach) | (values > high[columns] + reach))
    if found.any():
        X = X.astype(np.float64)
        X[rows[found], columns[found]] = np.nan
    return X
