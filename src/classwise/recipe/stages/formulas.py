"""Arithmetic on bands. A formula is parsed, and never executed."""

import ast
from collections.abc import Iterator, Sequence

import numpy as np

from classwise.core import limits
from classwise.core.errors import DataError, OptionError
from classwise.kernels import formulas as kernel
from classwise.recipe.inputs import Input
from classwise.recipe.stages.feature import Canvas, Feature, places_of

INDICES = {
    "ndvi": "(nir - red) / (nir + red)",
    "gndvi": "(nir - green) / (nir + green)",
    "evi": "2.5 * (nir - red) / (nir + 6 * red - 7.5 * blue + 1)",
    "savi": "1.5 * (nir - red) / (nir + red + 0.5)",
    "ndwi": "(green - nir) / (green + nir)",
    "mndwi": "(green - swir1) / (green + swir1)",
    "ndmi": "(nir - swir1) / (nir + swir1)",
    "ndbi": "(swir1 - nir) / (swir1 + nir)",
    "nbr": "(nir - swir2) / (nir + swir2)",
    "nbr2": "(swir1 - swir2) / (swir1 + swir2)",
    "ndsi": "(green - swir1) / (green + swir1)",
    "ndre": "(nir - rededge1) / (nir + rededge1)",
    "bsi": "(swir1 + red - nir - blue) / (swir1 + red + nir + blue)",
    "msavi": "nir + 0.5 - sqrt((nir + 0.5) ** 2 - 2 * (nir - red))",
}
_OF_REFLECTANCE = ("evi", "savi", "msavi")  # Their constants mean nothing in other units.
_OPERATORS = {ast.Add: kernel.ADD, ast.Sub: kernel.SUBTRACT, ast.Mult: kernel.MULTIPLY, ast.Div: kernel.DIVIDE}
_FUNCTIONS = {("sqrt", 1): kernel.ROOT, ("abs", 1): kernel.ABSOLUTE, ("min", 2): kernel.LEAST, ("max", 2): kernel.MOST}
_HIGHEST_POWER = 16

type Step = tuple[int, float | str]  # With a band's name or a number.


def index(name: str, argument: str, bands: Sequence[Input], _: Sequence[Input]) -> Formula:
    if argument:
        raise OptionError(f"{name} takes nothing after a colon; for other bands write a formula, as in x=(B5-B4)/B4")
    return (ReflectanceIndex if name in _OF_REFLECTANCE else Formula)(name, INDICES[name], bands)


class Formula(Feature):
    """Over a series, it is worked out for each date."""

    def __init__(self, name: str, text: str, inputs: Sequence[Input]) -> None:
        if len(text) > limits.FORMULA_CHARACTERS:
            raise OptionError(f"the formula of {name} is past the limit of {limits.FORMULA_CHARACTERS} characters")
        try:
            if not name:
                raise SyntaxError
            steps = list(_steps(ast.parse(text.strip().replace("^", "**"), mode="eval").body))
        except SyntaxError, OverflowError, ValueError, MemoryError:
            raise OptionError(
                f"cannot use {name}={text}: a formula is a name, =, and bands and numbers with + - * /, brackets, "
                "sqrt, abs, min, max and whole or half powers, as in ratio=nir/red"
            ) from None
        places = {band: places_of(band, inputs, name) for _, band in steps if isinstance(band, str)}
        timelines = {tuple(own) for own in places.values() if None not in own}
        if len(timelines) > 1:
            raise DataError(f"the bands of {name} have other dates than each other; put them on one with --period")
        self.programs, self.outputs = [], []
        for date in next(iter(timelines), (None,)):
            where = {band: own.get(date, own.get(None)) for band, own in places.items()}
            operands = [where[operand] if isinstance(operand, str) else operand for _, operand in steps]
            self.programs.append(kernel.Program(np.array([step for step, _ in steps]), np.array(operands, float)))
            self.outputs.append(Input(name).on(date) if date else Input(name))

    def compute(self, canvas: Canvas, out: np.ndarray) -> None:
        for program, plane in zip(self.programs, out, strict=True):
            program.run(canvas.planes, canvas.block.coding, plane.reshape(-1))


class ReflectanceIndex(Formula):
    def __init__(self, name: str, text: str, inputs: Sequence[Input]) -> None:
        super().__init__(name, text, inputs)
        self.name, self.nir = name, next(iter(places_of("nir", inputs, name).values()))

    def compute(self, canvas: Canvas, out: np.ndarray) -> None:
        some = canvas.block[::7, ::7].band(self.nir)
        some = some[np.isfinite(some)]
        if len(some) and (typical := np.median(some)) > 10:
            raise DataError(
                f"{self.name} needs reflectance from 0 to 1, but nir is about {typical:,.0f}; give the product's "
                "metadata file or --band-scale, or use a ratio such as ndvi"
            )
        super().compute(canvas, out)


def _steps(node: ast.expr) -> Iterator[Step]:
    """Operands first, and then what is done with them."""
    if isinstance(node, ast.Name):
        yield kernel.BAND, node.id
    elif isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        yield kernel.NUMBER, float(node.value)
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
        yield from _steps(node.operand)
        if isinstance(node.op, ast.USub):
            yield kernel.NEGATE, 0
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
        yield from _power(node.left, ast.literal_eval(node.right))
    elif isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        yield from _steps(node.left)
        yield from _steps(node.right)
        yield _OPERATORS[type(node.op)], 0
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
        if (node.func.id.lower(), len(node.args)) not in _FUNCTIONS:
            raise SyntaxError
        for argument in node.args:
            yield from _steps(argument)
        yield _FUNCTIONS[node.func.id.lower(), len(node.args)], 0
    else:
        raise SyntaxError


def _power(base: ast.expr, exponent: object) -> Iterator[Step]:
    if not isinstance(exponent, int | float) or abs(exponent) > _HIGHEST_POWER or exponent % 0.5:
        raise SyntaxError
    if exponent < 0:
        yield kernel.NUMBER, 1
    yield from _steps(base)
    if exponent % 1:
        yield kernel.ROOT, 0
    yield kernel.POWER, abs(2 * exponent if exponent % 1 else exponent)
    if exponent < 0:
        yield kernel.DIVIDE, 0
