"""How much a score depends on the luck of the test rows, found by scoring parts of them again.

Every model of a board gets the same parts, so that the differences between models are paired.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from runner.analysis.clusters import Clusters
from runner.analysis.inference import Spread
from runner.analysis.tested import BATCH_CELLS, Tested, samples
from runner.core.arrays import Array
from runner.core.fold import Fold
from runner.metrics.metric import Metric
from runner.metrics.sample import Sample

MIN_CLUSTERS = 5
_MANY_ROWS, _MANY_CLASSES = 20_000, 20
_PARTS_IN_ALL, _MOST_FOLDS, _QUICK_PARTS = 40, 20, 20


class Parts(NamedTuple):
    """Sets of positions among some rows. The variance of their scores, times `factor`, is that
    of the score on all the rows."""

    positions: list[Array]
    factor: float

    @classmethod
    def disjoint(cls, part: Array, count: int) -> Parts:
        """Each part alone, which takes one pass over the rows but needs large parts."""
        ends = np.cumsum(np.bincount(part, minlength=count))[:-1]
        return cls(np.split(np.argsort(part, kind="stable"), ends), 1 / count)

    @classmethod
    def jackknife(cls, part: Array, count: int) -> Parts:
        """All but one part at a time."""
        kept = [np.flatnonzero(part != left_out) for left_out in range(count)]
        return cls(kept, (count - 1) ** 2 / count)


def _scores(clusters: Clusters, metrics: Sequence[Metric], parts: Sequence[Tested]) -> Array:
    """A row for each metric, and a column for each part."""
    scores = np.full((len(metrics), len(parts)), np.nan)
    filled = [index for index, part in enumerate(parts) if len(part.rows)]
    batches = samples(clusters.target, [parts[index] for index in filled])
    scores[:, filled] = np.hstack([[m.score(batch)[0] for m in metrics] for batch in batches])
    return scores


class RowNoise:
    """The variance that the test rows alone give a mean over folds, from parts of each fold."""

    def __init__(self, clusters: Clusters, folds: Sequence[Fold]) -> None:
        self._clusters = clusters
        used = folds[:_MOST_FOLDS]
        count = max(2, math.ceil(_PARTS_IN_ALL / len(used)))
        self._parts = [self._parts_of(fold.test, count) for fold in used]
        # For k folds this is 1/k². Repeated holdouts test some rows several times, and some never.
        self._weight = np.mean([len(fold.test) for fold in folds]) / len(clusters.rows) / len(used)

    def _parts_of(self, rows: Array, count: int) -> Parts:
        target = self._clusters.target
        _, first, cluster = np.unique(
            self._clusters.of_row[rows], return_index=True, return_inverse=True
        )
        count = min(count, len(first))
        if count < 2:
            return Parts([], 0)
        if self._clusters.by_time:
            part = np.arange(len(first)) * count // len(first)
        else:
            order = np.random.RandomState(0).permutation(len(first))
            if target.classes:  # Stratified, as the folds are.
                order = order[np.argsort(target.y[rows[first[order]]], kind="stable")]
            part = np.empty(len(first), dtype=int)
            part[order] = np.arange(len(first)) % count
        rarest = np.bincount(target.y[rows]).min() if target.classes else len(rows)
        large = min(rarest, len(first)) >= 50 * count
        return (Parts.disjoint if large else Parts.jackknife)(part[cluster], count)

    def of(self, metrics: Sequence[Metric], folds: Sequence[Tested]) -> list[Array]:
        """Each metric's `Spread.row_noise`."""
        pairs = zip(folds, self._parts, strict=False)
        taken = [fold.taken(positions) for fold, parts in pairs for positions in parts.positions]
        if not taken:
            return [np.zeros(0)] * len(metrics)
        noise, start = _scores(self._clusters, metrics, taken), 0
        for parts in (parts for parts in self._parts if parts.positions):
            scores = noise[:, start : (start := start + len(parts.positions))]
            known = np.isfinite(scores)
            count = np.maximum(known.sum(axis=1, keepdims=True), 2)
            mean = np.nansum(scores, axis=1, keepdims=True) / count
            scale = np.sqrt(self._weight * parts.factor / (count - 1))
            varies = known & (known.sum(axis=1, keepdims=True) > 1)
            scores[:] = np.where(varies, scores - mean, 0) * scale
        return list(noise)


