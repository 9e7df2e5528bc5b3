"""Seeded mutation fuzzing of the parsers that we wrote. Only a ClasswiseError may come out.

For a long run, with bounds checks and a memory cap: `NUMBA_BOUNDSCHECK=1 python -m tests.fuzzing libsvm 600`.
"""

import faulthandler
import io
import random
import re
import struct
import sys
import tempfile
import time
import warnings
import zlib
from functools import cache
from pathlib import Path

import numpy as np

import classwise as cw
from classwise.formats import pandore, visionx
from classwise.formats.model_file import read_model
from classwise.formats.tables.libsvm import _parse_line
from classwise.raster.dates import date_reader
from classwise.recipe import Input, Recipe
from classwise.recipe.stages.block import Block
from classwise.samples import dense
from tests.stored_models import FOLDER

_WORDS = [struct.pack("<i", value) for value in (0, 1, -1, 8, 255, 2**16, 2**31 - 1, -(2**31), 0x7FC00000)]
_TOKENS = [
    b" ",
    b":",
    b"\n",
    b"#",
    b".",
    b"e",
    b"-",
    b"0",
    b"\t",
    b"\r\n",
    b"qid:",
    b"9" * 20,
    b"1e400",
    b"nan",
    b"16777216:",
    b"\xff",
]
_VALUES = [
    b"0",
    b"1",
    b"-1",
    b"7",
    b"1e99",
    b"99999999999",
    b"null",
    b"[]",
    b"{}",
    b'"x"',
    b"true",
    b"[0]",
    b'"<f4"',
    b'"O"',
]


def mutated(content, rng, pieces):
    content = bytearray(content)
    for _ in range(rng.choice((1, 1, 2, 5))):
        at, piece, kind = rng.randrange(len(content) + 1), rng.choice(pieces), rng.randrange(6)
        other = rng.randrange(len(content) + 1)
        edits = [
            (1, bytes([rng.randrange(256)])),
            (len(piece), piece),
            (len(piece), piece),
            (0, piece),
            (rng.randrange(9), b""),
            (0, content[other : other + 24]),
        ]
        content[at : at + edits[kind][0]] = edits[kind][1]
    return bytes(content)


def fuzz_libsvm(rng, path):
    seed = b"1 1:2.5 3:-1e-3 10:0.12345678901234567\n# note\n-2 qid:1 2:7 4:.5 # x\n0\n3 0:1 5:12345678.9e10\n"
    path = path.with_suffix(".libsvm")
    path.write_bytes(content := mutated(seed, rng, _TOKENS))
    samples = cw.read_table(path, encoding="utf-8", index_base=0)
    # What is accepted must equal the plain reading of each line.
    lines = [line for line in re.split(rb"\r\n|\r|\n", content) if line.partition(b"#")[0].strip(b" \t")]
    assert len(lines) == len(samples)
    for row, line in enumerate(lines):
        pairs = _parse_line(line)[1]
        assert np.array_equal(dense(samples.X[row : row + 1, list(pairs)])[0], list(pairs.values()), equal_nan=True)


@cache
def _pandore_seeds():
    image = pandore.Image("Imc2duc", np.arange(12).reshape(3, 2, 2))
    nested = {"a": np.arange(3.0), "b": np.array(2, np.int16), "c": pandore.Nested("PArray:Imc2duc", [image] * 2, 8)}
    objects = [
        image,
        pandore.Image("Reg3d", np.ones((1, 2, 1, 2)), 300),
        {"n": pandore.Nested("Pobject:Collection", [nested], 0)},
    ]
    files = [(io.BytesIO(), value, order) for value in objects for order in "<>"]
    return [pandore.write_object(*file) or file[0].getvalue() for file in files]


def fuzz_pandore(rng, path):
    seed = rng.choice(_pandore_seeds())
    path.write_bytes(seed[:12] + mutated(seed[12:], rng, _WORDS))
    with path.open("rb") as file:
        pandore.write_object(io.BytesIO(), pandore.read_object(file, "fuzzed"))


