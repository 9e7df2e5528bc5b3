"""pgaussclassification, file to file, beside the same job in NumPy."""

import sys

import numpy as np

from benchmarks.contest import Contest, same_labels
from benchmarks.inputs import WORK, blobs, made
from classwise.formats.pandore import read_object, write_object

_SCRIPT = """
import sys
import numpy as np
from classwise.formats.pandore import read_object, write_object
base, objects = (read_object(open(path, "rb"), path) for path in sys.argv[1:3])
means, inverses, logs = base["g.mean"].reshape(-1, 3), base["g.inv"].reshape(-1, 3, 3), np.log(base["g.det"])
%s
write_object(open(sys.argv[3], "wb"), {"c": classes.astype(np.uint16)})
"""
# The formula as it is usually written, in float64.
_PLAIN = (
    _SCRIPT
    % """
X = np.column_stack([objects[f"x.{j}"] for j in (1, 2, 3)]).astype(float)
scores = [((X - mean) @ inverse * (X - mean)).sum(axis=1) + log for mean, inverse, log in zip(means, inverses, logs)]
classes = np.argmin(scores, axis=0) + 1
"""
)
# Float32, so not exact, with features in rows and in chunks that fit the cache.
_TUNED = (
    _SCRIPT
    % """
classes = np.empty(len(objects["x.1"]), np.uint16)
for start in range(0, len(classes), 65536):
    steps = np.stack([objects[f"x.{j}"][start : start + 65536] for j in (1, 2, 3)]) - means[:, :, None]
    scores = np.einsum("kjn,kjn->kn", inverses @ steps, steps) + logs[:, None]
    classes[start : start + 65536] = scores.argmin(axis=0) + 1
"""
)


def pandore_file(name, make):
    def write(path):
        with path.open("wb") as file:
            write_object(file, {key: np.ravel(values).astype(np.float32) for key, values in make().items()})

    return made(name, write)


def gauss_classification():
    def classes():
        X, y = blobs(4000, 3, 4)
        covariances = [np.cov(X[y == k].T) for k in range(4)]
        return {
            "g.mean": [X[y == k].mean(axis=0) for k in range(4)],
            "g.inv": np.linalg.inv(covariances),
            "g.det": np.linalg.det(covariances),
        }

    def check(*_):
        ours, theirs = (read_object((WORK / name).open("rb"), name)["c"] for name in ("ours.pan", "numpy.pan"))
        return same_labels()(ours, {"NumPy": theirs})

    base = pandore_file("base.pan", classes)
    objects = pandore_file(
        "objects.pan", lambda: {f"x.{j}": column for j, column in enumerate(blobs(10**7, 3, 4)[0].T, 1)}
    )
    peers = {
        name: (
            f"{sys.executable} {made(file, lambda path, text=text: path.write_text(text))} {base} {objects} "
            f"{WORK}/numpy.pan"
        )
        for name, file, text in (("tuned NumPy", "tuned.py", _TUNED), ("plain NumPy", "plain.py", _PLAIN))
    }
    yield Contest(
        "pgaussclassification, 10M objects",
        f"pgaussclassification g x c {base} {objects} {WORK}/ours.pan",
        peers,
        2,
        check,
    )


TARGETS = [gauss_classification]
