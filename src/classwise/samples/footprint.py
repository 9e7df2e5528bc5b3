"""A record of what a model was trained on, by which that data is known again when it is offered as a test.

It is a one-hash Bloom filter over a sample of the rows' keys. About one stranger in 32 passes it too. So it tells what
share of a data set was trained on, but never whether any one row was, and the rows cannot be searched out of it.
"""

import base64
import math
from typing import NamedTuple

import numpy as np

_SAMPLED_KEYS = 2**14
_BITS_A_KEY = 32
_SURPRISE = math.log(500)  # Hits count as evidence once chance would give so many less than once in 500 times.
_LEAST_OVERLAP = 0.03
NEARLY_ALL = 0.97


def _ceiling(rows: int) -> int:
    """The keys up to this one are the sample."""
    return (2**64 - 1) * _SAMPLED_KEYS // max(rows, _SAMPLED_KEYS)


class Sketch(NamedTuple):
    """A footprint in the making. Those of batches merge into just the one that the whole would give."""

    rows: int
    keys: np.ndarray
    counts: np.ndarray  # How often each key occurs.
    digest: int  # The sum of all keys.

    @staticmethod
    def of(keys: np.ndarray) -> Sketch:
        sampled, counts = np.unique(keys[keys <= _ceiling(len(keys))], return_counts=True)
        return Sketch(len(keys), sampled, counts, int(keys.sum()))

    def merged(self, other: Sketch) -> Sketch:
        rows = self.rows + other.rows
        keys, places = np.unique(np.concatenate([self.keys, other.keys]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([self.counts, other.counts])).astype(np.int64)
        sampled = keys <= _ceiling(rows)
        return Sketch(rows, keys[sampled], counts[sampled], (self.digest + other.digest) % 2**64)

    def footprint(self) -> Footprint:
        marked = np.zeros(_BITS_A_KEY * len(self.keys), bool)
        marked[self.keys % np.uint64(max(len(marked), 1))] = True
        # Good and Turing: a fresh row equals some training row as often as a training row equals another.
        repeats = self.counts[self.counts > 1].sum() / max(self.counts.sum(), 1)
        return Footprint(self.rows, np.packbits(marked), float(repeats), self.digest)


class Footprint(NamedTuple):
    rows: int = 0
    bits: np.ndarray = np.empty(0, np.uint8)
    repeats: float = 0.0
    digest: int = 0

    def as_text(self) -> str:
        if not self.rows:
            return ""
        return f"{self.rows} {self.repeats!r} {self.digest} {base64.b64encode(self.bits.tobytes()).decode()}"

    @staticmethod
    def of_text(text: str) -> Footprint:
        if not text:
            return Footprint()
        rows, repeats, digest, bits = text.split(" ")
        if not 0 <= float(repeats) <= 1:
            raise ValueError
        return Footprint(int(rows), np.frombuffer(base64.b64decode(bits), np.uint8), float(repeats), int(digest))

    def matches(self, keys: np.ndarray) -> np.ndarray:
        """How many keys there are, were probed and passed, and their sum. These add up over batches."""
        probed = keys[keys <= _ceiling(self.rows)] if len(self.bits) else keys[:0]
        hits = np.unpackbits(self.bits)[probed % np.uint64(max(8 * len(self.bits), 1))]
        return np.array([len(keys), len(probed), hits.sum(), keys.sum()], np.uint64)

    def overlap(self, matches: np.ndarray, allow_for_repeats: bool = True) -> float:
        """The share of some data that was trained on, or 0 if chance could explain its matches."""
        rows, probed, hits, digest = matches.tolist()
        if rows and (rows, digest) == (self.rows, self.digest):
            return 1.0
        repeats = self.repeats if allow_for_repeats else 0.0
        chance = repeats + (1 - repeats) / _BITS_A_KEY
        if hits <= chance * probed:
            return 0.0
        share = hits / probed
        surprise = hits * math.log(share / chance)  # Chernoff's bound on the binomial tail.
        if hits < probed:
            surprise += (probed - hits) * math.log((1 - share) / (1 - chance))
        overlap = (share - chance) / (1 - chance)
        return overlap if surprise > _SURPRISE and overlap > _LEAST_OVERLAP else 0.0
