"""Where a model fails: the groups of rows on which it errs most, and its worst single rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from runner.analysis.inference import ALPHA
from runner.analysis.pooling import Pool
from runner.analysis.tested import Tested
from runner.core.arrays import Array
from runner.core.grouping import Grouping
from runner.core.target import Target
from runner.data import bands
from runner.data.table import Column
from runner.metrics.metric import UNIT, Metric
from runner.metrics.registry import BUILT_IN
from runner.store.explanation import WeakSpot
from runner.store.record import Board

MOST_SPOTS, WORST_ROWS = 5, 10
_FEWEST_ROWS, _MOST_ROWS = 20, 100_000
_LEAST_RATIO = 1.3
_CUTS = (0.1, 0.25, 0.5, 0.75, 0.9)
_ERROR_RATE = Metric(
    "error_rate",
    "labels",
    False,
    "Share of rows given the wrong class.",
    lambda sample: sample.mean(sample.y != sample.values),
    UNIT,
    is_row_mean=True,
)


class _Spot(NamedTuple):
    p: float
    column: str
    group: str
    members: Array


def error_of(target: Target) -> Metric:
    return _ERROR_RATE if target.classes else BUILT_IN["mae"]


def weak_spots(
    board: Board, repeats: Sequence[Tested], columns: Sequence[Column]
) -> list[WeakSpot]:
    """The clearest group of each column, by a binomial test with Bonferroni's bound on all tried.

    A bad row is one of the wrong class, or among the quarter of largest errors.
    """
    from scipy.special import betainc

    target, every = board.target, Tested.pooled(repeats)
    if not every.predicted.decides:
        return []
    once = every.taken(np.unique(every.rows, return_index=True)[1])
    tested = once.rows
    once = once.taken(np.arange(0, len(tested), 1 + len(tested) // _MOST_ROWS))
    errors = np.abs(target.y[once.rows] - once.predicted.values)
    errors = np.minimum(errors, 1) if target.classes else errors
    is_bad = errors > (0 if target.classes else np.quantile(errors, 0.75))
    lasting = (
        _rows_per_observation(is_bad, board.times[once.rows]) if board.times is not None else 1
    )
    best: dict[str, _Spot] = {}
    tried = 0
    for column, group, members in _candidates(columns):
        inside = members[once.rows]
        if not _FEWEST_ROWS <= inside.sum() <= len(inside) - _FEWEST_ROWS:
            continue
        tried += 1
        if (
            errors[inside].mean() <= _LEAST_RATIO * errors[~inside].mean()
            or not is_bad[inside].any()
        ):
            continue
        sizes = (
            np.ones(inside.sum())
            if target.groups is None
            else np.bincount(target.groups[once.rows[inside]])
        )
        size = sizes.sum() ** 2 / (sizes**2).sum() / lasting
        bad = size * is_bad[inside].mean()
        spot = _Spot(float(betainc(bad, size - bad + 1, is_bad.mean())), column, group, members)
        best[column] = min(best.get(column, spot), spot, key=lambda one: one.p)
    clear = sorted(
        (spot for spot in best.values() if spot.p * tried < ALPHA), key=lambda one: one.p
    )
    found, error = [], error_of(target)
    for _, column, group, members in clear[:MOST_SPOTS]:
        there, elsewhere = (
            Pool(board, tested[side]).scores(repeats, [error]).get(error.name)
            for side in (members[tested], ~members[tested])
        )
        if there and elsewhere:
            rows = int(members[tested].sum())
            found.append(WeakSpot(column, group, rows, there.estimate, elsewhere.estimate.value))
    return found


def _candidates(columns: Sequence[Column]) -> Iterator[tuple[str, str, Array]]:
    """Each level or quartile, and the rows on either side of a few cuts."""
    for column in (column for column in columns if column.kind != "text"):
        groupings: list[Grouping] = [bands.grouping(column)]
        if not column.is_coded:
            groupings += [bands.grouping(column, [cut]) for cut in bands.cuts_at(column, _CUTS)]
        groups = {name: (one, code) for one in groupings for code, name in enumerate(one.names)}
        yield from ((column.name, name, one.codes == code) for name, (one, code) in groups.items())


def _rows_per_observation(is_bad: Array, times: Array) -> float:
    """Errors that last make fewer observations than rows: the variance of stretches' means."""
    stretches = np.array_split(is_bad[np.argsort(times, kind="stable")], min(20, len(times)))
    between = np.var([stretch.mean() for stretch in stretches], ddof=1) * len(stretches[0])
    return max(1.0, float(between / is_bad.var())) if is_bad.var() else 1.0


def largest_errors(target: Target, folds: Sequence[Tested]) -> tuple[Tested, Array]:
    """The rows with the largest errors, and those errors: for classes, the score of the class that
    it should have given, of which the least is worst."""
    every = Tested.pooled(folds)
    y, predicted = target.y[every.rows], every.predicted
    if not target.classes:
        errors = y - predicted.values
        order = np.argsort(-np.abs(errors), kind="stable")
    else:
        right = y == predicted.values
        errors = right * 1.0 if predicted.scores is None else predicted.scores[np.arange(len(y)), y]
        order = np.argsort(errors, kind="stable")
        order = order[~right[order]] if predicted.decides else order
    order = order[np.sort(np.unique(every.rows[order], return_index=True)[1])][:WORST_ROWS]
    return every.taken(order), errors[order]
