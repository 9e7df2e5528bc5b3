"""Labelled rows of features: what every reader gives and every method takes."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from classwise import limits
from classwise.errors import DataError, listing, note, warn

Matrix = Any  # A 2-D NumPy array or a SciPy CSR matrix.


def is_sparse(matrix: Matrix) -> bool:
    return hasattr(matrix, "indptr")


def dense(matrix: Matrix) -> np.ndarray:
    if not is_sparse(matrix):
        return matrix
    rows, columns = matrix.shape
    limits.require_memory(8.0 * rows * columns, f"{rows:,} rows of {columns:,} features", "keep the data sparse")
    return matrix.toarray()


def stacked(matrices: list[Matrix]) -> Matrix:
    if len(matrices) == 1:
        return matrices[0]
    if not any(is_sparse(matrix) for matrix in matrices):
        return np.concatenate(matrices)
    from scipy import sparse

    return sparse.vstack(
        [matrix if is_sparse(matrix) else sparse.csr_matrix(matrix) for matrix in matrices], format="csr"
    )


class Labels(NamedTuple):
    """The sorted classes, and each row's position among them; -1 is a row without a label."""

    classes: np.ndarray
    codes: np.ndarray

    @staticmethod
    def of(values: Any) -> "Labels":
        values = np.asarray(values)
        if values.dtype.kind in "iu" and len(values) and 0 <= values.min() <= values.max() < 2**16:
            present = np.bincount(values.astype(np.intp, copy=False)) > 0
            return Labels(np.flatnonzero(present).astype(values.dtype), (present.cumsum(dtype=np.int32) - 1)[values])
        classes, codes = np.unique(values, return_inverse=True)
        return Labels(classes, codes.astype(np.int32))

    @staticmethod
    def blank(rows: int) -> "Labels":
        return Labels(np.empty(0, int), np.full(rows, -1, np.int32))

    @staticmethod
    def read(values: Any, source: object) -> "Labels":
        """From a column of a file, in which None and NaN are blanks."""
        values = np.asarray(values)
        if values.dtype.kind == "O":
            values = np.array(["" if value is None else str(value) for value in values], dtype=str)
        return Labels.of(values).tidied(source)

    def tidied(self, source: object) -> "Labels":
        """Whole numbers become integers and blanks no label; case and spaces do not tell classes apart."""
        return self.renamed(_tidy(self.classes, self.counts(), source))

    def renamed(self, names: list[Any]) -> "Labels":
        """With class k called names[k]. Classes of one name merge, and None leaves rows without a label."""
        classes = sorted({name for name in names if name is not None})
        position = {name: code for code, name in enumerate(classes)}
        recode = np.array([position.get(name, -1) for name in [*names, None]], np.int32)
        return Labels(np.array(classes), recode[self.codes])

    def numbered(self, form: str) -> "Labels":
        """For a format that takes only numbers: text classes become 1 to K, with a note of which is which."""
        if self.classes.dtype.kind != "U":
            return self
        note(f"{form} labels are numbers: {', '.join(f'{at} = {name}' for at, name in enumerate(self.classes, 1))}")
        return Labels(np.arange(1, len(self.classes) + 1), self.codes)

    def take(self, rows: Any) -> "Labels":
        return Labels(self.classes, self.codes[rows])

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.classes) + 1)[1:]

    def places_by_appearance(self) -> np.ndarray:
        """Each class's rank by its first row: an order that does not depend on the names."""
        firsts = np.empty(len(self.classes), int)
        firsts[self.codes[::-1]] = np.arange(len(self.codes) - 1, -1, -1)
        return firsts.argsort().argsort().astype(np.int32)

    def compacted(self) -> "Labels":
        """Without the classes that no row has."""
        present = self.counts() > 0
        if present.all():
            return self
        return Labels(self.classes[present], np.append(present.cumsum() - 1, -1).astype(np.int32)[self.codes])

    def among(self, classes: np.ndarray) -> "Labels":
        """The same labels, coded by `classes` and then by any others that occur."""
        known = {label_key(name): code for code, name in enumerate(classes.tolist())}
        known |= {str(name): code for code, name in enumerate(classes.tolist())}
        names = classes.tolist()
        recode = []
        for name in self.classes.tolist():
            code = known.get(str(name), known.get(label_key(name)))
            if code is None:
                code = len(names)
                names.append(name)
            recode.append(code)
        return Labels(np.array(names), np.array([*recode, -1], np.int32)[self.codes])


def label_key(label: Any) -> str:
    """Labels with the same key are one class."""
    import unicodedata

    text = unicodedata.normalize("NFC", " ".join(str(label).split())).casefold()
    number = _whole_number(text)
    return text if number is None else str(number)


def _whole_number(text: str) -> int | None:
    digits, _, decimals = text.partition(".")
    if decimals.strip("0") or not digits.isascii() or not digits[digits.startswith(("+", "-")) :].isdigit():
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


