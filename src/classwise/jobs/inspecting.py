"""Describe a model, a table or an image; and audit labelled areas."""

from dataclasses import replace
from typing import Any

import numpy as np

from classwise.core.errors import listing
from classwise.core.outputs import PathLike, Paths, as_paths
from classwise.formats.model_file import VERSION, is_model_file, read_model
from classwise.jobs.inputs import is_image
from classwise.jobs.tables import Tables
from classwise.jobs.training import train
from classwise.reading import Reading
from classwise.report.content import Report
from classwise.samples import is_sparse


def inspect(files: Paths, *, labels: PathLike | None = None, **options: Any) -> Report:
    """Say what files hold. Given `labels`, audit those areas of the image; other keywords are then those of `train`."""
    if labels:
        trained = train(files, labels=labels, **options)
        assert trained.audit and trained.scene
        return replace(_image(trained.scene), title="Audit of training areas", audit=replace(trained.audit, full=True))
    reading, paths = Reading.split(options)[0], as_paths(files)
    if not is_model_file(paths[0]) and is_image(paths):
        from classwise.raster.scene import open_scene

        return _image(open_scene(paths, reading))
    reports = [_model(path) if is_model_file(path) else _table(path, reading) for path in paths]
    facts = {title: table for report in reports for title, table in report.facts.items()}
    return Report(
        "Files",
        facts=facts,
        summary=reports[0].summary if len(paths) == 1 else {"files": [report.summary for report in reports]},
    )


def _described(title: str, summary: dict[str, Any], columns: dict[str, list[Any]], noun: str) -> Report:
    """Single values as one table, and `columns` as another."""
    shown = {
        key.replace("_", " ").capitalize(): listing(f"{name} {item}" for name, item in value.items())
        if isinstance(value, dict)
        else value
        for key, value in summary.items()
        if isinstance(value, dict | str | int | float) and value not in ({}, "")
    }
    facts = {
        title: {
            "Property": list(shown),
            "Value": [f"{value:,}" if isinstance(value, int) else str(value) for value in shown.values()],
        }
    }
    return Report("Files", facts=facts | ({f"{noun} of {title}": columns} if columns else {}), summary=summary)


def _model(path: str) -> Report:
    model = read_model(path)
    summary = {
        "kind": f"model, format {VERSION}",
        "method": model.method,
        "options": {name: value for name, value in model.options.items() if value is not None},
        "chosen": model.chosen,
        "n_features": model.n_features,
        "feature_names": listing(model.feature_names or ()),
        "notes": "; ".join(model.notes),
        "features": model.feature_names,
        "classes": model.classes,
        "training_samples": model.counts,
    }
    return _described(
        path, summary, {"Class": list(map(str, model.classes)), "Training samples": model.counts.tolist()}, "Classes"
    )


def _table(path: str, reading: Reading) -> Report:
    rows = incomplete = stored = highest = 0
    base, counts, classes = 1, np.zeros(0, int), np.empty(0, int)
    for batch in Tables(path, reading, needs_labels=False):
        rows, incomplete = rows + len(batch), incomplete + int((~batch.complete_rows()).sum())
        stored += int(batch.X.count_nonzero() if is_sparse(batch.X) else np.count_nonzero(batch.X))
        highest, base = max(highest, batch.width + batch.index_base), min(base, batch.index_base)
        labels = (batch.labels_or_blanks).among(classes)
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
        path,
        summary,
        {"Class": list(map(str, classes[order])), "Rows": counts[order].tolist()} if len(order) else {},
        "Classes",
    )


def _image(scene: Any) -> Report:
    grid, bands = scene.grid, scene.bands
    summary = {
        "kind": "image",
        "width": grid.width,
        "height": grid.height,
        "n_bands": len(bands),
        "pixel_size": f"{grid.step:.6g}",
        "coordinate_system": grid.crs.to_string()[:80] if grid.crs else "none",
        "bands": [
            {key: getattr(band, key) for key in ("name", "path", "index", "dtype", "nodata", "scale", "offset")}
            for band in bands
        ],
    }
    columns = {"Band": [band.name for band in bands], "Type": [band.dtype for band in bands]}
    for key in ("nodata", "scale", "offset"):
        columns[key.capitalize()] = [
            "none" if (value := getattr(band, key)) is None else f"{value:.6g}" for band in bands
        ]
    return replace(_described(scene.name, summary, columns, "Bands"), scene=scene)
