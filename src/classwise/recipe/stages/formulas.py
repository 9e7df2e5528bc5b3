"""Arithmetic on bands. A formula is parsed, and never executed."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from classwise.core import limits
from classwise.core.errors import DataError, OptionError, listing
from classwise.recipe.inputs import Catalogue, Input
from classwise.recipe.stages.block import Block

# EVI and SAVI take reflectance from 0 to 1.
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
}


def _divide(numerator: Any, denominator: Any) -> Any:
    """Division by zero gives 0, so that a dark pixel makes no hole in a map."""
    return numerator / np.where(denominator == 0, np.inf, denominator)


_OPERATIONS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: _divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}

Term = int | float | tuple[Any, ...]  # A band's position, a constant, or an operation and its operands.


def index(name: str, argument: str, inputs: Sequence[Input]) -> "Formula":
    if argument:
        raise OptionError(f"{name} takes nothing after a colon; for other bands write a formula, as in x=(B5-B4)/B4")
    return Formula(name, INDICES[name], inputs)


class Formula:
    halo = 0

    def __init__(self, name: str, text: str, inputs: Sequence[Input]) -> None:
        self.names, self._catalogue = [name], Catalogue(inputs)
        if len(text) > limits.FORMULA_CHARACTERS:
            raise OptionError(f"the formula of {name} is past the limit of {limits.FORMULA_CHARACTERS} characters")
        try:
            if not name:
                raise SyntaxError
            self._term = self._parsed(ast.parse(text.strip(), mode="eval").body)
        except (SyntaxError, OverflowError):
            raise OptionError(
                f"cannot use {name}={text}: a formula is a name, =, and bands and numbers joined by + - * / ** "
                "and brackets, as in ratio=nir/red"
            ) from None

    def compute(self, block: Block) -> list[np.ndarray]:
        with np.errstate(all="ignore"):
            return [np.broadcast_to(_value(self._term, block), block.shape)]

    def _parsed(self, node: ast.expr) -> Term:
        if isinstance(node, ast.Name):
            return self._band(node.id)
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            return float(node.value)
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATIONS:
            return _OPERATIONS[type(node.op)], self._parsed(node.left), self._parsed(node.right)
        if isinstance(node, ast.UnaryOp) and type(node.op) in _OPERATIONS:
            return _OPERATIONS[type(node.op)], self._parsed(node.operand)
        raise SyntaxError

    def _band(self, name: str) -> int:
        position = self._catalogue.find(Input.called(name))
        if position is None:
            raise DataError(
                f"{self.names[0]} needs the band {name}, but there are only {listing(self._catalogue.inputs)}; "
                "write a formula with those names"
            )
        return position


def _value(term: Term, block: Block) -> Any:
    if isinstance(term, tuple):
        operation, *operands = term
        return operation(*(_value(operand, block) for operand in operands))
    return block.band(term) if isinstance(term, int) else term
