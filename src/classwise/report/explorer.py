"""What the page's map is made of: a few pictures of the same ground, and the training areas as SVG paths."""

import base64
import io
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from PIL import Image

from classwise.accuracy.audit import TOO_SMALL, Audit
from classwise.pipeline import preview
from classwise.raster.colours import class_colours
from classwise.raster.grid import Grid
from classwise.raster.hectares import pixel_metres
from classwise.report.sections import Explorer

_SIDE = 2400  # Then even a map of pure noise takes only a few megabytes.
_MOST_POINTS = 60_000
_MOST_OUTLINES = 3000


class Layer(NamedTuple):
    title: str
    address: str
    width: int  # In the grid's pixels, which its own may pass a little.
    height: int
    key: list[tuple[str, str]]  # Names and colours.
    is_ramp: bool = False


def view_of(shown: Explorer) -> dict[str, Any]:
    grid, image, layers, colours = shown.scene and shown.scene.grid, None, [], {}
    if shown.cover:
        places, grid = preview.map_picture(shown.cover, _SIDE)
        entries = shown.cover.legend.entries()
        colours = dict(zip(shown.cover.legend.classes.tolist(), shown.cover.legend.colours, strict=True))
        layers.append(_classes("Classes", places, [(name, colour) for _, name, colour in entries], grid))
    if shown.scene:
        picture, bands = preview.scene_picture(shown.scene, _SIDE)
        is_small = picture.size < 2**20
        address = _address(Image.fromarray(picture), "webp", lossless=is_small, quality=80, method=1)
        image = _layer(bands, address, picture, grid, _SIDE, [])
    if shown.model:
        layers += _trust(preview.trust_pictures(shown.scene, shown.model), grid)
    outlines: list[dict[str, Any]] = []
    if shown.audit:
        areas = shown.audit.image.areas
        classes = areas.parts.labels.classes
        usual = class_colours(classes, {})
        key = [(str(name), colours.get(name, own)) for name, own in zip(classes.tolist(), usual, strict=True)]
        if hasattr(areas, "shapes"):
            outlines = _outlines(shown.audit, key)
        else:
            layers.append(_classes("Training labels", preview.label_picture(areas, _SIDE // 2), key, grid, _SIDE // 2))
    metres = pixel_metres(grid)
    return {
        "grid": grid,
        "stretch": metres[1] / metres[0] if metres else 1,
        "metres": metres[0] if metres else 0,
        "step": preview.step_for(grid, _SIDE),
        "image": image,
        "layers": layers,
        "outlines": outlines,
        "outline_key": key if outlines and not layers else [],
    }


def _address(picture: Image.Image, form: str, **options: Any) -> str:
    picture.save(file := io.BytesIO(), form, **options)
    return f"data:image/{form};base64,{base64.b64encode(file.getvalue()).decode()}"


def _layer(title: str, address: str, picture: np.ndarray, grid: Grid, side: int, key: list[tuple[str, str]]) -> Layer:
    step = preview.step_for(grid, side)
    return Layer(title, address, step * picture.shape[1], step * picture.shape[0], key)


def _indexed(places: np.ndarray, colours: list[str]) -> str:
    if len(colours) > 255:
        return _address(Image.fromarray(preview.painted(places, colours)), "png")
    picture = Image.fromarray((places + 1).astype(np.uint8))
    picture.putpalette(bytes(3) + bytes.fromhex("".join(colour[1:] for colour in colours)))
    return _address(picture, "png", transparency=0, compress_level=4)


def _classes(title: str, places: np.ndarray, key: list[tuple[str, str]], grid: Grid, side: int = _SIDE) -> Layer:
    """The script tells a pixel's class by its colour, so no two have quite the same."""
    numbers: dict[int, None] = {}
    for _, colour in key:
        number = int(colour[1:], 16)
        numbers[next(number ^ bits for bits in range(2**24) if number ^ bits not in numbers)] = None
    colours = [f"#{number:06x}" for number in numbers]
    return _layer(
        title, _indexed(places, colours), places, grid, side, [*zip((name for name, _ in key), colours, strict=True)]
    )


def _trust(pictures: np.ndarray, grid: Grid) -> list[Layer]:
    scales = [
        ("Confidence", "viridis", [0.4, 0.5, 0.6, 0.7, 0.8, 0.9], ["under 40%", "", "", "", "", "", "over 90%"]),
        ("Applicability", "", [0.5, 1, 2], ["like the training data", "near its limit", "unlike it", "far from it"]),
    ]
    layers = []
    for values, (title, ramp, limits, names) in zip(pictures.transpose(2, 0, 1), scales, strict=False):
        colours = ["#2166ac", "#a8cfe4", "#f6a04d", "#8c2d04"]
        if ramp:
            colours = [*map(matplotlib.colors.to_hex, matplotlib.colormaps[ramp](np.linspace(0, 1, len(names))))]
        places = np.where(np.isnan(values), -1, np.searchsorted(limits, values))
        layer = _layer(
            title, _indexed(places, colours), places, grid, preview.SIDE, [*zip(names, colours, strict=True)]
        )
        layers.append(layer._replace(is_ramp=bool(ramp)))
    return layers


def _outlines(audit: Audit, key: list[tuple[str, str]]) -> list[dict[str, Any]]:
    """The suspects, and then as many others as a page can hold."""
    import shapely

    areas: Any = audit.image.areas
    verdicts = {own.part: own.verdict for own in audit.suspects if own.verdict != TOO_SMALL}
    on_image = np.flatnonzero(~areas.parts.outside & ~shapely.is_empty(areas.shapes)).tolist()
    parts = list(dict.fromkeys([*verdicts, *on_image]))[:_MOST_OUTLINES]
    shapes, tolerance = areas.shapes[parts], 0.1
    while shapely.get_num_coordinates(shapes).sum() > _MOST_POINTS and tolerance < 1000:
        shapes, tolerance = shapely.simplify(shapes, tolerance, preserve_topology=tolerance < 1), 3 * tolerance
    outlines = []
    for part, shape in zip(parts, shapes, strict=True):
        lines = [line for piece in shapely.get_parts(shape) for line in (shapely.get_rings(piece).tolist() or [piece])]
        path = "".join(
            "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in shapely.get_coordinates(line)) + "h0" for line in lines
        )
        name, colour = key[areas.parts.labels.codes[part]]
        title = f"{areas.parts.features[part]}: {name}" + (f", {verdicts[part]}" if part in verdicts else "")
        kind = "suspect" if part in verdicts else "point" if shape.geom_type == "Point" else ""
        outlines.append({"path": path, "colour": colour, "title": title, "kind": kind})
    return outlines[::-1]
