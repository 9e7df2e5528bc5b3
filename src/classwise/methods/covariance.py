"""Class covariances: the textbook ones where they are sound, else shrunk by an amount chosen on held-out data.

A shrunk covariance is (1 - amount) * own + amount * target, with one target for all classes: either the pooled
covariance, which suits correlated bands and mixed units, or a sphere, which suits features in one unit.
"""

from typing import NamedTuple

import numpy as np

from classwise.core.errors import DataError, listing
from classwise.core.threads import run_all
from classwise.methods.method import Summary
from classwise.methods.moments import Moments, diagonals
from classwise.methods.score_rule import ScoreRule
from classwise.methods.tuning import brier_losses
from classwise.samples import Samples
from classwise.samples.splits import capped, tuning_splits

SAMPLES_A_FEATURE = 10
_REDUNDANT = 1e-9  # A feature with less than this share of its variance to itself repeats the others.
_AMOUNTS = (1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.4, 0.7, 0.95)
_HELD_OUT_ROWS = 2000


class Shrinkage(NamedTuple):
    target: str  # "pooled" or "sphere"
    amount: float


def class_covariances(
    summary: Summary, penalties: np.ndarray, shared: bool, amount: float | str
) -> tuple[np.ndarray, tuple[str, ...]]:
    """One covariance a class, or a single `shared` one, and a note if they had to be shrunk."""
    if amount not in ("auto", 0):
        return shrunk(summary.moments, Shrinkage("pooled", float(amount)), shared), ()
    plain = _textbook(summary.moments, shared)
    features = summary.moments.means.shape[1] if summary.moments.is_full else 1
    if amount == 0:
        if faults := _faults(summary, plain, shared, features + 1):
            raise DataError(f"{'; '.join(faults)}; the textbook covariance is singular, so use --shrinkage auto")
        return plain, ()
    faults = _faults(summary, plain, shared, SAMPLES_A_FEATURE * features)
    if not faults:
        return plain, ()
    choice = choose_shrinkage(summary.reserve(), summary.moments.is_full, penalties, shared)
    target = "a sphere" if choice.target == "sphere" else "its diagonal" if shared else "the pooled covariance"
    remedy = f"covariances are shrunk {100 * choice.amount:g}% toward {target}"
    return shrunk(summary.moments, choice, shared), ("; ".join([*faults, f"so {remedy}"]),)


def separable_covariances(moments: Moments) -> np.ndarray:
    """Invertible covariances without any tuning, for describing classes: the textbook ones where those are sound."""
    plain = _textbook(moments, shared=False)
    sound = all(
        count > len(own) + 1 and not singularity(own, count) for own, count in zip(plain, moments.counts, strict=True)
    )
    return plain if sound else shrunk(moments, Shrinkage("pooled", 0.5))


def shrunk(moments: Moments, shrinkage: Shrinkage, shared: bool = False) -> np.ndarray:
    variances = pooled_variances(moments)
    target = np.full_like(variances, variances.mean()) if shrinkage.target == "sphere" else variances
    covariances = _textbook(moments, shared)
    covariances *= 1 - shrinkage.amount
    if shrinkage.target == "pooled" and moments.is_full and not shared:
        # The pooled covariance needs a ridge of its own where all classes together are thin or singular.
        ridge = 1e-6 + 0.1 * min(1, len(variances) / moments.counts.sum()) ** 2
        pooled = _textbook(moments, shared=True)
        covariances += shrinkage.amount * pooled
        target = np.where(diagonals(pooled)[0] > 0, ridge * variances, variances)
    diagonals(covariances)[:] += shrinkage.amount * target
    if not shared:
        covariances[moments.counts < 2] /= shrinkage.amount  # A lone sample has no spread, so it borrows the target's.
    return covariances


def pooled_variances(moments: Moments) -> np.ndarray:
    """Each feature's variance within classes. Where that is 0, a positive stand-in that follows the data's units."""
    within = moments.squares.sum(axis=0) / max(moments.counts.sum() - len(moments.counts), 1)
    variances = np.where(within > 0, within, 0.01 * np.ptp(moments.means, axis=0) ** 2)
    positive = variances[variances > 0]
    return np.where(variances > 0, variances, np.median(positive) if len(positive) else (moments.means**2).max() or 1)


