"""The folds, within an outer fold's training rows, on which choices for it are made.

Outer folds can share their inner fits. They are dealt into blocks, and a fit that leaves out
blocks i and j serves the folds of block i when it is scored on j, and those of j when it is scored
on i. So no row of an outer fold trains or scores anything that chooses for it, and five blocks
take 10 fits a setting where 10 × 5 nested folds take 50. By time, earlier windows serve instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from runner.analysis.tested import Tested
from runner.core.arrays import Array
from runner.core.fit import Fit
from runner.core.fold import Fold
from runner.core.keys import digest
from runner.data.table import Dataset
from runner.planning.preflight import Preflight
from runner.planning.tuning import InnerSplit


class InnerFold(NamedTuple):
    """A fold to fit on, and the positions among its test rows that may be scored."""

    fold: Fold
    scored: Array | None = None

    @property
    def rows(self) -> Array:
        return self.fold.test if self.scored is None else self.fold.test[self.scored]

    def tested(self, fit: Fit) -> Tested:
        predicted = fit.test if self.scored is None else fit.test.taken(self.scored)
        return Tested(self.rows, predicted, fit.info.features)


@dataclass(frozen=True)
class InnerFolds:
    """Those of one outer fold. Outer folds with an equal `key` have the same."""

    key: str
    folds: list[InnerFold]


class InnerSplitter:
    """Gives the inner folds of each of a board's outer folds."""

    def __init__(self, dataset: Dataset, outer: Sequence[Fold], preflight: Preflight) -> None:
        self._dataset, self._preflight = dataset, preflight
        self._repeats: dict[int, list[Fold]] = {}
        for fold in outer:
            self._repeats.setdefault(fold.repeat, []).append(fold)
        self._repeat_keys = {
            repeat: digest([f.key for f in folds]) for repeat, folds in self._repeats.items()
        }
        self._trains_on_the_rest = dataset.times is None and all(
            fold.listed_train is None and len(self._repeats[fold.repeat]) == len(self._repeats[0])
            for fold in outer
        )
        self._drawn = lru_cache(100)(self._draw)
        self._without = lru_cache(100)(self._fold_without)
        self._of_block = lru_cache(100)(self._block)
        self._model = ""

    def key_of(self, outer: Fold, how: InnerSplit) -> str:
        """An outer fold's part in the key of what was chosen for it."""
        return digest(outer.key, self._repeat_keys[outer.repeat]) if how.shared else outer.key

    def has_blocks(self, how: InnerSplit) -> bool:
        folds = len(next(iter(self._repeats.values())))
        return how.shared and self._trains_on_the_rest and 3 <= how.split.folds <= folds

    def searches(self, how: InnerSplit, folds: int) -> int:
        """How many different sets of inner folds this many outer folds have."""
        return min(folds, how.split.folds * len(self._repeats)) if self.has_blocks(how) else folds

    def of(self, outer: Fold, how: InnerSplit, model: str) -> InnerFolds:
        """`model` is the name to blame if there are too few rows."""
        self._model, shared = model, None
        if self.has_blocks(how):
            shared = self._of_block(outer.repeat, outer.number % how.split.folds, how)
        elif how.shared and self._dataset.times is not None:
            shared = self._earlier_windows(outer, how)
        return shared or self._drawn(outer, how)

    def _draw(self, outer: Fold, how: InnerSplit) -> InnerFolds:
        folds = self._preflight.inner_folds(self._model, how.split, self._dataset, outer)
        return InnerFolds(outer.key, [InnerFold(self._capped(fold, how)) for fold in folds])

    def _block(self, repeat: int, block: int, how: InnerSplit) -> InnerFolds | None:
        """Partners come in the order of a round-robin, so that both use a fit in the same round."""
        count, folds = how.split.folds, []
        for partner in ((turn - block) % count for turn in range(count)):
            if partner != block:
                fold, first = self._without(repeat, min(block, partner), max(block, partner), how)
                scored = np.arange(first) if partner < block else np.arange(first, len(fold.test))
                folds.append(InnerFold(fold, scored))
        return self._usable(folds, digest(self._repeat_keys[repeat], block))

    def _fold_without(
        self, repeat: int, first: int, second: int, how: InnerSplit
    ) -> tuple[Fold, int]:
        """The fold that tests two blocks, and the size of the first."""
        outer = self._repeats[repeat]
        blocks = [
            np.concatenate([fold.test for fold in outer[block :: how.split.folds]])
            for block in (first, second)
        ]
        fold = Fold(0, 0, outer[0].seed, outer[0].rows, np.concatenate(blocks))
        return self._capped(fold, how), len(blocks[0])

    def _earlier_windows(self, outer: Fold, how: InnerSplit) -> InnerFolds | None:
        """The latest first. A gap before the outer fold is left out of their scores too."""
        earlier = self._repeats[outer.repeat][: outer.number][::-1][: how.split.folds - 1]
        folds = [
            InnerFold(self._capped(fold, how), np.flatnonzero(np.isin(fold.test, outer.train)))
            for fold in earlier
            if np.isin(fold.train, outer.train).all()
        ]
        return self._usable(folds, self.key_of(outer, how))

    def _usable(self, folds: list[InnerFold], key: str) -> InnerFolds | None:
        """None if too few of them can both train and score, so that others must be drawn."""
        target = self._dataset.target
        folds = [inner for inner in folds if len(inner.rows) and np.ptp(target.y[inner.fold.train])]
        if len(folds) < 2 or not np.ptp(target.y[np.concatenate([inner.rows for inner in folds])]):
            return None
        return InnerFolds(key, folds)

    def _capped(self, fold: Fold, how: InnerSplit) -> Fold:
        """With at most `max_rows` training rows: the latest by time, or else a random sample."""
        if how.max_rows is None or fold.train_size <= how.max_rows:
            return fold
        rows, target = fold.train.astype(np.int32), self._dataset.target
        if self._dataset.times is not None:
            return replace(
                fold,
                listed_train=rows[
                    np.argsort(self._dataset.times[rows], kind="stable")[-how.max_rows :]
                ],
            )
        order = np.random.RandomState(fold.seed).permutation(len(rows))
        if target.classes:  # Every so-many-th row of each class, which keeps the class shares.
            order = order[np.argsort(target.y[rows[order]], kind="stable")]
        picked = order[np.linspace(0, len(rows) - 1, how.max_rows).astype(int)]
        return replace(fold, listed_train=rows[np.sort(picked)])
