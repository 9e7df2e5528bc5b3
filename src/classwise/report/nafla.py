"""The results files of NAFLA's `classify`, in its layout."""

from collections.abc import Iterable

import numpy as np

from classwise.accuracy.measures import Scores, true_class_probabilities
from classwise.methods.model import Prediction
from classwise.samples.labels import Labels

_MEASURES = ("rms_probability_error", "true_class_probability", "users_accuracy", "producers_accuracy", "f_score")


def summary(scores: Scores) -> str:
    def line(name: str, values: Iterable[float]) -> str:
        cells = (f"{_real(value)}{' ' * gap}" for value, gap in zip(values, (7, 7, 5, 4, 0), strict=False))
        return f"{name:<10}: {''.join(cells)}".rstrip()

    by_class, overall = scores.by_class(), scores.overall()
    columns = [by_class[key] for key in _MEASURES]
    lines = [
        f"{scores.correct} out of {scores.n} correctly classified (Classification Accuracy = {scores.accuracy:.6f})",
        "",
        "            RMSProbErr  AveProbCorr  Precision  Recall    F score",
        "",
        *(line(f"class {_word(name):>2}  ", values) for name, *values in zip(scores.classes, *columns, strict=True)),
        "",
        line("mean", map(scores.class_mean, columns)),
        "",
        line("overall", [overall[key] for key in _MEASURES[:2]]),
        "",
        "Confusion Matrix (counts) ",
        "",
        *("".join(f"{count:7d} " for count in row) for row in scores.cells[:, :-1].tolist()),
        *[""] * 3,
        "Confusion Matrix (probabilities; sum of each row is 1) ",
        "",
        *("".join(f"{_real(share):>7} " for share in row) for row in scores.agreement.row_shares[:, :-1].tolist()),
    ]
    return "\n".join(lines) + "\n"


def prediction_lines(classes: np.ndarray, truth: Labels, prediction: Prediction) -> bytes:
    """The true label, the predicted one, their probabilities, and that of the best wrong answer."""
    (names, true), (codes, probabilities) = truth.among(classes), prediction
    words = [*map(_word, names), "unclassified", "nan"]
    wrong = np.where(np.arange(len(classes)) == true[:, None], 0, probabilities).max(axis=1)
    columns = np.column_stack([probabilities.max(axis=1), true_class_probabilities(true, probabilities), wrong])
    return _lines(_encoded("{}", words)[true], _encoded(" {}", words)[codes], _six_decimals(columns))


def probability_lines(classes: np.ndarray, truth: Labels, prediction: Prediction) -> bytes:
    """Two header lines, then the true class's rank from 1 (0 if the model lacks it) and each class's probability."""
    true = truth.among(classes).codes
    header = f"{len(true)} examples {len(classes)} classes\n{' '.join(map(_word, classes))}\n"
    ranks = _encoded("{}", range(len(classes) + 1))[np.where(true < len(classes), true + 1, 0)]
    return header.encode() + _lines(ranks, _six_decimals(prediction.probabilities))


def output_lines(outputs: np.ndarray) -> bytes:
    return "".join(f"{output:.6f}\n" for output in outputs.tolist()).encode()


def _encoded(form: str, values: Iterable[object]) -> np.ndarray:
    return np.array([form.format(value).encode() for value in values])


def _six_decimals(probabilities: np.ndarray) -> np.ndarray:
    """As " %.6f" writes them, but from two tables of three digits, which is ten times as fast."""
    millionths = np.rint(probabilities * 1e6)
    is_near_a_tie = abs(probabilities * 1e6 - millionths) > 0.4999
    millionths[is_near_a_tie] = [round(round(own, 6) * 1e6) for own in probabilities[is_near_a_tie].tolist()]
    is_missing = np.isnan(millionths)
    high, low = np.divmod(np.where(is_missing, 0, millionths).astype(np.int32), 1000)
    texts = np.empty(probabilities.shape, [("high", "S6"), ("low", "S3")])
    texts["high"] = _encoded(" {:.3f}", np.arange(1001) / 1000).take(high)
    texts["low"] = _encoded("{:03}", range(1000)).take(low)
    texts[is_missing] = b" nan", b""
    return texts


def _lines(*columns: np.ndarray) -> bytes:
    """Each column has a row of bytes for each line, padded with zeros."""
    padded = [column.reshape(len(column), -1).view(np.uint8) for column in (*columns, np.full(len(columns[0]), b"\n"))]
    return np.hstack(padded).tobytes().translate(None, b"\0")


def _real(value: float) -> str:
    return "undef." if np.isnan(value) else f"{value:.4f}"


def _word(label: object) -> str:
    return "_".join(str(label).split())
