"""Describe a model, a table or an image; and audit labelled areas."""

from typing import TYPE_CHECKING, Any

from classwise.formats.model_file import format_of
from classwise.inputs.sources import Data, is_image, is_path, library_of, name_of, sources_of
from classwise.jobs.boundary import job
from classwise.jobs.facts import image_facts, joined_facts, model_facts, table_facts, vector_facts, with_classes
from classwise.jobs.training import trained
from classwise.options.outputs import ZoneOptions
from classwise.options.reading import LABEL_OPTIONS, MASK_OPTIONS, AreaOptions, ImageOptions, TableOptions
from classwise.options.training import MethodOptions, TrainingOptions
from classwise.report.file_results import AuditReport, FactsReport
from classwise.report.finishing_results import ZonesReport

if TYPE_CHECKING:
    pass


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
        study = ImageStudy(files, labels, None, candidates, areas, image, training, is_auto=methods.auto)
        table.refuse(f"{study.name} is an image", but=LABEL_OPTIONS)
        audit, facts = trained(study, candidates, training).audit, image_facts(study.image.scene)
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
        image.refuse(f"{name_of(files)} is a map", but=MASK_OPTIONS)
        return areas_by_zone(sources, zones.zones, areas, image)
    return _described(sources, areas, image, table)


def _described(sources: list[Any], areas: AreaOptions, image: ImageOptions, table: TableOptions) -> FactsReport:
    """Each source by itself, but for the files of an image, which are taken together."""
    kinds = [_kind_of(source) for source in sources]
    if "image" not in kinds:
        image.refuse(f"{name_of(sources)} is no image")
    if "table" not in kinds:
        table.refuse(f"{name_of(sources)} is no table", but=["layer"] if "shapes" in kinds else [])
    areas.refuse("there are no --labels", but=LABEL_OPTIONS)

    reports = []
    for source, kind in zip(sources, kinds, strict=True):
        if kind == "model":
            reports.append(model_facts(source))
        elif kind == "shapes":
            reports.append(vector_facts(source, areas.layer))
        elif kind == "table":
            reports.append(table_facts(source, table, sources))
    if files := [source for source, kind in zip(sources, kinds, strict=True) if kind == "image"]:
        from classwise.inputs.images import open_image

        scene = open_image(files, image, is_class_map=len(files) == 1)
        facts = with_classes(image_facts(scene), scene, files, image)
        if not reports:
            return facts
        reports.append(facts)
    return joined_facts(reports, sources, "files")


def _kind_of(source: Any) -> str:
    if _is_model(source):
        return "model"
    if _is_vector(source):
        return "shapes"
    return "image" if is_image(source) else "table"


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
