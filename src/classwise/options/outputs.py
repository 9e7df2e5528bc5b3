"""What is written."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Any, ClassVar, Self

from classwise.core.errors import OptionError
from classwise.core.options import (
    EVERYDAY,
    Option,
    Options,
    file_name,
    number,
    numbers,
    option,
    switch,
    unchanged,
    words,
)
from classwise.core.outputs import PathLike
from classwise.core.records import keyword_record
from classwise.options.training import seed_option
from classwise.recipe.stages.layers import LAYERS
from classwise.recipe.stages.sieve import area
from classwise.recipe.stages.square_filter import odd_size


def _colours(value: Mapping[Any, str] | str) -> dict[Any, str]:
    if isinstance(value, Mapping):
        return dict(value)
    if not all("=" in item for item in words(value)):
        raise ValueError("CLASS=COLOUR for each, as in forest=#1b7837,water=navy")
    return dict(item.rsplit("=", 1) for item in words(value))


def _size_or_auto(value: int | str) -> int | str:
    return "auto" if str(value).lower() == "auto" else odd_size(value)


@keyword_record
class FilterOptions(Options):
    heading: ClassVar[str] = "Spatial context"
    min_area: str | None = option(
        None, area, "AREA", "Merge smaller patches into their largest neighbour, as in 0.5ha or 20px; 0 turns it off."
    )
    majority: int | None = option(
        None,
        odd_size,
        "SIZE",
        "Give each pixel the commonest class of the SIZE x SIZE around it; 1 turns it off.",
    )


@keyword_record
class ContextOptions(FilterOptions):
    """A model keeps these."""

    smooth: int | str | None = option(
        None, _size_or_auto, "SIZE", "Average the probabilities over SIZE x SIZE pixels, or auto; 1 turns it off."
    )

    def fixed(self) -> dict[str, Any]:
        """For `with_context`, where nothing is left to choose."""
        if self.smooth == "auto":
            raise OptionError("--smooth auto chooses by validation, so it belongs to map or train; give a size here")
        return {"smooth": self.smooth, "majority": self.majority, "min_area": self.min_area}


@keyword_record
class MapFileOptions(Options):
    heading: ClassVar[str] = "Outputs"
    figure: PathLike | None = option(
        None, file_name, "FILE", "Also draw the map with a legend, a scale bar and a north arrow: .png, .pdf or .svg."
    )
    colors: Mapping[Any, str] | None = option(
        None, _colours, "LIST", "Map colours, as in forest=#1b7837,water=navy.", is_list=True, aliases=("--colours",)
    )
    cog: bool = switch("Write Cloud Optimized GeoTIFFs, with overviews.")


@keyword_record
class MapOptions(MapFileOptions, ContextOptions):
    layers: Mapping[str, PathLike] = field(default_factory=dict)  # The file for each of LAYERS that is asked for.

    @classmethod
    def declared(cls) -> list[Option]:
        return [*_layer_options(), *super().declared()]

    def given(self) -> list[str]:
        return [*super().given(), *self.layers]

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        layers = {item.name: item.parsed(keywords[item.name]) for item in _layer_options() if keywords.get(item.name)}
        return replace(super().of(keywords), layers=layers)


def _layer_options() -> list[Option]:
    return [
        Option(None, file_name, "FILE", layer.help, name=name, annotation=PathLike | None, heading=MapOptions.heading)
        for name, layer in LAYERS.items()
    ]


def _merges(value: str | Sequence[str] | Mapping[Any, Any]) -> dict[str, tuple[str, ...]]:
    if isinstance(value, Mapping):
        return {str(name): words(members) for name, members in value.items()}
    parts = [[side.strip() for side in item.split("=")] for item in words(value)]
    if not all(len(sides) == 2 and all(sides) for sides in parts):
        raise ValueError("NEW=OLD+OLD for each, as in crops=maize+wheat")
    merges: dict[str, tuple[str, ...]] = {}
    for name, members in parts:
        merges[name] = (*merges.get(name, ()), *words(members.split("+")))
    return merges


@keyword_record
class CleaningOptions(FilterOptions):
    heading: ClassVar[str] = EVERYDAY
    merge: Mapping[str, tuple[str, ...]] | None = option(
        None, _merges, "LIST", "Merge or rename classes, as in crops=maize+wheat,lake=water.", is_list=True
    )


@keyword_record
class ObjectOptions(Options):
    heading: ClassVar[str] = "Outputs"
    objects: Any = option(
        None,
        unchanged,
        "FILE",
        "Give each of these polygons one class. The output is then a vector file.",
        is_input=True,
    )


@keyword_record
class ZoneOptions(Options):
    heading: ClassVar[str] = EVERYDAY
    zones: Any = option(
        None, unchanged, "FILE", "Give a map's hectares in each of these polygons, which --field names.", is_input=True
    )


@keyword_record
class SuggestionOptions(Options):
    heading: ClassVar[str] = EVERYDAY
    count: int = option(20, number(1, 10_000, whole=True), "N", "How many points.", aliases=("-n",))
    seed: int = seed_option()


@keyword_record
class KMeansOptions(Options):
    heading: ClassVar[str] = EVERYDAY
    clusters: int = option(8, number(2, 250, whole=True), "N", "How many clusters.", aliases=("-k",))
    seed: int = seed_option()


@keyword_record
class NeighborOptions(Options):
    heading: ClassVar[str] = "Outputs"
    neighbors: PathLike | bool = option(
        False,
        lambda value: value is True or file_name(value),
        "[FILE]",
        "With knn on a table: add each neighbour's class, distance and id, or write them to FILE.",
        aliases=("--neighbours",),
    )


@keyword_record
class DesignOptions(Options):
    heading: ClassVar[str] = EVERYDAY
    count: int | None = option(None, number(1, whole=True), "N", "How many points.", aliases=("-n",))
    standard_error: float | None = option(
        None, number(0, 1), "SE", "Instead, enough points for this standard error of the accuracy, such as 0.01."
    )
    expected_accuracy: float | tuple[float, ...] = option(
        0.8, numbers, "LIST", "For that, the user's accuracy to expect: one, or one a class."
    )
    seed: int = seed_option()
