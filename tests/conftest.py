import pytest

from tests.support import fields_scene, write_raster, write_shapes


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
