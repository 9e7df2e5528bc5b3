"""The page in Chromium, with the network off."""

import io
import shutil

import numpy as np
import pyogrio.raw
import pytest
import shapely
from PIL import Image

import classwise as cw
from tests.support import run, write_raster, write_shapes

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not BROWSER, reason="there is no Chromium to open the page in")
NAMES = {"crop": "</script><script>document.title='run'</script>", "forest": '"><img src=x>', "water": "แหล่งน้ำ 水体"}


@pytest.fixture(scope="module")
def reports(fields, tmp_path_factory):
    """One of three classes in which polygon 5 is mislabelled, and one of 30 with long names."""
    folder = tmp_path_factory.mktemp("pages")
    _, _, shapes, (names,) = pyogrio.raw.read(fields[1])
    names[4] = "crop"
    areas = write_shapes(folder / "a.gpkg", shapely.from_wkb(shapes), [NAMES[name] for name in names])
    run("classwise", "map", fields[0], "--labels", areas, "-o", "m.tif", "--report", "three.html", cwd=folder)
    labels = np.arange(1, 31).repeat(4)[:, None].repeat(90, axis=1)
    image = write_raster(folder / "i.tif", labels + np.random.default_rng(0).normal(0, 1, (3, 120, 90)))
    cw.map_scene(image, write_raster(folder / "l.tif", labels, "uint8"), folder / "numbers.tif")
    long_names = {f"Temporarily flooded broadleaved woodland of type {number}": number for number in range(1, 31)}
    cw.clean(folder / "l.tif", folder / "named.tif", merge=long_names)
    cw.write_report(cw.map_scene(image, folder / "named.tif", folder / "thirty.tif"), folder / "thirty.html")
    return folder


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def opened(browser, reports):
    problems, pages = [], []

    def open_page(name="three", width=1280, height=800, **settings):
        page = browser.new_page(viewport={"width": width, "height": height}, offline=True, **settings)
        page.on("pageerror", problems.append)
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
        page.goto((reports / f"{name}.html").as_uri())
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []


def view(page):
    return np.array(page.get_attribute("#map svg", "viewBox").split(), float)


def picture(page):
    return np.array(Image.open(io.BytesIO(page.locator(".frame").screenshot())).convert("RGB"), int)


def test_the_first_screen_has_the_map_and_the_accuracy_and_names_stay_text(opened):
    page = opened()
    for part in (".frame", ".headline"):
        box = page.locator(part).bounding_box()
        assert box["y"] + box["height"] < 800
    assert page.title() == "Land-cover map"
    assert sorted(page.locator(".key.shown button").all_inner_texts()) == sorted(NAMES.values())
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_the_map_pans_and_zooms_and_its_scale_follows(opened):
    page = opened()
    frame = page.locator(".frame").bounding_box()
    page.click("[name=in]")
    assert view(page).tolist() == [150, 150, 300, 300] and page.inner_text(".scale") == "500 m"
    assert page.locator(".scale").bounding_box()["width"] == pytest.approx(frame["height"] / 6, rel=0.02)
    page.mouse.move(frame["x"] + 400, frame["y"] + 300)
    page.mouse.down()
    page.mouse.move(frame["x"] + 300, frame["y"] + 300)
    page.mouse.up()
    assert view(page)[0] == pytest.approx(150 + 100 * 300 / frame["height"], rel=0.01)
    page.mouse.wheel(0, -200)
    page.wait_for_function("() => document.querySelector('#map svg').viewBox.baseVal.width < 200")
    page.click("[name=whole]")
    assert view(page).tolist() == [0, 0, 600, 600]


def test_each_control_changes_what_is_drawn(opened):
    page = opened()
    seen = [picture(page)]
    for act in (
        lambda: page.uncheck("[name=areas]"),
        lambda: page.get_by_label("Confidence").check(),
        lambda: page.get_by_label("Applicability").check(),
        lambda: page.fill("[name=opacity]", "0"),
    ):
        act()
        seen.append(picture(page))
        assert all((seen[-1] != earlier).any(axis=2).mean() > 0.002 for earlier in seen[:-1])
    assert "unlike it" in page.inner_text(".key.shown")


def test_a_class_is_named_under_the_pointer_and_can_be_shown_alone(opened):
    page = opened()
    frame, before = page.locator(".frame").bounding_box(), page.get_attribute(".layers .shown", "href")
    page.mouse.move(frame["x"] + frame["width"] / 2 + 10, frame["y"] + frame["height"] / 2 + 10)
    playwright.expect(page.locator("output")).to_have_text(NAMES["water"])
    page.get_by_role("button", name=NAMES["water"]).click()
    playwright.expect(page.locator(".layers .shown")).not_to_have_attribute("href", before)


def test_choosing_a_suspect_goes_to_it(opened):
    page = opened()
    page.locator("tr", has_text="likely mislabelled").locator("a").first.click()
    left, top, width, height = view(page)
    assert (left + width / 2, top + height / 2) == (135, 50) and width == 100
    assert page.locator(".frame").bounding_box()["y"] < 100


@pytest.mark.parametrize("name", ["three", "thirty"])
def test_nothing_scrolls_sideways_on_a_phone_and_nothing_is_lost_in_print(opened, name):
    page = opened(name, 390, 800)
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page = opened(name, 720, 1000)
    assert page.pdf().startswith(b"%PDF")
    page.emulate_media(media="print")
    assert all(table.is_visible() for table in page.locator("table").all())
    assert max(table.bounding_box()["width"] for table in page.locator("table").all()) <= 720


def test_dark_mode_has_light_text_on_a_dark_page(opened):
    colours = opened(color_scheme="dark").evaluate(
        "[getComputedStyle(document.body).color, getComputedStyle(document.body).backgroundColor]"
    )
    ink, paper = (int(colour[4:].partition(",")[0]) for colour in colours)
    assert ink > 200 and paper < 50
