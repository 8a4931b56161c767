"""A candidate whose predictions came with the data, and that therefore asks for no fit."""

from collections.abc import Sequence
from dataclasses import astuple

from runner.core.fit import Fit, FitInfo, Predicted
from runner.core.fold import Fold
from runner.core.keys import digest
from runner.data.imported import Imported
from runner.planning.requests import Read, Steps, Strategy


class MadeElsewhere:
    """One model's imported predictions on a board's folds."""

    tuning = None

    def __init__(self, imported: Imported, folds: Sequence[Fold]) -> None:
        self.origin = imported.origin
        self.folder = digest(*(part for one in imported.by_fold for part in astuple(one)))
        self._by_fold = dict(zip(folds, imported.by_fold, strict=True))

    def request(self, fold: Fold, outputs: tuple[str, ...]) -> Given:
        return Given(f"{self.folder}/{fold.repeat}-{fold.key}", self._by_fold[fold])

    def most_fits(self, folds: int) -> int:
        return 0

    def claims(self, folds: Sequence[Fold]) -> list[str]:
        return [f"{self.folder}/*"]


class Given(Strategy):
    """A fold's predictions, as if a fit had left them."""

    most_fits = 0

    def __init__(self, key: str, predicted: Predicted) -> None:
        self.key, self._predicted = key, predicted

    def steps(self, read: Read) -> Steps:
        yield []
        return Fit(FitInfo(0, 0, 0), {"test": self._predicted})
