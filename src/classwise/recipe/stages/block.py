"""A rectangle of pixels on its way from stored values to classes, and the stages that take it there."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from classwise.core.records import record
from classwise.kernels.batch import Batch
from classwise.kernels.series import lay


@record
class Block:
    values: np.ndarray  # (features, rows, columns), as stored.
    coding: np.ndarray  # (features, 3): scale, offset and nodata.
    hidden: np.ndarray | None = None  # Pixels that a mask leaves out, or that hold fill.
    fill: np.ndarray | None = None  # The undeclared fill value of each pixel, or NaN.
    clouds: np.ndarray | None = None  # Of the hidden pixels, those that a quality band calls cloud, cirrus or shadow.
    gaps: np.ndarray | None = None  # How many of each pixel's observations a series lacked.
    spacing: np.ndarray | None = None  # (rows, columns, 2): metres east to the next column, and north to the next row.
    codes: np.ndarray | None = None  # (rows, columns)
    probabilities: np.ndarray | None = None  # (rows, columns, classes)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[1:]

    @property
    def pixels(self) -> np.ndarray:
        """The stored values, as a row for each pixel."""
        return self.values.reshape(len(self.values), -1).T

    def band(self, position: int) -> np.ndarray:
        """The true values of a band in float64, with NaN where it has none or the pixel is hidden."""
        stored = self.values[position].reshape(-1, 1)
        values = Batch.of(stored, self.coding[position : position + 1]).decoded().reshape(self.shape)
        if self.hidden is not None:
            values[self.hidden] = np.nan
        return values

    def decoded_at(self, *where: Any) -> np.ndarray:
        """A row of true values for each pixel of a mask, or of some rows and columns."""
        return Batch.of(self.values[:, *where].T, self.coding).decoded()

    def usable(self) -> np.ndarray:
        """The pixels that have every feature, and that nothing hides."""
        usable = np.ones(self.shape, bool) if self.hidden is None else ~self.hidden
        for band, nodata in zip(self.values, self.coding[:, 2], strict=True):
            if band.dtype.kind == "f":
                usable &= np.isfinite(band)
            if not np.isnan(nodata):
                usable &= band != nodata
        return usable

    def prediction_at(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        assert self.codes is not None and self.probabilities is not None
        return self.codes[rows, columns], self.probabilities[rows, columns]

    def layers(self) -> dict[str, Any]:
        """Those that it has of the arrays with a value for each pixel."""
        names = "hidden", "fill", "clouds", "gaps", "spacing", "codes", "probabilities"
        return {name: layer for name in names if (layer := getattr(self, name)) is not None}

    def lay_into(self, position: int, out: np.ndarray, units: np.ndarray) -> None:
        """Fill the NaNs of a plane, whose scale and offset are `units`, with a band's usable values."""
        scale, offset, nodata = self.coding[position]
        coding = np.array([scale / units[0], (offset - units[1]) / units[0], nodata])
        hidden = np.zeros(self.shape, bool) if self.hidden is None else self.hidden
        lay(self.values[position].ravel(), hidden.ravel().view(np.uint8), coding, out.reshape(-1))

    def __getitem__(self, part: tuple[slice, slice]) -> Block:
        cut = {name: layer[part] for name, layer in self.layers().items()}
        return replace(self, values=self.values[:, *part], **cut)


class Stage(Protocol):
    @property
    def halo(self) -> int:
        """How far it looks from a pixel. Whatever lies beyond the block counts as nodata."""

    def __call__(self, block: Block) -> Block: ...


def halo_of(stages: Iterable[Stage]) -> int:
    return sum(stage.halo for stage in stages)


def run_stages(stages: Iterable[Stage], block: Block) -> Block:
    for stage in stages:
        block = stage(block)
    return block


def needs_spacing(stages: Iterable[Stage]) -> bool:
    return any(getattr(stage, "needs_spacing", False) for stage in stages)


def with_spacing(block: Block, by_row: np.ndarray) -> Block:
    return replace(block, spacing=np.broadcast_to(by_row[:, None], (*block.shape, 2)))
