"""NAFLA's `learn2classify` and `classify`."""

import sys
from contextlib import ExitStack
from typing import Any

from classwise.cli.process import run
from classwise.core.errors import OptionError, counted, warn
from classwise.core.outputs import check_outputs, whole_file

_LEARN_HELP = """usage: learn2classify traindata modelfile [-1v1|-1vr] [-scale|-noscale] [-inv|-noinv]

Train least-squares linear SVMs, with lambda 1, on a LIBSVM file or any other table.
  -1v1, -1vr        one machine for each pair of classes (default), or for each class against the rest
  -scale, -noscale  divide each feature by its largest magnitude, or not (default)
  -inv, -noinv      weigh examples by 1 / (their class's share), or not (default)

Example: learn2classify train.libsvm mymodel -scale"""

_CLASSIFY_HELP = """usage: classify datafile modelfile resultsfile [-raw]

Test any classwise model. Writes resultsfile, and resultsfile.tex, .pred and .prob.
  -raw  also write the outputs of each binary SVM to resultsfile.bp1, .bp2, ...

Example: classify test.libsvm mymodel results"""

_FLAGS = {
    "-1v1": ("ensemble", "1v1"),
    "-1vr": ("ensemble", "1vr"),
    "-scale": ("scale", "max-abs"),
    "-noscale": ("scale", "none"),
    "-inv": ("class_weight", "inverse"),
    "-noinv": ("class_weight", "none"),
}


def learn2classify() -> None:
    run(_learn)


def classify() -> None:
    run(_classify)


def _arguments(text: str, count: int, known: list[str]) -> tuple[list[str], list[str]]:
    flags = [word for word in sys.argv[1:] if word.startswith("-") and word != "-"]
    files = [word for word in sys.argv[1:] if word not in flags]
    if {"-h", "--help"} & set(flags):
        print(text)
        sys.exit(0)
    if (unknown := [flag for flag in flags if flag not in known]) or len(files) != count:
        raise OptionError(f"{f'there is no option {unknown[0]}; ' if unknown else ''}{text.splitlines()[0]}")
    return files, flags


def _learn() -> None:
    (data, model), flags = _arguments(_LEARN_HELP, 2, list(_FLAGS))
    from classwise.jobs import train

    options: dict[str, Any] = dict(_FLAGS[flag] for flag in ("-noscale", *flags))
    if overruled := [flag for flag in flags if options[_FLAGS[flag][0]] != _FLAGS[flag][1]]:
        raise OptionError(f"{overruled[0]} contradicts a later flag; give only one of them")
    trained = train(data, model, method="svm", loss="least-squares", regularization=1, **options).model
    print(
        f"Trained on {trained.counts.sum()} examples of {len(trained.classes)} classes and "
        f"{trained.n_features} dimensions"
    )


def _classify() -> None:
    (data, model_path, results), flags = _arguments(_CLASSIFY_HELP, 3, ["-raw"])
    import numpy as np

    from classwise.accuracy.measures import Scores
    from classwise.accuracy.testing import row_keys, with_overlap
    from classwise.formats.model_file import read_model
    from classwise.formats.tables.request import Need
    from classwise.inputs.tables import open_tables
    from classwise.methods.svm.rules import Machines
    from classwise.options.reading import MatchOptions, TableOptions
    from classwise.report import nafla
    from classwise.report.latex import as_latex
    from classwise.report.parts.scores import scores_tables
    from classwise.report.sections import Detail

    check_outputs([results], [data, model_path])
    model = read_model(model_path)
    if flags and not isinstance(model.rule, Machines):
        raise OptionError(f"-raw writes the outputs of binary SVMs, but {model_path} holds a {model.method} model")
    samples = open_tables(data, TableOptions(), Need.IF_FOUND, model, MatchOptions(as_is=True)).whole()
    truth, prediction = samples.labels_or_blanks, model.classify(samples.X, probabilities=True)
    overlap = model.trained_rows.overlap(model.trained_rows.matches(row_keys(samples, model)))
    scores = Scores.of(with_overlap("test set", overlap, data), model.classes, truth, prediction)
    if not scores.n:
        warn(f"{data} has no labels, so only the predictions in {results}.pred and {results}.prob mean anything")
    elif scores.skipped:
        warn(f"{data}: {counted(scores.skipped, 'row')} with a missing value or no label could not be scored")
    texts = {
        "": nafla.summary(scores).encode(),
        ".tex": as_latex(scores_tables(scores, Detail.BRIEF)).encode(),
        ".pred": nafla.prediction_lines(model.classes, truth, prediction),
        ".prob": nafla.probability_lines(model.classes, truth, prediction),
    }
    if flags and isinstance(rule := model.rule, Machines):
        outputs = np.concatenate(
            model.each_chunk(samples.X, lambda span, rows: rule.outputs(rows, span.stop - span.start))
        )
        texts |= {f".bp{number}": nafla.output_lines(column) for number, column in enumerate(outputs.T, 1)}
    check_outputs([results + suffix for suffix in texts], [data, model_path])
    with ExitStack() as stack:
        for suffix, text in texts.items():
            stack.enter_context(whole_file(results + suffix)).write_bytes(text)
    print(texts[""].decode(), end="")
