"""The 95% interval of one score.

Mean ± t × standard error is too short where a score rests on a few rows, because test rows that
happen to lack the bad cases show both a good score and a small variance. So each end is moved out
as far as a score interval puts it: one that uses the variance which the score would have if that
end were the truth. For a share of rows this is Wilson's (1927) interval.
"""

import math
from typing import NamedTuple

import numpy as np

from runner.analysis import inference
from runner.analysis.clusters import Clusters
from runner.analysis.inference import Spread
from runner.core.arrays import Array
from runner.metrics.metric import Metric
from runner.metrics.sample import Sample

_Z_SQUARED = 1.959964**2
# Chosen by the simulations of benchmarks/simulations.py.
_HEAVIEST_TAIL, _FEW_CARRYING_ROWS = 1.2, 50


class Interval(NamedTuple):
    """The ends of an interval, or else why there is none."""

    low: float | None = None
    high: float | None = None
    withheld: str = ""


def interval(
    metric: Metric, mean: float, spread: Spread, *, clusters: Clusters, sample: Sample, rows: Array
) -> Interval:
    """`sample` holds one prediction for each of the tested `rows`."""
    margin, (least, most) = inference.margin(spread), metric.bounds
    # A margin over folds also covers the luck of the training rows, which is no matter of counts.
    of_rows = _Z_SQUARED * spread.row_variance if spread.row_noise.any() else margin**2
    below = above = margin
    if metric.losses is not None:
        losses = metric.losses(sample, **metric.options)[0]
        if not sample.target.classes and _has_heavy_tail(losses):
            return Interval(
                withheld="a few very large errors decide it, and other rows may hold larger ones"
            )
        distance = abs(mean - metric.bounds[metric.higher])
        step = _step_of_a_loss(metric, distance, clusters.sums(rows, losses), clusters)
        worse = max(margin, _root(1, _Z_SQUARED * step, of_rows))
        below, above = (worse, margin) if metric.higher else (margin, worse)
    elif sample.target.classes and math.isfinite(most - least):
        size = _size_of_a_share(metric, clusters, sample, rows)
        if not size:
            return Interval()
        lean = _Z_SQUARED * (2 * mean - least - most) / size
        below, above = (
            max(margin, _root(1 + _Z_SQUARED / size, side * lean, of_rows)) for side in (1, -1)
        )
    return Interval(max(least, mean - below), min(most, mean + above))


def _root(a: float, b: float, c: float) -> float:
    """The positive solution of a·x² = b·x + c."""
    return (b + math.sqrt(b**2 + 4 * a * c)) / (2 * a)


def _size_of_a_share(metric: Metric, clusters: Clusters, sample: Sample, rows: Array) -> float:
    """How many observations a score rests on, if each of them could be right or wrong."""
    target = sample.target
    if (counted := metric.counted_class(target)) is not None:
        return float(clusters.class_sizes[counted])
    if metric.kind == "precision" and target.positive is not None:
        return clusters.effective_size(rows[sample.values[0] == target.positive])
    if not metric.weighs_classes:
        return clusters.size
    sizes = clusters.class_sizes[clusters.class_sizes > 0]
    return min(clusters.size, float(len(sizes) * sizes.min() / 2))


def _step_of_a_loss(metric: Metric, distance: float, sums: Array, clusters: Clusters) -> float:
    """By how much one more bad observation would move a loss, as in Fay and Feuer (1997).

    It is as bad as the worst one seen or, among classes, as a miss of the rarest class.
    """
    step = distance * float(sums.max() / sums.sum()) if sums.any() else 0.0
    if clusters.target.classes:
        sizes = clusters.class_sizes[clusters.class_sizes > 0]
        miss = {"log_loss": math.log(sizes.sum() / sizes.min()), "brier": 1.0}.get(metric.kind)
        step = max(step, (miss or max(metric.options.values(), default=0)) / clusters.size)
    return step


def _has_heavy_tail(losses: Array) -> bool:
    """Whether the largest losses are so spread out that no sample of this size shows their mean.

    The tail is measured by Hill's (1975) estimator, on the largest tenth of the losses.
    """
    losses = losses[losses > 0]
    count = max(5, len(losses) // 10)
    if len(losses) < 2 * count:
        return False
    shares = losses / losses.sum()
    largest = np.partition(shares, -count - 1)[-count - 1 :]
    tail = np.log(largest[1:] / largest[0]).mean()
    return bool(tail > _HEAVIEST_TAIL and 1 / (shares**2).sum() < _FEW_CARRYING_ROWS)
