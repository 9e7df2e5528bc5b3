"""The model file: a version line, a line of JSON, the arrays that it lists, and a CRC-32 of all that.

It holds no code, and nothing in it is trusted until its checksum and its shapes have been checked.
"""

import json
import math
import re
import zlib
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from classwise.core import limits
from classwise.core.errors import DataError
from classwise.core.outputs import PathLike, whole_file
from classwise.formats.migrations import upgraded
from classwise.methods.domain import Domain
from classwise.methods.model import Model, Rule, has_shape
from classwise.methods.registry import METHODS, method_named
from classwise.recipe import Input, Recipe
from classwise.recipe.stages.sieve import area
from classwise.recipe.timeline import Timeline, moment_of
from classwise.samples.footprint import Footprint

VERSION = 2
MAGIC = b"classwise model "
_FIRST_LINE = MAGIC + rb"(\d+)\r?\n"
_DTYPES = {np.dtype(code).str for code in ("<f8", "<f4", "<i8", "<i4", "<i2", "<u8", "<u4", "<u2", "u1")}


def write_model(model: Model, path: PathLike) -> None:
    with whole_file(path) as draft, draft.open("wb") as file:
        file.writelines(encoded(model))


def encoded(model: Model) -> list[Any]:
    """The file's content, as a list of buffers."""
    arrays: list[np.ndarray] = []

    def describe(value: Any) -> Any:
        if isinstance(value, Rule):
            if not hasattr(value, "kind"):
                raise DataError("a model from another library cannot be saved by classwise; save it with that library")
            return {
                "rule": value.kind,
                "fields": {item.name: describe(getattr(value, item.name)) for item in fields(value)},
            }
        if isinstance(value, np.ndarray):
            arrays.append(np.ascontiguousarray(value, value.dtype.newbyteorder("<")).reshape(-1).view(np.uint8))
            return {"dtype": value.dtype.newbyteorder("<").str, "shape": value.shape}
        value = value.item() if isinstance(value, np.generic) else value
        return "inf" if value == math.inf else value

    header = {item.name: getattr(model, item.name) for item in fields(model)}
    header |= {name: describe(header[name]) for name in ("counts", "rule", "profile")}
    header["domain"] = model.domain and {key: describe(array) for key, array in model.domain.__getstate__().items()}
    header["recipe"] = {item.name: getattr(model.recipe, item.name) for item in fields(model.recipe)}
    header["recipe"]["inputs"] = [item._asdict() for item in model.recipe.inputs]
    header |= {name: header[name].as_text() for name in ("trained_rows", "trained_areas")}
    header["classes"] = {"dtype": model.classes.dtype.str, "values": model.classes.tolist()}
    text = json.dumps(header, allow_nan=False, default=str)
    parts: list[Any] = [b"%b%d\n%b\n" % (MAGIC, VERSION, text.encode()), *(array.data for array in arrays)]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return [*parts, checksum.to_bytes(4, "little")]


def format_of(path: PathLike) -> int | None:
    """The version of a model file, or None for any other file."""
    if not Path(path).is_file():
        return None
    with Path(path).open("rb") as file:
        version = re.fullmatch(_FIRST_LINE, file.readline(64))
    return int(version[1]) if version else None


def read_model(path: PathLike) -> Model:
    try:
        with Path(path).open("rb") as file:
            first = file.readline(64)
            if not (version := re.fullmatch(_FIRST_LINE, first)):
                raise DataError(f"{path} is not a classwise model; make one with 'classwise train'")
            if int(version[1]) > VERSION:
                raise DataError(
                    f"{path} has model format {int(version[1])}, newer than this classwise reads ({VERSION}); "
                    "upgrade classwise"
                )
            header, body = file.readline(), memoryview(file.read())
    except OSError as error:
        raise DataError(f"cannot read the model {path}: {error.strerror}") from error
    damaged = f"{path} is damaged: {{}}; restore it from a copy, or train again"
    if zlib.crc32(body[:-4], zlib.crc32(first + header)).to_bytes(4, "little") != body[-4:]:
        raise DataError(damaged.format("its checksum does not match"))
    try:
        described = json.loads(header)
        if isinstance(described["method"], str) and described["method"] not in METHODS:
            raise _UnknownMethod(
                f"{path} uses the method {described['method']!r}, which is unknown here; upgrade classwise"
            )
        content = _with_arrays(described, body[:-4])
        return _model(upgraded(content) if int(version[1]) == 1 else content)
    except _UnknownMethod:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise DataError(damaged.format("its parts do not fit together")) from error


