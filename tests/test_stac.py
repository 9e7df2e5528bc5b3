"""STAC items, in files and on a local server."""

import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import classwise as cw
from tests.products import COUNTS
from tests.support import G_MAP, read_raster, run, write_raster


@pytest.fixture
def server(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Ranges, directory=tmp_path)) as running:
        running.paths, running.folder = [], tmp_path
        running.address = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield running
        running.shutdown()


def stac_item(folder, day=1, **properties):
    assets = {}
    for key, values in {"red": COUNTS[0], "nir": COUNTS[1], "blue": COUNTS[0], "scl": 4 + 5 * np.eye(4)[::day]}.items():
        write_raster(folder / f"{key}{day}.tif", values, "uint16")
        bands = [{"eo:common_name": key, "raster:scale": 1e-4, "raster:offset": -0.1, "nodata": 0}]
        assets[key] = {"href": f"{key}{day}.tif", "type": "image/tiff", "bands": bands}
    properties["datetime"] = f"2020-06-{15 + day}T10:00:00Z"
    item = {"type": "Feature", "stac_version": "1.1.0", "id": f"item{day}", "geometry": None, "links": []}
    return item | {"properties": properties, "assets": assets}


def test_an_offset_that_is_applied_already_is_applied_once(halves, tmp_path):
    for is_applied in (False, True):
        item = stac_item(tmp_path, **{"earthsearch:boa_offset_applied": is_applied})
        (tmp_path / "item.json").write_text(json.dumps(item))
        assert cw.read_samples(tmp_path / "item.json", halves, bands="red").X.min() == pytest.approx(
            0.8 + is_applied / 10
        )


def test_an_item_collection_is_read_from_a_server(halves, out, tmp_path, server):
    items = [stac_item(tmp_path, day) for day in (1, -1)]
    (tmp_path / "items.json").write_text(json.dumps({"type": "FeatureCollection", "features": items}))
    arguments = "classwise", "map", f"{server.address}/items.json", "--labels", halves, "-o", out
    assert "2 dates of 2 bands; 25% filled" in run(*arguments, "--bands", "red,nir", no_proxy="127.0.0.1").stdout
    assert (read_raster(out) == G_MAP).all()
    assert not any("blue" in path for path in server.paths)
    out.unlink()
    (tmp_path / "blue1.tif").unlink()
    assert f"cannot fetch {server.address}/blue1.tif" in run(*arguments, status=1, no_proxy="127.0.0.1").stderr
    assert not out.exists()


def test_a_server_cannot_point_at_local_files(halves, out, tmp_path, server):
    item = stac_item(tmp_path)
    item["assets"]["red"]["href"] = (tmp_path / "red1.tif").as_uri()
    (tmp_path / "item.json").write_text(json.dumps(item))
    done = run("classwise", "inspect", f"{server.address}/item.json", status=1, no_proxy="127.0.0.1")
    assert "no web address" in done.stderr


class Ranges(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        if "Range" not in self.headers:
            return super().do_GET()
        content = (self.server.folder / self.path[1:]).read_bytes()
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{min(last, len(content) - 1)}/{len(content)}")
        self.send_header("Content-Length", str(len(content[first : last + 1])))
        self.end_headers()
        return self.wfile.write(content[first : last + 1])

    def log_message(self, *_):
        pass
