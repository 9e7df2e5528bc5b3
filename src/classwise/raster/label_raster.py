"""Areas that are painted in a raster: wall to wall, or as separate fields with unlabelled ground between them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from classwise.core import limits
from classwise.core.errors import DataError, listing, note
from classwise.core.threads import stream
from classwise.kernels.patches import number_patches
from classwise.raster.areas import Areas, Parts, PartsWindow, place_keys
from classwise.raster.class_names import declared_names, tagged_names
from classwise.raster.grid import Grid
from classwise.raster.opening import Raster, bounded_cache
from classwise.raster.overlay import Overlay, require_one_band
from classwise.samples.fill import WHOLE_FILLS
from classwise.samples.labels import Labels, rows_by_class

_STRIP_PIXELS = 2**20
_MOST_RUNS = 2**21  # Past this, patches are specks, and blocks keep nearly all of them whole anyway.


class _Strip(NamedTuple):
    """The labelled stretches of one value along the rows of a strip, and what lies beside them."""

    starts: np.ndarray  # row * width + column
    lengths: np.ndarray
    values: np.ndarray
    contacts: int  # Pixel edges between two classes.
    borders: int  # Pixel edges between a class and unlabelled ground.
    blanks: set[float]  # The unlabelled values that occur.


class LabelRaster(Areas):
    def __init__(self, raster: Raster, grid: Grid, unlabelled: Sequence[float] | None) -> None:
        self.name, self.grid, self.files = raster.name, grid, tuple(raster.files())
        require_one_band(raster, "a label raster")
        self._overlay = Overlay(raster, grid)
        with raster.opened() as dataset:
            names, rejected = tagged_names(dataset.tags())
        nodata = self._overlay.nodata
        self._blanks: list[float] = [] if rejected is None else [rejected]
        if unlabelled is None:
            self._blanks += [*WHOLE_FILLS, 0 if nodata is None else nodata]
        elif unlabelled:  # Else the user has said that every value is a class.
            self._blanks += [*WHOLE_FILLS, *unlabelled, *(() if nodata is None else [nodata])]

        counts, first_places, runs, blanks = self._survey()
        self._values = np.array(sorted(counts))
        classes = Labels.read(self._values, self.name)
        if names:  # One of our own maps.
            named = [names.get(value, str(value)) for value in classes.classes.tolist()]
            classes = Labels(np.array(named), classes.codes).tidied(self.name)
        else:
            self.legend = tuple((value, name) for value, name in declared_names(raster).items() if value in counts)
            if unlabelled is None:
                self._explain_blanks(counts, blanks)
        self._runs = runs
        self.noun = "patch" if runs else "class"
        labels = classes.take(np.searchsorted(self._values, runs.patch_values)) if runs else classes
        none = np.zeros(len(labels.codes), bool)
        self.parts = Parts(labels, np.arange(1, len(none) + 1), none, none)
        rows, columns = np.divmod(np.array([first_places[value] for value in counts], np.int64), grid.width)
        self.keys = place_keys(grid, columns, rows) * np.array([2 * count + 1 for count in counts.values()], np.uint64)

    @property
    def has_separate_parts(self) -> bool:
        return self._runs is not None and not self._runs.is_background.any()

    def touched(self, windows: list[Window]) -> list[Window]:
        return [window for window in windows if self._has_labels[window.toslices()[0]].any()]

    def read(self, window: Window) -> PartsWindow:
        band, absent = self._labels(window)
        if not self._runs:
            parts = np.searchsorted(self._values, band).astype(np.int32)
            parts[absent] = -1
            return PartsWindow(window, parts)
        parts = np.full(band.shape, -1, np.int32)
        rows, columns = np.nonzero(~absent)
        places = (rows + window.row_off) * self.grid.width + columns + window.col_off
        parts[rows, columns] = self._runs.patches[np.searchsorted(self._runs.starts, places, "right") - 1]
        return PartsWindow(window, parts)

    def units(self, places: np.ndarray, parts: np.ndarray, block_size: int | None, halo: int) -> tuple[np.ndarray, str]:
        size = block_size or self._block_size(places, halo)
        if not self._runs:
            return self._blocks(places, size), f"blocks of {size} pixels"
        units, labels = self._blocks_of_parts(places, parts, size), self.parts.labels.take(parts)
        for members in rows_by_class(labels.codes, len(labels.classes)):
            if len(members) and not np.ptp(units[members]):  # All in one block, so hold its patches out singly.
                units[members] = -1 - parts[members]
        units = np.where(self._runs.is_background[parts], self._blocks(places, size), units)
        return units, f"whole patches, in blocks of {size} pixels"

    def close(self) -> None:
        self._overlay.close()

    def _labels(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        band, absent = self._overlay.read(window)
        low, high = np.fmin.reduce(band, axis=None), np.fmax.reduce(band, axis=None)
        for value in self._blanks:
            if float(low) <= value <= float(high):
                absent |= band == value
        return band, absent

    def _survey(self) -> tuple[Counter[float], dict[float, int], _Runs | None, set[float]]:
        """The pixels and the first place of each value; the runs, if they form separate fields; and the blanks."""
        counts: Counter[float] = Counter()
        first_places: dict[float, int] = {}
        strips: list[_Strip] = []
        blanks: set[float] = set()
        runs = contacts = borders = 0
        self._has_labels = np.zeros(self.grid.height, bool)
        windows = self.grid.windows(max(_STRIP_PIXELS // self.grid.width // 256 * 256, 64), self.grid.width)
        try:
            with bounded_cache(32):
                for strip in stream(self._strip, windows):
                    values, firsts, which = np.unique(strip.values, return_index=True, return_inverse=True)
                    counts.update(
                        dict(zip(values.tolist(), np.bincount(which, strip.lengths).astype(int).tolist(), strict=True))
                    )
                    first_places = dict(zip(values.tolist(), strip.starts[firsts].tolist(), strict=True)) | first_places
                    if len(counts) > limits.CLASSES:
                        Labels.read(list(counts), self.name)  # Refuses them.
                    self._has_labels[strip.starts // self.grid.width] = True
                    runs, contacts, borders = (
                        runs + len(strip.starts),
                        contacts + strip.contacts,
                        borders + strip.borders,
                    )
                    blanks |= strip.blanks
                    strips = [*strips, strip] if runs <= _MOST_RUNS else []
        finally:
            self.close()
        has_fields = strips and runs and contacts < borders
        return counts, first_places, _Runs.of(strips, self.grid.width) if has_fields else None, blanks

    def _strip(self, window: Window) -> _Strip:
        band, absent = self._labels(window)
        changes = np.ones(band.shape, bool)
        changes[:, 1:] = (band[:, 1:] != band[:, :-1]) | (absent[:, 1:] != absent[:, :-1])
        starts = np.flatnonzero(changes)
        lengths, values, is_blank = np.diff(starts, append=band.size), band.ravel()[starts], absent.ravel()[starts]
        contacts = borders = 0
        for before, after in ((np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1], np.s_[1:])):
            contacts += int(np.count_nonzero((band[before] != band[after]) & ~(absent[before] | absent[after])))
            borders += int(np.count_nonzero(absent[before] != absent[after]))
        blanks = {value for value in self._blanks if (values[is_blank] == value).any()}
        starts += window.row_off * self.grid.width
        return _Strip(starts[~is_blank], lengths[~is_blank], values[~is_blank], contacts, borders, blanks)

    def _explain_blanks(self, counts: Counter[float], blanks: set[float]) -> None:
        nodata = self._overlay.nodata
        if undeclared := sorted(blanks - {nodata}):
            note(
                f"{self.name}: {listing(undeclared)} is taken for unlabelled ground; --unlabelled none makes it a class"
            )
        commonest = counts.most_common(1)[0][0] if counts else None
        if commonest in (0, 255) and (nodata is None or not (nodata in blanks or np.isnan(nodata))):
            raise DataError(
                f"{self.name}: its commonest value, {commonest:g}, could be a class or the background; pass "
                f"--unlabelled {commonest:g} if it is the background, or else --unlabelled {listing(blanks) or 'none'}"
            )


class _Runs(NamedTuple):
    starts: np.ndarray
    patches: np.ndarray  # Of each run.
    patch_values: np.ndarray
    is_background: np.ndarray  # Patches that wind through most of the labelled extent, and so are no fields.

    @staticmethod
    def of(strips: list[_Strip], width: int) -> _Runs:
        starts, lengths, values = (np.concatenate([strip[at] for strip in strips]) for at in range(3))
        patches = np.empty(len(starts), np.int64)
        number_patches(starts, lengths, values.astype(np.float64), width, patches)
        first_runs = np.unique(patches, return_index=True)[1]
        rows, lefts = np.divmod(starts, width)
        box_areas = np.ones(len(first_runs))
        for low, high in ((rows, rows + 1), (lefts, lefts + lengths)):
            least, most = low[first_runs], high[first_runs]
            np.minimum.at(least, patches, low)
            np.maximum.at(most, patches, high)
            box_areas *= (most - least) / (high.max() - low.min())
        return _Runs(starts, patches.astype(np.int32), values[first_runs], box_areas > 0.5)
