"""Describe a model, a table or an image; and audit labelled areas."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from classwise.core.errors import DataError, listing
from classwise.formats.model_file import format_of
from classwise.formats.tables.request import Need
from classwise.inputs.models import as_model
from classwise.inputs.sources import Data, is_image, is_path, library_of, name_of, paths_among, sources_of
from classwise.inputs.tables import open_tables
from classwise.jobs.boundary import job
from classwise.jobs.study import refuse_image_options
from classwise.jobs.training import trained
from classwise.options.outputs import ZoneOptions
from classwise.options.reading import LABEL_OPTIONS, AreaOptions, ImageOptions, MaskOptions, TableOptions
from classwise.options.training import MethodOptions, TrainingOptions
from classwise.report.map_results import ZonesReport
from classwise.report.parts.cover import cover_data, cover_table
from classwise.report.results import AuditReport, FactsReport
from classwise.report.sections import COUNT, TEXT, Column, Table
from classwise.samples import is_sparse

if TYPE_CHECKING:
    from classwise.raster.scene import Scene

_MOST_UNNAMED_CLASSES = 64


@job
def inspect(
    files: Data,
    *,
    labels: Data = None,
    zones: ZoneOptions,
    areas: AreaOptions,
    image: ImageOptions,
    table: TableOptions,
    methods: MethodOptions,
    training: TrainingOptions,
) -> FactsReport | ZonesReport:
    """Say what models, tables, shapes, an image or a map hold. Given labels, audit those areas by training on them.

    Parameters
    ----------
    files : path, list of paths, or any model, table or image in memory
    labels : path, GeoDataFrame, or label raster, optional
        The labelled areas of an image.

    Examples
    --------
    >>> print(cw.inspect("scene.tif", labels="areas.gpkg"))
    """
    if labels is not None:
        from classwise.jobs.image_study import ImageStudy

        zones.refuse("--labels are audited on an image")
        training.refuse("an audit scores nothing else", only=["verify"])
        candidates = methods.candidates(training.seed)
        study = ImageStudy(files, labels, training.verify, candidates, areas, image, training, is_auto=methods.auto)
        table.refuse(f"{study.name} is an image", but=LABEL_OPTIONS)
        audit, facts = trained(study, candidates, training).audit, _image(study.image.scene)
        assert audit
        return AuditReport(
            source=study.name, files=study.files, tables=facts.tables, summary=facts.summary, audit=audit
        )

    for group in (methods, training):
        group.refuse("there are no --labels to audit")
    sources = sources_of(files)
    if zones.zones is not None:
        from classwise.jobs.zones import areas_by_zone

        for options in (table, areas):
            options.refuse(f"{name_of(files)} is a map", but=LABEL_OPTIONS)
        image.refuse(f"{name_of(files)} is a map", but=[item.name for item in MaskOptions.declared()])
        return areas_by_zone(sources, zones.zones, areas, image)
    if len(sources) == 1 and _is_vector(sources[0]):
        refuse_image_options(name_of(files), areas, image)
        return _vectors(sources[0], areas.layer)
    if not _is_model(sources[0]) and is_image(sources):
        from classwise.inputs.images import open_image

        for options in (table, areas):
            options.refuse(f"{name_of(files)} is an image, and there are no --labels")
        scene = open_image(sources, image, is_class_map=len(sources) == 1)
        return _with_classes(_image(scene), scene, sources, image)
    refuse_image_options(name_of(files), areas, image)
    if all(map(_is_model, sources)):
        table.refuse(f"{name_of(files)} is a model")
    reports = [_model(source) if _is_model(source) else _table(source, table, sources) for source in sources]
    return _joined(reports, sources, "files")


def _joined(reports: list[FactsReport], sources: list[Any], key: str) -> FactsReport:
    return FactsReport(
        title="Files",
        files=tuple(paths_among(sources)),
        tables=tuple(table for report in reports for table in report.tables),
        summary=reports[0].summary if len(reports) == 1 else {key: [report.summary for report in reports]},
    )


def _is_model(source: Any) -> bool:
    return bool(format_of(source)) if is_path(source) else hasattr(source, "rule") or hasattr(source, "classes_")


def _is_vector(source: Any) -> bool:
    if not is_path(source):
        return "geopandas" in library_of(source)
    if not source.lower().endswith((".gpkg", ".shp", ".geojson", ".fgb", ".kml", ".gml")):
        return False
    from classwise.inputs.shapes import is_shapes
    from classwise.raster.products.finding import is_product

    return not is_product(source) and is_shapes(source)


def _vectors(source: Any, wanted: str | None) -> FactsReport:
    from classwise.inputs.shapes import read_shapes
    from classwise.raster.vectors import layers_of

    names = layers_of(source) if is_path(source) and wanted is None else [wanted]
    reports = []
    for name in names if len(names) > 1 else [wanted]:
        layer, crs = read_shapes(source, name)
        values = {
            field: Counter(str(cell) for cell in own if cell is not None and cell == cell)
            for field, own in layer.columns.items()
        }
        summary = {
            "kind": "shapes",
            "layer": name or "",
            "n_features": len(layer.shapes),
            "geometry": listing(Counter(shape.geom_type for shape in layer.shapes if shape)),
            "coordinate_system": crs.to_string()[:80] if crs else "none",
            "fields": [
                {"name": field, "values": len(own), "empty": len(layer.shapes) - own.total()}
                for field, own in values.items()
            ],
        }
        commonest = [
            listing((f"{cell[:30]} ({count:,})" for cell, count in own.most_common()), 4) for own in values.values()
        ]
        columns: list[Column] = [
            ("Field", TEXT, values),
            ("Values", COUNT, map(len, values.values())),
            ("Commonest", TEXT, commonest),
        ]
        reports.append(_described(name_of(source), summary, "Fields", columns))
    return _joined(reports, [source], "layers")


def _with_classes(facts: FactsReport, scene: "Scene", sources: list[Any], options: ImageOptions) -> FactsReport:
    """One band of a few whole numbers is a map."""
    from classwise.inputs.images import open_class_map

    if len({item.band for item in scene.inputs}) > 1 or scene.timeline or scene.bands[0].scale != 1:
        return facts
    try:
        cover = open_class_map(sources, options).cover
    except DataError:
        return facts
    if len(cover.legend.classes) > _MOST_UNNAMED_CLASSES and cover.legend.classes.dtype.kind != "U":
        return facts
    summary = facts.summary | cover_data(cover) | {"hectares": cover_data(cover)["mapped_ha"]}
    return replace(facts, tables=(*facts.tables, cover_table(cover)), summary=summary)


def _described(name: str, summary: dict[str, Any], noun: str, columns: list[Column]) -> FactsReport:
    """Single values as one table, and `columns` as another."""
    shown = {}
    for key, value in summary.items():
        if isinstance(value, dict):
            value = listing(f"{setting} {item}" for setting, item in value.items())
        if isinstance(value, str | int) and value != "":
            shown[key.replace("_", " ").capitalize()] = f"{value:,}" if isinstance(value, int) else value
    tables = (
        Table.of(name, [("Property", TEXT, shown), ("Value", TEXT, shown.values())]),
        Table.of(f"{noun} of {name}", columns),
    )
    return FactsReport(
        title="Files", source=name, tables=tuple(table for table in tables if table.rows), summary=summary
    )


def _model(source: Any) -> FactsReport:
    model = as_model(source)
    summary = {
        "kind": f"model, format {format_of(source)}" if is_path(source) else "model",
        "method": model.method,
        "options": {name: value for name, value in model.options.items() if value is not None},
        "chosen": model.chosen,
        "n_features": model.n_features,
        "feature_names": listing(model.feature_names or ()),
        "derived_features": listing(model.recipe.features),
        "context": model.recipe.context_words,
        "timeline": model.recipe.timeline
        and {key: value for key, value in model.recipe.timeline._asdict().items() if value},
        "notes": "; ".join(model.notes),
        "features": model.feature_names,
        "classes": model.classes,
        "training_samples": model.counts,
    }
    columns: list[Column] = [("Class", TEXT, model.classes), ("Training samples", COUNT, model.counts)]
    return _described(name_of(source), summary, "Classes", columns)


def _table(source: Any, options: TableOptions, others: list[Any]) -> FactsReport:
    rows = incomplete = stored = highest = 0
    base, counts, classes = 1, np.zeros(0, int), np.empty(0, int)
    for batch in open_tables(source, options, Need.IF_FOUND, beside=others):
        rows += len(batch)
        incomplete += int((~batch.complete_rows()).sum())
        stored += int(batch.X.count_nonzero() if is_sparse(batch.X) else np.count_nonzero(batch.X))
        highest, base = max(highest, batch.width + batch.index_base), min(base, batch.index_base)
        labels = batch.labels_or_blanks.among(classes)
        classes, counts = labels.classes, np.pad(counts, (0, len(labels.classes) - len(counts))) + labels.counts()
    order = np.argsort(classes)
    summary = {
        "kind": "table",
        "rows": rows,
        "n_features": highest - base,
        "feature_names": listing(batch.feature_names or ()),
        "label_column": batch.label_name,
        "nonzero": f"{stored / max(rows * (highest - base), 1):.1%}",
        "rows_with_a_missing_value": incomplete,
        "rows_without_a_label": rows - int(counts.sum()),
        "features": batch.feature_names,
        "classes": classes[order],
        "class_rows": counts[order],
    }
    return _described(
        name_of(source), summary, "Classes", [("Class", TEXT, classes[order]), ("Rows", COUNT, counts[order])]
    )


def _image(scene: "Scene") -> FactsReport:
    grid, bands = scene.grid, scene.bands
    keys = "index", "dtype", "nodata", "scale", "offset", "role", "wavelength"
    summary = {
        "kind": "image",
        "holds": scene.summary,
        "width": grid.width,
        "height": grid.height,
        "n_bands": len(bands),
        "pixel_size": f"{grid.step:.6g}",
        "coordinate_system": grid.crs.to_string()[:80] if grid.crs else "none",
        "bands": [
            {"name": item.name, "date": item.date, "path": band.raster.name} | {key: getattr(band, key) for key in keys}
            for item, band in zip(scene.inputs, bands, strict=True)
        ],
    }
    columns: list[Column] = [("Band", TEXT, scene.inputs), ("Type", TEXT, [band.dtype for band in bands])]
    for key in ("nodata", "scale", "offset"):
        values = [getattr(band, key) for band in bands]
        columns.append((key.capitalize(), TEXT, ["none" if value is None else f"{value:.6g}" for value in values]))
    return replace(_described(scene.name, summary, "Bands", columns), files=scene.files)
