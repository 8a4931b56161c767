"""Arithmetic on inner predictions: how good a setting is, thresholds, and ensemble weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from runner.analysis.tested import Tested, samples
from runner.core.arrays import Array
from runner.core.target import Target
from runner.metrics.metric import Metric
from runner.metrics.registry import BUILT_IN
from runner.metrics.sample import Sample

_THRESHOLDS = 200
_ENSEMBLE_STEPS, _ENSEMBLE_CELLS = 40, 50_000


class NoValue(ValueError):
    """A metric is undefined on all of the inner folds."""


def cut_at(folds: Sequence[Tested], threshold: float | None, target: Target) -> list[Tested]:
    return [
        fold._replace(predicted=fold.predicted.cut_at(threshold, target.positive)) for fold in folds
    ]


def merit(metric: Metric, target: Target, folds: Sequence[Tested]) -> float:
    """The mean score, with the sign that makes higher better. It pools as a leaderboard does."""
    batches = list(samples(target, folds))
    lacks_a_class = metric.needs_each_class and not all(
        batch.counts.actual.all() for batch in batches
    )
    are_small = np.median([len(fold.rows) for fold in folds]) < metric.fewest_rows
    if lacks_a_class or are_small:
        batches = [Tested.pooled(folds).sample(target)]
    scored = [metric.score(batch) for batch in batches]
    values = np.concatenate([values for values, _ in scored])
    if np.isnan(values).all():
        raise NoValue(f"cannot tune on {metric.name}: {scored[0][1][0]}. Set search.metric")
    return float(metric.sign * np.nanmean(values))


def best_threshold(metric: Metric, target: Target, folds: Sequence[Tested]) -> float:
    """On the pooled folds; the middle one of several that tie."""
    pooled, positive = Tested.pooled(folds).sample(target), target.positive
    if pooled.scores is None or positive is None:
        raise ValueError("a threshold needs probabilities or a decision function")
    scores, is_positive = pooled.scores[0, :, positive], pooled.y[0] == positive
    cuts = _cuts(scores, is_positive)
    if metric.is_function:
        answers = (np.where(scores >= cut, positive, 1 - positive) for cut in cuts)
        values = np.concatenate(
            [metric.score(replace(pooled, values=row[None]))[0] for row in answers]
        )
    else:
        values = metric.score(_confusion_at(cuts, pooled, scores, positive))[0]
    if np.isnan(values).all():
        raise NoValue(f"cannot tune the threshold: {metric.name} is undefined on the inner folds")
    merits = metric.sign * values
    ties = cuts[merits == np.nanmax(merits)]
    return float(ties[len(ties) // 2])


def _cuts(scores: Array, is_positive: Array) -> Array:
    """Midway between neighbouring scores, and beyond both ends."""
    distinct = np.unique(scores)
    cuts = np.r_[
        distinct[0], (distinct[1:] + distinct[:-1]) / 2, np.nextafter(distinct[-1], np.inf)
    ]
    if len(cuts) <= 2 * _THRESHOLDS:
        return cuts
    # Even steps through all rows would pass over a rare class, so step through its rows too.
    steps = np.linspace(0, 1, _THRESHOLDS)
    marks = [np.quantile(values, steps) for values in (scores, scores[is_positive]) if len(values)]
    return cuts[np.unique(np.r_[np.searchsorted(distinct, np.concatenate(marks)), len(distinct)])]


def _confusion_at(cuts: Array, pooled: Sample, scores: Array, positive: int) -> Sample:
    """A sample for each cut, whose four rows are TP, FN, FP and TN, weighted by their counts."""
    passed, counts = np.searchsorted(cuts, scores, side="right"), []
    for rows in (pooled.y[0] == positive, pooled.y[0] != positive):
        between = np.bincount(passed, pooled.weights[0] * rows, len(cuts) + 1)
        counts += [between[:0:-1].cumsum()[::-1], between[:-1].cumsum()]
    negative = 1 - positive
    return Sample(
        target=pooled.target,
        y=np.array([[positive, positive, negative, negative]]),
        values=np.array([[positive, negative, positive, negative]]),
        scores=None,
        has_probabilities=False,
        copies=np.column_stack(counts),
        row_weights=None,
        features=pooled.features,
    )


def ensemble_weights(metric: Metric, target: Target, members: Sequence[Tested]) -> Array:
    """Caruana and others' (2004) forward selection with replacement, on the same rows of each.

    A metric of ranks or labels jumps about, so the squared error stands in for one.
    """
    if metric.losses is None or metric.needs == "labels":
        metric = BUILT_IN["brier" if target.classes else "mse"]
    step = 1 + len(members[0].rows) * max(1, len(target.classes) - 1) // _ENSEMBLE_CELLS
    rows = np.arange(0, len(members[0].rows), step)
    sample = Sample.of(
        target,
        [m.rows[rows] for m in members],
        [m.predicted.taken(rows) for m in members],
        [0] * len(members),
    )
    answers = sample.values if sample.scores is None else sample.scores
    counts, total = np.zeros(len(members)), np.zeros(answers.shape[1:])
    best, least = counts, np.inf
    for size in range(1, _ENSEMBLE_STEPS + 1):
        means = (total + answers) / size
        trial = replace(sample, **{"values" if sample.scores is None else "scores": means})
        assert metric.losses is not None
        losses = trial.mean(metric.losses(trial))
        added = int(losses.argmin())
        counts, total = counts + (np.arange(len(members)) == added), total + answers[added]
        if losses[added] < least:
            best, least = counts, losses[added]
    return np.asarray(best / best.sum())
