"""Training rows, prepared once for every model that shares their preprocessing."""

import random
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from runner.core.arrays import Array
from runner.core.fit import Predicted
from runner.core.fold import Fold
from runner.data.table import Dataset
from runner.models import build
from runner.models.fit_spec import FitSpec
from runner.models.learner import Learner
from runner.models.own_folds import Dependence, respecting
from runner.models.preprocess import Preprocessor, is_sampler
from runner.models.traits import traits_of


def _seed_globals(seed: int) -> None:
    """For code that draws from the global generators, whichever worker runs it and after what."""
    random.seed(seed)
    np.random.seed(seed)


def gets_sparse_text(dataset: Dataset, fit_spec: FitSpec) -> bool:
    """Whether it sees text, and its steps and its estimator all take a sparse table."""
    if not (fit_spec.uses_standard and any(c.kind == "text" for c in fit_spec.columns(dataset))):
        return False
    estimator = build.build(fit_spec, 0)
    return not any(traits_of(part).compact_text for part in build.parts(estimator)) and all(
        isinstance(part, BaseEstimator) and get_tags(part).input_tags.sparse
        for part in (*build.steps(fit_spec, 0), estimator)
    )


class PreparedFold:
    """A fold's training and test rows after preprocessing."""

    def __init__(self, dataset: Dataset, fold: Fold, fit_spec: FitSpec) -> None:
        self.dataset, self.fold, self.rows, self.seed = dataset, fold, fold.train, fold.seed
        self.columns, target = fit_spec.columns(dataset), dataset.target
        sparse = gets_sparse_text(dataset, fit_spec)
        _seed_globals(self.seed)
        steps = build.steps(fit_spec, self.seed)
        self.preprocessor = Preprocessor(fit_spec.uses_standard, steps, fit_spec.bare, sparse)
        self.y = target.y[self.rows]
        self.train, labels, origins = self.preprocessor.fit_transform(
            self.columns,
            self.rows,
            target.labels[self.y] if target.classes and steps else self.y,
            lambda step, rows: respecting(
                self._dependence(rows.origins), build.parts(step), rows.table
            ),
        )
        if any(map(is_sampler, steps)):
            codes = {label: code for code, label in enumerate(target.labels.tolist())}
            self.y = np.array([codes[label] for label in labels.tolist()]) if codes else labels
        self.weights, self.dependence = (
            self._taken(target.weights, origins),
            self._dependence(origins),
        )
        self.test = self.preprocessor.transform(self.columns, fold.test) if len(fold.test) else None
        self._has_steps = bool(steps)

    def _taken(self, values: Array | None, origins: Array | None) -> Array | None:
        return None if values is None or origins is None else values[self.rows[origins]]

    def _dependence(self, origins: Array | None) -> Dependence:
        target, times = self.dataset.target, self._taken(self.dataset.times, origins)
        return Dependence(
            self._taken(target.groups, origins), times, bool(target.classes), self.seed
        )

    @property
    def lost_weights(self) -> bool:
        """Rows that a sampler made up have none."""
        return self.weights is None and self.dataset.target.weights is not None

    @cached_property
    def train_as_new(self) -> Any:
        """The training rows as `predict` would see them; a target encoder treats them otherwise."""
        if not self._has_steps:
            return self.train
        return self.preprocessor.transform(self.columns, self.rows)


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
