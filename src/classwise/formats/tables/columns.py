"""Which columns of a table are features, labels, ids and groups, judged from their names and first rows."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import polars as pl

from classwise.core.errors import DataError, counted, listing, note, warn
from classwise.core.names import (
    chosen_column,
    columns_by_name,
    find_name,
    guessed_label_column,
    is_generic,
    is_id_name,
    is_label_name,
    name_key,
)
from classwise.formats.tables.cells import Columns, Heading, as_numbers
from classwise.formats.tables.layout import MISSING, TRUTHS
from classwise.methods.model import Model
from classwise.reading import Reading
from classwise.samples.labels import label_key


def identifier_columns(heading: Heading, reading: Reading) -> set[int]:
    """The columns whose exact text matters, as far as their names tell."""
    named = {
        at for at, name in enumerate(heading.names) if is_id_name(name) or name_key(name) in ("group", "description")
    }
    return named | (
        {chosen_column(heading.names, reading.group, heading.source, "--group")} if reading.group else set()
    )


def plan_columns(
    heading: Heading, first: pl.DataFrame, reading: Reading, model: Model | None, needs_labels: bool
) -> Columns:
    planner = _Planner(heading, first, reading, model)
    features = planner.features_by_name()
    label = planner.given(reading.field, "--field") if planner.has_labels else None
    group = planner.given(reading.group, "--group") if reading.group else planner.called("group")
    description = planner.called("description")
    identifier = planner.identifier(
        reserved=int(label is None and needs_labels) + (0 if features else model.n_features if model else 1)
    )
    if label is None and planner.has_labels:
        label = planner.label(needs_labels, features is not None)
    features = features or planner.remaining_features()
    keeps_blank_rows = model is not None and label is None
    if reading.features_only:
        label = group = None
    return Columns(
        heading,
        features,
        label,
        identifier,
        group,
        description,
        keeps_blank_rows,
        model.classes.tolist() if model else (),
    )


class _Planner:
    """Each method takes the columns of one role out of `free`."""

    def __init__(self, heading: Heading, first: pl.DataFrame, reading: Reading, model: Model | None) -> None:
        self.heading, self.reading, self.model = heading, reading, model
        self.source, self.names, self.series = heading.source, heading.names, first.get_columns()
        self.has_labels = reading.field != "none" or "none" in self.names
        # Data for a model need not have what its training data had to lose.
        unwanted = [
            name for name in reading.drop if not model or name.isdigit() or find_name(name, self.names) is not None
        ]
        dropped = {chosen_column(self.names, name, self.source, "--drop") for name in unwanted}
        self.free = [
            at
            for at, name in enumerate(self.names)
            if at not in dropped and (self.series[at].count() or (heading.named and name))
        ]
        if repeated := [
            name for name, count in Counter(self.names[at] for at in self.free).items() if name and count > 1
        ]:
            raise DataError(
                f"{self.source} has several columns called {listing(repeated)}; rename them, or --drop one by number"
            )

    def _take(self, positions: list[int]) -> int | None:
        taken = set(positions)
        self.free = [at for at in self.free if at not in taken]
        return positions[0] if positions else None

    def _where(self, condition: Callable[[str], bool]) -> list[int]:
        return [at for at in self.free if condition(self.names[at])]

    def given(self, name: str | None, flag: str) -> int | None:
        return self._take([chosen_column(self.names, name, self.source, flag)] if name else [])

    def called(self, word: str) -> int | None:
        return self._take(self._where(lambda name: name_key(name) == word))

    def features_by_name(self) -> list[int] | None:
        if not (self.model and self.heading.named) or self.reading.by_position:
            return None
        positions = columns_by_name(self.model.feature_names, self.names, self.source)
        self._take(positions or [])
        return positions

    def identifier(self, reserved: int) -> int | None:
        """Columns named like ids, and a nameless first one that counts the rows, if `reserved` others are left."""
        ids = self._where(is_id_name)
        first = self.free[0] if len(self.free) > reserved else None
        if first is not None and first not in ids and len(steps := self._steps(first)) > 3:
            if (
                is_generic(self.names[first])
                and (steps == 1).all()
                and float(self.series[first].drop_nulls()[0]) in (0, 1)
            ):
                ids.insert(0, first)
            elif not self.model and len(steps) > 10 and (steps >= 1).all() and not (steps % 1).any():
                warn(
                    f"{self.source}: the feature {self.names[first]!r} rises like a row number; "
                    f"if it is an id, pass --drop {self.names[first]}"
                )
        if ids and not self.model:
            note(
                f"{self.source}: the column {listing(repr(self.names[at] or at + 1) for at in ids)} "
                "identifies rows, and is not a feature"
            )
        return self._take(ids)

    def _steps(self, at: int) -> np.ndarray:
        column = self.series[at].drop_nulls()
        return np.diff(column.cast(pl.Float64, strict=False).to_numpy()) if self.heading.numeric[at] else np.empty(0)

    def label(self, needed: bool, has_features: bool) -> int | None:
        model, names = self.model, [self.names[at] for at in self.free]
        is_named = any(map(is_label_name, names))
        remaining = sum(self.heading.numeric[at] or not self.reading.drop_text for at in self.free)
        if model and not has_features and remaining == model.n_features and not is_named:
            return None
        if model and model.label_name and (place := find_name(model.label_name, names)) is not None:
            return self._take([self.free[place]])
        if self.heading.label is not None and self.heading.label in self.free:
            return self._take([self.heading.label])
        plausible = [place for place, at in enumerate(self.free) if self._could_be_labels(at)]
        if not needed and not is_named and (has_features or not plausible or not self.reading.guess_labels):
            return None
        # Text at either end of a table of numbers is its label, even if some of the numbers are whole.
        words = [place for place in plausible if not self.heading.numeric[self.free[place]]]
        plausible = words if len(words) == 1 and words[0] in (0, len(names) - 1) else plausible
        return self._take([self.free[guessed_label_column(names, plausible, self.source)]])

    def _could_be_labels(self, at: int) -> bool:
        column, classes = self.series[at], self.model.classes.tolist() if self.model else []
        if column.dtype.is_nested() or column.dtype.is_temporal():
            return False
        if not 0 < column.n_unique() <= max(len(column) // 2, 4, len(classes)):
            return False
        distinct = column.drop_nulls().unique().cast(pl.String)
        if classes:
            known = set(map(label_key, classes))
            return 2 * sum(label_key(name) in known for name in distinct) >= len(distinct) > 0
        numbers = as_numbers(distinct.filter(~distinct.is_in(MISSING)).replace(TRUTHS), self.heading.decimal)
        return len(distinct) > 1 and (not self.heading.numeric[at] or bool((numbers == numbers.floor()).all()))

    def remaining_features(self) -> list[int]:
        source, names, model = self.source, self.names, self.model
        features = [at for at in self.free if self.heading.numeric[at] and (model or self.series[at].count())]
        others = sorted(set(self.free) - set(features))
        if others and not self.reading.drop_text:
            cell = self.series[others[0]].drop_nulls().first()
            example = "" if cell is None else f", such as {str(cell)[:40]!r}"
            raise DataError(
                f"{source}: features must be numbers, but there is text, or nothing, in "
                f"{listing(repr(names[at]) for at in others)}{example}; write numbers without units or thousands "
                "marks, or pass --drop-text to leave that out"
            )
        if not features:
            raise DataError(f"{source} has no column of numbers to use as a feature; check --separator")
        if model and len(features) != model.n_features:
            raise DataError(
                f"the model takes {counted(model.n_features, 'feature')}, but {source} has {len(features)} "
                f"({listing(names[at] for at in features)}); supply the same columns, or --drop the others"
            )
        if model and (self.heading.named or model.feature_names) and not self.reading.by_position:
            note("columns are matched to the model by position, as they do not have the same names on both sides")
        return features
