"""What the boosted methods share: a canonical order of the classes, and early stopping."""

from typing import Any, Protocol

import numpy as np

from classwise.core.options import number, option
from classwise.samples import Samples
from classwise.samples.splits import tuning_splits

MOST_ROUNDS = 2000
_FEWEST_HELD_OUT = 20  # Fewer say more about chance than about the fit.
_FEW_ROUNDS = 30


def rounds_option() -> Any:
    text = "Rounds of boosting; auto stops once a held-out tenth of the data no longer gains."
    return option("auto", number(1, 100_000, whole=True, also=("auto",)), "N", text)


def learning_rate_option(default: float) -> Any:
    return option(default, number(0, 2), "RATE", "The share of each round's step that is kept.")


class Booster(Protocol):
    def hold_out(self, rows: np.ndarray) -> None:
        """From now on, learn from all rows but these."""

    def advance(self) -> float:
        """Add a round, and return the weighted log loss of the held-out rows."""

    def rewind(self, rounds: int) -> None:
        """Keep only the first rounds."""


def boost(booster: Booster, samples: Samples, rounds: int | str, seed: int, fewest: int = 0) -> dict[str, int]:
    """Run the rounds. Stopping early, it then goes back to the best and lets the held-out rows teach a fifth more."""
    held = np.concatenate([np.empty(0, int), *(held for _, held in tuning_splits(samples, 10, 1, seed))])
    best, further = 0, _FEW_ROUNDS if rounds == "auto" else int(rounds)
    if rounds == "auto" and len(held) >= _FEWEST_HELD_OUT:
        booster.hold_out(held)
        least = np.inf
        for done in range(1, MOST_ROUNDS + 1):
            if (loss := booster.advance()) < 0.999 * least - 1e-5 * len(held):
                least, best = loss, done
            if done > best + 20 + best // 10:
                break
        booster.rewind(best)
        further = max(5 + best // 5, fewest - best)
    booster.hold_out(held[:0])
    for _ in range(further):
        booster.advance()
    return {"rounds": best + further} if rounds == "auto" else {}
