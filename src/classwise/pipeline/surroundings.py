"""The pixels around labelled ones, so that these can be scored as a map with spatial context would have them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from classwise.core.errors import warn
from classwise.core.threads import run_all
from classwise.methods.model import Model, Prediction
from classwise.pipeline.classify import sieve_of, with_classes
from classwise.pipeline.driver import Driver
from classwise.raster.grid import Grid
from classwise.raster.scene import Scene
from classwise.recipe import Recipe
from classwise.recipe.stages.block import Block, halo_of, run_stages
from classwise.recipe.stages.sieve import SCORED_PIXELS
from classwise.samples.labels import rows_by_class
from classwise.samples.splits import shuffle_keys

_CELL = 128
_MOST_PIXELS = 1_000_000
_MOST_VALUES = 2**25


class _Patch(NamedTuple):
    block: Block
    samples: np.ndarray
    places: tuple[np.ndarray, np.ndarray]  # Their rows and columns in the block.


class Surroundings:
    """The features of a patch around each group of samples or, past a budget, around a seeded choice of them."""

    def __init__(
        self, scene: Scene, recipes: Sequence[Recipe], places: np.ndarray, groups: np.ndarray, wanted: np.ndarray
    ) -> None:
        """The recipes differ only in their context. `wanted` are the samples that may be scored."""
        self.contexts = [(*recipe.context_stages, *sieve_of(recipe, scene.grid)) for recipe in recipes]
        halo, driver = max(map(halo_of, self.contexts)), Driver(scene, recipes[0].feature_stages)
        grid, room = scene.grid, min(_MOST_PIXELS, _MOST_VALUES // recipes[0].n_features)
        rows, columns = np.divmod(places, grid.width)
        sieves = sieve_of(recipes[0], grid)
        if sieves and grid.width * grid.height <= room:  # Only the whole map is sieved exactly.
            chosen = [(Window(0, 0, grid.width, grid.height), wanted)]
        else:
            chosen = _windows(grid, halo, places, groups, wanted, room)
            if sieves and sieves[0].pixels > SCORED_PIXELS:
                warn(
                    f"validation sees too little of the map to score a minimum area of over {SCORED_PIXELS:,} pixels; "
                    "for the accuracy of the written map, use classwise sample and assess"
                )

        def read(item: tuple[Window, np.ndarray]) -> _Patch:
            window, own = item
            return _Patch(driver(window), own, (rows[own] - window.row_off, columns[own] - window.col_off))

        with scene.opened():
            self.patches = run_all(read, sorted(chosen, key=lambda item: (item[0].row_off // 256, item[0].col_off)))

    def predict(self, model: Model, held: np.ndarray) -> tuple[np.ndarray, list[Prediction]]:
        """Those of the held-out samples that have a patch, and what each context makes of them."""
        is_held = np.zeros(max(int(held.max()), *(int(patch.samples.max()) for patch in self.patches)) + 1, bool)
        is_held[held] = True
        patches = [patch for patch in self.patches if is_held[patch.samples].any()]
        if not patches:
            return held[:0], [Prediction(np.empty(0, np.int32), np.empty((0, 0))) for _ in self.contexts]
        pixels = np.concatenate([patch.block.pixels for patch in patches])
        codes, probabilities = model.classify(pixels, True, patches[0].block.coding)
        samples, found, start = np.concatenate([patch.samples for patch in patches]), [], 0
        for block, _, places in patches:
            span = slice(start, start + block.shape[0] * block.shape[1])
            start = span.stop
            classified = with_classes(block, codes[span], probabilities[span])
            results = [run_stages(stages, classified) for stages in self.contexts]
            found.append([result.prediction_at(*places) for result in results])
        kept = is_held[samples]
        predictions = [
            Prediction(*(np.concatenate(part)[kept] for part in zip(*by_patch, strict=True)))
            for by_patch in zip(*found, strict=True)
        ]
        return samples[kept], predictions


def _windows(
    grid: Grid, halo: int, places: np.ndarray, groups: np.ndarray, wanted: np.ndarray, room: int
) -> list[tuple[Window, np.ndarray]]:
    """One around each group's samples in each cell, with those samples, until there is no room for more pixels."""
    rows, columns = np.divmod(places, grid.width)
    cells = np.column_stack([groups, rows // _CELL, columns // _CELL])[wanted]
    patches = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    members, chosen = [wanted[own] for own in rows_by_class(patches, int(patches.max()) + 1)], []
    for at in np.argsort(shuffle_keys(places[[own[0] for own in members]])):
        own = members[at]
        top, left = int(rows[own].min()), int(columns[own].min())
        box = Window(left, top, int(columns[own].max()) - left + 1, int(rows[own].max()) - top + 1)
        window = grid.widened(box, halo)
        chosen.append((window, own))
        room -= window.width * window.height + 200  # A patch has a cost of its own.
        if room < 0 and len(chosen) >= 20:
            break
    return chosen
