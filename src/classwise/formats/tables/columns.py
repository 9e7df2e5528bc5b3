"""Which columns of a table are features, labels, ids and groups; and from its frames to samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from classwise.errors import DataError, counted, listing, note, warn
from classwise.formats.spreadsheet import from_spreadsheet
from classwise.methods.model import Model
from classwise.names import (
    chosen_column,
    find_name,
    guessed_label_column,
    is_generic,
    is_group_name,
    is_id_name,
    is_label_name,
    positions_by_name,
)
from classwise.reading import Reading
from classwise.samples import Labels, Samples, label_key

Locate = Callable[[int, str], str]  # From a column and a cell's text to its place in the file.


@dataclass(frozen=True)
class Heading:
    """What a file says about its columns."""

    source: str
    names: Sequence[str]
    named: bool  # If not, the names only number the columns.
    numeric: Sequence[bool]
    decimal: str = "."
    label: int | None = None  # The format's own choice of label column.


@dataclass(frozen=True)
class Columns:
    heading: Heading
    features: list[int]
    label: int | None
    id: int | None
    group: int | None
    description: int | None

    def samples(self, frame: pl.DataFrame, locate: Locate) -> Samples:
        names, series = self.heading.names, frame.get_columns()
        X = pl.DataFrame([self._numbers(series[at], at, locate) for at in self.features]).to_numpy(order="c")
        return Samples(
            X,
            None
            if self.label is None
            else self._labels(series[self.label], f"{self.heading.source}, column {names[self.label]!r},"),
            tuple(names[at] for at in self.features) if self.heading.named else None,
            groups=None if self.group is None else self._groups(series[self.group]),
            ids=None if self.id is None else _identifiers(series[self.id]),
            descriptions=None if self.description is None else _identifiers(series[self.description]).astype(str),
            label_name=None if self.label is None else names[self.label],
        )

    def _numbers(self, column: pl.Series, at: int, locate: Locate) -> pl.Series:
        if column.dtype != pl.String:
            return column if column.dtype.is_integer() or column.dtype.is_float() else column.cast(pl.Float64)
        numbers = _as_numbers(column, self.heading.decimal)
        if numbers.null_count() > column.null_count():
            cell = column.filter(numbers.is_null()).drop_nulls()[0]
            raise DataError(
                f"{locate(at, cell)}: {cell[:40]!r} in the column {self.heading.names[at]!r} is not a number; "
                "correct it, leave it empty if it is missing, or --drop the column"
            )
        return numbers

    def _labels(self, column: pl.Series, source: str) -> Labels:
        if column.dtype.is_numeric() and not column.null_count():
            return Labels.read(column.to_numpy(), source)
        column = column.cast(pl.String)
        distinct = column.drop_nulls().unique(maintain_order=True)
        codes = column.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        numbers = _as_numbers(distinct, self.heading.decimal, truths=False)
        is_text = numbers.null_count() or not distinct.cast(pl.Int64, strict=False).null_count()
        names = np.array([from_spreadsheet(name) for name in distinct], str) if is_text else numbers.to_numpy()
        return Labels(names, codes).tidied(source)

    def _groups(self, column: pl.Series) -> np.ndarray:
        if column.null_count():
            raise DataError(
                f"{self.heading.source}: {counted(column.null_count(), 'row')} without a group; fill them in"
            )
        return _identifiers(column)


def _as_numbers(column: pl.Series, decimal: str, truths: bool = True) -> pl.Series:
    if decimal == ",":
        column = column.str.replace_many([",", "."], [".", "?"])
    if truths:
        column = column.replace(["TRUE", "True", "true", "FALSE", "False", "false"], [*"111000"])
    return column.cast(pl.Float64, strict=False)


def _identifiers(column: pl.Series) -> np.ndarray:
    """Integers where that loses nothing, else text."""
    text = column.cast(pl.String).fill_null("").str.strip_suffix(".0" if column.dtype.is_float() else "")
    whole = text.cast(pl.Int64, strict=False)
    return (
        whole.to_numpy()
        if whole.cast(pl.String).equals(text)
        else np.array([from_spreadsheet(name) for name in text], str)
    )


def identifier_columns(heading: Heading, reading: Reading) -> set[int]:
    """The columns whose exact text matters, as far as their names tell."""
    named = {
        at
        for at, name in enumerate(heading.names)
        if is_id_name(name) or is_group_name(name) or name.lower() == "description"
    }
    return named | (
        {chosen_column(heading.names, reading.group, heading.source, "--group")} if reading.group else set()
    )


def plan_columns(
    heading: Heading, first: pl.DataFrame, reading: Reading, model: Model | None, needs_labels: bool
) -> Columns:
    """Decide from the names and the first rows."""
    source, names, series = heading.source, heading.names, first.get_columns()
    dropped = {chosen_column(names, name, source, "--drop") for name in reading.drop}
    free = [
        at for at in range(len(names)) if at not in dropped and (series[at].count() or (heading.named and names[at]))
    ]
    if (
        repeated := {names[at] for at in free if names[at] and names.count(names[at]) > 1}
        if len(set(names)) < len(names)
        else None
    ):
        raise DataError(
            f"{source} has several columns called {listing(sorted(repeated))}; rename them, or --drop one by number"
        )

    def claim(at: int | None) -> int | None:
        if at in free:
            free.remove(at)
        return at

    wanted = model.feature_names if model and heading.named and not reading.by_position else None
    features = None
    if wanted and (not all(map(is_generic, wanted)) or set(wanted) <= set(names)):
        features = [claim(at) or 0 for at in positions_by_name(wanted, names, source)]
    unlabelled = reading.field == "none" and "none" not in names
    label = claim(chosen_column(names, reading.field, source)) if reading.field and not unlabelled else None
    group = claim(
        chosen_column(names, reading.group, source, "--group")
        if reading.group
        else next((at for at in free if is_group_name(names[at])), None)
    )
    description = claim(next((at for at in free if names[at].lower() == "description"), None))
    spare = len(free) - model.n_features if model and features is None else len(free) - 1
    numbering = [at for at in free[:1] if spare > (label is None and needs_labels) and _counts_rows(series[at])]
    ids = [at for at in free if is_id_name(names[at]) or (at in numbering and is_generic(names[at]))]
    if ids and not model:
        note(
            f"{source}: the column {listing(repr(names[at] or at + 1) for at in ids)} identifies rows, "
            "and is not a feature"
        )
    free = [at for at in free if at not in ids]

    remaining = sum(heading.numeric[at] or not reading.drop_text for at in free)
    if label is None and not unlabelled and not (model and features is None and remaining == model.n_features):
        label = claim(
            _label_column(heading, free, series, model, needs_labels, bool(features) or not reading.guess_labels)
        )
    if features is None:
        features = _numeric_features(heading, free, reading, model)
        if not model and features[0] in numbering:
            warn(
                f"{source}: the feature {names[features[0]]!r} only counts the rows; if it is an id, "
                f"pass --drop {names[features[0]]}"
            )
    return Columns(heading, features, label, ids[0] if ids else None, group, description)


def _counts_rows(column: pl.Series) -> bool:
    values: Any = (
        column.cast(pl.Float64, strict=False).to_numpy()
        if column.dtype.is_numeric() or column.dtype == pl.String
        else []
    )
    return len(values) > 4 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _label_column(
    heading: Heading, free: list[int], series: list[pl.Series], model: Model | None, needed: bool, optional: bool
) -> int | None:
    names = [heading.names[at] for at in free]
    if model and model.label_name and (at := find_name(model.label_name, names)) is not None:
        return free[at]
    if heading.label in free:
        return heading.label
    plausible = [place for place, at in enumerate(free) if _could_be_labels(series[at], heading, at, model)]
    if not needed and (optional or not plausible) and not any(map(is_label_name, names)):
        return None
    words = [place for place in plausible if not heading.numeric[free[place]]]
    return free[guessed_label_column(names, words or plausible, heading.source)]


def _could_be_labels(column: pl.Series, heading: Heading, at: int, model: Model | None) -> bool:
    if column.dtype.is_nested() or column.dtype.is_temporal():
        return False
    distinct = column.drop_nulls().unique()
    if not 0 < len(distinct) <= max(len(column) // 2, 4, 0 if model is None else len(model.classes)):
        return False
    if model:
        known = {label_key(name) for name in model.classes.tolist()}
        return 2 * sum(label_key(name) in known for name in distinct) >= len(distinct)
    numbers = _as_numbers(distinct.cast(pl.String), heading.decimal)
    return len(distinct) > 1 and (not heading.numeric[at] or bool((numbers == numbers.floor()).all()))


def _numeric_features(heading: Heading, free: list[int], reading: Reading, model: Model | None) -> list[int]:
    source, names = heading.source, heading.names
    if (text := [names[at] for at in free if not heading.numeric[at]]) and not reading.drop_text:
        raise DataError(
            f"{source}: features must be numbers, but there is text in {listing(map(repr, text))}; "
            "pass --drop-text to leave it out"
        )
    features = [at for at in free if heading.numeric[at]]
    if not features:
        raise DataError(f"{source} has no column of numbers to use as a feature; check --separator")
    if model and len(features) != model.n_features:
        raise DataError(
            f"the model takes {counted(model.n_features, 'feature')}, but {source} has {len(features)} "
            f"({listing(names[at] for at in features)}); supply the same columns, or --drop the others"
        )
    if model and (heading.named or model.feature_names) and not reading.by_position:
        note("columns are matched to the model by position, as they do not have names on both sides")
    return features