class _UnknownMethod(DataError):
    pass


def _with_arrays(header: dict[str, Any], body: memoryview) -> dict[str, Any]:
    """The header, with each array in the place of its description. They follow one another in that order."""

    def filled(value: Any) -> Any:
        nonlocal body
        if not isinstance(value, dict):
            return value
        if "shape" not in value:
            return {key: filled(item) for key, item in value.items()}
        if value["dtype"] not in _DTYPES or min(value["shape"], default=0) < 0:
            raise ValueError
        array = np.frombuffer(body, value["dtype"], math.prod(value["shape"])).reshape(value["shape"])
        body = body[array.nbytes :]
        if not np.isfinite(array).all():
            raise ValueError
        return array.astype(array.dtype.newbyteorder("="))

    content = header | {
        name: filled(header[name]) for name in ("counts", "rule", "profile", "domain") if name in header
    }
    if len(body):
        raise ValueError
    return content


def _model(content: dict[str, Any]) -> Model:
    dtype = np.dtype(str(content["classes"]["dtype"]))
    if dtype.kind == "U" or dtype.itemsize > 8:  # The values alone then say how much room they take.
        classes = np.array(content["classes"]["values"], str if dtype.kind == "U" else None)
    else:
        classes = np.array(content["classes"]["values"], dtype)
    model = Model(
        content["method"],
        method_named(content["method"], **content["options"]).options(),
        classes,
        content["counts"],
        _typed(content["rule"], Rule),
        _recipe(content["recipe"]),
        dict(content["chosen"]),
        tuple(map(str, content["notes"])),
        content["profile"],
        Footprint.of_text(content["trained_rows"]),
        Footprint.of_text(content["trained_areas"]),
        content["domain"] and Domain(**content["domain"]),
    )
    is_sound = (
        classes.shape == (len(set(classes.tolist())),)
        and len(classes) > 0
        and has_shape(model.counts, np.int64, len(classes))
        and model.profile.shape in ((4, 0), (4, model.n_features))
        and (model.domain is None or model.domain.is_sound(model.n_features))
        and model.rule.is_sound(model.n_features, len(classes))
    )
    if not is_sound:
        raise ValueError
    return model


def _typed(value: Any, kind: Any) -> Any:
    if kind in (int, float):
        return kind(value)
    if issubclass(kind, Rule):
        rule = Rule.kinds[value["rule"]]
        value = rule(**{item.name: _typed(value["fields"][item.name], item.type) for item in fields(rule)})
    if not isinstance(value, kind):
        raise ValueError
    return value


def _recipe(stored: dict[str, Any]) -> Recipe:
    inputs = tuple(
        Input(
            str(item["name"]),
            bool(item["is_named"]),
            None if item["role"] is None else str(item["role"]),
            None if item["wavelength"] is None else float(item["wavelength"]),
            None if item["date"] is None else str(item["date"]),
            None if item["category"] is None else int(item["category"]),
        )
        for item in stored["inputs"]
    )
    recipe = Recipe(
        int(stored["n_inputs"]),
        inputs,
        tuple(map(str, stored["features"])),
        tuple((str(name), int(size)) for name, size in stored["context"]),
        None if stored["label_name"] is None else str(stored["label_name"]),
        int(stored["index_base"]),
        None if stored["timeline"] is None else Timeline.checked(*stored["timeline"]),
        tuple((int(code), str(name)) for code, name in stored["legend"]),
        None if stored["min_area"] is None else area(stored["min_area"]),
    )
    for date in filter(None, (item.date for item in inputs)):
        moment_of(date)
    is_sound = (
        0 < recipe.n_inputs <= limits.FEATURES
        and len(inputs) in (0, recipe.n_inputs)
        and recipe.index_base in (0, 1)
        and len(recipe.context_stages) == len(dict(recipe.context))
    )
    if not is_sound:
        raise ValueError
    return recipe
