"""Describes each command's options for the QGIS plug-in, which draws its forms from that."""

import json

from classwise.cli.group import classwise
from classwise.core.options import EVERYDAY, flag
from classwise.methods.registry import METHODS
from classwise.options.reading import TableOptions

ALGORITHMS = ("map", "train", "predict", "compare", "clean", "change", "cluster", "suggest", "sample", "assess")
# The plug-in sets the first few itself. The others are for tables and clusters, or change what the output is.
_LEFT_OUT = {"json", "verbose", "report", "layer", "each", "objects", "neighbors", "scheduler"}
_LEFT_OUT |= {item.name for item in TableOptions.declared()} - {"field"}
_IN_FRONT = {"mask", "majority", "min_area"}
_OUTPUT_KINDS = {"train": "model", "suggest": "points", "sample": "points"}
_FILE_KINDS = {"save_model": "model", "figure": "figure"}
_INPUT_KINDS = {"mask": "layers", "grid": "raster"}


def _kind(command, item):
    if item.name == "output":
        return f"{_OUTPUT_KINDS.get(command, 'map')} output"
    if item.is_input:
        return _INPUT_KINDS.get(item.name, "shapes")
    if item.metavar == "FILE":
        return f"{_FILE_KINDS.get(item.name, 'raster')} output"
    if item.metavar == "":
        return "switch"
    return "field" if item.name == "field" else "choice" if _choices(item) else "text"


def _choices(item):
    return [*METHODS, "auto"] if item.name == "method" else list(getattr(item.parse, "choices", ()))


def _form(name):
    command = classwise.commands[name]
    options = [
        {
            "name": item.name,
            "flag": flag(item.name),
            "kind": _kind(name, item),
            "help": item.help,
            "default": None if item.default in (None, (), False) else str(item.default),
            "choices": _choices(item),
            "required": item.name in command.required,
            "everyday": item.heading == EVERYDAY or item.name in _IN_FRONT,
        }
        for item in command.options.values()
        if item.name not in _LEFT_OUT and item.metavar is not None
    ]
    arguments = [argument.name.replace("data", "image") for argument in command.arguments]
    return {"summary": command.get_short_help_str(200), "arguments": arguments, "options": options}


def forms():
    """With a line for each option."""
    text = json.dumps({name: _form(name) for name in ALGORITHMS})
    return text.replace('{"name": ', '\n  {"name": ').replace("}]}, ", "}]},\n") + "\n"
