import io
import json
import shutil
import struct
import sys

import numpy as np
import pytest

import classwise as cw
from classwise.formats.pandore import ITEM_TYPES, Image, Nested, kind_of, read_object, write_object
from tests.support import SHARED, blobs, needs_shared, run

SAMPLES = SHARED / "formats/samples/pandore"
SCRIPT = """
for i in base/*.pan
do
    pim2array ind $i tmp1
    parray2array ind.1 Float tmp1 | parray2array ind.2 Float | parray2array ind.3 Float - a.pan
    parraycovarmat ind ind a.pan i-01.pan
    if [ -f base.pan ]; then pcolcatenateitem i-01.pan base.pan base.pan; else cp i-01.pan base.pan; fi
done
pim2array ind beans.pan a.pan
parray2array ind.1 Float a.pan | parray2array ind.2 Float | parray2array ind.3 Float - b.pan
pgaussclassification ind ind ind base.pan b.pan | parray2im 48 32 0 ind | pim2rg - out.pan
"""


def read(path):
    with path.open("rb") as file:
        return read_object(file, path.name)


def encoded(value, order="<"):
    write_object(file := io.BytesIO(), value, order)
    return file.getvalue()


def assert_as_listed(value, listed):
    if isinstance(value, dict):
        assert value.keys() == listed.keys()
        for name, entry in value.items():
            if isinstance(entry, Nested):
                assert entry.type == listed[name]["type"]
                for item, expected in zip(
                    entry.objects,
                    listed[name]["value"] if "PArray" in entry.type else [listed[name]["value"]],
                    strict=True,
                ):
                    assert_as_listed(item, expected)
            else:
                assert (entry.ndim == 1, entry.dtype) == (
                    "Array" in listed[name]["type"],
                    ITEM_TYPES[listed[name]["type"].split(":")[-1]],
                )
                assert_as_listed(entry.reshape(-1), listed[name]["value"])
        return
    values = getattr(value, "values", value)
    if isinstance(listed, dict):
        assert (list(values.shape), values.ravel()[:8].tolist()) == (listed["shape"], listed["first"])
        assert values.sum(dtype=float) == pytest.approx(listed["sum"])
    else:
        assert np.array_equal(values, np.array(listed, float), equal_nan=True)


@needs_shared
def test_every_sample_reads_and_writes_back():
    listed = json.loads((SAMPLES / "expected.json").read_text("utf-8"))
    for path in SAMPLES.rglob("*.pan"):
        if path.parent.name == "long64":
            with pytest.raises(cw.DataError, match=f"{path.name} .*64-bit long"):
                read(path)
            continue
        value, expected = read(path), listed[path.relative_to(SAMPLES).as_posix()]
        assert kind_of(value) == expected["type"]
        assert_as_listed(value, expected["content"])
        written = encoded(value, ">" if path.parent.name == "bigendian" else "<")
        assert (written[12:16], written[36:]) == (path.read_bytes()[12:16], path.read_bytes()[36:])


@needs_shared
def test_the_manuals_script(tmp_path):
    shutil.copytree(SAMPLES / "beans/base", tmp_path / "base")
    shutil.copy(SAMPLES / "beans/beans.pan", tmp_path)
    run("sh", "-ec", SCRIPT, cwd=tmp_path)
    assert (tmp_path / "out.pan").read_bytes()[36:] == (SAMPLES / "beans/out.pan").read_bytes()[36:]


