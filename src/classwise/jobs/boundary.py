"""Turns a function that takes groups of options into a public one that takes each option as a keyword."""

import inspect
import os
import textwrap
from collections.abc import Callable
from dataclasses import replace
from functools import cache, wraps
from numbers import Real
from typing import Any

from classwise.core.errors import DataError, OptionError, listing, recorded_warnings
from classwise.core.options import Option, Options
from classwise.report.report import Report


def job[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Each parameter that is annotated with a group of options is built from the keywords. Warnings join the result."""
    signature = inspect.signature(function)
    groups = {name: item.annotation for name, item in signature.parameters.items() if _is_group(item.annotation)}
    plain = {name: item for name, item in signature.parameters.items() if name not in groups}

    def options() -> dict[str, Option]:
        return {item.name: item for group in groups.values() for item in group.declared()}

    @wraps(function)
    def public(*arguments: Any, **keywords: Any) -> Result:
        declared = options()  # Anew each time, as a program may have registered a method.
        known = [*plain, *declared]
        for name in keywords:
            if name not in known:
                from difflib import get_close_matches

                nearest = get_close_matches(name, known, 1, 0.5)
                remedy = f"did you mean {nearest[0]}?" if nearest else f"see help(classwise.{function.__name__})"
                raise OptionError(f"{function.__name__} has no option {name}; {remedy}")
        own = {name: value for name, value in keywords.items() if name in plain}
        with recorded_warnings() as warnings:
            try:
                result = function(*arguments, **own, **{name: group.of(keywords) for name, group in groups.items()})
            except UnicodeEncodeError as error:
                raise DataError(f"GDAL takes only UTF-8 names, which {error.object!a} is not; rename it") from error
            if not isinstance(result, Report):
                return result
            if figure := keywords.get("figure"):
                from classwise.report.publication import write_figure

                write_figure(result, figure)
        given = {
            name: value
            for name, value in (dict(zip(plain, arguments, strict=False)) | keywords).items()
            if value is not None
        }
        return replace(result, warnings=tuple(warnings), written=_written(given, declared), call=_call(given, declared))

    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=item.default, annotation=item.annotation)
        for name, item in options().items()
    ]
    public.__signature__ = signature.replace(parameters=[*plain.values(), *keywords])  # type: ignore[attr-defined]
    public.__doc__ = _documented(inspect.getdoc(function) or "", list(options().values()))
    return public


def _written(given: dict[str, Any], options: dict[str, Option]) -> tuple[str, ...]:
    names = ["output", *(name for name, item in options.items() if item.is_output)]
    return tuple(str(given[name]) for name in names if isinstance(given.get(name), str | os.PathLike))


def _call(given: dict[str, Any], options: dict[str, Option]) -> tuple[tuple[str, str], ...]:
    def text(value: Any) -> str:
        if isinstance(value, list | tuple):
            return listing(map(text, value), 100)
        return (
            str(value) if isinstance(value, str | os.PathLike | Real | dict) else f"({type(value).__name__} in memory)"
        )

    shown = {name: value for name, value in given.items() if name != "progress"}
    if "seed" in options:
        shown.setdefault("seed", options["seed"].default)
    return tuple((name, text(value)) for name, value in shown.items())


def _is_group(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Options)


@cache
def _indented(text: str) -> str:
    return "    " + (text if len(text) <= 100 else "\n    ".join(textwrap.wrap(text, 100)))


def _documented(text: str, options: list[Option]) -> str:
    """With the options after the function's own parameters."""
    own, _, examples = text.partition("\n\nExamples\n")
    entries = [f"{item.name}\n{_indented(item.help)}" for item in options]
    return "\n".join([own, *entries, "", "Examples", examples])
