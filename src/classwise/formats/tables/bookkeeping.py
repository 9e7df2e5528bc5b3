"""Columns that are no measurements: row counters, geometries, remarks, and second copies of the label."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from classwise.core.errors import DataError, listing, note
from classwise.core.names import is_geometry_name, is_label_name, is_remark_name
from classwise.samples import Samples

_GEOMETRY = r'(?i)^(srid=\d+;)?((multi)?(point|linestring|polygon) ?z?m? ?\(|\{.*"coordinates")'
_FEWEST_ROWS = 6


def is_geometry(name: str, column: pl.Series) -> bool:
    if column.dtype == pl.String and column.count() and column.drop_nulls().head(20).str.contains(_GEOMETRY).all():
        return True
    return is_geometry_name(name)


def is_free_text(name: str, column: pl.Series) -> bool:
    """Remarks, as against categories or numbers with units, which their author may mean as features."""
    if is_remark_name(name):
        return True
    if column.dtype != pl.String or not column.count():
        return False
    filled = column.drop_nulls()
    phrases = filled.str.contains(r"^\D.*\p{L} +\S").sum()
    is_occasional = 2 * len(filled) < len(column) and not filled.str.contains(r"^\W?\d").any()
    return is_occasional or (3 * phrases > len(filled) and filled.n_unique() > min(len(filled) / 2, 20))


def renames_label(column: pl.Series, labels: pl.Series) -> bool:
    """Whether each class has a value of its own, and always that one."""
    if column.dtype.is_nested():
        return False
    pairs = pl.DataFrame({"value": column, "label": labels}).drop_nulls()
    return _tells_the_label(pairs) and pairs["value"].n_unique() == pairs["label"].n_unique()


def restates_label(name: str, column: pl.Series, labels: pl.Series, classes: list[str]) -> bool:
    """Whether a column is named like labels and holds sub-classes, or is named after a class and marks its rows."""
    marked = [own for own in classes if f"_{name.lower()}".endswith(f"_{own.lower()}")]
    if column.dtype.is_nested() or not (marked or is_label_name(name)):
        return False
    pairs = pl.DataFrame({"value": column, "label": labels.cast(pl.String)}).drop_nulls()
    if marked and pairs["value"].n_unique() == 2:
        pairs = pairs.with_columns(pl.col("label") == max(marked, key=len))
    elif not is_label_name(name):
        return False
    return _tells_the_label(pairs)


def _tells_the_label(pairs: pl.DataFrame) -> bool:
    """Whether each of several values goes with one label, and they recur too often for that to be chance."""
    values = pairs["value"].n_unique()
    return 2 <= values <= pairs.height / 2 and pairs.unique().height == values


def without_answers(batches: Iterable[Samples], source: str, kept: Collection[str]) -> Iterator[Samples]:
    """The batches without features that only renumber the label, from which any model would score 100%."""
    watch, unwanted = _LabelCopies(kept), None
    for batch in batches:
        watch.see(batch)
        if unwanted is None:
            unwanted = watch.answers(by_name_too=True)
            if unwanted:
                note(f"{source}: {watch.names(unwanted)} only renumbers the label, so it is not a feature")
        if unwanted:
            names = batch.feature_names and tuple(np.delete(batch.feature_names, unwanted).tolist())
            batch = replace(batch, X=np.delete(batch.X, unwanted, axis=1), feature_names=names)
        yield batch
    if late := [at for at in watch.answers() if at not in (unwanted or ())]:  # The first rows were all of one class.
        raise DataError(f"{source}: {watch.names(late)} only renumbers the label; pass it to --drop, or to --keep")


class _LabelCopies:
    """Follows the features that have had one value for each class so far."""

    def __init__(self, kept: Collection[str]) -> None:
        self.kept, self.rows = kept, 0
        self.feature_names: list[str] = []
        self.values: dict[int, dict[object, float]] = {}

    def see(self, batch: Samples) -> None:
        if batch.labels is None:
            return
        if not self.feature_names:
            self.feature_names = list(batch.column_names)
            self.values = {at: {} for at in self._candidates(batch) if self.feature_names[at] not in self.kept}
        self.rows += len(batch)
        for at, known in list(self.values.items()):
            seen = (batch.codes >= 0) & ~np.isnan(batch.X[:, at])
            codes, column = batch.codes[seen], batch.X[seen, at]
            own = np.zeros(len(batch.classes))
            own[codes] = column
            present = np.unique(codes).tolist()
            agrees = all(known.setdefault(batch.classes[code], own.item(code)) == own[code] for code in present)
            if not agrees or (own[codes] != column).any():
                del self.values[at]

    def answers(self, by_name_too: bool = False) -> list[int]:
        """A table of nothing else is a toy, and is taken as it is."""
        found = [
            at
            for at, known in self.values.items()
            if len(set(known.values())) == len(known) > 0
            and (len(known) > 1 or (by_name_too and is_label_name(self.feature_names[at])))
            and self.rows >= max(2 * len(known), _FEWEST_ROWS)
        ]
        return found if len(found) < len(self.feature_names) else []

    def names(self, positions: list[int]) -> str:
        return listing(repr(self.feature_names[at]) for at in positions)

    @staticmethod
    def _candidates(batch: Samples) -> list[int]:
        """A few rows of one class rule out nearly all."""
        alike = batch.X[np.flatnonzero(batch.codes == batch.codes.max())[:50]]
        return np.flatnonzero(np.fmin.reduce(alike) == np.fmax.reduce(alike)).tolist()
