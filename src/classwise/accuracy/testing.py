"""Scoring a model on data that its user set apart, and finding out whether it really was."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from classwise.accuracy.measures import Scores
from classwise.core.errors import DataError, listing, warn
from classwise.methods.model import Model, Prediction
from classwise.methods.screening import scan
from classwise.samples import Samples
from classwise.samples.footprint import NEARLY_ALL
from classwise.samples.labels import label_key

TRAINING_FIT = "training fit"


def score_batches(
    model: Model,
    batches: Iterable[tuple[Samples, Prediction]],
    source: str,
    basis: str | None = None,
    area_keys: np.ndarray | None = None,
) -> Scores:
    """Without a `basis`, it is a test set unless its rows, or its areas with their pixels, were trained on."""
    scores, matches = Scores.empty("", model.classes), np.zeros(4, np.uint64)
    for batch, prediction in batches:
        scores += Scores.of("", model.classes, batch.labels_or_blanks, prediction)
        if basis is None and model.trained_rows.rows:
            matches += model.trained_rows.matches(row_keys(batch, model))
    if scores.n:
        check_labels(scores.classes, model.classes, source, "model")
    overlap = model.trained_rows.overlap(matches)
    if area_keys is not None and model.trained_rows.overlap(matches, allow_for_repeats=False):
        overlap = max(overlap, model.trained_areas.overlap(model.trained_areas.matches(area_keys), False))
    return replace(scores, basis=basis or with_overlap("test set", overlap, source))


def after_context(scores: Scores, model: Model) -> Scores:
    words = model.recipe.context_words
    return replace(scores, basis=f"{scores.basis}, after {words}") if words else scores


def row_keys(samples: Samples, model: Model) -> np.ndarray:
    """The hashes of those rows that the model could have been trained on."""
    keys = scan(replace(samples, index_base=model.recipe.index_base)).keys
    return keys[(samples.labels_or_blanks.codes >= 0) & samples.complete_rows()]


def with_overlap(basis: str, overlap: float, source: str) -> str:
    """The basis of scores on data of which that share was trained on."""
    if not overlap:
        return basis
    part = "all" if overlap > NEARLY_ALL else f"about {overlap:.0%}"
    warn(f"{part} of {source} was trained on, so its scores are higher than new data would get")
    return TRAINING_FIT if overlap > NEARLY_ALL else f"{part} {TRAINING_FIT}"


def check_labels(found: np.ndarray, known: np.ndarray, source: str, owner: str) -> None:
    """`found` are the `known` classes and then any others. Those count as errors, so a mere slip must not pass."""
    unknown = found[len(known) :].tolist()
    if not unknown:
        return
    from difflib import get_close_matches

    spellings = {label_key(name): name for name in known.tolist() if isinstance(name, str)}
    for name in unknown:
        near = get_close_matches(label_key(name), spellings, 1, 0.8)
        if near and not any(char.isdigit() for char in f"{name}{near[0]}"):
            raise DataError(
                f"{source} has the label {name!r}, which looks like a slip for the {owner}'s {spellings[near[0]]!r}; "
                "spell them alike or, if it is another class, rename it to be less like that one"
            )
    warn(
        f"{source} has the class {listing(unknown)}, which the {owner} lacks, so those count as errors; "
        f"it has {listing(known)}"
    )
