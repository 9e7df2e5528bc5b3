"""The container, and each behaviour that the vclasf manual page states."""

import gzip
import io
import struct

import numpy as np
import pandas as pd
import pytest

import classwise as cw
from classwise.formats.visionx import Code, Element, read_elements, write_elements
from tests.support import SHARED, needs_shared, run

SAMPLES = SHARED / "formats/samples/visionx"


def vectors(rows):
    """(id, class, features) for each vector, with None for what it lacks."""
    for identifier, label, values in rows:
        yield from [Element(Code.ID, identifier)] * (identifier is not None) + [Element(Code.CLASS, label)] * (
            label is not None
        )
        yield Element(Code.FEATURES, values)


def content(*frames, order="<"):
    elements = list(vectors(frames[0]))
    if len(frames) > 1:
        elements = [
            item for rows in frames for item in (Element(Code.FRAME, 1), *vectors(rows), Element(Code.END_FRAME, 1))
        ]
    write_elements(file := io.BytesIO(), elements, order)
    return file.getvalue()


LIBRARY = [(10, 1, [0, 0]), (11, 2, [3, 0]), (12, 2, [0, 4]), (13, 3, [9, 9])]


def unknown(*points):
    return [(None, None, point) for point in points]


@pytest.fixture
def vclasf(tmp_path):
    def call(known, asked, *words, status=0):
        (tmp_path / "k.vx").write_bytes(known if isinstance(known, bytes) else content(known))
        stdin = asked if isinstance(asked, bytes) else content(asked)
        done = run("vclasf", "kf=k.vx", *words, stdin=stdin, text=False, cwd=tmp_path, status=status)
        call.errors = done.stderr.decode()
        elements = list(read_elements(done.stdout, "output")) if done.stdout else []
        call.codes = [code for code, _ in elements]
        return [value.tolist() for _, value in elements if isinstance(value, np.ndarray)]

    return call


def test_one_neighbour_by_default_and_three_vectors_in_place_of_the_features(vclasf):
    assert vclasf(LIBRARY, [(7, 5, [3, 4])]) == [[2, 2], [3, 3], [12, 12]]
    assert (
        vclasf.codes[-5:] == [Code.ID, Code.CLASS, Code.INTEGERS, Code.DISTANCES, Code.IDS]
        and Code.HISTORY in vclasf.codes
    )


def test_the_majority_wins_and_the_first_distance_is_to_its_class(vclasf):
    assert vclasf(LIBRARY, unknown([0, 0]), "nn=3") == [[2, 1, 2, 2], [3, 0, 3, 4], [10, 10, 11, 12]]


def test_no_ids_without_ids_in_the_library(vclasf):
    assert vclasf([(None, *row[1:]) for row in LIBRARY], unknown([0, 0])) == [[1, 1], [0, 0]]


def test_a_tied_vote_goes_to_the_nearest_and_then_to_the_latest(vclasf):
    assert [row[0] for row in vclasf(LIBRARY, unknown([1, 0], [1.5, 0]), "nn=2")[::3]] == [1, 2]
    assert vclasf(LIBRARY[::-1], unknown([1.5, 0]), "nn=2")[0] == [1, 1, 2]


def test_leave_one_out_needs_no_unknowns_and_fails_a_class_of_one(vclasf):
    assert [row[0] for row in vclasf([*LIBRARY, (14, 1, [0, 0])], b"", "-l")[::3]] == [1, 1, 1, 2, 1]


def test_balancing_and_statistics_files(vclasf, tmp_path):
    library, asked = [(1, 1, [0, 0, 5]), (2, 2, [100, 1, 5])], unknown([40, 1, 5])
    assert vclasf(library, asked)[0][0] == 1
    balanced = vclasf(library, asked, "-b", "os=stats.vx")
    assert balanced[0][0] == 2 and balanced[1][0] == pytest.approx(1.2)
    stored = [
        value.tolist() for code, value in read_elements((tmp_path / "stats.vx").read_bytes(), "") if code == Code.FLOATS
    ]
    assert stored == [[50, 0.5, 5], [50, 0.5, 0]]
    with (tmp_path / "other.vx").open("wb") as file:
        write_elements(file, [Element(Code.FLOATS, [0, 0, 0]), Element(Code.FLOATS, [10, 1, 1])])
    assert vclasf(library, asked, "-b", "s=stats.vx") == balanced
    assert vclasf(library, asked, "s=other.vx")[1][0] == pytest.approx(17**0.5)