@cache
def _visionx_seeds():
    code, element = visionx.Code, visionx.Element
    vectors = [
        element(code.ID, 4),
        element(code.CLASS, 1),
        element(code.TEXT, "note"),
        element(code.FEATURES, [1, 2]),
    ] * 2
    frame = [element(code.FRAME, 1), element(code.NAMES, "a,b"), *vectors, element(code.END_FRAME, 1)]
    packed = np.frombuffer(struct.pack("<10i2f", code.CLASS, 4, 20, 0, 0, code.FEATURES, 8, 0, 0, 40, 1, 2), np.uint8)
    files = [(io.BytesIO(), frame * 2, "<"), (io.BytesIO(), frame, ">"), (io.BytesIO(), [element(8, packed)] * 2, "<")]
    return [visionx.write_elements(*file) or file[0].getvalue() for file in files]


def fuzz_visionx(rng, path):
    seed = rng.choice(_visionx_seeds())
    path.write_bytes(seed[:6] + mutated(seed[6:], rng, _WORDS))
    cw.read_table(path)


def fuzz_model(rng, path):
    """With a valid checksum, so that the checks behind it are reached."""
    first, header, body = rng.choice(sorted(FOLDER.glob("*.cw"))).read_bytes()[:-4].split(b"\n", 2)
    if rng.random() < 0.5:
        value = rng.choice(list(re.finditer(rb'(?<=[ \[])(-?[\d.]+|"[^"]*"|null|\[[^][]*\])(?=[],}])', header)))
        header = header[: value.start()] + rng.choice(_VALUES) + header[value.end() :]
    else:
        body = mutated(body, rng, _WORDS)[: len(body)].ljust(len(body), b"\0")
    content = b"\n".join([first, header, body])
    path.write_bytes(content + zlib.crc32(content).to_bytes(4, "little"))
    model = read_model(path)
    for probabilities in (False, True):
        assert model.classify(
            np.sin(np.arange(70.0 * model.n_features)).reshape(70, -1), probabilities
        ).codes.max() < len(model.classes)


def fuzz_formula(rng, _):
    seed = rng.choice(
        [b"x=(nir-red)/(nir+2.5*red)", b"x=max(sqrt(abs(-nir)),red**-1.5)", b"std:3", b"ndvi", b"time:max"]
    )
    pieces = [*b"( ) ** - , = : 0 9999 1e400 .5 nir [ ] ' lambda if \\ 1j True".split(), b"(" * 120, b"-" * 200]
    recipe = Recipe(2, (Input.called("red"), Input.called("nir")), (mutated(seed, rng, pieces).decode("latin-1"),))
    block = Block(np.arange(18.0).reshape(2, 3, 3), np.tile([1, 0, np.nan], (2, 1)))
    assert recipe.feature_stages[0](block).values.shape == (recipe.n_features, 3, 3)


def fuzz_date(rng, _):
    seeds = b"s_2020-03-01T101125 A2020061_x 25.03.2020 March_1_2020 LE70220491999322EDC01 h_202003".split()
    pieces = b"- _ . T 0 00 13 32 366 2021 9999 feb / : Z".split()
    names = [mutated(rng.choice(seeds), rng, pieces).decode("latin-1") for _ in range(2)]
    date, rest = date_reader(names)(names[0])
    assert rest == names[0] if date is None else 1970 <= date.year <= 2100
    if date is None:
        raise cw.DataError("no date")


TARGETS = {
    "libsvm": fuzz_libsvm,
    "pandore": fuzz_pandore,
    "visionx": fuzz_visionx,
    "model": fuzz_model,
    "formula": fuzz_formula,
    "date": fuzz_date,
}


def accepts(target, seed, folder):
    try:
        with warnings.catch_warnings(action="ignore"):
            TARGETS[target](random.Random(seed), folder / "case")
    except cw.ClasswiseError:
        return False
    except Exception as error:
        error.add_note(f"fuzzing {target} with seed {seed}")
        raise
    return True


def main(target, seconds):
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
    cases, accepted, end = 0, 0, time.monotonic() + float(seconds)
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < end:
            faulthandler.dump_traceback_later(120, exit=True)
            accepted, cases = accepted + accepts(target, cases, Path(folder)), cases + 1
    print(f"{target}: {cases:,} cases, {accepted:,} accepted, the rest refused clearly")


if __name__ == "__main__":
    main(*sys.argv[1:])