@needs_shared
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("parraycovarmat x g cov_in.pan", "cov_out"),
        ("pcolcatenateitem cov_out.pan collinear_out.pan", "cat_out"),
        ("pgaussclassification g x c gauss_model.pan gauss_in.pan", "gauss_out"),
        ("pgaussclassification g x c gauss_model_priors.pan gauss_in.pan", "gauss_priors_out"),
        ("pim2array v -m mask.pan ../types/Imc2duc.pan", "masked_out"),
        ("pim2array v ../types/Img2duc.pan", "grey_out"),
        ("pim2rg labels_in.pan", "labels_out"),
        ("parraycovarmat x g constant_in.pan", "is constant"),
        ("parraycovarmat x g collinear_in.pan", "collinear"),
        ("pgaussclassification g x c collinear_out.pan cov_in.pan", "singular"),
    ],
)
def test_cases(command, expected, tmp_path):
    fails, out = not expected.endswith("_out"), tmp_path / "out.pan"
    errors = run(*command.split(), out, cwd=SAMPLES / "cases", status=int(fails)).stderr
    if fails:
        assert expected in errors and not out.exists()
    elif expected == "cov_out":
        theirs = read(SAMPLES / "cases/cov_out.pan")
        assert all(
            np.allclose(ours, theirs[name], rtol=1e-6) and ours.shape == theirs[name].shape
            for name, ours in read(out).items()
        )
    else:
        assert out.read_bytes()[36:] == (SAMPLES / f"cases/{expected}.pan").read_bytes()[36:]


@pytest.fixture
def pipe(tmp_path):
    def call(command, *inputs, status=0):
        done = run(
            *command.split(),
            stdin=b"".join(item if isinstance(item, bytes) else encoded(item) for item in inputs),
            text=False,
            status=status,
        )
        (tmp_path / "result").unlink(missing_ok=True)  # Earlier results still map the old file.
        (tmp_path / "result").write_bytes(done.stdout)
        return done.stderr.decode() if status else read(tmp_path / "result")

    return call


def columns(X):
    return {f"x.{j}": np.array(column) for j, column in enumerate(X.T, 1)}


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])  # Determinants far below the original's epsilon, and beyond float32.
def test_labels_are_the_gaussian_ones_in_any_unit(pipe, unit):
    X, y = blobs(400, 8, 2)
    learnt = [pipe("parraycovarmat x g", columns(X[y == k] * unit)) for k in range(2)]
    classes = pipe("pgaussclassification g x c", pipe("pcolcatenateitem", *learnt), columns(X * unit))["c"]
    assert classes.dtype == np.uint16 and np.array_equal(classes, cw.GaussianClassifier().fit(X, y).predict(X) + 1)
    assert pipe("pgaussclassification g x c", learnt[0], columns(X.astype(np.int16)))["c"].tolist() == [1] * 400


def test_casting(pipe):
    assert pipe("parray2array a uCHAR", {"a": np.array([-1.9, 2.9, 257]), "b": np.array(1.5)})["a"].tolist() == [
        255,
        2,
        1,
    ]
    colours = pipe("parray2im 4 1 0 x", columns(np.array([[9, 9, 9], [0, 0, 0], [1, 2, 3], [9, 9, 9]], np.uint8)))
    assert colours.kind == "Imc2duc" and pipe("pim2rg", colours).values.tolist() == [[[1, 0, 2, 1]]]
    assert pipe("pim2rg", pipe("parray2im 1 1 2 a", {"a": np.array([3, 300], np.uint16)})).kind == "Reg3d"


IMAGE = encoded(Image("Img2duc", np.zeros((1, 2, 2), np.uint8)))


@pytest.mark.parametrize(
    ("command", "content", "words"),
    [
        ("pim2rg", IMAGE[:-1], "cut short"),
        ("pim2rg", IMAGE[:40] + struct.pack("<II", 2**31, 2**31), "cut short"),
        ("pim2rg", IMAGE[:12] + struct.pack("<I", 14) + IMAGE[16:], "graph"),
        ("pim2rg", b"P5 2 2 255" * 9, "not a Pandore file"),
        ("parray2im 9 9 0 a", {"a": np.zeros(5)}, "too few for 81 pixels"),
        ("parray2im 0 ind", b"", "too few parameters"),
        ("parray2array b Float", {"a": np.zeros(5)}, "no array 'b'"),
        ("parraycovarmat a b", IMAGE, "a collection is needed"),
    ],
)
def test_failures_exit_with_1_and_a_message(pipe, command, content, words):
    assert words in pipe(command, content, status=1)


def test_operators_without_a_kernel_load_no_compiler():
    script = "import sys, classwise.cli.classic.pandore.casting; print(*sys.modules)"
    assert not {"numba", "llvmlite"} & set(run(sys.executable, "-c", script).stdout.split())
