"""Signs that a scene's values are not what its metadata, or a model, takes them for."""

from typing import TYPE_CHECKING

import numpy as np

from classwise.core.errors import listing, warn

if TYPE_CHECKING:
    from classwise.raster.scene import Scene

FILL_VALUES = (-9999, -999, -99999, -32768, -32767, 65535)
_LANDSAT = (2.75e-5, -0.2)
# (scale, offset): reflectance against counts, Sentinel-2's shift since baseline 04.00, and Landsat Collection 2.
_KNOWN_CHANGES = [
    *((scale, 0.0) for scale in (1e-4, 1e4, 0.01, 100, 1e-3, 1e3, 1 / 255, 255)),
    *((1.0, offset) for offset in (-1000, 1000, -0.1, 0.1)),
    (1e-4, -0.1),
    (1e4, 1000),
    _LANDSAT,
    (1e4 * _LANDSAT[0], 1e4 * _LANDSAT[1]),
    (1 / _LANDSAT[0], -_LANDSAT[1] / _LANDSAT[0]),
]


def warn_of_odd_values(scene: "Scene", stored: np.ndarray) -> None:
    """Look in pixels that count as valid for undeclared nodata, and for an offset that is applied twice."""
    if not len(stored):
        return
    for extreme in {float(stored.min()), float(stored.max())}:
        if extreme in FILL_VALUES or abs(extreme) > 1e30:
            warn(
                f"{scene.name} holds {extreme:.9g}, which looks like undeclared nodata; if so, "
                f"pass --nodata={extreme:.9g}"
            )
    if len(scene.bands) > 2 and len(stored) > 100 and (~stored.any(axis=1)).mean() > 0.01:
        warn(f"{scene.name} has many pixels that are 0 in every band, like undeclared nodata; if so, pass --nodata=0")
    scale, offset = scene.coding[:, :2].T
    if (offset < 0).any():
        turned = ((stored >= 0) & (stored * scale + offset < 0)).mean(axis=0) > 0.5
        if turned.any():
            warn(
                f"{scene.name}: the declared offset turns most values of {listing(np.array(scene.band_names)[turned])} "
                "negative; if it was already applied, pass --band-offset=0"
            )


def profile_of(X: np.ndarray) -> np.ndarray:
    """Each feature's minimum, maximum, mean and standard deviation."""
    thinned = X[:: len(X) // 20_000 + 1].astype(np.float64)
    return np.array([thinned.min(axis=0), thinned.max(axis=0), thinned.mean(axis=0), thinned.std(axis=0)])


def warn_of_drift(scene: "Scene", stored: np.ndarray, profile: np.ndarray) -> None:
    """Warn if the scene's valid pixels mostly lie outside the training range, or a known change fits far better."""
    if not profile.size or not len(stored):
        return
    low, high, mean, deviation = profile
    values = stored * scene.coding[:, 0] + scene.coding[:, 1]

    def inside(scale: float = 1, offset: float = 0) -> np.ndarray:
        changed = values * scale + offset
        return (changed >= low - deviation / 4) & (changed <= high + deviation / 4)

    now = inside()
    shares = np.where(deviation > 0, now.mean(axis=0), 1)
    worst = int(shares.argmin())
    strays = shares < 0.5
    judged = strays if strays.any() else deviation > 0

    def merit(change: tuple[float, float]) -> tuple[float, float]:
        shift = abs(values.mean(axis=0) * change[0] + change[1] - mean)[judged] / deviation[judged]
        return round(inside(*change)[:, judged].all(axis=1).mean(), 1), -shift.sum()

    best = max(_KNOWN_CHANGES, key=merit)
    explained = merit(best)[0] > max(now[:, judged].all(axis=1).mean() + 0.3, 0.6) and merit(best)[1] > merit((1, 0))[1]
    if not (strays.any() or explained):
        return
    if explained:
        scale, offset = scene.coding[worst, 0] * best[0], scene.coding[worst, 1] * best[0] + best[1]
        cause = (
            f"A scale of {best[0]:.6g} and an offset of {best[1]:.6g} would fit: "
            f"try --band-scale={scale:.6g} --band-offset={round(offset, 9):.6g}"
        )
    else:
        scale = deviation[worst] / (values[:, worst].std() or deviation[worst])
        offset = mean[worst] - scale * values[:, worst].mean()
        cause = (
            f"It would take a scale of {scale:.3g} and an offset of {offset:.3g} to fit; "
            "check the band order and product level"
        )
    warn(
        f"{scene.name} is unlike the training data, so its map may be wrong: {scene.band_names[worst]} has median "
        f"{np.median(values[:, worst]):.5g}, against {low[worst]:.5g} to {high[worst]:.5g} in training. {cause}"
    )
