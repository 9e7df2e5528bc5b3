"""From the content of a model file in format 1 to that of today's format."""

from itertools import pairwise
from typing import Any

import numpy as np

from classwise.core.names import distinct_names, is_generic
from classwise.kernels.trees.nodes import Nodes
from classwise.methods.trees.ensemble import Tree, Votes
from classwise.recipe import Input

_RENAMED_FIELDS = {
    "scores": {"firsts": "starts"},
    "step-tables": {"firsts": "starts"},
    "pair-supports": {"firsts": "class_starts", "shares": "coefficients"},
}


def upgraded(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew its features only by name, and nothing of the rows that it was trained on."""
    inputs = [Input.called(name) for name in distinct_names(content["feature_names"] or ())]
    if content["profile"].size:  # Only images had a profile, and their generic names say nothing.
        inputs = [item._replace(is_named=not is_generic(item.name)) for item in inputs]
    recipe = {
        "n_inputs": content["n_features"],
        "inputs": [item._asdict() for item in inputs],
        "features": [],
        "context": [],
        "label_name": content["label_name"],
        "index_base": content["index_base"],
        "timeline": None,
        "legend": [],
        "min_area": None,
    }
    unknown = {"trained_rows": "", "trained_areas": "", "domain": None}
    return content | unknown | {"recipe": recipe, "rule": _rule(content["rule"])}


def _rule(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["rule"] == "trees":
        return {"rule": Votes.kind, "fields": _forest(**stored["fields"]).__getstate__()}
    renamed = _RENAMED_FIELDS.get(stored["rule"], {})
    fields = {
        renamed.get(name, name): _rule(value) if isinstance(value, dict) else value
        for name, value in stored["fields"].items()
    }
    return {"rule": stored["rule"], "fields": fields}


def _forest(order: np.ndarray, width: int, **arrays: np.ndarray) -> Votes:
    """Nodes were numbered across all trees, and each had its own span of shares."""
    starts, trees = arrays["starts"].astype(np.int64), []
    if (np.diff(starts, prepend=0, append=len(arrays["shares"])) < 0).any():  # They size arrays below.
        raise ValueError
    for root, end in pairwise([*arrays["roots"].tolist(), len(arrays["lefts"])]):
        lefts = np.maximum(arrays["lefts"][root:end], root) - root
        nodes = Nodes(arrays["features"][root:end], arrays["thresholds"][root:end], lefts)
        span, sizes = slice(starts[root], starts[end]), np.diff(starts[root : end + 1])
        trees.append(Tree.of_shares(nodes, sizes, arrays["classes"][span], arrays["shares"][span], len(order)))
    return Votes.of_plain_trees(trees, order, width)
