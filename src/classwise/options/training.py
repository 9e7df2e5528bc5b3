"""What is trained, on which samples, and how it is validated."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from classwise import methods
from classwise.core.options import (
    EVERYDAY,
    Option,
    Options,
    file_name,
    number,
    one_of,
    option,
    options_of,
    switch,
    unchanged,
    words,
)
from classwise.core.outputs import PathLike
from classwise.core.records import keyword_record

if TYPE_CHECKING:
    from classwise.methods.method import Method

DEFAULT_FOLDS = 5


def seed_option() -> Any:
    return option(0, number(0, 2**32 - 1, whole=True), "N", "Seeds every random choice.")


def _folds(value: Any) -> int:
    if not str(value).isdecimal() or int(value) == 1:
        raise ValueError("2 or more, or 0 for no validation")
    return int(value)


def _features(value: str | Sequence[str]) -> tuple[str, ...]:
    """A comma within brackets is a formula's own."""
    return words(re.split(r",(?![^()]*(?:\([^()]*\)[^()]*)*\))", value) if isinstance(value, str) else value)


def _method(value: Any) -> str:
    return one_of(*methods.registry.METHODS, "auto")(value)


def _methods(value: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(map(one_of(*methods.registry.METHODS), words(value)))


@keyword_record
class SamplingOptions(Options):
    heading: ClassVar[str] = "Samples and validation"
    max_per_class: int | None = option(None, number(1, whole=True), "N", "Use at most so many samples of each class.")
    seed: int = seed_option()
    features: tuple[str, ...] = option(
        (),
        _features,
        "LIST",
        "Features to add, as in ndvi,mean:5,std:5,slope:dem,time:max,ratio=nir/red; or auto.",
        is_list=True,
    )


@keyword_record
class BlockOptions(SamplingOptions):
    block_size: int | None = option(None, number(1, whole=True), "PIXELS", "Hold out square blocks of this side.")


@keyword_record
class ValidationOptions(BlockOptions):
    folds: int | None = option(
        None, _folds, "N", "Validation folds, or 0 for none. By default 5; to train on a table, 0."
    )


@keyword_record
class TrainingOptions(ValidationOptions):
    leave_one_out: bool = switch("With knn: validate by leaving out each polygon, group or row in turn.")
    verify: Any = option(
        None, unchanged, "FILE", "Also score on these separate areas, or on this test table.", is_input=True
    )


@keyword_record
class ComparisonOptions(ValidationOptions):
    test: Any = option(
        None,
        unchanged,
        "FILE",
        "Score on this table, or these other areas, in place of folds.",
        is_input=True,
        heading=EVERYDAY,
    )


@keyword_record
class ModelFileOptions(Options):
    heading: ClassVar[str] = EVERYDAY
    save_model: PathLike | None = option(None, file_name, "FILE", "Also keep the model.")


@keyword_record
class _MethodSettings(Options):
    """The options of every method in the registry, which each method declares for itself."""

    heading: ClassVar[str] = EVERYDAY
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def declared(cls) -> list[Option]:
        return [*super().declared(), *_method_options()]

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        names = {item.name for item in _method_options()}
        settings = {key: value for key, value in keywords.items() if key in names and value is not None}
        return replace(super().of(keywords), settings=settings)

    def given(self) -> list[str]:
        return [*super().given(), *self.settings]

    def _seeded(self, names: Sequence[str], seed: int) -> list[Method]:
        """Each method with those of the settings that it has. One that none of them has is an error."""
        for key, value in self.settings.items():
            if not any(key in methods.registry.option_names(name) for name in names):
                methods.registry.method_named(names[0], **{key: value})
        given = {**self.settings, "seed": seed}
        return [
            methods.registry.method_named(
                name, **{key: given[key] for key in methods.registry.option_names(name) if key in given}
            )
            for name in names
        ]


@keyword_record
class MethodOptions(_MethodSettings):
    method: str | None = option(None, _method, "NAME", "{methods}; or auto for the best. By default gaussian.")
    auto: bool = switch("Choose the method, the features and the smoothing by validation, but for any that you give.")

    @classmethod
    def declared(cls) -> list[Option]:
        method, *others = super().declared()
        return [method._replace(help=method.help.format(methods=", ".join(methods.registry.METHODS))), *others]

    def candidates(self, seed: int) -> list[Method]:
        name = self.method or ("auto" if self.auto else "gaussian")
        return self._seeded(list(methods.registry.METHODS) if name == "auto" else [name], seed)


@keyword_record
class MethodListOptions(_MethodSettings):
    methods: tuple[str, ...] = option((), _methods, "LIST", "The methods to compare; by default all.", is_list=True)

    def candidates(self, seed: int) -> list[Method]:
        return self._seeded(list(dict.fromkeys(self.methods or methods.registry.METHODS)), seed)


def _method_options() -> list[Option]:
    """One for each name, whose help lists the methods that have it and their defaults."""
    declared: dict[str, Option] = {}
    users: dict[str, dict[Any, list[str]]] = {}
    for method in methods.registry.METHODS.values():
        for item in options_of(method):
            declared.setdefault(item.name, item)
            users.setdefault(item.name, {}).setdefault(item.default, []).append(method.name)
    del declared["seed"]  # The job's own seed stands for it.

    def usage(name: str) -> str:
        return "; ".join(
            ", ".join(names) + ("" if default is None else f": default {default}")
            for default, names in users[name].items()
        )

    return [
        item._replace(default=None, help=f"{item.help} [{usage(name)}]", heading="Options of the methods")
        for name, item in declared.items()
    ]
