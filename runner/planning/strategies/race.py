"""Racing a leaderboard: a candidate that is clearly behind gets no more folds."""

from collections.abc import Sequence

import numpy as np

from runner.analysis.tested import Tested
from runner.core.arrays import Array
from runner.core.fit import Fit, FitResult, Skipped
from runner.core.fold import Fold
from runner.core.target import Target
from runner.metrics.external import MetricError
from runner.metrics.metric import Metric
from runner.planning.candidate import Candidate
from runner.planning.requests import Read, Steps, Strategy

_FIRST_FOLDS, _ALPHA = 3, 0.05


class Race(Strategy):
    """Gives those still in the running one fold after another."""

    def __init__(
        self, candidates: Sequence[Candidate], folds: Sequence[Fold], metric: Metric, target: Target
    ) -> None:
        self._candidates, self._folds, self._metric, self._target = (
            candidates,
            folds,
            metric,
            target,
        )
        self.skipped: dict[tuple[Candidate, Fold], Skipped] = {}
        """The folds that were left out, once the race has run."""

    @property
    def most_fits(self) -> int:
        return sum(candidate.source.most_fits(len(self._folds)) for candidate in self._candidates)

    def steps(self, read: Read) -> Steps:
        merits: dict[Candidate, list[float]] = {candidate: [] for candidate in self._candidates}
        done = 0
        for end in range(min(_FIRST_FOLDS, len(self._folds)), len(self._folds) + 1):
            folds, done = self._folds[done:end], end
            yield [candidate.request(fold) for fold in folds for candidate in merits]
            for candidate, own in merits.items():
                own += [
                    self._merit(candidate, fold, read(candidate.request(fold).key))
                    for fold in folds
                ]
            behind = clearly_behind(np.array(list(merits.values())))
            reason = Skipped(f"clearly behind after {end} folds")
            for candidate in [
                candidate for candidate, stops in zip(merits, behind, strict=True) if stops
            ]:
                del merits[candidate]
                self.skipped |= {(candidate, fold): reason for fold in self._folds[end:]}
        return None

    def _merit(self, candidate: Candidate, fold: Fold, fit: FitResult) -> float:
        if not isinstance(fit, Fit):
            return np.nan
        threshold = candidate.threshold if fit.info.threshold is None else fit.info.threshold
        tested = Tested(
            fold.test, fit.test.cut_at(threshold, self._target.positive), fit.info.features
        )
        try:
            return float(self._metric.sign * self._metric.score(tested.sample(self._target))[0][0])
        except MetricError:  # The report will show it.
            return np.nan


def clearly_behind(merits: Array) -> Array:
    """Which rows of a candidate × fold table are behind its best, after Kuhn (2014).

    The test is one-sided, on the variance that is left once each candidate's and each fold's mean
    is taken out.
    """
    from scipy.special import stdtrit

    behind = np.zeros(len(merits), dtype=bool)
    merits = merits[:, ~np.isnan(merits).all(axis=0)]
    whole = np.flatnonzero(~np.isnan(merits).any(axis=1))
    table, (candidates, folds) = merits[whole], merits[whole].shape
    if candidates < 2 or folds < _FIRST_FOLDS:
        return behind
    means = table.mean(axis=1)
    residuals = table - means[:, None] - table.mean(axis=0) + table.mean()
    freedom = (candidates - 1) * (folds - 1)
    error = np.sqrt(2 * (residuals**2).sum() / freedom / folds)
    if error > 1e-12 * np.abs(means).max():  # Equal gaps on a few folds prove nothing.
        behind[whole] = means.max() - means > stdtrit(freedom, 1 - _ALPHA) * error
    return behind
