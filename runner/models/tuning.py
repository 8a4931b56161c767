"""Choosing parameters and a threshold inside one fold's training rows."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats
from sklearn.model_selection import ParameterGrid, ParameterSampler

from runner.core.arrays import Array
from runner.core.errors import InputError, described
from runner.core.fit import Predicted
from runner.core.target import Target
from runner.data import splitters
from runner.data.table import Dataset
from runner.metrics import registry
from runner.metrics.sample import Sample
from runner.models import sharing
from runner.models.fit_spec import FitSpec, Tuning
from runner.models.training import PreparedFold, train
from runner.specs import MetricSpec

_THRESHOLDS = 200


def choose(
    fit_spec: FitSpec, dataset: Dataset, rows: Array, seed: int, restart_limits: Callable[[], None]
) -> tuple[dict[str, Any], float | None]:
    """The best setting and threshold. `beat` is called as each inner fit ends."""
    tuning, target = fit_spec.tuning, dataset.target
    assert tuning is not None
    candidates = _candidates(tuning, seed)
    answers: dict[int, list[Predicted]] = {at: [] for at in range(len(candidates))}
    members = [(fit_spec.estimator, fit_spec.params | each) for each in candidates]
    families = sharing.families(members, lambda _, rest: _identity(rest))
    tested = []
    for inner_train, inner_test in inner_folds(fit_spec, target, dataset.times, rows, seed):
        prepared = PreparedFold(dataset, inner_train, inner_test, fit_spec, seed)
        tested.append(inner_test)
        for family in families:
            left = [at for at in family if at in answers]
            while left:
                try:
                    for trained in train(fit_spec, [candidates[at] for at in left], prepared):
                        predicted = trained.learner.predict(prepared.test, trained.estimator)
                        answers[left.pop(0)].append(
                            predicted.cut_at(tuning.threshold, target.positive)
                        )
                        restart_limits()
                except Exception as error:
                    if len(answers) == 1:
                        raise
                    failed = left.pop(0)
                    del answers[failed]
                    restart_limits()
                    warnings.warn(
                        f"tune left out {candidates[failed]}: {described(error)}", stacklevel=1
                    )
    features, best = prepared.train.shape[1], next(iter(answers))
    if tuning.metric is not None:
        scores = {
            at: _merit(tuning.metric, target, tested, each, features)
            for at, each in answers.items()
        }
        best = max(scores, key=lambda at: scores[at])
    if tuning.threshold_metric is None:
        return candidates[best], None
    return candidates[best], _threshold(tuning.threshold_metric, target, tested, answers[best])


def _identity(params: dict[str, Any]) -> frozenset[tuple[str, str | int]]:
    """Objects count as themselves: the text of a long one leaves parts out."""
    return frozenset(
        (name, repr(value) if isinstance(value, int | float) else id(value))
        for name, value in params.items()
    )


def _candidates(tuning: Tuning, seed: int) -> list[dict[str, Any]]:
    if tuning.trials is None:
        return list(ParameterGrid(tuning.space))
    space = {k: v if isinstance(v, list) else _Range(**v) for k, v in tuning.space.items()}
    return list(ParameterSampler(space, tuning.candidates, random_state=seed))


class _Range:
    """Whole numbers if both ends are written as such, else fractions; both ends included."""

    def __init__(self, low: float, high: float, log: bool = False) -> None:
        self._whole = isinstance(low, int) and isinstance(high, int)
        high += self._whole
        self._distribution = stats.loguniform(low, high) if log else stats.uniform(low, high - low)

    def rvs(self, random_state: Any) -> float:
        value = float(self._distribution.rvs(random_state=random_state))
        return int(np.floor(value)) if self._whole else value


def inner_folds(
    fit_spec: FitSpec, target: Target, times: Array | None, rows: Array, seed: int
) -> list[tuple[Array, Array]]:
    """Training and test rows within `rows`, less any fold that would train on one class."""
    assert fit_spec.tuning is not None
    key = f"models.{fit_spec.name}"
    refusal = f"{key}: cannot tune inside {len(rows):,} training rows"
    inside = Target(
        target.y[rows],
        target.classes,
        groups=None if target.groups is None else target.groups[rows],
    )
    try:
        folds = splitters.draw(
            fit_spec.tuning.inner, seed, inside, None if times is None else times[rows], None
        )
    except InputError as error:
        reason = str(error).replace("split.folds", f"{key}.search.folds")
        raise InputError(f"{refusal}: {reason}") from None
    pairs = [(rows[fold.train], rows[fold.test]) for fold in folds]
    if target.classes:
        pairs = [pair for pair in pairs if np.ptp(target.y[pair[0]])]
        if not pairs or not np.ptp(target.y[np.concatenate([test for _, test in pairs])]):
            raise InputError(
                f"{refusal}: the inner folds cannot both train and test on two classes. The rarer "
                "class needs more rows, or set the value in place of tuning it."
            )
    return pairs


def _pooled(target: Target, tested: list[Array], answers: list[Predicted], features: int) -> Sample:
    return Sample.of(target, [np.concatenate(tested)], [Predicted.joined(answers)], [features])


def _merit(
    spec: MetricSpec, target: Target, tested: list[Array], answers: list[Predicted], features: int
) -> float:
    metric = registry.resolve(spec)
    sample = Sample.of(target, tested, answers, [features] * len(tested))
    if metric.pools and not sample.counts.actual.all():
        sample = _pooled(target, tested, answers, features)
    values, reasons = metric.score(sample)
    if np.isnan(values).all():
        raise ValueError(f"cannot tune on {metric.name}: {reasons[0]}. Set search.metric")
    return float(metric.sign * np.nanmean(values))


def _threshold(
    spec: MetricSpec, target: Target, tested: list[Array], answers: list[Predicted]
) -> float:
    metric, pooled = registry.resolve(spec), _pooled(target, tested, answers, 0)
    if pooled.scores is None or target.positive is None:
        raise ValueError("a threshold needs probabilities or a decision function")
    scores = pooled.scores[0, :, target.positive]
    distinct = np.unique(scores)
    cuts = np.r_[
        distinct[0], (distinct[1:] + distinct[:-1]) / 2, np.nextafter(distinct[-1], np.inf)
    ]
    if len(cuts) > 2 * _THRESHOLDS:
        # Even steps through all rows would pass over a rare class, so step through its rows too.
        steps = np.linspace(0, 1, _THRESHOLDS)
        marks = [
            np.quantile(each, steps)
            for each in (scores, scores[pooled.y[0] == target.positive])
            if len(each)
        ]
        cuts = cuts[
            np.unique(np.r_[np.searchsorted(distinct, np.concatenate(marks)), len(distinct)])
        ]
    merits = []
    for cut in cuts:
        values = np.where(scores >= cut, target.positive, 1 - target.positive)
        merits.append(metric.sign * metric.score(replace(pooled, values=values[None]))[0][0])
    if np.isnan(merits).all():
        raise ValueError(
            f"cannot tune the threshold: {metric.name} is undefined on the inner folds"
        )
    ties = cuts[np.array(merits) == np.nanmax(merits)]
    return float(ties[len(ties) // 2])
