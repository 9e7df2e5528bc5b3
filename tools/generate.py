"""Writes what follows from the declared options: the jobs' type stub, the page of options and QGIS's forms.

Run `python -m tools.generate` after changing an option or a job's signature. A test checks that all are up to date.
"""

import inspect
import re
import textwrap
from pathlib import Path

from classwise import jobs
from classwise.cli.commands import COMMANDS
from classwise.core.options import EVERYDAY, flag
from tools.forms import forms

ROOT = Path(__file__).parents[1]
NOTICE = "Generated from the declared options by `python -m tools.generate`."


def stub():
    functions = "\n".join(_function(getattr(jobs, name)) for name in jobs.__all__)
    functions = functions.replace("'Classifier'", "classwise.estimators.Classifier")
    dotted = sorted(set(re.findall(r"\b((?:classwise|collections|numpy|os)[\w.]*)\.([A-Z]\w+|ndarray)", functions)))
    for module, name in dotted:
        functions = functions.replace(f"{module}.{name}", name)
    imports = "".join(f"from {module} import {name}\n" for module, name in [*dotted, ("typing", "Any")])
    return f"# {NOTICE}\n\n{imports}\n{functions}"


def _function(function):
    signature, lines = inspect.signature(function), []
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "    *,\n" not in lines:
            lines.append("    *,\n")
        default = "" if parameter.default is parameter.empty else " = ..."
        lines.append(f"    {parameter.name}: {_type(parameter.annotation)}{default},\n")
    summary = inspect.getdoc(function).partition("\n")[0]
    return (
        f'def {function.__name__}(\n{"".join(lines)}) -> {_type(signature.return_annotation)}:\n    """{summary}"""\n'
    )


def _type(annotation):
    return inspect.formatannotation(annotation).replace("typing.", "")


def page():
    options, users = {}, {}
    for command in (own for commands in COMMANDS.values() for own in commands):
        for item in getattr(command, "options", {}).values():
            if item.name not in ("output", "labels"):
                options.setdefault((item.name, item.help, item.default), item)
                users.setdefault((item.name, item.help, item.default), []).append(command.name)
    tables = {EVERYDAY: []}
    for key, item in options.items():
        spelt = f"`{item.name}`, in Python only"
        if item.metavar is not None:
            negation = [flag(f"no_{item.name}")] if item.is_switch and item.default is None else []
            flags = [f"{flag(item.name)} {item.metavar}".strip(), *item.aliases, *negation]
            spelt = ", ".join(f"`{own}`" for own in flags)
        default = "" if item.default in (None, (), False) else f" The default is {item.default}."
        row = [spelt, item.help + default, ", ".join(users[key])]
        tables.setdefault(item.heading, []).append(
            "| " + " | ".join(cell.replace("|", " or ") for cell in row) + " |\n"
        )
    intro = (
        "Each flag is also a keyword of the command's Python function, with underscores for hyphens; only `--report`, "
        "`--each` and those under Running are not. A flag that takes a list may repeat, and the lists add up. "
        "An option that can have no effect on the input is an error. For `--labels` and `-o`, see each `--help`."
    )
    head = "| Flag | Meaning | Commands |\n|---|---|---|\n"
    body = "".join(f"\n## {heading}\n\n{head}{''.join(rows)}" for heading, rows in tables.items())
    return f"<!-- {NOTICE} -->\n# Options\n\n{textwrap.fill(intro, 120)}\n{body}"


FILES = {
    ROOT / "src/classwise/jobs/__init__.pyi": stub,
    ROOT / "docs/options.md": page,
    ROOT / "qgis_plugin/classwise_qgis/forms.json": forms,
}

if __name__ == "__main__":
    for path, generate in FILES.items():
        path.write_bytes(generate().encode())
