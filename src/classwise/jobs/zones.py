"""The area of a map's classes in each of some polygons."""

import numpy as np

from classwise.core.errors import DataError
from classwise.core.names import chosen_column
from classwise.inputs.images import open_class_map
from classwise.inputs.shapes import open_shapes
from classwise.inputs.sources import Data, paths_among
from classwise.options.reading import AreaOptions, MaskOptions
from classwise.pipeline.zonal import class_areas
from classwise.raster.source import files_of
from classwise.raster.spans import Polygons
from classwise.raster.vectors import VectorLayer
from classwise.report.map_results import ZonesReport


def areas_by_zone(map: Data, zones: Data, options: AreaOptions, masks: MaskOptions) -> ZonesReport:
    """Features of one name are one zone."""
    class_map = open_class_map(map, masks)
    layer = open_shapes(zones, options.layer, class_map.scene.grid)
    by_feature = class_areas(class_map, Polygons(layer))
    if not by_feature.any():
        raise DataError(f"no polygon of {layer.name} lies on {class_map.scene.name}; check both coordinate systems")
    names = _names(layer, options.field)
    places = {name: at for at, name in enumerate(dict.fromkeys(names))}
    areas = np.zeros((len(places), by_feature.shape[1]))
    np.add.at(areas, [places[name] for name in names], by_feature)
    areas[:, -2] += areas[:, -1]
    files = (*class_map.scene.files, *(file for path in paths_among(zones) for file in files_of(path)))
    return ZonesReport(
        source=class_map.scene.name, files=files, cover=class_map.cover, zones=list(places), areas=areas[:, :-1]
    )


def _names(layer: VectorLayer, field: str | None) -> list[str]:
    """From the field that is given, or else the first of text that tells all apart or is called name, or their ids."""
    fields = list(layer.columns)
    if field is not None:
        values = layer.stored_columns()[fields[chosen_column(fields, field, layer.name)]]
    else:
        texts = {name: own for name, own in layer.columns.items() if own.dtype == object}
        telling = [own for own in texts.values() if len(set(own.tolist())) == len(own)]
        values = [*telling, *(own for name, own in texts.items() if "name" in name.lower()), layer.ids][0]
    return ["(no name)" if value is None else str(value) for value in values.tolist()]
