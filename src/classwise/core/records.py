"""Frozen dataclasses that are quick to define. Compiling each one's own methods would take a tenth of a small job."""

from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from typing import Any, dataclass_transform


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def record[Kind: type](kind: Kind) -> Kind:
    """As `dataclass(frozen=True, eq=False)`, with methods that all records share."""
    kind.__doc__ = kind.__doc__ or kind.__name__
    for name, method in (("__init__", _initialise), ("__setattr__", _refuse)):
        setattr(kind, name, method)
    dataclass(init=False, repr=False, eq=False, kw_only=True)(kind)
    return kind


@dataclass_transform(eq_default=False, frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def keyword_record[Kind: type](kind: Kind) -> Kind:
    """For records whose subclasses add fields without defaults, and so are built by keywords alone."""
    return record(kind)


def _initialise(self: Any, *values: Any, **keywords: Any) -> None:
    declared = fields(self)
    if len(values) > len(declared):
        raise TypeError(f"{type(self).__name__} takes only {len(declared)} values")
    for at, item in enumerate(declared):
        if at < len(values):
            value = values[at]
        elif item.default_factory is not MISSING and item.name not in keywords:
            value = item.default_factory()
        else:
            value = keywords.pop(item.name, item.default)
        if value is MISSING:
            raise TypeError(f"{type(self).__name__} needs {item.name}")
        self.__dict__[item.name] = value
    if keywords:
        raise TypeError(f"{type(self).__name__} does not take {', '.join(keywords)}")
    if hasattr(self, "__post_init__"):
        self.__post_init__()


def _refuse(self: Any, name: str, value: Any) -> None:
    raise FrozenInstanceError(f"cannot assign to {name}; use dataclasses.replace")
