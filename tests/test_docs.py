"""Every `sh` and `python` block of the manual runs, page by page, on simulated inputs."""

import doctest
import inspect
import json
import re
import shutil
import sys
from pathlib import Path
from textwrap import indent

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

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


def write_reference(map, path, count=200):
    """A random sample, labelled as a simulated interpreter would: one point in ten has the class of another."""
    drawn = cw.sample_map(map, path, count=count)
    points = geopandas.read_file(path)
    names = np.array([drawn.strata[drawn.codes.index(code)] for code in points["stratum"]], object)
    names[::10] = np.roll(names[::10], 1)
    points.assign(reference=names).to_file(path)


def write_dates(folder):
    """The scene on three dates with clouds, and before and after a clearing in four districts."""
    with rasterio.open(folder / "scene.tif") as scene:
        bands, profile, names, bounds = scene.read(), scene.profile, scene.descriptions, scene.bounds

    def write(name, values):
        with rasterio.open(folder / name, "w", **profile | {"count": len(values)}) as out:
            out.write(values.astype(np.uint16))
            out.descriptions = names if len(values) > 1 else [None]

    shutil.copy(folder / "areas.gpkg", folder / "fields.gpkg")
    (folder / "dates").mkdir()
    random = np.random.default_rng(0)
    for month in (4, 5, 6):
        write(f"dates/scene_2024-0{month}-15.tif", bands + random.integers(0, 40 * month, bands.shape))
        write(f"dates/cloud_2024-0{month}-15.tif", np.indices(bands.shape[1:])[:1] // 60 == month)
    write("before.tif", bands)
    bands[:, 200:230, 200:260] = random.normal([1050, 1480, 1950, 2650], 60, (30, 60, 4)).transpose(2, 0, 1)
    write("after.tif", bands)
    edges = np.linspace(bounds.left, bounds.right, 5)
    strips = shapely.box(edges[:-1], bounds.bottom, edges[1:], bounds.top)
    geopandas.GeoDataFrame({"name": list("ABCD")}, geometry=strips, crs=profile["crs"]).to_file(
        folder / "districts.gpkg"
    )


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    simulate(folder / "scene.tif", folder / "areas.gpkg")
    (folder / "scenes").mkdir()
    shutil.copy(folder / "scene.tif", folder / "scenes")

    cw.map_scene(folder / "scene.tif", folder / "areas.gpkg", folder / "first.tif")
    write_reference(folder / "first.tif", folder / "reference.gpkg")
    write_dates(folder)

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
        if blocks(page, kind) and page.stem != "tutorial"
    ],
)
def test_the_examples_run(page, language, inputs, tmp_path):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    interpreter = ["bash", "-eo", "pipefail"] if language == "sh" else [sys.executable]
    run(*interpreter, "-c", "\n".join(blocks(page, language)), cwd=tmp_path)


def test_the_tutorial_ends_in_hectares_of_change_with_intervals(inputs, tmp_path):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    *steps, last = blocks(ROOT / "docs/tutorial.md", "sh")
    run("bash", "-eo", "pipefail", "-c", "\n".join(steps), cwd=tmp_path)
    write_reference(tmp_path / "change.tif", tmp_path / "change_reference.gpkg", count=600)
    found = json.loads(run("bash", "-c", f"{last.strip()} --json", cwd=tmp_path).stdout)
    cleared = found["classes"].index("forest to bare soil")
    assert 0 <= found["area_ha_low"][cleared] < found["area_ha"][cleared] < found["area_ha_high"][cleared]
    assert geopandas.read_file(tmp_path / "cover.gpkg")["hectares"].sum() == pytest.approx(480**2 * 0.09)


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
