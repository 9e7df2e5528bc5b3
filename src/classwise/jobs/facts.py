"""What `inspect` says of each kind of file."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from classwise.core.errors import DataError, listing
from classwise.formats.model_file import format_of
from classwise.formats.tables.request import Need
from classwise.inputs.models import as_model
from classwise.inputs.sources import is_path, name_of, paths_among
from classwise.inputs.tables import open_tables
from classwise.options.reading import ImageOptions, TableOptions
from classwise.report.file_results import FactsReport
from classwise.report.parts.cover import cover_data, cover_table
from classwise.report.sections import COUNT, TEXT, Column, Table
from classwise.samples import is_sparse

if TYPE_CHECKING:
    from classwise.raster.scene import Scene

_MOST_UNNAMED_CLASSES = 64


def joined_facts(reports: list[FactsReport], sources: list[Any], key: str) -> FactsReport:
    return FactsReport(
        title="Files",
        files=(*paths_among(sources), *(file for report in reports for file in report.files)),
        tables=tuple(table for report in reports for table in report.tables),
        summary=reports[0].summary if len(reports) == 1 else {key: [report.summary for report in reports]},
    )


def vector_facts(source: Any, wanted: str | None) -> FactsReport:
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
        reports.append(_tabulated(name_of(source), summary, "Fields", columns))
    return joined_facts(reports, [source], "layers")


def with_classes(facts: FactsReport, scene: Scene, sources: list[Any], options: ImageOptions) -> FactsReport:
    """One band of a few whole numbers is a map."""
    from classwise.inputs.class_maps import open_class_map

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


def _tabulated(name: str, summary: dict[str, Any], noun: str, columns: list[Column]) -> FactsReport:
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


def model_facts(source: Any) -> FactsReport:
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
    return _tabulated(name_of(source), summary, "Classes", columns)


def table_facts(source: Any, options: TableOptions, others: list[Any]) -> FactsReport:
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
    return _tabulated(
        name_of(source), summary, "Classes", [("Class", TEXT, classes[order]), ("Rows", COUNT, counts[order])]
    )


def image_facts(scene: Scene) -> FactsReport:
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
    return replace(_tabulated(scene.name, summary, "Bands", columns), files=scene.files)
