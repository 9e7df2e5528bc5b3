"""Every `sh` and `python` block of the manual runs, page by page, on simulated inputs."""

import doctest
import inspect
import re
import shutil
import sys
from pathlib import Path
from textwrap import indent

import numpy as np
import pandas as pd
import pyogrio.raw
import pytest

import classwise as cw
from classwise.cli.group import classwise as classwise_group
from classwise.formats.pandore import Image, write_object
from classwise.jobs.simulation import simulate
from tests.support import blobs, run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = list(classwise_group.commands)


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    simulate(folder / "scene.tif", folder / "areas.gpkg")
    (folder / "scenes").mkdir()
    shutil.copy(folder / "scene.tif", folder / "scenes")

    cw.map_scene(folder / "scene.tif", folder / "areas.gpkg", folder / "first.tif")
    drawn = cw.sample_map(folder / "first.tif", folder / "blank.gpkg", count=200)
    about, _, shapes, columns = pyogrio.raw.read(folder / "blank.gpkg")
    fields = dict(zip(about["fields"], columns, strict=True))
    fields["reference"] = np.array(
        [drawn.strata[drawn.codes.index(code)] for code in np.roll(fields["stratum"], 1)], object
    )
    layer = {"geometry_type": "Point", "crs": about["crs"]}
    pyogrio.raw.write(str(folder / "reference.gpkg"), shapes, list(fields.values()), list(fields), **layer)

    X, y = blobs(400, 3)
    table = pd.DataFrame(X, columns=["red", "green", "nir"]).assign(**{"class": y + 1})
    table[:300].to_csv(folder / "train.csv", index=False)
    table[300:].to_csv(folder / "test.csv", index=False)

    for seed, (name, low, high) in enumerate([("dark", 0, 100), ("light", 150, 250), ("image", 0, 250)]):
        with (folder / f"{name}.pan").open("wb") as file:
            write_object(file, Image("Imc2duc", np.random.default_rng(seed).integers(low, high, (3, 8, 8))))
    return folder


@pytest.mark.parametrize(
    ("page", "language"),
    [
        pytest.param(page, kind, id=f"{page.stem}-{kind}")
        for page in PAGES
        for kind in ("sh", "python")
        if blocks(page, kind)
    ],
)
def test_the_examples_run(page, language, inputs, tmp_path):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    interpreter = ["bash", "-eo", "pipefail"] if language == "sh" else [sys.executable]
    run(*interpreter, "-c", "\n".join(blocks(page, language)), cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_python_reference_names_everything():
    reference = (ROOT / "docs/python.md").read_text("utf-8")
    assert [name for name in cw.__all__ if f"`{name}" not in reference] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert re.search(rf"Examples?:\s+classwise {command}", run("classwise", command, "--help").stdout)


def test_version_and_completion():
    assert cw.__version__ in run("classwise", "--version").stdout
    words = {"_CLASSWISE_COMPLETE": "bash_complete", "COMP_WORDS": "classwise map --maj", "COMP_CWORD": "2"}
    assert "--majority" in run("classwise", **words).stdout


def test_every_public_function_has_an_example_that_runs(inputs, tmp_path):
    functions = [item for name in cw.__all__ if inspect.isfunction(item := getattr(cw, name))]
    examples = {item.__name__: doctest.DocTestParser().get_examples(inspect.getdoc(item)) for item in functions}
    assert [name for name, own in examples.items() if not own] == []
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    script = "".join(example.source for own in examples.values() for example in own if not example.options)
    (tmp_path / "examples.py").write_text(f"import classwise as cw\nif __name__ == '__main__':\n{indent(script, '  ')}")
    run(sys.executable, "examples.py", cwd=tmp_path)