def test_frames_pair_up_to_the_shorter_file(vclasf):
    frames = [[(None, label, [0])] for label in (1, 2, 3)]
    assert vclasf(content(*frames), content(unknown([0]), unknown([0])))[::2] == [[1, 1], [2, 2]]
    assert vclasf.codes.count(Code.FRAME) == 2
    assert len(vclasf(content(*frames[:2]), content(*frames))) == 4


def test_files_by_name_verbose_and_debugging(vclasf, tmp_path):
    (tmp_path / "u.vx").write_bytes(gzip.compress(content(unknown([9, 8]), order=">")))
    assert vclasf(LIBRARY, b"", "uf=u.vx", "of=out.vx", "-v") == [] and "1 vectors classified" in vclasf.errors
    assert (
        run("vxltovf", "-i", "out.vx", cwd=tmp_path).stdout
        == "predicted,class_1,distance,distance_1,nearest_id,id_1\n3,3,1.0,1.0,13,13\n"
    )
    vclasf(LIBRARY, b"", "u.vx", "-d")
    assert "vector 1: class 3" in vclasf.errors


@pytest.mark.parametrize(
    ("library", "words", "status", "message"),
    [
        ([*LIBRARY, (14, 1, [1])], [], 1, "vector 5 has 1 features"),
        ([*LIBRARY, (14, None, [1, 1])], [], 1, "vector 5 has no class"),
        ([*LIBRARY, (None, 1, [1, 1])], [], 1, "vector 5 has no id"),
        ([(1, 1, [1, 2, 3])], [], 1, "have 2 features"),
        (LIBRARY, ["nn=5"], 1, "only 4 samples"),
        (LIBRARY, ["nn=4", "-l"], 1, "3 other vectors"),
        (LIBRARY, ["nn=0"], 2, "nn="),
        (LIBRARY, ["of=k.vx"], 1, "is an input"),
        (b"id,class,a,b\n1,oak,1,2\n2,ash,3,4\n", [], 1, "whole numbers"),
        (b"id,class,a,b\np,1,1,2\nq,2,3,4\n", [], 1, "ids are 32-bit whole numbers"),
    ],
)
def test_broken_rules_are_named(vclasf, library, words, status, message):
    assert vclasf(library, unknown([0, 0]), *words, status=status) == [] and message in vclasf.errors


def test_tables_go_in_and_come_out(vclasf, tmp_path):
    table = "id,class,width,height,description\n100,1,1.5,0.1,small one\n101,2,7.0,8.25,large\n"
    packed = run("vxltovf", "-f", stdin=table.encode(), text=False).stdout
    assert run("vxltovf", "-i", "-t", stdin=packed, text=False).stdout.decode() == table.replace(",", "\t")
    assert (
        vclasf(table.encode(), b"height,width\n8,7\n")
        == vclasf(packed, unknown([7, 8]))
        == [[2, 2], [0.25, 0.25], [101, 101]]
    )
    cw.convert(tmp_path / "k.vx", tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv").width.tolist() == [1.5, 7]


def test_packed_elements_are_expanded():
    payload = (
        struct.pack("<5i", Code.CLASS, 4, 24, 0, 0) + bytes(4) + struct.pack("<5if", Code.FEATURES, 4, 0, 0, 44, 2.5)
    )
    elements = list(read_elements(b"#vIsX\n" + struct.pack("<ii", 8, len(payload)) + payload, ""))
    assert elements == [(Code.CLASS, 4), (Code.FEATURES, [2.5])]


@needs_shared
def test_sample_files_hold_the_listed_elements():
    listed = {}
    for line in (SAMPLES / "elements.txt").read_text("utf-8").splitlines():
        if not line.startswith(" "):
            codes = listed[line.split()[0]] = []
        elif line.split()[0].startswith("0x") and int(line.split()[0], 16) != 8:
            codes.append(int(line.split()[0], 16))
    assert len(listed) == 13
    for name, codes in listed.items():
        assert [code for code, _ in read_elements((SAMPLES / name).read_bytes(), name)] == codes


@needs_shared
@pytest.mark.parametrize("name", ["framed", "bigendian", "unframed_noid"])
def test_sample_feature_files(name):
    samples = cw.read_table(SAMPLES / f"made/features_{name}.vx")
    assert (samples.X[1].tolist(), samples.y.tolist(), samples.feature_names) == (
        [1.5, 2],
        [1, 1, 1, 2, 2, 2],
        ("width", "height"),
    )
