"""The area of a map's classes in each of some polygons."""

from dataclasses import replace

import numpy as np
import shapely
from rasterio.windows import Window

from classwise.core.errors import DataError, listing, note, warn
from classwise.core.names import chosen_column
from classwise.inputs.class_maps import open_class_map
from classwise.inputs.shapes import files_among, open_shapes
from classwise.inputs.sources import Data
from classwise.options.reading import AreaOptions, MaskOptions
from classwise.pipeline.zonal import class_areas
from classwise.raster.geometry import simple_parts, window_box
from classwise.raster.spans import Polygons
from classwise.raster.vectors import VectorLayer
from classwise.report.finishing_results import ZonesReport
from classwise.samples.labels import rows_by_class


def areas_by_zone(map: Data, zones: Data, options: AreaOptions, masks: MaskOptions) -> ZonesReport:
    class_map = open_class_map(map, masks)
    grid = class_map.scene.grid
    layer = _dissolved(open_shapes(zones, options.layer, grid), options.field)
    areas = class_areas(class_map, Polygons(layer))
    if not areas.any():
        raise DataError(f"no polygon of {layer.name} lies on {class_map.scene.name}; check both coordinate systems")
    reach = window_box(Window(-1, -1, grid.width + 2, grid.height + 2))
    if len(beyond := layer.ids[~shapely.covers(reach, shapely.envelope(layer.shapes))]):
        warn(f"only what lies on {class_map.scene.name} is counted, and zone {listing(beyond)} reaches beyond it")
    areas[:, -2] += areas[:, -1]
    files = (*class_map.scene.files, *files_among(zones))
    return ZonesReport(
        source=class_map.scene.name, files=files, cover=class_map.cover, zones=layer.ids.tolist(), areas=areas[:, :-1]
    )


def _dissolved(layer: VectorLayer, field: str | None) -> VectorLayer:
    """Features of one name are one zone, which has that name for its id."""
    names = _names(layer, field)
    places = {name: at for at, name in enumerate(dict.fromkeys(names))}
    shapes = np.empty(len(places), object)
    for at, rows in enumerate(rows_by_class(np.array([places[name] for name in names]), len(places))):
        own = layer.shapes[rows]
        shapes[at] = own[0] if len(own) == 1 else shapely.union_all(simple_parts(own)[0])
    return replace(layer, ids=np.array(list(places)), shapes=shapes, columns={}, with_gaps={}, time_zones={})


def _names(layer: VectorLayer, field: str | None) -> list[str]:
    """From the field that is given, or else the first of text that is called name or tells all apart, or their ids."""
    if field is None:
        texts = {name: own.tolist() for name, own in layer.columns.items() if own.dtype == object}
        telling = [name for name, own in texts.items() if len(set(own)) == len(own)]
        called_name = [name for name in texts if "name" in name.lower()]
        candidates = [*(name for name in called_name if name in telling), *telling, *called_name]
        if not candidates:
            return list(map(str, layer.ids.tolist()))
        field = candidates[0]
        note(f"{layer.name}: zones are named by the field {field!r}; choose another with --field")
    fields = list(layer.columns)
    values = layer.stored_columns()[fields[chosen_column(fields, field, layer.name)]]
    return ["(no name)" if value is None else str(value) for value in values.tolist()]
