"""Interruptions, full disks, damaged files and inputs past the limits."""

import gzip
import json
import math
import os
import pickle
import signal
import subprocess
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import pytest

import classwise as cw
from classwise.methods.registry import METHODS
from tests import fuzzing
from tests.stored_models import FOLDER
from tests.support import ENVIRONMENT, T_X, T_Y, posix_only, run
from tests.test_cases import virtual_scene


def visible(folder):
    return {
        path.name: path.read_bytes() for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")
    }


@posix_only("signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_an_interrupted_job_leaves_the_earlier_output(tmp_path, out, name):
    sent = getattr(signal, name)
    image, areas = virtual_scene(tmp_path, 60_000)
    out.write_text("earlier")
    before = visible(tmp_path)
    command = ["classwise", "map", image, "--labels", areas, "-o", out]
    with subprocess.Popen(
        command,
        env=ENVIRONMENT,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as job:
        while job.poll() is None and not any(path.stat().st_size > 20_000 for path in tmp_path.rglob("*map*.tif")):
            time.sleep(0.02)
        job.send_signal(sent)
        assert b"Traceback" not in job.communicate()[1] and job.returncode == (-sent if sent == signal.SIGKILL else 130)
    assert visible(tmp_path) == before
    assert sent == signal.SIGKILL or not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("kilobytes", [1, 20, 2000])
def test_a_full_disk_leaves_the_earlier_outputs(fields, tmp_path, kilobytes):
    command = f"classwise map {fields[0]} --labels {fields[1]} -o m.tif --probabilities p.tif"
    run("sh", "-c", f"{command} --method euclidean", cwd=tmp_path)
    before = visible(tmp_path)
    assert "cannot write" in run("bash", "-c", f"ulimit -f {kilobytes}; {command}", cwd=tmp_path, status=1).stderr
    assert visible(tmp_path) == before and not list(tmp_path.glob(".*"))


def test_a_corrupt_tile_is_located_and_leaves_nothing(fields, tmp_path, out):
    content = bytearray(fields[0].read_bytes())
    content[-60_000:-20_000] = bytes(40_000)
    (tmp_path / "bad.tif").write_bytes(content)
    with pytest.raises(cw.DataError, match=r"bad.tif is damaged in rows \d+"):
        cw.map_scene(tmp_path / "bad.tif", fields[1], out)
    assert [path.name for path in tmp_path.iterdir()] == ["bad.tif"]


def test_damaged_foreign_and_newer_models_are_refused(tmp_path):
    path = tmp_path / "m.cw"
    cw.save(cw.GaussianClassifier().fit(T_X, T_Y), path)
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in range(18, len(whole))]
    for contents, words in (
        ([*flipped, whole[:-9]], "damaged"),
        ([b"", pickle.dumps(os.getcwd)], "not a classwise model"),
        ([whole.replace(b"model 2", b"model 3")], "upgrade"),
    ):
        for content in contents:
            path.write_bytes(content)
            with pytest.raises(cw.DataError, match=words):
                cw.load(path)


def test_every_method_has_a_stored_model():
    assert {cw.load(path).name for path in FOLDER.glob("*.cw")} == set(METHODS)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"1 4000000000:1\n", "past the limit of 16,777,216 features"),
        (b"1 16000000:1\n2 1:1\n", "at most 4,096 features"),
        (b"".join(b"%d 4000:1\n" % (at % 200) for at in range(900)), "statistics of 200 classes"),
        (b"".join(b"%d 1:1\n" % at for at in range(20_000)), "past the limit of 10,000 classes"),
        (b"x,class\n" + b"".join(b"1,%d\n" % at for at in range(500)), "continuous value or an id"),
        (gzip.compress(b"1 1:1 " * 2**20, 1) * 60, "a line of over"),
    ],
    ids=range(6),
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path, content, words):
    (tmp_path / "data").write_bytes(content)
    assert (
        words
        in run(
            "bash", "-c", "ulimit -v 6000000; classwise train data -o m.cw --threads 2", cwd=tmp_path, status=1
        ).stderr
    )


def test_a_decompression_bomb_is_refused(tmp_path):
    import bz2

    (tmp_path / "data").write_bytes(bz2.compress(b"1 1:1\n" + b"\n" * 2**24) * 40)
    with pytest.raises(cw.DataError, match="times its size"):
        cw.read_table(tmp_path / "data")


