"""What was tried, what spatial context brought, and which features matter."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from classwise.accuracy.measures import Scores
from classwise.methods.model import Model
from classwise.report.sections import SHARE, TEXT, Column, Heading, Picture, Remark, Section, Table

if TYPE_CHECKING:
    from classwise.accuracy.importance import Importance
    from classwise.accuracy.search import Choice, Search


def choice_remark(search: Search) -> Remark:
    choice = search.choice
    features = f" --features {','.join(choice.features)}" if choice.features else ""
    smoothing = f" --smooth {choice.smooth}" if choice.smooth > 1 else ""
    return Remark(
        f"Chosen by validation, of {len(search.trials)} trials: --method {choice.method}{features}{smoothing}"
    )


def search_sections(search: Search) -> Iterator[Section]:
    def tried(step: str, choice: Choice) -> str:
        smoothing = f"{choice.smooth} x {choice.smooth}" if choice.smooth > 1 else "none"
        return {"features": ",".join(choice.features) or "none", "method": choice.method, "smoothing": smoothing}[step]

    trials = search.trials
    columns: list[Column] = [
        ("Choosing", TEXT, [trial.step for trial in trials]),
        ("Tried", TEXT, [tried(step, choice) for choice, _, step in trials]),
        ("Accuracy", SHARE, [trial.scores.accuracy for trial in trials]),
        ("Mean F score", SHARE, [trial.scores.overall()["mean_f_score"] for trial in trials]),
        ("", TEXT, ["chosen" if tried(step, own) == tried(step, search.choice) else "" for own, _, step in trials]),
    ]
    notes = ["The choice goes by the mean of the two scores. Of near equals, the simpler wins."]
    yield Heading("What was tried")
    yield choice_remark(search)
    yield Table.of("Tried, in this order", columns, notes)


def search_data(search: Search) -> dict[str, Any]:
    trials = [
        {
            "step": step,
            **choice._asdict(),
            "accuracy": scores.accuracy,
            "mean_f_score": scores.overall()["mean_f_score"],
        }
        for choice, scores, step in search.trials
    ]
    return {"chosen": search.choice._asdict(), "trials": trials}


def context_remark(without: Scores, validation: Scores, model: Model) -> Remark:
    if np.array_equal(without.cells, validation.cells):
        return Remark(f"The scores are the same without {model.recipe.context_words}.")
    f_scores = [scores.overall()["mean_f_score"] for scores in (without, validation)]
    return Remark(
        f"Without {model.recipe.context_words}, the accuracy is {without.accuracy:.1%} in place of "
        f"{validation.accuracy:.1%}, and the mean F score {f_scores[0]:.1%} in place of {f_scores[1]:.1%}."
    )


def importance_sections(importance: Importance) -> Iterator[Section]:
    caption = "The held-out accuracy that is lost when it is shuffled. Features that repeat each other all look small."
    yield Heading("Importance")
    yield Picture("importance", caption, lambda figures: figures.importance(importance))
    for noun, losses in zip(("Feature", "Band", "Date"), importance, strict=True):
        if order := sorted(losses, key=lambda name: -losses[name]):
            columns: list[Column] = [(noun, TEXT, order), ("Accuracy lost", SHARE, [losses[name] for name in order])]
            yield Table.of(f"Importance of each {noun.lower()}", columns, is_folded=True)


def importance_data(importance: Importance) -> dict[str, Any]:
    grouped = {"importance_by_band": importance.bands, "importance_by_date": importance.dates}
    return {"importance": importance.features} | {key: losses for key, losses in grouped.items() if losses}
