"""Class labels, encoded once as positions among their sorted classes."""

import re
import unicodedata
from typing import Any, NamedTuple

import numpy as np

from classwise.core import limits
from classwise.core.errors import DataError, listing, warn


class Labels(NamedTuple):
    """The sorted classes, and each row's position among them; -1 is a row without a label."""

    classes: np.ndarray
    codes: np.ndarray

    @staticmethod
    def of(values: Any) -> Labels:
        values = np.asarray(values)
        if values.dtype.kind in "iu" and len(values) and 0 <= values.min() <= values.max() < 2**16:
            present = np.bincount(values.astype(np.intp, copy=False)) > 0
            return Labels(np.flatnonzero(present).astype(values.dtype), (present.cumsum(dtype=np.int32) - 1)[values])
        classes, codes = np.unique(values, return_inverse=True)
        return Labels(classes, codes.astype(np.int32))

    @staticmethod
    def one_each(classes: np.ndarray) -> Labels:
        return Labels(classes, np.arange(len(classes)))

    @staticmethod
    def blank(rows: int) -> Labels:
        return Labels(np.empty(0, int), np.full(rows, -1, np.int32))

    @staticmethod
    def read(values: Any, source: object) -> Labels:
        """From a column of a file, in which None and NaN are blanks."""
        values = np.asarray(values)
        if values.dtype.kind == "O":
            values = np.array(["" if value is None else str(value) for value in values], dtype=str)
        return Labels.of(values).tidied(source)

    def tidied(self, source: object) -> Labels:
        """Whole numbers become integers and blanks no label; case and spaces do not tell classes apart."""
        return self.renamed(_tidy(self.classes, self.counts(), source))

    def renamed(self, names: list[Any]) -> Labels:
        """With class k called names[k]. Classes of one name merge, and None leaves rows without a label."""
        classes = sorted({name for name in names if name is not None})
        position = {name: code for code, name in enumerate(classes)}
        recode = np.array([position.get(name, -1) for name in [*names, None]], np.int32)
        return Labels(np.array(classes), recode[self.codes])

    def numbered(self, form: str) -> Labels:
        """For a format that takes only numbers: text classes become 1 to K, with a note of which is which."""
        if self.classes.dtype.kind != "U":
            return self
        pairs = ", ".join(f"{at} = {name}" for at, name in enumerate(self.classes, 1))
        warn(f"{form} labels are numbers: {pairs}; a file with other classes is numbered differently")
        return Labels(np.arange(1, len(self.classes) + 1), self.codes)

    def take(self, rows: Any) -> Labels:
        return Labels(self.classes, self.codes[rows])

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.classes) + 1)[1:]

    def places_by_appearance(self) -> np.ndarray:
        """Each class's rank by its first row: an order that does not depend on the names."""
        first_rows = np.empty(len(self.classes), int)
        first_rows[self.codes[::-1]] = np.arange(len(self.codes) - 1, -1, -1)
        return first_rows.argsort().argsort().astype(np.int32)

    def compacted(self) -> Labels:
        """Without the classes that no row has."""
        present = self.counts() > 0
        if present.all():
            return self
        return Labels(self.classes[present], np.append(present.cumsum() - 1, -1).astype(np.int32)[self.codes])

    def among(self, classes: np.ndarray, exact: bool = False) -> Labels:
        """The same labels, coded by `classes` and then by any others that occur."""
        names, recode = classes.tolist(), []
        known: dict[Any, int] = {}
        for key in (str,) if exact else (label_key, str):
            known |= {key(name): code for code, name in enumerate(names)}
        known |= {name: code for code, name in enumerate(names)}  # By which 1 is 1.0.
        for name in self.classes.tolist():
            code = known.get(name, known.get(str(name)))
            if code is None and not exact:
                code = known.get(label_key(name))
            if code is None:
                code = len(names)
                names.append(name)
            recode.append(code)
        return Labels(np.array(names), np.array([*recode, -1], np.int32)[self.codes])


def label_key(label: Any) -> str:
    """Labels with the same key are one class."""
    text = unicodedata.normalize("NFC", " ".join(str(label).split())).casefold()
    number = _whole_number(text)
    return text if number is None else str(number)


def _whole_number(text: str) -> int | None:
    digits, _, decimals = text.partition(".")
    if decimals.strip("0") or not re.fullmatch("[-+]?[0-9]+", digits):
        return None
    return int(digits) if len(digits) < 19 else None


def _tidy(classes: np.ndarray, counts: np.ndarray, source: object) -> list[Any]:
    if len(classes) > limits.CLASSES:
        raise DataError(
            f"{source} has {len(classes):,} different labels, past the limit of {limits.CLASSES:,} classes; "
            "it looks like a continuous value or an id, so choose the column that holds the classes"
        )
    if classes.dtype.kind == "f":
        numbers = classes[~np.isnan(classes)]
        if len(fractions := numbers[(numbers != np.floor(numbers)) | (abs(numbers) > 2**53)]):
            raise DataError(
                f"{source} holds continuous values such as {fractions[0]:g}, not classes; "
                "labels must be whole numbers or text, so choose the column that holds the classes"
            )
        return [None if np.isnan(number) else int(number) for number in classes]
    if classes.dtype.kind in "iu":
        return classes.tolist()

    texts = [" ".join(text.split()) for text in classes.astype(str).tolist()]
    keys = [label_key(text) for text in texts]
    if all(not key or _whole_number(key) is not None for key in keys):
        return [int(key) if key else None for key in keys]
    spellings: dict[str, dict[str, None]] = {}
    for position in np.argsort(-counts, kind="stable"):
        spellings.setdefault(keys[position], {})[texts[position]] = None
    for forms in spellings.values():
        if len(forms) > 1:
            warn(f"{source}: the labels {listing(map(repr, forms))} are taken as one class, {next(iter(forms))!r}")
    return [next(iter(spellings[key])) if key else None for key in keys]


def rows_by_class(codes: np.ndarray, classes: int) -> list[np.ndarray]:
    """The rows of each class, in order. Rows with a negative code are in none."""
    order = np.argsort(codes.astype(np.int16) if classes < 2**15 else codes, kind="stable")  # int16 sorts by radix.
    ends = np.bincount(np.maximum(codes, -1) + 1, minlength=classes + 1).cumsum()
    return np.split(order, ends[:-1])[1:]
