"""Rows to be scored, and the one count and one sort that the built-in metrics share.

Every array has a leading batch axis, so that all the folds of a model, or all the resamples of a
bootstrap, are scored in one NumPy call. Short folds are padded with rows of weight zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from runner.core.arrays import Array
from runner.core.fit import Predicted
from runner.core.target import Target

_CACHED_CELLS = 4_000_000


class Counts(NamedTuple):
    """The confusion matrix's diagonal and margins, each (batch, class)."""

    right: Array
    actual: Array
    predicted: Array


class Ranking(NamedTuple):
    """True and false positives at each threshold, from the highest down, each (batch, rows + 1)."""

    tp: Array
    fp: Array


@dataclass(eq=False)
class Sample:
    """A batch of sets of rows, each with its actual values and a model's predictions."""

    target: Target
    y: Array
    values: Array
    scores: Array | None
    has_probabilities: bool
    copies: Array
    """How often each row counts: 1, 0 for padding, or a bootstrap's draw."""
    row_weights: Array | None
    features: Array
    has_labels: bool = True
    _rankings: dict[int, Ranking] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        target: Target,
        rows: Sequence[Array],
        predicted: Sequence[Predicted],
        features: Sequence[int],
    ) -> Sample:
        scores = [answers.scores for answers in predicted if answers.scores is not None]
        index = _stacked(rows)
        sizes = np.array([len(row) for row in rows])
        return cls(
            target=target,
            y=target.y[index],
            values=_stacked([answers.values for answers in predicted]),
            scores=_stacked(scores).astype(float, copy=False) if len(scores) == len(rows) else None,
            has_probabilities=all(answers.probabilities is not None for answers in predicted),
            copies=np.arange(index.shape[1]) < sizes[:, None],
            row_weights=None if target.weights is None else target.weights[index],
            features=np.array(features),
            has_labels=all(answers.decides for answers in predicted),
        )

    def resampled(self, copies: Array) -> Sample:
        """A batch of resamples of this sample, which must be a batch of one."""
        return replace(self, copies=copies, _rankings={})

    @cached_property
    def weights(self) -> Array:
        copies = self.copies.astype(float)
        return copies if self.row_weights is None else copies * self.row_weights

    @cached_property
    def total(self) -> Array:
        return self.weights.sum(axis=1)

    def mean(self, per_row: Array) -> Array:
        return (self.weights * per_row).sum(axis=1) / self.total

    @cached_property
    def counts(self) -> Counts:
        batch, classes = len(self.weights), len(self.target.classes)
        offsets = np.arange(batch)[:, None] * classes

        def tally(codes: Array, weights: Array) -> Array:
            sums = np.bincount((offsets + codes).ravel(), weights.ravel(), batch * classes)
            return sums.reshape(batch, classes)

        return Counts(
            tally(self.y, self.weights * (self.y == self.values)),
            tally(self.y, self.weights),
            tally(self.values, self.weights),
        )

    def ranking(self, positive: int) -> Ranking:
        if positive not in self._rankings:
            if len(self._rankings) * self.weights.size > _CACHED_CELLS:
                self._rankings.clear()
            self._rankings[positive] = self._rank(positive)
        return self._rankings[positive]

    def _rank(self, positive: int) -> Ranking:
        assert self.scores is not None
        scores = self.scores[:, :, positive]
        order = np.argsort(-scores, axis=1)
        scores = _taken(scores, order)
        # Tied rows pass a threshold together, so each takes the sums at the end of its run.
        size = scores.shape[1]
        last = np.full(scores.shape, size - 1)
        last[:, :-1] = np.where(scores[:, :-1] != scores[:, 1:], np.arange(size - 1), size - 1)
        last = np.minimum.accumulate(last[:, ::-1], axis=1)[:, ::-1]
        weights, hits = _taken(self.weights, order), _taken(self.y == positive, order)
        sums = np.zeros((2, len(weights), size + 1))
        sums[0, :, 1:] = _taken(np.cumsum(weights * hits, axis=1), last)
        sums[1, :, 1:] = _taken(np.cumsum(weights * ~hits, axis=1), last)
        return Ranking(*sums)

    @cached_property
    def given_to_actual(self) -> Array:
        """The score that each row's own class was given."""
        assert self.scores is not None
        return np.take_along_axis(self.scores, self.y[:, :, None], axis=2)[:, :, 0]

    @cached_property
    def errors(self) -> Array:
        return self.y - self.values


def _taken(values: Array, index: Array) -> Array:
    if len(index) == 1:
        return values.take(index[0], axis=1)
    return np.take_along_axis(values, index, axis=1)


def _stacked(arrays: Sequence[Array]) -> Array:
    if len(arrays) == 1:
        return arrays[0][None]
    shape = (len(arrays), max(map(len, arrays)), *arrays[0].shape[1:])
    stack = np.zeros(shape, dtype=np.result_type(*{array.dtype for array in arrays}))
    for row, array in zip(stack, arrays, strict=True):
        row[: len(array)] = array
    return stack
