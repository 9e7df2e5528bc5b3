import csv
import json
import re
import time

import numpy as np
import pyogrio.raw
import pytest
import shapely
from matplotlib.figure import Figure

import classwise as cw
from classwise.cli import progress
from classwise.core.progress import phase
from classwise.core.threads import stream
from classwise.report.publication import map_figure
from tests.support import SCENES, needs_shared, run, write_raster, write_shapes
from tests.test_accuracy import olofsson_2014

HOSTILE = {"crop": "<script>document.title='run'</script>", "forest": r"=1+$\frac$", "water": "a&b_{c}%"}


@pytest.fixture(scope="module")
def reports(fields, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    _, _, shapes, (names,) = pyogrio.raw.read(fields[1])
    areas = write_shapes(folder / "a.gpkg", shapely.from_wkb(shapes), [HOSTILE[name] for name in names])
    flags = [word for form in ("html", "tex", "csv", "json") for word in ("--report", f"r.{form}")]
    done = run("classwise", "map", fields[0], "--labels", areas, "-o", "m.tif", "--json", *flags, cwd=folder)
    return folder, json.loads(done.stdout)


def test_every_form_has_the_same_figures_and_keeps_names_as_text(reports):
    folder, result = reports
    accuracy = result["validation"]["accuracy"]
    page, latex = ((folder / name).read_text("utf-8") for name in ("r.html", "r.tex"))
    assert json.loads((folder / "r.json").read_text("utf-8")) == result
    assert f"{accuracy:.1%}" in page and "held-out polygons" in page and "classwise map" in page
    assert page.count("<script") == 1 and not re.search(r'(src|href)="(?!data:|#map)', page)
    assert str(folder.parent) not in page and "scene.tif" in page and "<dt>seed</dt><dd>0</dd>" in page
    assert f"{100 * accuracy:.2f}\\%" in latex and r"a\&b\_\{c\}\%" in latex
    rows = list(csv.reader((folder / "r.csv").read_text("utf-8").splitlines()))
    assert ["Overall accuracy", repr(accuracy)] in rows and not any(
        cell.startswith("=") for row in rows for cell in row
    )


def test_plots_are_figures_where_the_report_has_their_content(fields, tmp_path):
    assessed = cw.assess(*olofsson_2014(tmp_path))
    compared = cw.compare(fields[0], labels=fields[1], methods=["euclidean", "gaussian"])
    assert isinstance(cw.plot_areas(assessed), Figure) and isinstance(cw.plot_comparison(compared), Figure)
    assert cw.plot_signatures(assessed) is None
    for report, words in ((assessed, "92.3% to 96.3%"), (compared, "is best")):
        cw.write_report(report, tmp_path / "r.html")
        assert words in (tmp_path / "r.html").read_text("utf-8")


def test_a_report_never_replaces_an_input(tmp_path):
    (tmp_path / "t.csv").write_text("x,class\n1,a\n2,b\n")
    assert "is an input" in run("classwise", "compare", "t.csv", "--report", "t.csv", status=1, cwd=tmp_path).stderr


def test_map_prints_a_screenful_unless_it_is_verbose(tmp_path):
    random = np.random.default_rng(0)
    labels = np.arange(1, 31).repeat(4)[:, None].repeat(40, axis=1)
    image = write_raster(tmp_path / "i.tif", labels + random.normal(0, 1, (3, 120, 40)))
    arguments = "classwise", "map", image, "--labels", write_raster(tmp_path / "l.tif", labels, "uint8"), "-o", "m.tif"
    brief, verbose = (run(*arguments, "--smooth", "3", *more, cwd=tmp_path) for more in ([], ["--verbose"]))
    assert len((brief.stdout + brief.stderr).splitlines()) <= 40 and "Wrote m.tif" in brief.stdout
    assert "Confusion matrix" in verbose.stdout and "Confusion matrix" not in brief.stdout


def test_an_assessment_leads_with_weighted_figures(tmp_path):
    report = cw.assess(*olofsson_2014(tmp_path))
    assert "area-adjusted" in str(report).splitlines()[0] and "not weighted" not in str(report)
    assert any(text.get_text().endswith("%") for text in cw.plot_confusion(report).axes[0].texts)


@needs_shared
def test_the_polygon_under_cloud_is_flagged_and_clear_ones_are_not_called_mislabelled():
    folder = SCENES / "landsat7_chiapas"
    report = cw.train(folder / "LE70220492002106EDC00_stack.gtif", labels=folder / "training_data.shp", bands="1-6")
    audit = report.to_dict()["audit"]
    (clouded,) = [part for part in audit["parts"] if part["feature"] == 17]
    assert clouded["problems"][0].startswith("unlike its class") and audit["likely_mislabelled"] == 0
    shape = shapely.from_wkb(pyogrio.raw.read(folder / "training_data.shp")[2][17])
    assert shape.envelope.contains(shapely.Point(clouded["x"], clouded["y"]))


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_a_figure_has_a_legend_a_true_scale_and_a_north_arrow(fields, out, tmp_path, suffix, start):
    report = cw.map_scene(*fields[:2], out, folds=0, figure=tmp_path / f"map.{suffix}")
    assert (tmp_path / f"map.{suffix}").read_bytes().startswith(start)
    figure = map_figure(report.cover)
    picture, strip = figure.axes
    assert [text.get_text() for text in figure.legends[0].texts] == ["crop", "forest", "water"]
    assert [text.get_text() for text in strip.texts] == ["0", "0.5", "1 km", "N"]
    bar = sum(part.get_window_extent().width for part in strip.patches[:4])
    assert bar / picture.get_window_extent().width == pytest.approx(1 / 6, rel=0.02)


def test_progress_is_shown_for_long_work(monkeypatch, capsys):
    monkeypatch.setenv("CLASSWISE_PROGRESS", "1")
    monkeypatch.setattr(progress, "_PAUSE_SECONDS", 0.01)
    with progress.shown_progress():
        phase("Counting")
        for step in stream(abs, range(4)):
            while step == 1 and "progress: 50 Counting" not in (shown := capsys.readouterr().err):
                time.sleep(0.01)
    assert "progress: 50 Counting" in shown