@dataclass(frozen=True, eq=False)
class Samples:
    """Features `X`, dense or CSR in the dtype they came in, and whatever else is known about each row."""

    X: Matrix
    labels: Labels | None = None
    feature_names: tuple[str, ...] | None = None
    groups: np.ndarray | None = None  # Rows of one group, such as a polygon, stay on one side of every split.
    ids: np.ndarray | None = None
    weights: np.ndarray | None = None
    descriptions: np.ndarray | None = None
    label_name: str | None = None
    index_base: int = 1  # The index that a LIBSVM file gives the first feature.

    @staticmethod
    def of(X: Matrix, y: Any = None, **known: Any) -> "Samples":
        """Samples from arrays. `known` can give feature_names, groups, ids and weights."""
        X = X.tocsr() if hasattr(X, "tocsr") else np.asarray(X)
        per_row: Any = {name: np.asarray(known[name]) for name in _PER_ROW if known.get(name) is not None}
        if X.ndim != 2 or any(np.shape(item) != X.shape[:1] for item in [*per_row.values(), y] if item is not None):
            raise DataError("X must be rows by features, with one label, group, id or weight for each row")
        return Samples(X, None if y is None else Labels.of(y), **known | per_row)

    def __len__(self) -> int:
        return self.X.shape[0]

    @property
    def width(self) -> int:
        return self.X.shape[1]

    @property
    def nbytes(self) -> int:
        return 12 * self.X.nnz if is_sparse(self.X) else self.X.nbytes

    @property
    def classes(self) -> np.ndarray:
        return self.known_labels.classes

    @property
    def codes(self) -> np.ndarray:
        return self.known_labels.codes

    @property
    def known_labels(self) -> Labels:
        if self.labels is None:
            raise DataError("the data has no labels; name the column that holds the classes with --field")
        return self.labels

    @property
    def y(self) -> Any:
        """Each row's label, or None for unlabelled data. Rows without a label among labelled ones hold None."""
        if self.labels is None:
            return None
        complete = self.codes.min(initial=0) >= 0
        return (self.classes if complete else np.array([*self.classes.tolist(), None], object))[self.codes]

    def feature_name(self, position: int) -> str:
        return repr(self.feature_names[position]) if self.feature_names else f"feature {position + 1}"

    def complete_rows(self) -> np.ndarray:
        """Which rows have every feature."""
        values = self.X.data if is_sparse(self.X) else self.X
        complete = np.ones(len(self), bool)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            gaps = np.nonzero(~np.isfinite(values))[0]
            complete[np.searchsorted(self.X.indptr, gaps, "right") - 1 if is_sparse(self.X) else gaps] = False
        return complete

    def widened(self, width: int, index_base: int) -> "Samples":
        """With zeros for the features that other rows of a LIBSVM file turned out to have."""
        before = self.index_base - index_base
        if not before and width == self.width:
            return self
        if is_sparse(self.X):
            X = type(self.X)((self.X.data, self.X.indices + before, self.X.indptr), (len(self), width))
        elif width > 2 * self.width:
            from scipy import sparse

            return replace(self, X=sparse.csr_matrix(self.X)).widened(width, index_base)
        else:
            X = np.pad(self.X, ((0, 0), (before, width - self.width - before)))
        return replace(self, X=X, index_base=index_base)

    def take(self, rows: Any) -> "Samples":
        per_row = {name: values[rows] for name in _PER_ROW if (values := getattr(self, name)) is not None}
        return replace(self, X=self.X[rows], labels=self.labels and self.labels.take(rows), **per_row)

    @staticmethod
    def joined(parts: list["Samples"]) -> "Samples":
        """One after the other. Labels that differ only in case or spaces become one class."""
        base = min(part.index_base for part in parts)
        width = max(part.width + part.index_base - base for part in parts)
        parts = [part.widened(width, base) for part in parts]
        first = parts[0]
        if len(parts) == 1:
            return first
        labels = None
        if any(part.labels for part in parts):
            classes, codes = np.empty(0, int), []
            for part in parts:
                classes, part_codes = (part.labels or Labels.blank(len(part))).among(classes)
                codes.append(part_codes)
            labels = Labels(classes, np.concatenate(codes)).renamed(classes.tolist())
        columns = {name: [getattr(part, name) for part in parts] for name in _PER_ROW}
        per_row: dict[str, Any] = {
            name: None if any(item is None for item in items) else np.concatenate(items)
            for name, items in columns.items()
        }
        return replace(first, X=stacked([part.X for part in parts]), labels=labels, **per_row)


_PER_ROW = ("groups", "ids", "weights", "descriptions")


def rows_by_class(codes: np.ndarray, classes: int) -> list[np.ndarray]:
    """The rows of each class, in order. Rows with a negative code are in none."""
    order = np.argsort(codes.astype(np.int16) if classes < 2**15 else codes, kind="stable")  # int16 sorts by radix.
    ends = np.bincount(np.maximum(codes, -1) + 1, minlength=classes + 1).cumsum()
    return np.split(order, ends[:-1])[1:]
