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


def prediction_lines(classes: np.ndarray, truth: Labels, prediction: Prediction) -> str:
    """The true label, the predicted one, their probabilities, and that of the best wrong answer."""
    (names, true), (codes, probabilities) = truth.among(classes), prediction
    words = np.array([*map(_word, names), "unclassified", "nan"], object)
    wrong = np.where(np.arange(len(classes)) == true[:, None], 0, probabilities).max(axis=1)
    columns = words[true], words[codes], probabilities.max(axis=1), true_class_probabilities(true, probabilities), wrong
    return _lines("%s %s %.6f %.6f %.6f\n", columns)


def probability_lines(classes: np.ndarray, truth: Labels, prediction: Prediction) -> str:
    """Two header lines, then the true class's rank from 1 (0 if the model lacks it) and each class's probability."""
    true = truth.among(classes).codes
    header = f"{len(true)} examples {len(classes)} classes\n{' '.join(map(_word, classes))}\n"
    return header + _lines(
        "%d" + " %.6f" * len(classes) + "\n", [np.where(true < len(classes), true + 1, 0), *prediction.probabilities.T]
    )


def output_lines(outputs: np.ndarray) -> str:
    return _lines("%.6f\n", [outputs])


def _lines(form: str, columns: Iterable[np.ndarray]) -> str:
    return "".join(map(form.__mod__, zip(*(column.tolist() for column in columns), strict=True)))


def _real(value: float) -> str:
    return "undef." if np.isnan(value) else f"{value:.4f}"


def _word(label: object) -> str:
    return "_".join(str(label).split())
