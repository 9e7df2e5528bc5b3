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
from classwise.methods.model import Model, Rule, has_shape
from classwise.methods.registry import METHODS, method_named

VERSION = 1
MAGIC = b"classwise model "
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
    header["classes"] = {"dtype": model.classes.dtype.str, "values": model.classes.tolist()}
    text = json.dumps(header, allow_nan=False, default=str)
    parts: list[Any] = [b"%b%d\n%b\n" % (MAGIC, VERSION, text.encode()), *(array.data for array in arrays)]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return [*parts, checksum.to_bytes(4, "little")]


def is_model_file(path: PathLike) -> bool:
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def read_model(path: PathLike) -> Model:
    try:
        with Path(path).open("rb") as file:
            first = file.readline(64)
            if not (version := re.fullmatch(MAGIC + rb"(\d+)\r?\n", first)):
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
            raise DataError(f"{path} uses the method {described['method']!r}, which is unknown here; upgrade classwise")
        return _decoded(described, body[:-4])
    except DataError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise DataError(damaged.format("its parts do not fit together")) from error


def _decoded(header: dict[str, Any], body: memoryview) -> Model:
    def build(value: Any, kind: Any = np.ndarray) -> Any:
        nonlocal body
        if kind in (int, float):
            return kind(value)
        if issubclass(kind, Rule):
            if not issubclass(rule := Rule.kinds[value["rule"]], kind):
                raise ValueError
            return rule(**{item.name: build(value["fields"][item.name], item.type) for item in fields(rule)})
        if value["dtype"] not in _DTYPES or min(value["shape"], default=0) < 0:
            raise ValueError
        array = np.frombuffer(body, value["dtype"], math.prod(value["shape"])).reshape(value["shape"])
        body = body[array.nbytes :]
        if not np.isfinite(array).all():
            raise ValueError
        return array.astype(array.dtype.newbyteorder("="))

    counts, rule, profile = build(header["counts"]), build(header["rule"], Rule), build(header["profile"])
    dtype = np.dtype(str(header["classes"]["dtype"]))
    classes = np.array(
        header["classes"]["values"], str if dtype.kind == "U" else dtype if dtype.itemsize <= 8 else None
    )
    names, label, width = header["feature_names"], header["label_name"], int(header["n_features"])
    model = Model(
        header["method"],
        method_named(header["method"], **header["options"]).options(),
        classes,
        counts,
        rule,
        width,
        None if names is None else tuple(map(str, names)),
        None if label is None else str(label),
        int(header["index_base"]),
        dict(header["chosen"]),
        tuple(map(str, header["notes"])),
        profile,
    )
    sound = (
        not len(body)
        and 0 < width <= limits.FEATURES
        and classes.shape == (len(set(classes.tolist())),)
        and len(classes) > 0
        and has_shape(counts, np.int64, len(classes))
        and profile.shape in ((4, 0), (4, width))
        and (names is None or len(names) == width)
        and model.index_base in (0, 1)
        and rule.is_sound(width, len(classes))
    )
    if not sound:
        raise ValueError
    return model
