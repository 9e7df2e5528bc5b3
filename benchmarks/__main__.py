"""python -m benchmarks [targets | wide | scaling | all | NAME...]: run the contests, and print them from the worst
ratio up.
"""

import compileall
import sys
from importlib import import_module
from pathlib import Path

import numpy as np

import classwise
from benchmarks.contest import HEADER, hold

MODULES = ["scenes", "svm", "knn", "ensembles", "trees", "workflow", "pandore", "grid", "scaling"]


def main(wanted):
    jobs = []
    for module in (import_module(f"benchmarks.{name}") for name in MODULES):
        for group in ("targets", "wide", "scaling"):
            jobs += [job for job in getattr(module, group.upper(), []) if {group, "all", job.__name__} & set(wanted)]
    if not jobs:
        sys.exit(__doc__)
    compileall.compile_dir(Path(classwise.__file__).parent, quiet=1)  # As an installed package, and every peer, is.
    outcomes = []
    for job in jobs:
        for contest in job():
            outcomes.append(hold(contest))
            print(outcomes[-1], file=sys.stderr, flush=True)
    print(HEADER, *sorted(outcomes, key=lambda outcome: np.nan_to_num(outcome.ratio, nan=np.inf)), sep="\n")
    sys.exit(not all(outcome.agrees for outcome in outcomes))


if __name__ == "__main__":
    main(sys.argv[1:] or ["targets"])
