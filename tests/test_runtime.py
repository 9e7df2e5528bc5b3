"""The kernel runtime: what its cache loads and forgets, and the way round it."""

import os
import sys

import pytest

from tests.support import posix_only, run

COMPILED, ROUNDABOUT = "compiling kernels", "compiled afresh"
SOURCES = {
    "constants.py": "SHIFT = 1\n",
    "helpers.py": """
from classwise.kernels.runtime import helper
from constants import SHIFT

@helper
def term(vector):
    return vector * 2 + SHIFT
""",
    "job.py": """
import logging, sys
import numpy as np
from classwise.kernels.runtime import kernel
from classwise.kernels.runtime.simd import load, store
from helpers import term

@kernel
def apply(values):
    store(values, 0, term(load(values, 0, 4)))

logging.basicConfig(level=logging.INFO)
exec(sys.argv[1])
apply(values := np.ones(4))
print(values[3], "numba" in sys.modules)
""",
}


class Job:
    """A program with one kernel, whose helper and constant are in other files, and a cache of its own."""

    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache" / "classwise"
        for name, text in SOURCES.items():
            (folder / name).write_text(text)

    def __call__(self, prelude="", **environment):
        environment = {"NUMBA_CACHE_DIR": str(self.cache.parent)} | environment
        done = run(sys.executable, "-B", "job.py", prelude, cwd=self.folder, **environment)
        value, imported_numba = done.stdout.split()
        route = next((words for words in (COMPILED, ROUNDABOUT) if words in done.stderr), "loaded")
        assert (imported_numba == "False") == (route == "loaded")
        return float(value), route

    def edit(self, name, old, new):
        (self.folder / name).write_text(SOURCES[name].replace(old, new))

    @property
    def stored(self):
        (path,) = self.cache.glob("*/*.o")
        return path


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def test_code_is_reused_until_something_that_it_depends_on_changes(job):
    assert (job(), job()) == ((3, COMPILED), (3, "loaded"))
    job.edit("helpers.py", "* 2", "* 5")
    assert job() == (6, COMPILED)
    job.edit("constants.py", "1", "2")
    assert job() == (7, COMPILED)
    assert job("np.__version__ += '.post1'") == (7, COMPILED)
    assert job("sys.version += ' patched'") == (7, COMPILED)
    assert job.stored.exists()  # Each has replaced the last.
    assert job(NUMBA_OPT="1") == (7, COMPILED)


def test_damaged_code_is_compiled_again(job):
    job()
    whole = job.stored.read_bytes()
    job.stored.write_bytes(whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:])
    assert (job(), job()) == ((3, COMPILED), (3, "loaded"))


@posix_only("permission bits")
def test_code_that_another_user_could_have_written_is_not_loaded(job):
    job()
    for path, mode in ((job.stored, 0o666), (job.stored.parent, 0o770), (job.cache, 0o777)):
        path.chmod(mode)
        assert job() == (3, COMPILED)
    assert job() == (3, "loaded")
    assert job("import os; os.geteuid = lambda: 54321") == (3, COMPILED)


def test_only_folders_long_unused_are_removed(job):
    old, recent = job.cache / ("a" * 16), job.cache / f"{'b' * 16}-{'c' * 16}"
    for folder in (old, recent):
        folder.mkdir(parents=True)
    os.utime(old, (1e9, 1e9))
    job()
    assert not old.exists() and recent.exists()


@pytest.mark.parametrize(
    ("prelude", "environment"),
    [
        ("import numba; numba.__version__ = '0.999.0'", {}),
        ("import numba, llvmlite; llvmlite.__version__ = '0.999.0'", {}),
        ("import classwise.kernels.runtime.loader as loader; loader._OBJECT_HEADER += 8", {}),
        ("", {"NUMBA_DISABLE_JIT": "1"}),
    ],
    ids=["numba", "llvmlite", "array layout", "no jit"],
)
def test_where_the_loader_cannot_work_numba_runs_the_kernel(job, prelude, environment):
    assert job(prelude, **environment) == (3, ROUNDABOUT)
    assert not list(job.cache.rglob("*.o"))


def test_bounds_checks_catch_a_vector_past_the_end(job):
    prelude = "import pytest; pytest.raises(IndexError, apply, np.ones(3))"
    assert job(prelude, NUMBA_BOUNDSCHECK="1") == (3, ROUNDABOUT)


def test_kernels_run_under_joblib_and_without_a_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    script = (
        "import classwise as cw, numpy as np; from sklearn.model_selection import cross_val_score; "
        "y = np.arange(40) % 2;"
        "print(cross_val_score(cw.EuclideanClassifier(), 1.0 * y[:, None], y, cv=2, n_jobs=2))"
    )
    assert run(sys.executable, "-c", script, NUMBA_CACHE_DIR=str(tmp_path / "file")).stdout == "[1. 1.]\n"
