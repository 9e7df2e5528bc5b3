"""Several methods on the same samples and the same folds."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from classwise.accuracy.measures import Scores
from classwise.accuracy.validation import Validation
from classwise.core.errors import DataError
from classwise.core.progress import phase
from classwise.core.records import record
from classwise.kernels.runtime.loader import working_clock
from classwise.methods.method import Method
from classwise.methods.model import Model
from classwise.samples import Samples
from classwise.samples.splits import capped, shuffle_keys

_SCORED_ROWS = 200_000  # Of the training rows, for the prediction time and the training fit.


@record
class Trial:
    model: Model
    fit_seconds: float
    predicted_rows: int
    predict_seconds: float
    training_accuracy: float
    held_out: Validation

    @property
    def scores(self) -> Scores:
        return self.held_out.scores


@record
class Comparison:
    trials: list[Trial]  # The best first.
    skipped: dict[str, str]

    def spread(self, trial: Trial) -> float:
        """The standard deviation between folds or, for a test set, the standard error."""
        scores = trial.scores
        if scores.fold_accuracies:
            return scores.fold_spread
        return float(np.sqrt(scores.accuracy * (1 - scores.accuracy) / scores.n))

    def is_behind(self, trial: Trial) -> bool:
        """Whether the best method's lead is over twice its standard error, pairing the folds where there are any."""
        best = self.trials[0]
        gaps = np.subtract(best.scores.fold_accuracies, trial.scores.fold_accuracies)
        if len(gaps) > 1:
            error = gaps.std(ddof=1) / np.sqrt(len(gaps))
        else:
            error = np.hypot(self.spread(best), self.spread(trial))
        return bool(best.scores.accuracy - trial.scores.accuracy > 2 * error)


def compare_methods(
    methods: Sequence[Method], samples: Samples, assess: Callable[[Method, Model], Validation]
) -> Comparison:
    trials, skipped, scored = [], {}, samples
    if len(samples) > _SCORED_ROWS:
        scored = samples.take(np.sort(np.argsort(shuffle_keys(np.arange(len(samples))))[:_SCORED_ROWS]))
    for method in methods:
        phase(f"Training {method.name}")
        try:
            with suppress(DataError):  # A small rehearsal keeps imports out of the times.
                few = capped(samples, max(200 // len(samples.classes), 3))
                method.train(few).classify(scored.X[:300])
            start = working_clock()
            model = method.train(samples)
            fitted = working_clock()
            codes = model.classify(scored.X).codes
            predicted = working_clock()
            trials.append(
                Trial(
                    model,
                    fitted - start,
                    len(scored),
                    predicted - fitted,
                    float(np.mean(codes == scored.codes)),
                    assess(method, model),
                )
            )
        except DataError as error:
            skipped[method.name] = str(error)
    if not trials:
        raise DataError(f"no method suits the data: {next(iter(skipped.values()))}")
    if not trials[0].scores.n:
        raise DataError(
            "nothing can be held out to compare on, as no class has two separate areas or rows; add some, "
            "or give --test"
        )
    return Comparison(sorted(trials, key=lambda trial: -trial.scores.accuracy), skipped)
