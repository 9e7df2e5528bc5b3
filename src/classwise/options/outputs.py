"""What is written."""

from collections.abc import Mapping
from dataclasses import field, replace
from typing import Any, ClassVar, Self

from classwise.core.options import EVERYDAY, Option, Options, file_name, number, numbers, option, switch, words
from classwise.core.outputs import PathLike
from classwise.core.records import keyword_record
from classwise.options.training import seed_option
from classwise.recipe.stages.layers import LAYERS
from classwise.recipe.stages.majority import odd_size


def _colours(value: Mapping[Any, str] | str) -> dict[Any, str]:
    if isinstance(value, Mapping):
        return dict(value)
    if not all("=" in item for item in words(value)):
        raise ValueError("CLASS=COLOUR for each, as in forest=#1b7837,water=navy")
    return dict(item.rsplit("=", 1) for item in words(value))


@keyword_record
class ContextOptions(Options):
    heading: ClassVar[str] = "Outputs"
    majority: int | None = option(
        None,
        odd_size,
        "SIZE",
        "Give each pixel the commonest class of the SIZE x SIZE around it. A model keeps this; 1 turns it off.",
    )


@keyword_record
class MapOptions(ContextOptions):
    colors: Mapping[Any, str] | None = option(
        None, _colours, "LIST", "Map colours, as in forest=#1b7837,water=navy.", is_list=True, aliases=("--colours",)
    )
    cog: bool = switch("Write Cloud Optimized GeoTIFFs, with overviews.")
    layers: Mapping[str, PathLike] = field(default_factory=dict)  # The file for each of LAYERS that is asked for.

    @classmethod
    def declared(cls) -> list[Option]:
        return [*_layer_options(), *super().declared()]

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        layers = {item.name: item.parsed(keywords[item.name]) for item in _layer_options() if keywords.get(item.name)}
        return replace(super().of(keywords), layers=layers)


def _layer_options() -> list[Option]:
    return [
        Option(None, file_name, "FILE", layer.help, name=name, annotation=PathLike | None, heading=MapOptions.heading)
        for name, layer in LAYERS.items()
    ]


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
