"""Finding the rows that two runs share, and testing a change of score in spite of the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from runner.analysis import inference
from runner.analysis.pooling import Pool, by_repeat
from runner.analysis.scoring import ScoredModel, fold_results, only_tested
from runner.analysis.tested import Tested
from runner.core.arrays import Array
from runner.metrics.metric import Metric
from runner.store.record import Board


class Shift(NamedTuple):
    """A model's score in two runs, on the rows that both tested or on those that are new."""

    paired: bool
    rows: int
    old: float
    new: float
    p: float
    """Two-sided."""


def is_the_same_question(old: Board, new: Board) -> bool:
    """Whether the scores of one say anything about the other's."""
    names = [next(name for name, role, _ in b.record.roles if role == "target") for b in (old, new)]
    positives = [
        None if (t := b.target).positive is None else t.classes[t.positive] for b in (old, new)
    ]
    # Labels that are respelt, or a class that has become the rarer one, are changes of the data.
    chose_another = old.record.spec.get("positive") != new.record.spec.get("positive") and (
        positives[0] != positives[1]
    )
    return names[0] == names[1] and old.target.task == new.target.task and not chose_another


@dataclass(frozen=True)
class Match:
    """Two runs' boards of one table, which may have grown, shrunk or changed between them."""

    old: Board
    new: Board

    @cached_property
    def old_row(self) -> Array:
        """For each new row, the old one with its identifier or position and its target; else -1."""
        old, new = self.old, self.new
        if old.target.classes != new.target.classes:
            return np.full(len(new.rows), -1)
        if old.row_ids is not None and new.row_ids is not None:
            found = _found(old.row_ids, new.row_ids)
            # None is found if the runs had other identifiers, or stores with other secrets.
            if (found >= 0).any():
                return np.where(old.target.y[found] == new.target.y, found, -1)
        found = _found(_positions(old), _positions(new))
        moved = (found >= 0) & (old.target.y[found] != new.target.y)
        # One row out of place shows that positions mean nothing in its file.
        files = _files(new)
        return np.where(np.isin(files, files[moved]), -1, found)

    @property
    def has_only_grown(self) -> bool:
        return len(self.new.rows) > len(self.old.rows) == (self.old_row >= 0).sum()

    @cached_property
    def shared(self) -> Array:
        """The new rows that both runs tested."""
        tested = self.new.tested
        return np.asarray(tested[np.isin(self.old_row[tested], self.old.tested)])

    @cached_property
    def fresh(self) -> Array:
        """The rows that only the new run tested."""
        return np.setdiff1d(self.new.tested, self.shared, assume_unique=True)

    @cached_property
    def _pools(self) -> dict[tuple[str, bool], Pool]:
        return {}

    def _pool(self, which: str, quick: bool) -> Pool:
        if (which, quick) not in self._pools:
            board = self.old if which == "old" else self.new
            rows = board.tested if which == "old" else getattr(self, which)
            self._pools[which, quick] = Pool(board, rows, quick)
        return self._pools[which, quick]

    def on_shared_rows(
        self, old: ScoredModel, new: ScoredModel, metrics: Sequence[Metric], quick: bool = False
    ) -> dict[str, Shift]:
        """A paired test for each metric, with the rows' noise found by resampling them."""
        if not len(self.shared):
            return {}
        new_row = np.full(len(self.old.rows), -1)
        new_row[self.old_row[self.shared]] = self.shared
        moved = [one._replace(rows=new_row[one.rows]) for one in _repeats(self.old, old)]
        moved = [one.taken(np.flatnonzero(one.rows >= 0)) for one in moved]
        pool = self._pool("shared", quick)
        before, after = pool.scores(moved, metrics), pool.scores(_repeats(self.new, new), metrics)
        shifts = {}
        for name in before.keys() & after.keys():
            means = [side[name].estimate.value for side in (before, after)]
            if len(spreads := [s for side in (before, after) if (s := side[name].spread)]) == 2:
                if len(self.new.folds) > 1:
                    p = inference.paired_across_refits(means, spreads)
                else:
                    p = float(inference.paired(means, spreads)[0])
                shifts[name] = Shift(True, len(self.shared), means[0], means[1], p)
        return shifts

    def on_new_rows(self, old: ScoredModel, new: ScoredModel, metric: Metric) -> Shift | None:
        """Whether the rows that are new score as so many of the old run's rows might have."""
        if not len(self.fresh):
            return None
        before = self._pool("old", True).scores(_repeats(self.old, old), [metric]).get(metric.name)
        after = self._pool("fresh", True).scores(_repeats(self.new, new), [metric]).get(metric.name)
        if not (before and before.spread and after):
            return None
        # A few rows can agree by chance, so their variance is at least what the old rows imply.
        implied = replace(before.spread, factor=before.spread.factor * before.size / after.size)
        own = max(filter(None, [implied, after.spread]), key=lambda spread: spread.variance)
        means = [before.estimate.value, after.estimate.value]
        p = inference.unpaired(means, [before.spread, replace(own, freedom=before.spread.freedom)])
        return Shift(False, len(self.fresh), means[0], means[1], p)


def _repeats(board: Board, model: ScoredModel) -> list[Tested]:
    return by_repeat(board.folds, only_tested(fold_results(board, model.model, model.model.fits())))


def _files(board: Board) -> Array:
    """1 for the rows of a `test_path`, whose positions start from 0 again."""
    return np.r_[0, np.cumsum(np.diff(board.rows) <= 0)]


def _positions(board: Board) -> Array:
    return np.asarray(board.rows + (_files(board) << 40))


def _found(old: Array, new: Array) -> Array:
    order = np.argsort(old)
    near = order[np.minimum(np.searchsorted(old, new, sorter=order), len(old) - 1)]
    return np.where(old[near] == new, near, -1)
