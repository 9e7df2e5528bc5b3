"""How much held-out accuracy is lost when a feature takes its values from other samples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classwise.methods.model import Model
from classwise.recipe import Recipe
from classwise.samples import Samples
from classwise.samples.labels import Labels
from classwise.samples.splits import shuffle_keys

_MOST_ROWS, _FEWEST_ROWS = 400, 20  # Of each fold.
_MOST_PREDICTIONS = 10_000
_MOST_VALUES = 2**23


class Importance(NamedTuple):
    features: dict[str, float]
    bands: dict[str, float]  # Of a series or of categories, all at once.
    dates: dict[str, float]


class Shuffler:
    def __init__(self, recipe: Recipe, samples: Samples) -> None:
        self.samples, items = samples, [*recipe.inputs, *recipe.derived]
        bands, dates = dict[str, list[int]](), dict[str, list[int]]()
        for at, item in enumerate(items):
            bands.setdefault(item.band.name, []).append(at)
            if item.date:
                dates.setdefault(item.date, []).append(at)
        features = {item.name: [at] for at, item in enumerate(items)}
        is_too_wide = _FEWEST_ROWS * len(items) ** 2 > 4 * _MOST_VALUES
        self.groups = [
            {} if is_too_wide else features,
            bands if len(bands) < len(items) else {},
            dict(sorted(dates.items())),
        ]
        self.columns = [columns for group in self.groups for columns in group.values()]

    def hits(self, model: Model, held: np.ndarray) -> np.ndarray:
        """The held-out rows, and their share that is right: as they are, and with each group shuffled."""
        X, versions = self.samples.X, len(self.columns) + 1
        room = min(_MOST_PREDICTIONS // versions, _MOST_VALUES // (versions * X.shape[1]))
        count = int(np.clip(room, _FEWEST_ROWS, _MOST_ROWS))
        rows = np.resize(held[np.argsort(shuffle_keys(held))[:count]], min(count, 10 * len(held)))
        donors = X[shuffle_keys(np.arange(len(rows)), int(held[0])) % np.uint64(len(X))]
        shuffled = np.repeat(X[rows][None], versions, axis=0)
        for version, columns in zip(shuffled[1:], self.columns, strict=True):
            version[:, columns] = donors[:, columns]
        truth = Labels(self.samples.classes, self.samples.codes[rows]).among(model.classes, exact=True).codes
        codes = model.classify(shuffled.reshape(-1, X.shape[1])).codes.reshape(versions, -1)
        return np.append(len(held), (codes == truth).mean(axis=1))

    def importance(self, by_fold: Sequence[np.ndarray]) -> Importance | None:
        if not (by_fold and self.columns):
            return None
        hits = np.array(by_fold)
        accuracies = np.average(hits[:, 1:], axis=0, weights=hits[:, 0])
        losses = iter((accuracies[0] - accuracies[1:]).tolist())
        return Importance(*({name: next(losses) for name in group} for group in self.groups))
