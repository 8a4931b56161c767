"""Training rows, prepared once for every model that shares their preprocessing."""

import random
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from runner.core.arrays import Array
from runner.data.table import Dataset
from runner.models import build, sharing
from runner.models.fit_spec import FitSpec
from runner.models.learner import Learner
from runner.models.preprocess import Preprocessor


def _seed_globals(seed: int) -> None:
    """For code that draws from the global generators, whichever worker runs it and after what."""
    random.seed(seed)
    np.random.seed(seed)


class PreparedFold:
    def __init__(
        self, dataset: Dataset, train: Array, test: Array, fit_spec: FitSpec, seed: int
    ) -> None:
        self.dataset, self.rows, self.seed = dataset, train, seed
        target = dataset.target
        self.y = target.y[train]
        self.weights = None if target.weights is None else target.weights[train]
        _seed_globals(seed)
        steps = build.steps(fit_spec, seed)
        self.preprocessor = Preprocessor(
            "standard" in fit_spec.preprocess[:1], steps, fit_spec.bare
        )
        labels = target.labels[self.y] if target.classes and steps else self.y
        self.train = self.preprocessor.fit_transform(dataset.features, train, labels)
        self.test = self.preprocessor.transform(dataset.features, test) if len(test) else None
        self._has_steps = bool(steps)

    @cached_property
    def train_as_new(self) -> Any:
        """The training rows as `predict` would see them; a target encoder treats them otherwise."""
        if not self._has_steps:
            return self.train
        return self.preprocessor.transform(self.dataset.features, self.rows)


class Trained(NamedTuple):
    learner: Learner
    estimator: Any
    seconds: float
    shared: bool


def train(
    fit_spec: FitSpec, settings: Sequence[dict[str, Any]], prepared: PreparedFold, threads: int = 1
) -> Iterator[Trained]:
    """A model for each of a family's settings, largest first, all from one fit."""
    _seed_globals(prepared.seed)
    estimator = build.build(fit_spec, prepared.seed, settings[0])
    learner = Learner(estimator, prepared.dataset.target, fit_spec.name)
    start = time.perf_counter()
    learner.fit(prepared.train, prepared.y, prepared.weights, threads)
    seconds = time.perf_counter() - start
    yield Trained(learner, estimator, seconds, shared=False)
    sizes = [sharing.size_of(fit_spec.estimator, fit_spec.params | each) or 1 for each in settings]
    for size in sizes[1:]:
        yield Trained(learner, sharing.cut(estimator, size), seconds * size / sizes[0], shared=True)
