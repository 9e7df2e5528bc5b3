"""Labelled areas as people keep them."""

import shutil

import numpy as np
import pytest
import rasterio

import classwise as cw
from tests.layers import BOXES, in_degrees
from tests.support import EAST, NORTH, read_raster, run, write_raster, write_shapes
from tests.test_series import H_MAP, H


def test_a_geopackage_with_a_raster_gives_its_polygons(image, tmp_path):
    both = write_raster(tmp_path / "both.gpkg", H[0], "uint8", driver="GPKG")
    write_shapes(both, BOXES, layer="areas")
    for layer in (None, "areas"):
        assert cw.read_samples(image, both, layer=layer).y.tolist() == H_MAP.ravel().tolist()


@pytest.mark.parametrize("form", ["layers", "files", "folder", "folders", "zip", "pattern"])
def test_each_class_may_have_a_layer_a_file_or_a_folder(image, out, tmp_path, form):
    home, labels = tmp_path / "areas", []
    for name, shape in zip(("forest", "water"), BOXES, strict=True):
        path = {"layers": "all.gpkg", "folders": f"{name}/areas.shp"}.get(form, f"{name}.shp")
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        labels += [
            "--labels",
            write_shapes(home / path, [shape], None, layer=name if form == "layers" else None, id=[1]),
        ]
    if form != "files":
        named = {"layers": home / "all.gpkg", "pattern": home / "*.shp"}
        labels = [
            "--labels",
            shutil.make_archive(home, "zip", tmp_path, "areas") if form == "zip" else named.get(form, home),
        ]
    assert "forest" in run("classwise", "map", image, *labels, "-o", out).stdout
    assert (read_raster(out) == H_MAP).all()


@pytest.mark.parametrize(
    "header",
    [
        "POINT_X,POINT_Y",
        "Easting (m),Northing (m)",
        "xcoord,ycoord",
        "X,Y",
        "lng,lat",
        "decimalLongitude,decimalLatitude",
    ],
)
def test_points_are_read_under_their_usual_headings(image, tmp_path, header):
    places = [in_degrees(x, 45) if "l" in header.lower() else (EAST + x, NORTH + 45) for x in (15, 65)]
    rows = [f"{x},{y},{name},2020" for (x, y), name in zip(places, "ab", strict=True)]
    (tmp_path / "p.csv").write_text("\n".join([f"{header},class,latest_visit", *rows]))
    assert (H[:, 3, [1, 6]].T.astype("f4") == cw.read_samples(image, tmp_path / "p.csv").X).all()


@pytest.mark.parametrize("field", [None, "code", "name"])
def test_codes_are_the_pixel_values_and_names_the_legend(image, out, tmp_path, field):
    areas = write_shapes(tmp_path / "a.gpkg", BOXES, None, code=[80, 10], name=["forest", "water"])
    cw.train(image, tmp_path / "m.cw", labels=areas, field=field)
    cw.predict(tmp_path / "m.cw", image, out)
    with rasterio.open(out) as written:
        assert (written.read(1) == np.where(H_MAP == 1, 80, 10)).all()
        assert (written.tags()["CLASS_80"], written.tags()["CLASS_10"]) == ("forest", "water")
