"""How data becomes a model's features: the inputs that it wants, their binding to a source, and its stages."""

from classwise.recipe.binding import bind, identify
from classwise.recipe.inputs import Input
from classwise.recipe.recipe import Recipe

__all__ = ["Input", "Recipe", "bind", "identify"]