def _textbook(moments: Moments, shared: bool) -> np.ndarray:
    if shared:
        return moments.scatters.sum(axis=0, keepdims=True) / max(moments.counts.sum() - len(moments.counts), 1)
    return moments.scatters / np.maximum(moments.counts - 1, 1).reshape(-1, *[1] * (moments.scatters.ndim - 1))


def _faults(summary: Summary, covariances: np.ndarray, shared: bool, needed: int) -> list[str]:
    """Why each covariance cannot be used as it is, if it cannot."""
    moments = summary.moments
    counts = [moments.counts.sum()] if shared else moments.counts
    singular: dict[tuple[int, str], list[object]] = {}
    thin = []
    for name, count, covariance in zip(summary.classes.tolist(), counts, covariances, strict=False):
        if cause := singularity(covariance, count):
            singular.setdefault(cause, []).append(name)
        elif count < needed:
            thin.append((name, round(count)))

    def owner(names: list[object]) -> str:
        return "the training data" if shared else f"{'class' if len(names) == 1 else 'classes'} {listing(names, 6)}"

    faults = [
        f"{summary.reserve().feature_name(at)} {how} in {owner(names)}"
        for (at, how), names in list(singular.items())[:3]
    ]
    if thin:
        names, sizes = map(list, zip(*thin, strict=True))
        have = f"has only {sizes[0]:,}" if len(names) == 1 else f"have at most {max(sizes):,}"
        faults.append(f"{owner(names)} {have} samples, where {needed:,} are needed")
    return faults


def singularity(covariance: np.ndarray, count: float, redundant: float = _REDUNDANT) -> tuple[int, str] | None:
    """The first feature that makes a covariance singular, and how, unless too few samples are the cause."""
    variances = diagonals(covariance[None])[0]
    if count > 1 and variances.min() <= 0:
        return int(variances.argmin()), "is constant"
    if covariance.ndim == 1 or count <= len(variances):
        return None
    correlations = covariance / np.outer(variances**0.5, variances**0.5) + _REDUNDANT / 100 * np.eye(len(variances))
    repeats = np.flatnonzero(np.diag(np.linalg.cholesky(correlations)) ** 2 < redundant)
    return (int(repeats[0]), "is redundant (collinear with earlier features)") if len(repeats) else None


def choose_shrinkage(reserve: Samples, full: bool, penalties: np.ndarray, shared: bool) -> Shrinkage:
    """The shrinkage with the lowest Brier score on held-out rows: a coarse search, then the best one's neighbours."""
    splits = tuning_splits(reserve, folds=4, enough=_HELD_OUT_ROWS)
    cap = max(20, 2 * _HELD_OUT_ROWS // len(reserve.classes) // max(len(splits), 1))
    folds = [(Moments.of(reserve.take(train), full), capped(reserve.take(held), cap)) for train, held in splits]

    def loss(shrinkage: Shrinkage) -> tuple[float, float]:
        errors = [np.zeros(1)]
        for moments, held in folds:
            rule = ScoreRule.gaussian(moments.means, shrunk(moments, shrinkage, shared), penalties)
            errors.append(brier_losses(rule, held))
        # Where the data cannot tell, as with well separated classes, a moderate amount is the safest.
        return round(np.concatenate(errors).mean(), 4), abs(np.log(shrinkage.amount / 0.2))

    losses: dict[Shrinkage, tuple[float, float]] = {}

    def best_of(candidates: list[Shrinkage]) -> Shrinkage:
        losses.update(zip(candidates, run_all(loss, candidates), strict=True))
        return min(losses, key=losses.__getitem__)

    best = best_of([Shrinkage(target, amount) for amount in _AMOUNTS[1::2] for target in ("pooled", "sphere")])
    at = _AMOUNTS.index(best.amount)
    return best_of([Shrinkage(best.target, _AMOUNTS[at + step]) for step in (-1, 1)])
