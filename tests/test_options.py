"""Options are declared once: flags, keywords, types and the manual all follow."""

import inspect
import subprocess
import sys

import pytest

import classwise as cw
from classwise import jobs
from tests.support import run, run_json
from tools.generate import FILES


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_generated_files_are_up_to_date(path):
    assert path.read_text("utf-8") == FILES[path](), "run python -m tools.generate"


def test_a_misspelt_keyword_names_the_nearest(grid, halves, out):
    with pytest.raises(cw.OptionError, match="did you mean majority"):
        cw.map_scene(grid, halves, out, majorty=3)


def test_a_misspelt_keyword_fails_mypy(tmp_path):
    pytest.importorskip("mypy")
    calls = 'cw.map_scene("a", "b", "c", majority=3, bands=["red"])\ncw.map_scene("a", "b", "c", majorty=3)\n'
    (tmp_path / "use.py").write_text(f"import classwise as cw\n{calls}")
    command = [sys.executable, "-m", "mypy", "--no-error-summary", "use.py"]
    errors = [
        line
        for line in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.splitlines()
        if "error" in line
    ]
    assert [line[:8] for line in errors] == ["use.py:3"]


def test_a_switch_takes_only_true_or_false_and_none_is_the_default(grid, halves, out):
    with pytest.raises(cw.OptionError, match="True or False"):
        cw.map_scene(grid, halves, out, cog="false")
    assert cw.map_scene(grid, halves, out, k=None, cog=None).model.method == "gaussian"


def test_help_starts_with_the_everyday_flags():
    text = run("classwise", "map", "--help").stdout
    assert text.index("Everyday options") < text.index("--labels FILE") < text.index("Options of the methods")


@pytest.mark.parametrize("name", jobs.__all__)
def test_a_job_documents_each_parameter(name):
    function = getattr(cw, name)
    lines = [line.split(" :")[0].split(", ") for line in inspect.getdoc(function).splitlines()]
    assert set(inspect.signature(function).parameters) <= {word for line in lines for word in line}


def test_a_program_can_inspect_the_signature_of_load():
    assert list(inspect.signature(cw.load).parameters) == ["path"]


def test_a_pattern_that_no_shell_has_expanded_stands_for_its_tables(tmp_path):
    (tmp_path / "a.csv").write_text("x,class\n1,low\n2,low\n")
    (tmp_path / "b.csv").write_text("x,class\n8,high\n9,high\n")
    run("classwise", "train", "*.csv", "--method", "euclidean", "-o", "m.cw", cwd=tmp_path)
    assert cw.load(tmp_path / "m.cw").classes_.tolist() == ["high", "low"]


def test_warnings_are_part_of_the_result(tmp_path):
    (tmp_path / "t.csv").write_text("x,class\n1.5,a\n2.5,a\n,a\n7.5,b\n8.5,b\n")
    warnings = run_json("train", tmp_path / "t.csv", "-o", tmp_path / "m.cw", "--method", "euclidean")["warnings"]
    assert len(warnings) == 1
    assert "1 row with a missing value" in warnings[0]
