"""Training rows, prepared once for every model that shares their preprocessing."""

import random
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from runner.core.fit import Predicted
from runner.core.fold import Fold
from runner.data.table import Dataset
from runner.models import build
from runner.models.fit_spec import FitSpec
from runner.models.learner import Learner
from runner.models.own_folds import Dependence, respecting
from runner.models.preprocess import Preprocessor
from runner.models.traits import traits_of


def _seed_globals(seed: int) -> None:
    """For code that draws from the global generators, whichever worker runs it and after what."""
    random.seed(seed)
    np.random.seed(seed)


class PreparedFold:
    """A fold's training and test rows after preprocessing."""

    def __init__(self, dataset: Dataset, fold: Fold, fit_spec: FitSpec) -> None:
        train, test, seed, target = fold.train, fold.test, fold.seed, dataset.target
        self.dataset, self.rows, self.seed = dataset, train, seed
        self.y = target.y[train]
        self.weights, groups, times = (
            None if values is None else values[train]
            for values in (target.weights, target.groups, dataset.times)
        )
        self.dependence = Dependence(groups, times, bool(target.classes), seed)
        _seed_globals(seed)
        steps = build.steps(fit_spec, seed)
        self.preprocessor = Preprocessor(fit_spec.uses_standard, steps, fit_spec.bare)
        labels = target.labels[self.y] if target.classes and steps else self.y
        self.train = self.preprocessor.fit_transform(
            dataset.features,
            train,
            labels,
            lambda step, table: respecting(self.dependence, build.parts(step), table),
        )
        self.test = self.preprocessor.transform(dataset.features, test) if len(test) else None
        self._has_steps = bool(steps)

    @cached_property
    def train_as_new(self) -> Any:
        """The training rows as `predict` would see them; a target encoder treats them otherwise."""
        if not self._has_steps:
            return self.train
        return self.preprocessor.transform(self.dataset.features, self.rows)


class Trained(NamedTuple):
    """A fitted model. `estimator` is the learner's own or, if `shared`, a smaller one."""

    learner: Learner
    estimator: Any
    seconds: float
    shared: bool

    def predict(self, table: Any) -> Predicted:
        return self.learner.predict(table, self.estimator)


def train(
    fit_specs: Sequence[FitSpec], prepared: PreparedFold, threads: int = 1
) -> Iterator[Trained]:
    """A model for each of some specs that differ only in size, the largest first, from one fit."""
    largest, *others = fit_specs
    _seed_globals(prepared.seed)
    estimator = build.build(largest, prepared.seed)
    learner = Learner(estimator, prepared.dataset.target, largest.name)
    start = time.perf_counter()
    learner.fit(
        prepared.train,
        prepared.y,
        prepared.weights,
        dependence=prepared.dependence,
        threads=threads,
        target_transform=largest.target_transform,
    )
    seconds = time.perf_counter() - start
    sharing = traits_of(estimator).sharing
    if not (others and sharing and sharing.holds_for(estimator)):
        yield Trained(learner, estimator, seconds, shared=False)
        if others:
            yield from train(others, prepared, threads)
        return
    sizes = [fit_spec.size or 1 for fit_spec in fit_specs]
    for size, model in zip(sizes, sharing.at_sizes(estimator, sizes), strict=True):
        share = size / sizes[0] if sharing.time_grows else 1
        yield Trained(learner, model, seconds * share, shared=size != sizes[0])
