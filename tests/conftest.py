import numpy as np
import pandas as pd
import pytest

from tests.layers import BOXES
from tests.support import (
    blobs,
    fields_scene,
    write_raster,
    write_shapes,
)
from tests.test_series import H


@pytest.fixture
def grid(tmp_path):
    return write_raster(tmp_path / "g.tif")


@pytest.fixture
def halves(tmp_path):
    return write_shapes(tmp_path / "halves.gpkg")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "map.tif"


@pytest.fixture(scope="session")
def fields(tmp_path_factory):
    """A scene, its polygons and its true classes. Tests must not change them."""
    return fields_scene(
        tmp_path_factory.mktemp("fields"), tiled=True, blockxsize=256, blockysize=256, compress="deflate"
    )


@pytest.fixture
def areas(tmp_path):
    return write_shapes(tmp_path / "areas.gpkg", BOXES)


@pytest.fixture
def image(tmp_path):
    return write_raster(tmp_path / "h.tif", H)


@pytest.fixture
def table(tmp_path):
    X, y = blobs(300, 3, spread=6)
    return pd.DataFrame(X, columns=["a", "b", "c"]).assign(**{"class": np.array(["crop", "forest", "water"])[y]})
