"""The fits that explain a model: once more with shuffled columns, and on fewer rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from runner.core.arrays import Array
from runner.core.fold import Fold
from runner.data.table import Dataset
from runner.planning.requests import KeyedSpec, Read, Request, Steps, Strategy
from runner.planning.strategies.ensemble import Ensemble
from runner.planning.strategies.search import SearchSpace

SHARES = (0.1, 0.25, 0.5)
"""Of each fold's training rows. The leaderboard has the score on all of them."""
MOST_COLUMNS = 1000
_FEWEST_ROWS = 10


class Explain(Strategy):
    """What a search chose for a fold is kept for the fits on fewer of its rows."""

    def __init__(
        self, source: KeyedSpec | SearchSpace | Ensemble, folds: Sequence[Fold], dataset: Dataset
    ) -> None:
        self.shuffled: list[Request] = []
        """For each fold, unless there are too many columns."""
        if 0 < len(dataset.inputs) <= MOST_COLUMNS:
            self.shuffled = [source.request(fold, ("test", "shuffled")) for fold in folds]
        self.on_fewer: dict[int, list[Request]] = {}
        """For each fold, by the mean number of training rows."""
        orders = [_order_of_adding(fold, dataset) for fold in folds]
        for share in SHARES:
            fewer = [
                replace(fold, listed_train=np.sort(order[: round(share * len(order))]))
                for fold, order in zip(folds, orders, strict=True)
            ]
            if all(_can_train(fold, dataset) for fold in fewer):
                self.on_fewer[round(np.mean([fold.train_size for fold in fewer]))] = [
                    source.request(fold, ("test",), part)
                    for fold, part in zip(folds, fewer, strict=True)
                ]

    @property
    def requests(self) -> list[Request]:
        return [*self.shuffled, *(one for size in self.on_fewer.values() for one in size)]

    @property
    def most_fits(self) -> int:
        return len(self.requests)

    def steps(self, read: Read) -> Steps:
        yield self.requests
        return None


def _order_of_adding(fold: Fold, dataset: Dataset) -> Array:
    """The latest rows first, or group by group, or else at random with the class shares kept."""
    rows, target, random = (
        fold.train.astype(np.int32),
        dataset.target,
        np.random.RandomState(fold.seed),
    )
    if dataset.times is not None:
        places = -dataset.times[rows]
    elif target.groups is not None:
        places = random.permutation(target.groups.max() + 1)[target.groups[rows]]
    else:
        rows = random.permutation(rows)
        places = np.zeros(len(rows))
        for code in range(len(target.classes)):
            members = target.y[rows] == code
            places[members] = np.linspace(0, 1, members.sum(), endpoint=False)
    return np.asarray(rows[np.argsort(places, kind="stable")])


def _can_train(fold: Fold, dataset: Dataset) -> bool:
    return fold.train_size >= _FEWEST_ROWS and bool(np.ptp(dataset.target.y[fold.train]))
