"""A map, and the area of each of its classes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from classwise.accuracy.measures import ratio
from classwise.core.errors import counted
from classwise.report.sections import AREA, COUNT, SHARE, TEXT, Column, Remark, Table

if TYPE_CHECKING:
    from classwise.pipeline.observations import Observations
    from classwise.raster.class_map import ClassAreas
    from classwise.raster.scene import Scene


def reading_remark(scene: Scene, seen: Observations) -> Remark:
    parts, (clouds, gaps) = [scene.summary], seen.shares(scene)
    if scene.timeline:
        _, period, composite = scene.timeline
        parts.append(f"{gaps:.0%} {'missing' if composite else 'filled'}")
        if composite or period:
            parts.append(" ".join(filter(None, [composite and f"the {composite}", period and f"every {period}"])))
    if clouds:
        parts.append(f"{clouds:.1%} left out as cloud, cirrus or shadow")
    if seen.outside_training is not None:
        parts.append(f"{seen.outside_training:.0%} unlike the training data")
    return Remark(f"Read {scene.grid.width:,} x {scene.grid.height:,} pixels: {'; '.join(parts)}.")


def reading_data(scene: Scene, seen: Observations) -> dict[str, Any]:
    clouds, gaps = seen.shares(scene)
    return {
        "input": scene.summary,
        "cloud_share": clouds,
        "filled_share": gaps,
        "outside_training": seen.outside_training,
    }


def cover_table(cover: ClassAreas, more: Sequence[Column] = ()) -> Table:
    values, names, _ = zip(*cover.legend.entries(), strict=True)
    pixels = cover.pixels[: len(names)]
    columns: list[Column] = [("Class", TEXT, names), ("Value", "d", values), ("Pixels", COUNT, pixels)]
    if cover.hectares is not None:
        columns.append(("Hectares", AREA, cover.hectares[: len(names)]))
    columns.append(("Share", SHARE, ratio(cover.areas, cover.areas.sum())[: len(names)]))
    columns += [(heading, form, list(values)[: len(names)]) for heading, form, values in more]
    notes = ["These count pixels, so the map's errors bias them. classwise sample and assess correct for that."]
    if cover.pixels[-1]:
        value = "" if cover.legend.nodata in values else f" (value {cover.legend.nodata})"
        notes.append(f"{counted(int(cover.pixels[-1]), 'pixel')} of nodata{value}.")
    if cover.hectares is None:
        notes.append("The image has no coordinate system, so areas are in pixels.")
    return Table.of(f"Mapped in {cover.path}", columns, notes)


def cover_data(cover: ClassAreas) -> dict[str, Any]:
    count = len(cover.legend.classes)
    return {
        "classes": cover.legend.classes,
        "map": cover.path,
        "pixel_values": cover.legend.values,
        "mapped_pixels": cover.pixels[:count],
        "rejected_pixels": cover.pixels[-2],
        "nodata_pixels": cover.pixels[-1],
        "mapped_ha": None if cover.hectares is None else cover.hectares[:count],
    }
