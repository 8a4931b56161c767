"""What lies behind one model's scores: its confusion matrix, curves, calibration and errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from runner.analysis.scoring import ScoredModel, fold_results, only_tested
from runner.analysis.tested import Tested, samples
from runner.core.arrays import Array
from runner.metrics import classification
from runner.metrics.classification import ratio
from runner.metrics.sample import Counts, Sample
from runner.store.record import Board

GRID = np.linspace(0, 1, 101)
_COARSE_STEP = 0.04


@dataclass
class Curves:
    """Averaged over the folds that have the class, so that their areas agree with the table."""

    tpr: Array
    """At each false positive rate of GRID."""
    precision: Array
    """At each recall of GRID."""
    own: Array
    """The false positive rate, recall and precision at the model's own threshold."""
    auc: float


class Diagnostics:
    """The held-out predictions of one model, as the counts and curves that figures need."""

    def __init__(self, board: Board, scored: ScoredModel) -> None:
        self.target, self.scored = board.target, scored
        self._folds = only_tested(fold_results(board, scored.model, scored.model.fits()))
        self._repeats = board.folds[len(self._folds) - 1].repeat + 1
        self._rows, self.predicted, _ = Tested.pooled(self._folds)
        self.y = board.target.y[self._rows]

    @cached_property
    def _weights(self) -> Array:
        """Each row counts once a repeat."""
        weights = self.target.weights
        return (np.ones(len(self.y)) if weights is None else weights[self._rows]) / self._repeats

    @cached_property
    def confusion(self) -> Array:
        """Actual classes in rows and predicted ones in columns."""
        size = len(self.target.classes)
        cells = self.y.astype(int) * size + self.predicted.values
        return np.bincount(cells, self._weights, size * size).reshape(size, size)

    def per_class(self) -> Array:
        """Precision, recall, F1 and support of each class, then macro and weighted averages."""
        matrix = self.confusion
        counts = Counts(matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0))
        measures = (classification.precision, classification.recall, classification.fbeta)
        table = np.column_stack([measure(counts) for measure in measures])
        averages = [
            np.average(table, axis=0, weights=w) for w in (counts.actual > 0, counts.actual)
        ]
        return np.column_stack(
            [np.vstack([table, *averages]), [*counts.actual, *[matrix.sum()] * 2]]
        )

    @cached_property
    def _samples(self) -> list[Sample]:
        return list(samples(self.target, self._folds))

    def curves(self, positive: int) -> Curves | None:
        if self.predicted.scores is None:
            return None
        tprs, precisions, own, areas = [], [], [], []
        for sample in self._samples:
            tp, fp = ranking = sample.ranking(positive)
            right, actual, predicted = (counts[:, positive] for counts in sample.counts)
            with np.errstate(all="ignore"):
                area = classification.roc_area(ranking)
                points = np.column_stack(
                    [(predicted - right) / fp[:, -1], right / actual, ratio(right, predicted)]
                )
            for index in np.flatnonzero((tp[:, -1] > 0) & (fp[:, -1] > 0)):
                recall = tp[index] / tp[index, -1]
                tprs.append(np.interp(GRID, fp[index] / fp[index, -1], recall))
                reached = np.searchsorted(recall, np.maximum(GRID - 1e-12, 1e-12))
                precisions.append(tp[index, reached] / (tp[index, reached] + fp[index, reached]))
                own.append(points[index])
                areas.append(area[index])
        if not tprs:
            return None
        return Curves(
            np.mean(tprs, axis=0),
            np.mean(precisions, axis=0),
            np.mean(own, axis=0),
            float(np.mean(areas)),
        )

    def calibration(self) -> tuple[Array, Array] | None:
        """Mean stated probability and observed share in ten bins of equal size, pooled over folds.

        With more than two classes, the probability is that of the likeliest class.
        """
        probabilities, positive = self.predicted.probabilities, self.target.positive
        if probabilities is None:
            return None
        if positive is None:
            stated, happened = probabilities.max(axis=1), probabilities.argmax(axis=1) == self.y
        else:
            stated, happened = probabilities[:, positive], self.y == positive
        edges = np.quantile(stated[:: 1 + len(stated) // 50_000], np.linspace(0, 1, 11)[1:-1])
        bins = np.searchsorted(edges, stated)
        total = np.bincount(bins, self._weights)
        x, y = (
            np.bincount(bins, self._weights * values)[total > 0] / total[total > 0]
            for values in (stated, happened)
        )
        return x, y

    @staticmethod
    def _finer(cuts: Array, positives: Array) -> Array:
        """Thresholds within any step that passes many positives at once, as for a rare class."""
        step = np.searchsorted(cuts, positives, side="right")
        crowded = np.bincount(step)[step] > max(5, _COARSE_STEP * len(positives))
        if not crowded.any():
            return np.zeros(0)
        shares = np.linspace(0, 1, 1 + round(100 * crowded.mean()))
        scores = np.quantile(positives[crowded], shares, method="lower")
        # Rounded down to three digits of the distance from 0 or, for probabilities near it, from 1.
        distances = np.maximum(np.minimum(np.abs(scores), np.abs(1 - scores)), 1e-9)
        scales = 10.0 ** (2 - np.floor(np.log10(distances)))
        return np.asarray(np.floor(scores * scales) / scales)

    def by_threshold(self) -> tuple[Array, Array, Array] | None:
        """Thresholds, and the true and false positives at or above each, pooled over folds."""
        positive = self.target.positive
        if self.predicted.scores is None or positive is None:
            return None
        scores, own = self.predicted.scores[:, positive], self.threshold
        cuts = GRID if self.predicted.probabilities is not None else np.quantile(scores, GRID)
        cuts = np.unique(np.r_[cuts.round(6), self._finer(cuts, scores[self.y == positive]), own])
        cuts = cuts[(cuts == own) | (np.abs(cuts - own) > 1e-9)]
        passed, is_positive = np.searchsorted(cuts, scores, side="right"), self.y == positive
        tp, fp = (
            np.bincount(passed, self._weights * rows, len(cuts) + 1)[:0:-1].cumsum()[::-1]
            for rows in (is_positive, ~is_positive)
        )
        return cuts, tp, fp

    @property
    def threshold(self) -> float:
        if self.scored.threshold is not None:
            return self.scored.threshold
        default = 0.0 if self.predicted.probabilities is None else 0.5
        # With no threshold set, a tie goes to the first class.
        return default + (1e-12 if self.target.positive else 0)
