"""Which columns of a table are features, labels, ids and groups, judged from their names and first rows."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
import polars as pl

from classwise.core.errors import DataError, listing, note
from classwise.core.names import (
    chosen_column,
    find_name,
    guessed_label_column,
    is_counter_name,
    is_id_name,
    is_label_name,
    is_remark_name,
    name_key,
)
from classwise.formats.tables.bookkeeping import (
    is_free_text,
    is_geometry,
    renames_label,
    restates_label,
    without_answers,
)
from classwise.formats.tables.cells import Columns, Heading, Locate
from classwise.formats.tables.numbers import MISSING, TRUTHS, as_numbers
from classwise.formats.tables.request import Need, Request
from classwise.options.reading import TableOptions
from classwise.recipe import Input, bind, identify
from classwise.recipe.inputs import columns_called
from classwise.samples import Samples
from classwise.samples.labels import label_key

type Parts = Iterator[tuple[pl.DataFrame, Locate]]


def identifier_columns(heading: Heading, options: TableOptions) -> set[int]:
    """The columns whose exact text matters, as far as their names tell."""
    named = {
        at for at, name in enumerate(heading.names) if is_id_name(name) or name_key(name) in ("group", "description")
    }
    return named | (
        {chosen_column(heading.names, options.group, heading.source, "--group")} if options.group else set()
    )


_MOST_NAMES = 1000  # Of classes, to look for among those of the columns.


def planned_batches(
    heading: Heading, parts: Parts, request: Request, own_piece: Callable[[], Parts] | None = None
) -> Iterator[Samples]:
    """The samples in a table's frames. A worker reads only its `own_piece`, by the plan of the table's first rows."""
    if not (first := next((part for part in parts if part[0].height), None)):
        return
    plan = _Planner(heading, first[0], request).plan()
    parts = chain([first], own_piece() if own_piece else parts)
    batches: Iterator[Samples] = (plan.samples(frame, locate) for frame, locate in parts if frame.height)
    if not request.model:
        kept = [heading.names[chosen_column(heading.names, name, heading.source)] for name in request.options.keep]
        batches = without_answers(batches, heading.source, kept)
    if own_piece:
        next(batches)
    yield from batches


class _Planner:
    """Each method takes the columns of one role out of `free`."""

    def __init__(self, heading: Heading, first: pl.DataFrame, request: Request) -> None:
        self.heading, self.request, self.options, self.model = heading, request, request.options, request.model
        self.source, self.names, self.series = heading.source, heading.names, first.get_columns()
        # Data for a model need not have what its training data had to lose.
        unwanted = [
            name
            for name in self.options.drop
            if not self.model or name.isdigit() or find_name(name, self.names) is not None
        ]
        dropped = {chosen_column(self.names, name, self.source, "--drop") for name in unwanted}
        self.kept = {chosen_column(self.names, name, self.source, "--keep") for name in self.options.keep}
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

    def plan(self) -> Columns:
        model, options, is_required = self.model, self.options, self.request.labels is Need.REQUIRED
        has_labels = options.field != "none" or "none" in self.names
        features = self.features_by_name()
        label = self.given(options.field, "--field") if has_labels else None
        group = self.given(options.group, "--group") if options.group else self.called("group")
        description = self.called("description")
        self.leave_out("a geometry", self._where(lambda at: is_geometry(self.names[at], self.series[at])))
        reserved = model.recipe.n_inputs if model else 1
        if features:
            reserved = 0
        if label is None and is_required:
            reserved += 1
        identifier = self.identifier(reserved)
        if label is None and has_labels:
            label = self.label(is_required, features is not None)
        if label is not None and not model:
            self.leave_out_counter(label)
            self.leave_out_answers(label)
        features = features or self.remaining_features(label)
        keeps_blank_rows = model is not None and label is None
        if self.request.labels is Need.IGNORED:
            label = group = None
        classes = model.classes.tolist() if model else ()
        return Columns(self.heading, features, label, identifier, group, description, keeps_blank_rows, classes)

    def _take(self, positions: list[int]) -> int | None:
        taken = set(positions)
        self.free = [at for at in self.free if at not in taken]
        return positions[0] if positions else None

    def _where(self, condition: Callable[[int], bool]) -> list[int]:
        return [at for at in self.free if at not in self.kept and condition(at)]

    def leave_out(self, what: str, positions: list[int]) -> int | None:
        if positions and not self.model:
            names = listing(repr(self.names[at] or at + 1) for at in positions)
            note(f"{self.source}: the column {names} holds {what}, and is not a feature")
        return self._take(positions)

    def given(self, name: str | None, flag: str) -> int | None:
        return self._take([chosen_column(self.names, name, self.source, flag)] if name else [])

    def called(self, word: str) -> int | None:
        positions = self._where(lambda at: name_key(self.names[at]) == word)
        if any(self._has_fractions(at) for at in positions):  # It could have been meant as a feature.
            return self.leave_out(f"each row's {word}", positions)
        return self._take(positions)

    def _has_fractions(self, at: int) -> bool:
        return self.heading.numeric[at] and bool((self.series[at].cast(pl.Float64, strict=False) % 1 > 0).any())

    def features_by_name(self) -> list[int] | None:
        if not (self.model and self.heading.named) or self.request.by_position:
            return None
        positions = identify(self.model.recipe, columns_called(self.names), self.source)
        self._take(positions or [])
        return positions

    def identifier(self, reserved: int) -> int | None:
        """Columns named like ids, and a first one that counts the rows, if `reserved` others are left."""
        ids = self._where(lambda at: is_id_name(self.names[at]))
        first = self.free[0] if len(self.free) > reserved else None
        if first is not None and first not in {*ids, *self.kept} and is_counter_name(self.names[first]):
            steps = self._steps(first)
            if len(steps) > 3 and (steps == 1).all() and float(self.series[first].drop_nulls()[0]) in (0, 1):
                ids.insert(0, first)
        ids.sort(key=lambda at: self.series[at].n_unique() < len(self.series[at]))  # The first is kept with the rows.
        return self.leave_out("ids", ids)

    def leave_out_counter(self, label: int) -> None:
        """In rows that are sorted by class, a column that only rises gives the label away."""
        labels = self.series[label].drop_nulls()
        if len(labels) < 12 or labels.rle().len() > 2 * labels.n_unique():
            return
        numeric = [at for at in self.free if self.heading.numeric[at]]
        rising = [at for at in numeric if at not in self.kept and self._rises(at)]
        counters = [at for at in rising if (self._steps(at) == 1).all()]
        if len(rising) == len(numeric):  # Then they are all that there is to learn from.
            return
        self.leave_out("row numbers", counters)
        if 0 in rising and 0 not in counters:
            name = self.names[0]
            raise DataError(
                f"{self.source}: {name!r} rises like a row number, in rows that are sorted by class; "
                f"pass --drop {name} if it is an id, or --keep {name} if it is a measurement"
            )

    def leave_out_answers(self, label: int) -> None:
        names = self.series[label].drop_nulls().unique().cast(pl.String).head(_MOST_NAMES).to_list()
        answers = self._where(lambda at: restates_label(self.names[at], self.series[at], self.series[label], names))
        if len(answers) < len(self.free):
            self.leave_out("the label in another form", answers)

    def _rises(self, at: int) -> bool:
        if not (self._steps(at, 12) >= 1).all():  # The first few rows rule out nearly every column.
            return False
        steps = self._steps(at)
        return len(steps) > 10 and bool((steps >= 1).all() and not (steps % 1).any())

    def _steps(self, at: int, rows: int | None = None) -> np.ndarray:
        column = self.series[at][:rows].drop_nulls()
        return np.diff(column.cast(pl.Float64, strict=False).to_numpy()) if self.heading.numeric[at] else np.empty(0)

    def label(self, is_required: bool, has_features: bool) -> int | None:
        model, names = self.model, [self.names[at] for at in self.free]
        named = self._where(lambda at: is_label_name(self.names[at]))
        remaining = sum(self.heading.numeric[at] or not self.options.drop_text for at in self.free)
        if model and not has_features and remaining == model.recipe.n_inputs and not named:
            return None
        if model and model.recipe.label_name and (place := find_name(model.recipe.label_name, names)) is not None:
            return self._take([self.free[place]])
        if self.heading.label is not None and self.heading.label in self.free:
            return self._take([self.heading.label])
        plausible = self._where(self._could_be_labels)
        if not is_required and not named and (has_features or not plausible or self.request.labels is Need.IF_NAMED):
            return None
        # Of columns that say the same, one will do: the names, rather than their codes.
        rivals = sorted([at for at in named if at in plausible] or plausible, key=self.heading.numeric.__getitem__)
        is_clear = len(rivals) > 1 and (rivals[0] in named or not self.heading.numeric[rivals[0]])
        if is_clear and all(renames_label(self.series[at], self.series[rivals[0]]) for at in rivals[1:]):
            plausible = rivals[:1]
        # Text at either end of a table of numbers is its label, even if some of the numbers are whole.
        words = [at for at in plausible if not self.heading.numeric[at] and not is_remark_name(self.names[at])]
        if len(words) == 1 and words[0] in (self.free[0], self.free[-1]):
            plausible = words
        places = [self.free.index(at) for at in plausible]
        return self._take([self.free[guessed_label_column(names, places, self.source)]])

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

    def remaining_features(self, label: int | None) -> list[int]:
        source, names, model = self.source, self.names, self.model

        def is_remarks(at: int) -> bool:
            if not self.heading.numeric[at]:
                return is_free_text(names[at], self.series[at])
            return is_remark_name(names[at]) and not self.series[at].cast(pl.Float64, strict=False).count()

        self.leave_out("remarks", self._where(is_remarks))
        features = [at for at in self.free if self.heading.numeric[at] and (model or self.series[at].count())]
        others = set(self.free) - set(features)
        if label is not None:
            twins = self._where(lambda at: at in others and renames_label(self.series[at], self.series[label]))
            self.leave_out("the label under other names", twins)
            others -= set(twins)
        if others and not self.options.drop_text:
            cell = self.series[min(others)].drop_nulls().first()
            example = "" if cell is None else f", such as {str(cell)[:40]!r}"
            raise DataError(
                f"{source}: features must be numbers, but there is text, or nothing, in "
                f"{listing(repr(names[at]) for at in sorted(others))}{example}; write numbers without units, "
                "or pass --drop-text to leave that out"
            )
        if not features:
            raise DataError(f"{source} has no column of numbers to use as a feature; check --separator")
        if not model:
            return features
        offered = [Input(names[at], self.heading.named) for at in features]
        return [features[at] for at in bind(model.recipe, offered, source, self.request.by_position, "feature")]