class Resampler:
    """The spread of a score on one set of test rows: a holdout, or folds that are pooled."""

    def __init__(self, clusters: Clusters, quick: bool = False) -> None:
        """If `quick`, a jackknife over a few parts stands in for the bootstrap."""
        self._clusters = clusters
        self._jackknife = min(_QUICK_PARTS, clusters.count) if quick else 0

    @cached_property
    def blocks(self) -> int:
        """Into how many stretches of time the rows are cut; 0 if they have no time."""
        times = self._clusters.count
        return int(np.clip(times**0.5 / 2, MIN_CLUSTERS, 20)) if self._clusters.by_time else 0

    @cached_property
    def disjoint_parts(self) -> int:
        """How many disjoint parts stand in for the bootstrap on a large test set; else 0."""
        clusters = self._clusters
        count = int(
            min(
                100,
                clusters.size // 20,
                *(clusters.class_sizes // 20 if clusters.target.classes else ()),
            )
        )
        return count if len(clusters.rows) > _MANY_ROWS and count >= 20 else 0

    def spreads(self, metrics: Sequence[Metric], repeats: Sequence[Tested]) -> list[Spread | None]:
        """Averaged over the repeats; None where the rows are too few."""
        sizes = [self._clusters.size_for(metric) for metric in metrics]
        if max(sizes, default=0) < MIN_CLUSTERS:
            return [None] * len(metrics)
        factor = None
        if self.blocks or self.disjoint_parts or self._jackknife:
            by_repeat = []
            for repeat in repeats:
                parts = self._parts_of(repeat.rows)
                factor, taken = parts.factor, [repeat.taken(kept) for kept in parts.positions]
                by_repeat.append(list(_scores(self._clusters, metrics, taken)))
        else:
            by_repeat = [self._bootstrap(metrics, repeat) for repeat in repeats]
        spreads: list[Spread | None] = []
        for size, *draws in zip(sizes, *by_repeat, strict=True):
            mean = np.mean(draws, axis=0)
            known = int(np.isfinite(mean).sum())
            if size < MIN_CLUSTERS or known < (
                self.blocks or min(self._jackknife, MIN_CLUSTERS) or 20
            ):
                spreads.append(None)
            else:
                spreads.append(Spread(mean, factor or size / (size - 1), min(known, size) - 1))
        return spreads

    def _parts_of(self, rows: Array) -> Parts:
        cluster, count = self._clusters.of_row[rows], self._clusters.count
        if self.blocks:
            return Parts.jackknife(cluster * self.blocks // count, self.blocks)
        part = np.random.RandomState(0).permutation(count) % (
            self.disjoint_parts or self._jackknife
        )
        if not self.disjoint_parts:
            return Parts.jackknife(part[cluster], self._jackknife)
        return Parts.disjoint(part[cluster], self.disjoint_parts)

    @cached_property
    def _copies(self) -> Array:
        """How often each cluster is drawn in each resample."""
        random, count = np.random.RandomState(0), self._clusters.count
        resamples = int(np.clip(300_000 // len(self._clusters.rows), 200, 1000))
        draws = (random.randint(count, size=count) for _ in range(resamples))
        return np.array([np.bincount(draw, minlength=count).astype(np.uint8) for draw in draws])

    def _bootstrap(self, metrics: Sequence[Metric], tested: Tested) -> list[Array]:
        scores: list[list[float]] = [[] for _ in metrics]
        for batch in self._resamples(tested):
            for metric, found in zip(metrics, scores, strict=True):
                wanted = self._resamples_for(metric) - len(found)
                if wanted > 0:
                    few = (
                        batch
                        if wanted >= len(batch.copies)
                        else batch.resampled(batch.copies[:wanted])
                    )
                    found.extend(metric.score(few)[0])
        return [np.array(found) for found in scores]

    def _resamples_for(self, metric: Metric) -> int:
        if metric.needs == "scores" and len(self._clusters.target.classes) > _MANY_CLASSES:
            return 50  # It ranks all the rows once for each class.
        return len(self._copies) if metric.resamples is None else metric.resamples

    def _resamples(self, tested: Tested) -> Iterator[Sample]:
        sample, cluster = tested.sample(self._clusters.target), self._clusters.of_row[tested.rows]
        step = max(1, BATCH_CELLS // len(cluster))
        for start in range(0, len(self._copies), step):
            yield sample.resampled(self._copies[start : start + step, cluster])

    def persistence(self, sample: Sample, rows: Array) -> float:
        """How long a model's errors stay alike, as a share of one stretch of time.

        It is the integrated autocorrelation time of the mean error at each time, taken as AR(1).
        """
        if sample.scores is not None and sample.has_probabilities:
            errors = 1 - sample.given_to_actual[0]
        elif sample.target.classes:
            errors = (sample.y != sample.values)[0]
        else:
            errors = np.abs(sample.errors[0])
        sizes = self._clusters.sums(rows)
        series = self._clusters.sums(rows, errors)[sizes > 0] / sizes[sizes > 0]
        series -= series.mean()
        if not series.any():
            return 0.0
        lag_one = float(series[1:] @ series[:-1] / (series @ series))
        lag_one = float(np.clip(lag_one + (1 + 3 * lag_one) / len(series), 0, 0.999))  # Unbiased.
        return 2 * lag_one / (1 - lag_one**2) * self.blocks / len(series)
