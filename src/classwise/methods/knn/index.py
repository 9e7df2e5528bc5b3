"""The searches over a dense library, and the choice among them. All give the same neighbours."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from classwise.core.threads import run_all, slices
from classwise.kernels.neighbors import scan, tree, tree_search
from classwise.kernels.neighbors.nearest import Nearest, offer_rows
from classwise.kernels.runtime.simd import aligned
from classwise.samples.splits import shuffle_keys

_TREE_FEATURES = 32
_SAMPLED_ROWS = 2048
_EXPLAINED = 0.85  # The share of the variance that a projection keeps.
_SEED_FEATURES = 30
_OUTLYING = 1000  # Times the reach of most rows.
_VAST = 1e12
_LEAST_EXTENT = 1e-140  # Squares of less would vanish in float64.


class Index(Protocol):
    chunk_rows: int

    def search(self, queries: np.ndarray, nearest: Nearest, for_vote: bool = False) -> None:
        """Fill `nearest` for finite float64 queries. If `for_vote`, any rows that vote the same way will do."""


def index_for(library: np.ndarray, classes: np.ndarray) -> Index:
    """A tree where the rows fill few dimensions, a pruned scan where they lie near a subspace, else a plain scan."""
    rows, features = library.shape
    sampled = np.sort(shuffle_keys(np.arange(_SAMPLED_ROWS)) % np.uint64(rows))
    sample = library[sampled if rows >= 512 else sampled[::5]].astype(np.float64)
    centre, extent = _bulk(sample)
    gain = 1 / max(extent, _LEAST_EXTENT)
    sample = (sample - centre) * gain
    sample = sample[abs(sample).max(axis=1) < _OUTLYING]
    if features <= _TREE_FEATURES:
        variances, axes = np.linalg.eigh(sample.T @ sample)
        filled = np.count_nonzero(variances.cumsum() > 0.02 * variances.sum())
        if rows >= max(256, 2 ** (filled + 5)):
            return TreeIndex(library, classes, Embedding(centre, gain, axes))
    elif features >= 128 and rows >= 2000:
        axes = _leading_axes(sample, min(features // 4, 160))
        explained = ((sample @ axes) ** 2).sum(axis=0).cumsum()
        if explained[-1] > _EXPLAINED * (sample**2).sum():
            kept = max(int(np.searchsorted(explained, _EXPLAINED * (sample**2).sum())), _SEED_FEATURES) | 1
            return PrunedIndex(library, Embedding(centre, gain, np.ascontiguousarray(axes[:, :kept])))
    return ScanIndex(library, Embedding(centre, gain, None))


def _bulk(sample: np.ndarray) -> tuple[np.ndarray, float]:
    """The middle of most rows and how far they reach, which a few vast values must not move."""
    middle = np.median(sample[:: len(sample) // 64 + 1], axis=0)
    distances = abs(sample - middle).max(axis=1)
    extent = np.quantile(distances, 0.9, method="lower") or distances[distances > 0].min(initial=1.0)
    return sample[distances <= _OUTLYING * extent / 2].mean(axis=0), float(extent)


def _leading_axes(sample: np.ndarray, count: int) -> np.ndarray:
    """Roughly the first principal axes. Any orthonormal ones keep the search exact."""
    axes = np.linalg.qr(sample.T @ (sample @ sample[:: len(sample) // count][:count].T))[0]
    projected = sample @ axes
    return axes @ np.linalg.eigh(projected.T @ projected)[1][:, ::-1]


class Embedding(NamedTuple):
    """Coordinates in which no distance exceeds `gain` times the true one."""

    centre: np.ndarray
    gain: float
    axes: np.ndarray | None  # Orthonormal columns. If they are too few, the length of the rest is one more coordinate.

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        centred = np.subtract(rows, self.centre)
        np.clip(centred, -_VAST / self.gain, _VAST / self.gain, out=centred)  # Keeps float32 finite, and only shortens.
        centred *= self.gain
        if self.axes is None:
            return centred
        places = centred @ self.axes
        if places.shape[1] < len(self.axes):
            rest = np.einsum("ij,ij->i", centred, centred) - np.einsum("ij,ij->i", places, places)
            places = np.column_stack([places, np.sqrt(np.maximum(rest, 0))])
        return places

    def of_all(self, rows: np.ndarray, dtype: Any) -> np.ndarray:
        spans = slices(len(rows), 2**17 // rows.shape[1] + 64)
        return np.concatenate(run_all(lambda span: self(rows[span]).astype(dtype, copy=False), spans))


@dataclass(eq=False)
class PlainIndex:
    """Every distance in float64, which is the quickest way to answer a few queries."""

    library: np.ndarray
    chunk_rows: int = 64

    def search(self, queries: np.ndarray, nearest: Nearest, for_vote: bool = False) -> None:
        offer_rows(self.library, queries, np.arange(len(self.library) - 1, -1, -1)[None], nearest)


class TreeIndex:
    chunk_rows = 8192

    def __init__(self, library: np.ndarray, classes: np.ndarray, embedding: Embedding) -> None:
        self.library, self.embedding = library, embedding
        points, rows = embedding.of_all(library, np.float32), np.arange(len(library))
        self.examples = np.zeros(classes.max() + 1, np.int64)
        self.examples[classes] = rows

        def scratch() -> np.ndarray:
            return np.empty((2, points.shape[1]), np.float32)

        def halves(span: tuple[int, int]) -> list[tuple[int, int]]:
            middle = int(tree.halve(points, rows, *span, tree.unit_below(span[1] - span[0]), scratch()))
            return [(span[0], middle), (middle, span[1])]

        spans = [(0, len(rows))]
        while len(spans) < 16 and min(stop - start for start, stop in spans) > 2**15:
            spans = [half for pair in run_all(halves, spans) for half in pair]
        run_all(lambda span: tree.arrange(points, rows, *span, np.empty(128, np.int64), scratch()), spans)

        # A node's range of classes is found like its range in a feature.
        low = high = np.column_stack([points, classes[rows].astype(np.float32)])
        levels: list[np.ndarray] = []
        kinds = []
        while len(levels) < 2 or len(low) > 1:
            lows = _in_nodes(low, np.inf)
            highs = _in_nodes(high, -np.inf)
            levels.append(
                np.stack([lows[:, :-1], highs[:, :-1]], axis=2) if levels else np.ascontiguousarray(lows[:, :-1])
            )
            kinds.append(np.where(lows[:, -1] == highs[:, -1], lows[:, -1], -1).astype(np.int32))
            low, high = lows.min(axis=2), highs.max(axis=2)
        offsets = np.cumsum([0, *map(len, levels[:0:-1])])
        boxes = np.concatenate(levels[:0:-1])
        self.tree = tree.Tree(boxes, offsets, levels[0], rows.astype(np.uint32), np.concatenate(kinds[::-1]))

    def search(self, queries: np.ndarray, nearest: Nearest, for_vote: bool = False) -> None:
        places = self.embedding(queries).astype(np.float32)
        order = np.argsort(places[:, -1])  # The axis of most variance.
        search = tree_search.Search(self.tree, self.embedding.gain, places, order, queries, self.library, self.examples)
        tree_search.search_tree(search, for_vote, nearest, tree_search.Walk.of(self.tree, nearest.rows.shape[1]))


def _in_nodes(values: np.ndarray, padding: float) -> np.ndarray:
    padded = np.pad(values, ((0, -len(values) % tree.FANOUT), (0, 0)), constant_values=padding)
    return np.ascontiguousarray(padded.reshape(-1, tree.FANOUT, values.shape[1]).transpose(0, 2, 1))


class ScanIndex:
    def __init__(self, library: np.ndarray, embedding: Embedding, places: np.ndarray | None = None) -> None:
        self.library, self.embedding = library, embedding
        # In a sorted library every row can beat the last, and so need settling. Whole panels are shuffled instead.
        blocks = np.argsort(shuffle_keys(np.arange(-(-len(library) // scan.PANEL_ROWS))))
        order = (blocks[:, None] * scan.PANEL_ROWS + np.arange(scan.PANEL_ROWS)).ravel()
        self.order = order[order < len(library)]
        width = library.shape[1] if places is None else places.shape[1]
        self.packed = _packed(
            lambda span: embedding(library[self.order[span]]) if places is None else places[self.order[span]],
            len(library),
            width,
            scan.PANEL_ROWS,
        )
        self.chunk_rows = scan.TILE_QUERIES * int(
            np.clip(min(2**15 // width, 2**29 // (width * len(library))), 16, 128)
        )

    def search(
        self, queries: np.ndarray, nearest: Nearest, for_vote: bool = False, places: np.ndarray | None = None
    ) -> None:
        known = self.embedding(queries) if places is None else places
        tiles = _packed(known.__getitem__, len(queries), known.shape[1], scan.TILE_QUERIES)
        scratch = np.empty((2, len(tiles.norms)), np.float32), aligned((scan.TILE_QUERIES, scan.PANEL_ROWS), np.float32)
        scan.search_scan(self.packed, self.order, self.embedding.gain, tiles, self.library, queries, nearest, *scratch)


def _packed(places_of: Any, count: int, width: int, size: int) -> scan.Packed:
    panels, pairs = -(-count // size), (width + 1) // 2
    out = scan.Packed(
        aligned((panels, pairs, size), np.int32, zeroed=False),
        np.zeros(panels * size, np.float32),
        np.full(panels * size, np.inf, np.float32),
    )

    def fill(span: slice) -> None:
        places = places_of(span)
        rounded = np.zeros((-(-len(places) // size), size, 2 * pairs), np.int16)
        scan.pack(places, np.zeros(width), rounded.reshape(-1, 2 * pairs), out.norms[span], out.squares[span])
        out.directions[span.start // size :][: len(rounded)] = rounded.view(np.int32).transpose(0, 2, 1)

    run_all(fill, slices(count, size * (2**17 // (width * size) + 1)))
    return out


class PrunedIndex:
    """Scans a projection, whose distances are lower bounds. They prune well only under a tight limit, so a first
    scan of still fewer coordinates finds likely neighbours, and the k-th of their true distances is the limit.
    """

    def __init__(self, library: np.ndarray, embedding: Embedding) -> None:
        places = embedding.of_all(library, np.float64)
        self.library, self.embedding, self.exact = library, embedding, ScanIndex(library, embedding, places)
        leading = np.ascontiguousarray(places[:, :_SEED_FEATURES])
        self.seeding = ScanIndex(leading, Embedding(np.zeros(_SEED_FEATURES), 1.0, None))
        self.chunk_rows = self.exact.chunk_rows

    def search(self, queries: np.ndarray, nearest: Nearest, for_vote: bool = False) -> None:
        places = self.embedding(queries)
        seeds = Nearest.empty(len(queries), 2 * nearest.rows.shape[1] + 4, nearest.groups, nearest.left_out)
        self.seeding.search(np.ascontiguousarray(places[:, :_SEED_FEATURES]), seeds)
        offer_rows(self.library, queries, seeds.rows, nearest)
        nearest.squares[:], nearest.rows[:] = nearest.squares[:, -1:].copy(), -1
        self.exact.search(queries, nearest, places=places)
