"""What a pass over a scene shows of the scene itself: its clouds, its gaps, its fill, and a few of its pixels."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from classwise.core.errors import warn
from classwise.kernels.batch import MISSING
from classwise.methods.model import Model
from classwise.raster.fill import count_fill, note_fill
from classwise.raster.scene import Scene
from classwise.recipe.stages.block import Block

_PROBED_PIXELS = 10_000
_MANY = 0.02  # Of the pixels, for one band alone to blank.
_LARGE_SHARE = 0.05


def checked_share_outside(model: Model, features: np.ndarray, source: str) -> float | None:
    """It is large if it is well above that of the training samples themselves."""
    if model.domain is None:
        return None
    share = model.domain.share_outside(features)
    if share and share * len(features) >= 20 and share >= max(_LARGE_SHARE, 2 * model.domain.usual + 0.02):
        warn(
            f"{share:.0%} of {source} is unlike anything in training, so the model's accuracy does not hold there; "
            "--applicability shows where, and classwise suggest proposes areas to add"
        )
    return share


@dataclass(eq=False)
class Observations:
    mapped: int = 0
    clouds: int = 0  # Pixels that are not mapped for that reason.
    gaps: int = 0  # Observations that the mapped pixels lacked.
    fill: Counter[float] = field(default_factory=Counter)
    probes: list[np.ndarray] = field(default_factory=list)  # Features of some pixels that nothing hides.
    outside_training: float | None = None  # The share of the mapped pixels.

    @staticmethod
    def of(scene_pixels: int, block: Block) -> Observations:
        assert block.codes is not None
        is_mapped = block.codes != MISSING
        odd_stride = (scene_pixels // _PROBED_PIXELS) | 1  # So as not to follow one column.
        rows, columns = np.divmod(np.arange(0, is_mapped.size, odd_stride), block.shape[1])
        shown = slice(None) if block.hidden is None else ~block.hidden[rows, columns]
        return Observations(
            int(np.count_nonzero(is_mapped)),
            0 if block.clouds is None else int(np.count_nonzero(block.clouds & ~is_mapped)),
            0 if block.gaps is None else int(block.gaps.sum(where=is_mapped)),
            count_fill(block.fill),
            [block.decoded_at(rows[shown], columns[shown])],
        )

    def add(self, other: Observations) -> None:
        self.mapped += other.mapped
        self.clouds += other.clouds
        self.gaps += other.gaps
        self.fill += other.fill
        self.probes += other.probes

    @property
    def features(self) -> np.ndarray:
        """Of some of the mapped pixels."""
        probes = np.concatenate(self.probes)
        return probes[np.isfinite(probes).all(axis=1)]

    def shares(self, scene: Scene) -> tuple[float, float]:
        """That of the scene which clouds took, and that of a series' observations which was missing."""
        observations = self.mapped * (scene.preparation.observations if scene.preparation else 0)
        return self.clouds / max(self.clouds + self.mapped, 1), self.gaps / max(observations, 1)

    def explain(self, scene: Scene, model: Model) -> None:
        self.outside_training = checked_share_outside(model, self.features, scene.name)
        note_fill(scene.name, self.fill)
        if not self.mapped:
            cause = "under cloud, nodata or masked" if self.clouds else "nodata or masked"
            warn(f"every pixel of {scene.name} is {cause}, so the map is empty")
        bands = np.array([item.band.name for item in scene.inputs])
        for name in sorted({item.band.name for item in scene.inputs if item.category is not None}):
            is_unknown = ~self.features[:, : len(bands)][:, bands == name].any(axis=1)
            if is_unknown.any():
                warn(f"{name} has a category that the model never saw in {is_unknown.mean():.1%} of the pixels")
        is_missing = ~np.isfinite(np.concatenate(self.probes)[:, : len(bands)])
        lacking = {name: is_missing[:, bands == name].any(axis=1) for name in set(bands[is_missing.any(axis=0)])}
        is_alone = sum(lacking.values()) == 1
        for name, is_lacking in sorted(lacking.items()):
            if len(set(bands)) > 1 and (share := (is_lacking & is_alone).mean()) > _MANY:
                warn(f"{name} alone has no value in {share:.0%} of the pixels; to map those, drop it with --bands")
