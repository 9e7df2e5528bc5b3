import bz2
import gzip
import lzma

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import classwise as cw
from classwise.samples import dense
from tests.support import run, run_json


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
        return cw.read_table(tmp_path / "data", **options)

    return read


def test_values_are_correctly_rounded(read):
    random = np.random.default_rng(0)
    doubles = random.integers(0, 2**63 - 2**52, 20_000).view(np.float64).tolist() + random.random(20_000).tolist()
    tokens = [form % value for value in doubles for form in ("%r", "%.18e", "%.7g")]
    tokens += [
        f"{digits}e{power}"
        for digits, power in zip(random.integers(0, 2**63, 50_000), random.integers(-40, 20, 50_000), strict=True)
    ]
    tokens += [f"{2**53 + step}{tail}" for step in range(1, 200) for tail in ("", ".0", ".01")]
    tokens += [
        ".5",
        "5.",
        "-0",
        "+1E+2",
        "1e-320",
        "4.9e-324",
        "1e-400",
        "0." + "0" * 30 + "17",
        "1" * 40,
        "0" * 25,
        "0.99999999999999999",
    ]
    values = read("".join(f"1 1:{token}\n" for token in tokens)).X[:, 0]
    assert values.tobytes() == np.array([float(token) for token in tokens]).tobytes()


@pytest.mark.parametrize(
    "content",
    [
        "1 1:2 3:4\n0\n-2 2:5",
        "+1 1:2.0 3:4e0  \r\n0\r\n-2.0\t2:5\t\r\n",
        "\ufeff# title\n\n1 qid:3 1:2 3:4 # a:b\n 0#\n\n-2 qid:4 2:5\n",
        "1 3:4 1:2\n0\r-2 2:5\r",
        "1 0:2 2:4\n0\n-2 1:5\n",
        "1 1:2 3:4\r\n0\r\n-2 2:5\r\n".encode("utf-16"),
        *(codec.compress(b"1 1:2 3:4\n0\n-2 2:5\n") for codec in (gzip, bz2, lzma)),
    ],
)
def test_dialects(read, content):
    samples = read(content)
    assert (dense(samples.X).tolist(), samples.y.tolist()) == ([[2, 0, 4], [0, 0, 0], [0, 5, 0]], [1, 0, -2])


@pytest.mark.parametrize(
    ("line", "token"),
    [
        ("1 1:. 2:3", "1:."),
        ("1 1:1 1:2", "1:2"),
        ("1 1:2 x", "x"),
        ("1,2 1:1", "1,2"),
        ("1.5 1:1", "1.5"),
        ("a 1:1", "a"),
        ("1 -1:2", "-1:2"),
        ("1 1:2:3", "1:2:3"),
        ("1 1:", "1:"),
        ("1 1:1_0", "1:1_0"),
        ("1 4000000000:1", "4000000000:1"),
    ],
)
def test_a_malformed_line_is_located(read, line, token):
    with pytest.raises(cw.DataError, match=r"data, line 400002: ") as error:
        read("1 1:1\n" * 400_000 + f"\n{line}\n")
    assert repr(token) in str(error.value)


def test_a_large_sparse_file_stays_sparse_across_blocks(tmp_path):
    X = sparse.random(30_000, 5000, 0.002, "csr", random_state=0).astype(np.float32).astype(float).tolil()
    X[:, 0], X[-1, 0], X[0, -1] = 0, 1, 1  # Only the last block shows that indices start at 0.
    y = np.arange(30_000) // 10_000
    dump_svmlight_file(X.tocsr(), y, str(tmp_path / "data"))
    samples = cw.read_table(tmp_path / "data")
    assert sparse.issparse(samples.X) and abs(samples.X - X).max() < 1e-15 and np.array_equal(samples.y, y)


def test_the_model_keeps_the_base_and_width(tmp_path):
    model, rows = tmp_path / "m.cw", "1 0:1\n1 0:2\n2 2:1\n2 2:2\n"
    run("classwise", "train", "-", "--method", "euclidean", "-o", model, stdin=rows)
    done = run("classwise", "predict", model, "-", "-o", "-", stdin="2:1\n0:1 7:9\n1:0 2:3\n")
    assert done.stdout == "predicted\n2\n1\n2\n" and "ignored 1 value" in done.stderr
    scores = run_json("evaluate", model, "-", stdin="2 2:1\n5 2:1\n")
    assert (scores["classes"], scores["confusion"], scores["accuracy"]) == (
        [1, 2, 5],
        [[0, 0, 0], [0, 1, 0], [0, 1, 0]],
        0.5,
    )
    run("classwise", "train", "-", "--method", "euclidean", "-o", model, stdin=rows.replace("0:", "1:"))
    assert "--index-base 0" in run("classwise", "evaluate", model, "-", stdin=rows, status=1).stderr


def test_a_control_character_is_no_part_of_a_label(tmp_path):
    (path := tmp_path / "a.libsvm").write_bytes(b"1 1:2\n\x0b2 qid:1 2:7\n")
    with pytest.raises(cw.DataError, match="line 2: the label"):
        cw.read_table(path)
