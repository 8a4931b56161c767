"""How a board's folds are scored and how uncertain those scores are, whatever the model."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from runner.analysis.inference import Spread, corrected
from runner.core.arrays import Array
from runner.core.fit import Predicted
from runner.core.fold import Fold
from runner.core.target import Target
from runner.metrics.external import FunctionCall
from runner.metrics.metric import Metric
from runner.metrics.sample import Sample

MIN_FOLDS = 3
_MIN_CLUSTERS = 5
_BATCH_CELLS = 1_000_000
_MANY_ROWS = 20_000
Unit = tuple[Array, Predicted, int]
"""Rows that are scored together, the answers for them, and the columns that the model saw."""


def samples(target: Target, units: Sequence[Unit]) -> Iterator[Sample]:
    """The units in as few batches as memory allows."""
    cells = max(len(rows) for rows, _, _ in units) * max(1, len(target.classes))
    step = max(1, _BATCH_CELLS // cells)
    for start in range(0, len(units), step):
        rows, predicted, features = zip(*units[start : start + step], strict=True)
        yield Sample.of(target, rows, predicted, features)


class Design:
    def __init__(self, target: Target, folds: list[Fold]) -> None:
        self.target, self.folds = target, folds
        self.repeats = folds[-1].repeat + 1
        # Folds that are given or split by time are the same under every seed, and count once.
        seen: dict[tuple[int, str], int] = {}
        self._distinct = np.array([seen.setdefault((f.number, f.digest), len(seen)) for f in folds])
        self.method: Literal["folds", "bootstrap"] = "bootstrap" if len(seen) == 1 else "folds"
        self._test_to_train = sum(len(f.test) for f in folds) / sum(f.train_size for f in folds)

    @cached_property
    def lacks_a_class(self) -> bool:
        target, weights = self.target, self.target.weights
        return bool(target.classes) and not all(
            np.bincount(
                target.y[f.test], None if weights is None else weights[f.test], len(target.classes)
            ).all()
            for f in self.folds
        )

    def pools(self, metric: Metric) -> bool:
        """Skipping a fold that lacks a class would hide the false alarms in it."""
        return metric.pools and self.lacks_a_class and len(self.folds) > self.repeats

    def by_repeat(self, units: Sequence[Unit]) -> list[Unit]:
        size = len(units) // self.repeats
        return [
            (
                np.concatenate([u[0] for u in part]),
                Predicted.joined([u[1] for u in part]),
                part[0][2],
            )
            for part in (units[start : start + size] for start in range(0, len(units), size))
        ]

    def over_folds(self, scores: Array) -> Spread | None:
        distinct = np.bincount(self._distinct, scores) / np.bincount(self._distinct)
        if np.isfinite(distinct).sum() < MIN_FOLDS:
            return None
        return corrected(distinct, self._test_to_train)

    @cached_property
    def _clusters(self) -> Array:
        """What the bootstrap draws for each row: its group or itself, counted among the tested."""
        rows = np.unique(np.concatenate([fold.test for fold in self.folds]))
        groups = rows if self.target.groups is None else self.target.groups[rows]
        clusters = np.full(len(self.target.y), -1)
        clusters[rows] = np.unique(groups, return_inverse=True)[1]
        return clusters

    @cached_property
    def parts(self) -> int:
        """How many disjoint parts stand in for the bootstrap on a large test set; else 0.

        The variance of the parts' scores over their number estimates the same variance, in one
        pass over the rows instead of hundreds.
        """
        tested = self._clusters >= 0
        parts = min(100, (int(self._clusters.max()) + 1) // 20)
        if self.target.classes:
            parts = min(
                parts,
                np.bincount(self.target.y[tested], minlength=len(self.target.classes)).min() // 20,
            )
        return int(parts) if tested.sum() > _MANY_ROWS and parts >= 20 else 0

    @cached_property
    def _draws(self) -> Array:
        """Each cluster's part, or its copies in each resample. The same for every model and run."""
        random, count = np.random.RandomState(0), int(self._clusters.max()) + 1
        if self.parts:
            return random.permutation(count) % self.parts
        resamples = int(np.clip(300_000 // (self._clusters >= 0).sum(), 200, 1000))
        draws = (
            np.bincount(random.randint(count, size=count), minlength=count)
            for _ in range(resamples)
        )
        return np.array([each.astype(np.uint8) for each in draws])

    @cached_property
    def _class_size(self) -> float:
        """The size of sample that a score has, in effect, if it weighs the classes alike.

        It is one more than Satterthwaite's degrees of freedom for a sum of class means, and so
        close to the number of rows (or groups) of a class that is much rarer than the others.
        """
        tested, classes = self._clusters >= 0, len(self.target.classes)
        pairs = np.unique(self._clusters[tested] * classes + self.target.y[tested])
        sizes = np.bincount(pairs % classes)
        shares = 1 / sizes[sizes > 0]
        return float(1 + shares.sum() ** 2 / (shares**3 / np.maximum(1 - shares, 0.25)).sum())

    def _size(self, metric: Metric) -> float:
        count = int(self._clusters.max()) + 1
        by_class = self.target.classes and (
            metric.undefined_if or isinstance(metric.formula, FunctionCall)
        )
        return min(count, self._class_size) if by_class else count

    def why_untested(self, metric: Metric) -> str:
        if self.method == "folds" and not self.pools(metric):
            return "there are too few folds"
        if metric.resamples == 0:
            return f"{metric.name} needs several folds"
        if self._size(metric) >= _MIN_CLUSTERS:
            return f"{metric.name} cannot be computed on resampled rows"
        unit = "rows" if self.target.groups is None else "groups"
        return f"there are too few test {unit}{' of a class' * bool(self.target.classes)}"

    def by_bootstrap(self, metrics: Sequence[Metric], units: Sequence[Unit]) -> list[Spread | None]:
        """A paired bootstrap of the test rows, or of their groups, averaged over the units."""
        sizes = [self._size(metric) for metric in metrics]
        if max(sizes, default=0) < _MIN_CLUSTERS:
            return [None] * len(metrics)
        draws: list[list[Array]] = [[] for _ in metrics]
        for unit in units:
            values: list[list[Array]] = [[] for _ in metrics]
            for sample in self._resamples(unit):
                for metric, found in zip(metrics, values, strict=True):
                    if metric.resamples is None or sum(map(len, found)) < metric.resamples:
                        few = (
                            sample
                            if self.parts or metric.resamples is None
                            else sample.resampled(sample.copies[: metric.resamples])
                        )
                        found.append(metric.score(few)[0])
            for found, total in zip(values, draws, strict=True):
                total.append(np.concatenate(found) if found else np.zeros(0))
        spreads: list[Spread | None] = []
        for each, size in zip(draws, sizes, strict=True):
            mean = np.mean(each, axis=0)
            known = int(np.isfinite(mean).sum())
            factor = 1 / self.parts if self.parts else size / (size - 1)
            enough = known >= 20 and size >= _MIN_CLUSTERS
            spreads.append(Spread(mean, factor, min(known, size) - 1) if enough else None)
        return spreads

    def _resamples(self, unit: Unit) -> Iterator[Sample]:
        rows, predicted, features = unit
        clusters = self._clusters[rows]
        if self.parts:
            part = self._draws[clusters]
            picks = np.split(
                np.argsort(part, kind="stable"),
                np.cumsum(np.bincount(part, minlength=self.parts))[:-1],
            )
            yield from samples(
                self.target,
                [(rows[each], predicted.taken(each), features) for each in picks if len(each)],
            )
            return
        sample, step = (
            Sample.of(self.target, [rows], [predicted], [features]),
            max(1, _BATCH_CELLS // len(rows)),
        )
        for start in range(0, len(self._draws), step):
            yield sample.resampled(self._draws[start : start + step, clusters])
