import csv
import json
import os
import re
import shutil

import pyogrio.raw
import pytest
import shapely
from matplotlib.figure import Figure

import classwise as cw
from tests.support import run, write_shapes
from tests.test_accuracy import olofsson_2014

HOSTILE = {"crop": "<script>document.title='run'</script>", "forest": r"=1+$\frac$", "water": "a&b_{c}%"}
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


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
    assert "<script" not in page and page.count("<img") == 5 and not re.search(r'(src|href)="(?!data:)', page)
    assert f"{100 * accuracy:.2f}\\%" in latex and r"a\&b\_\{c\}\%" in latex
    rows = list(csv.reader((folder / "r.csv").read_text("utf-8").splitlines()))
    assert ["Overall accuracy", repr(accuracy)] in rows and not any(
        cell.startswith("=") for row in rows for cell in row
    )


@pytest.mark.skipif(not BROWSER, reason="there is no Chromium to open the page in")
def test_the_page_opens_in_a_browser(reports, tmp_path):
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    page = run(BROWSER, *flags, f"--user-data-dir={tmp_path}", "--dump-dom", (reports[0] / "r.html").as_uri()).stdout
    assert "<title>Land-cover map</title>" in page and "<td>&lt;script&gt;document.title" in page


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
