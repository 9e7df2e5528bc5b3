import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import classwise as cw
from classwise.accuracy.measures import Scores
from classwise.report import nafla
from tests.support import TABLES, blobs, needs_shared, run, run_json

TONES = (
    "5178 1723 190 2106 62; 1516 6520 428 1444 89; 511 1618 1723 1756 111; 1859 1523 608 9214 136; 153 815 326 823 366"
)
DIGITS = (
    "764 0 5 0 3 1 4 1 8 0; 0 640 0 0 3 0 3 0 1 0; 2 1 424 9 6 2 3 1 5 1; 2 0 4 391 0 14 0 2 5 0;"
    "1 2 7 0 421 3 2 3 0 4; 0 0 1 8 6 332 5 0 1 2; 7 0 5 0 4 0 396 0 2 0; 0 0 0 2 4 0 0 390 2 4;"
    "5 1 5 8 2 2 1 1 305 1; 0 0 1 1 7 0 0 9 1 380"
)


@pytest.mark.parametrize(
    ("matrix", "headline", "first", "means"),
    [
        (
            TONES,
            "23001 out of 40798 correctly classified (Classification Accuracy = 0.563778)",
            "0.5618     0.5592    0.5605",
            "0.5404     0.4702    0.4798",
        ),
        (
            DIGITS,
            "4443 out of 4649 correctly classified (Classification Accuracy = 0.955689)",
            "0.9782     0.9720    0.9751",
            "0.9513     0.9517    0.9514",
        ),
    ],
)
def test_published_matrices_give_the_published_measures_with_the_columns_swapped(matrix, headline, first, means):
    cells = np.array([row.split() for row in matrix.split(";")], int)
    scores = replace(Scores.empty("", np.arange(1, len(cells) + 1)), cells=np.pad(cells, ((0, 0), (0, 1))))
    lines = nafla.summary(scores).splitlines()
    assert lines[0] == headline
    assert lines[4] == f"class  1  : 0.0000       0.0000       {first}"
    assert f"mean      : 0.0000       0.0000       {means}" in lines
    assert "".join(f"{count:7d} " for count in cells[1]) in lines


@needs_shared
def test_usps_is_reproduced(tmp_path):
    run("learn2classify", TABLES / "usps_gpml/usps_gpml_tr.txt.xz", tmp_path / "model")
    text = run("classify", TABLES / "usps_gpml/usps_gpml_te.txt.xz", tmp_path / "model", tmp_path / "results").stdout
    assert int(text.split()[0]) >= 4443 - 10
    assert [float(word) for word in re.search("overall +: (.*)", text)[1].split()] == pytest.approx(
        [0.2267, 0.8954], abs=0.005
    )


@pytest.fixture
def data(tmp_path):
    X, y = blobs(300)
    path = tmp_path / "data"
    path.write_text(
        "".join(
            f"{10 * label} {' '.join(f'{at}:{value!r}' for at, value in enumerate(row, 1))}\n"
            for row, label in zip(X.tolist(), y, strict=True)
        )
    )
    return path, X, y


@pytest.mark.parametrize("flags", [[], ["-1vr", "-scale", "-inv"]])
def test_results_files(data, tmp_path, flags):
    path, X, y = data
    model, results = tmp_path / "model", tmp_path / "results"
    run("learn2classify", path, model, *flags)
    assert run("classify", path, model, results, "-raw").stdout == results.read_text("utf-8")
    options = {"ensemble": "1vr", "class_weight": "inverse"} if flags else {"scale": "none"}
    estimator = cw.SVMClassifier(loss="least-squares", regularization=1, **options).fit(X, 10 * y)
    shares = estimator.predict_proba(X)
    wrong = np.where(np.arange(3) == y[:, None], 0, shares).max(axis=1)
    expected = np.column_stack([10 * y, estimator.predict(X), shares.max(axis=1), shares[np.arange(300), y], wrong])
    assert np.allclose(np.loadtxt(f"{results}.pred"), expected, atol=1e-6)
    assert (tmp_path / "results.prob").read_text("utf-8").splitlines()[1] == "0 10 20"
    assert np.allclose(np.loadtxt(f"{results}.prob", skiprows=2), np.column_stack([y + 1, shares]), atol=1e-6)
    assert np.allclose(np.loadtxt(f"{results}.bp3"), X @ estimator.coef_[2] + estimator.intercept_[2], atol=1e-6)
    scores = run_json("evaluate", model, path)
    assert f"{scores['rms_probability_error']:.4f}       {scores['true_class_probability']:.4f}" in results.read_text(
        "utf-8"
    )
    assert scores["log_loss"] == pytest.approx(-np.log(expected[:, 3]).mean())


def test_classify_takes_any_model_but_raw_needs_an_svm(data, tmp_path):
    run("classwise", "train", data[0], "-o", tmp_path / "model")
    assert "out of 300" in run("classify", data[0], tmp_path / "model", tmp_path / "results").stdout
    assert "gaussian" in run("classify", data[0], tmp_path / "model", tmp_path / "other", "-raw", status=2).stderr
    assert "is an input" in run("classify", data[0], tmp_path / "model", data[0], status=1).stderr
    assert "usage" in run("learn2classify", data[0], status=2).stderr


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_whatever_the_classes_are_called(tmp_path):
    names = [r"\input{x}", "50% & #1_$^~", "[a]", "forêt 水"]
    (tmp_path / "t.csv").write_text("x,class\n" + "".join(f"{at % 4 + at / 100},{names[at % 4]}\n" for at in range(40)))
    run("learn2classify", "t.csv", "model", cwd=tmp_path)
    run("classify", "t.csv", "model", "results", cwd=tmp_path)
    run("pdflatex", "-halt-on-error", "-interaction=batchmode", "results.tex", cwd=tmp_path)
    assert (tmp_path / "results.pdf").exists()