@pytest.mark.kernels
@pytest.mark.parametrize("target", fuzzing.TARGETS)
def test_fuzzed_input_is_read_or_refused_clearly(target, tmp_path):
    accepted = [fuzzing.accepts(target, seed, tmp_path) for seed in range(500)]
    assert any(accepted) and not all(accepted)


def test_a_sample_on_a_full_disk_is_an_error(fields, tmp_path):
    cw.map_scene(*fields[:2], tmp_path / "m.tif")
    for name in ("p.csv", "p.geojson", "p.gpkg"):
        cw.sample_map(tmp_path / "m.tif", tmp_path / name, count=3000)
        kilobytes = ((tmp_path / name).stat().st_size - 1) // 1024  # So that only the last bytes do not fit.
        (tmp_path / name).unlink()
        run("bash", "-c", f"ulimit -f {kilobytes}; classwise sample m.tif -n 3000 -o {name}", cwd=tmp_path, status=1)
    assert not list(tmp_path.glob("*p.*"))


@pytest.fixture
def table(tmp_path):
    (tmp_path / "t.csv").write_text("x,class\n1.5,a\n2.5,a\n7.5,b\n8.5,b\n")
    return tmp_path / "t.csv"


def test_standard_output_is_appended_to(table, tmp_path):
    cw.train(table, tmp_path / "m.cw")
    run("sh", "-c", "echo earlier > log; classwise predict m.cw t.csv -o /dev/stdout >> log", cwd=tmp_path)
    assert (tmp_path / "log").read_text().split() == ["earlier", "predicted", *"aabb"]


@posix_only("permission bits")
def test_a_replaced_file_keeps_its_mode(table, tmp_path):
    (tmp_path / "m.cw").touch(0o600)
    cw.train(table, tmp_path / "m.cw")
    assert (tmp_path / "m.cw").stat().st_mode & 0o777 == 0o600


@posix_only("symbolic links for everyone")
def test_a_sidecar_is_found_through_a_symbolic_link(fields, tmp_path, out):
    (tmp_path / "store").mkdir()
    out.symlink_to(tmp_path / "store/real.tif")
    cw.map_scene(*fields[:2], out)
    assert out.is_symlink()
    assert "forest" in (tmp_path / "store/real.tif.aux.xml").read_text()
    assert "forest" in (tmp_path / "map.tif.aux.xml").read_text()


@pytest.mark.parametrize("flag", ["--save-model", "--report"])
def test_an_output_that_cannot_be_written_stops_the_job_before_the_work(fields, tmp_path, out, flag):
    (tmp_path / "taken.html").mkdir()
    for path in ("taken.html", "/proc/out.html" if Path("/proc/self").exists() else "absent/out.html"):
        run("classwise", "map", fields[0], "--labels", fields[1], "-o", out, flag, path, cwd=tmp_path, status=1)
        assert not out.exists()


def test_closed_streams_and_odd_names(table, tmp_path):
    run("sh", "-c", "classwise train t.csv -o m.cw <&- >&- 2>&-", cwd=tmp_path)
    assert "standard input" in run("sh", "-c", "classwise train - -o n.cw <&-", cwd=tmp_path, status=1).stderr
    if sys.platform == "linux":  # Elsewhere, file names are always Unicode.
        table.rename(tmp_path / "caf\udce9.csv")
        run("sh", "-c", "classwise train caf*.csv -o m.cw --report r.html", cwd=tmp_path, text=False)


def test_a_format_1_forest_whose_leaves_claim_too_many_shares_is_refused(tmp_path):
    first, header, body = (FOLDER / "format1-forest.cw").read_bytes()[:-4].split(b"\n", 2)
    described = json.loads(header)
    offset = 0
    for name, array in [("counts", described["counts"]), *described["rule"]["fields"].items()]:
        if name == "starts":
            break
        if isinstance(array, dict):
            offset += np.dtype(array["dtype"]).itemsize * math.prod(array["shape"])
    size = np.dtype(array["dtype"]).itemsize
    body = body[: offset + size] + (2**31 - 1).to_bytes(size, "little") + body[offset + 2 * size :]
    content = b"\n".join([first, header, body])
    (tmp_path / "m.cw").write_bytes(content + zlib.crc32(content).to_bytes(4, "little"))
    with pytest.raises(cw.DataError, match="parts do not fit"):
        cw.load(tmp_path / "m.cw")
