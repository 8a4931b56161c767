"""Preprocessing, fitted on a fold's training rows alone."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from runner.core.arrays import Array
from runner.data.table import Column, frame_of

MAX_LEVELS = 50
_BLOCK_CELLS = 2_000_000


def encoded_width(features: Sequence[Column]) -> int:
    return sum(min(len(c.levels) + 1, MAX_LEVELS) if c.kind == "category" else 1 for c in features)


class Standard:
    """Median-imputed, standardised numbers, then one-hot categories.

    It gives the same bits as SimpleImputer, StandardScaler and OneHotEncoder(handle_unknown=
    "ignore", max_categories=50), whose checks on each call cost more than most small fits.
    """

    def fit(self, features: Sequence[Column], rows: Array) -> "Standard":
        numbers = [index for index, column in enumerate(features) if column.kind != "category"]
        step = max(1, _BLOCK_CELLS // len(rows))
        self._blocks = [
            _scaling(features, numbers[start : start + step], rows)
            for start in range(0, len(numbers), step)
        ]
        self._slots = {
            index: _slots(column, rows)
            for index, column in enumerate(features)
            if column.kind == "category"
        }
        return self

    def transform(self, features: Sequence[Column], rows: Array) -> Array:
        width = sum(len(block[0]) for block in self._blocks)
        width += sum(int(slots.max()) + 1 for slots in self._slots.values())
        out = np.zeros((len(rows), width), order="C" if self._slots else "F")
        start = 0
        for columns, median, mean, scale in self._blocks:
            block = _gathered(features, columns, rows)
            np.copyto(block, median, where=np.isnan(block))
            block -= mean
            block /= scale
            out[:, start : start + len(columns)] = block.T
            start += len(columns)
        for index, slots in self._slots.items():
            slot = slots[features[index].values[rows]]
            seen = np.flatnonzero(slot >= 0)
            out[seen, start + slot[seen]] = 1
            start += int(slots.max()) + 1
        return out


def _gathered(features: Sequence[Column], columns: Sequence[int], rows: Array) -> Array:
    block = np.empty((len(columns), len(rows)))
    for line, index in zip(block, columns, strict=True):
        line[:] = features[index].values[rows]
    return block


def _scaling(
    features: Sequence[Column], columns: list[int], rows: Array
) -> tuple[list[int], Array, Array, Array]:
    block = _gathered(features, columns, rows)
    missing = np.isnan(block)
    empty = np.asarray(missing.all(axis=1))
    if empty.any():
        columns = [index for index, is_empty in zip(columns, empty, strict=True) if not is_empty]
        block, missing = block[~empty], missing[~empty]
    median = np.array(
        [[np.median(line[~gaps])] for line, gaps in zip(block, missing, strict=True)]
    ).reshape(-1, 1)
    np.copyto(block, median, where=missing)
    # The corrected two-pass variance of Chan, Golub and LeVeque, with their bound for "constant".
    count, epsilon = len(rows), np.finfo(float).eps
    mean = block.sum(axis=1, keepdims=True) / count
    block -= mean
    correction = block.sum(axis=1, keepdims=True)
    variance = ((block**2).sum(axis=1, keepdims=True) - correction**2 / count) / count
    constant = variance <= count * epsilon * variance + (count * mean * epsilon) ** 2
    return columns, median, mean, np.sqrt(np.where(constant, 1, variance))


def _slots(column: Column, rows: Array) -> Array:
    """The output column of each code, or -1. After the levels come "unknown" and "missing"."""
    size = len(column.levels) + 2
    counts = np.bincount(column.values[rows] % size, minlength=size)
    seen = np.flatnonzero(counts)
    slots = np.full(size, -1)
    if len(seen) >= MAX_LEVELS:
        slots[seen] = MAX_LEVELS - 1
        seen = np.sort(seen[np.argsort(counts[seen], kind="stable")[1 - MAX_LEVELS :]])
    slots[seen] = np.arange(len(seen))
    return slots


class Preprocessor:
    """`standard` or the table as read, and then the user's own steps."""

    def __init__(self, standard: bool, steps: list[Any], bare: bool) -> None:
        """`bare` is for an estimator that is no pipeline, and so cannot convert text or dates."""
        self._standard = Standard() if standard else None
        self._steps, self._plain_types = steps, bare and not steps

    def _start(self, features: tuple[Column, ...], rows: Array) -> Any:
        if self._standard is None:
            return frame_of(features, rows, self._plain_types)
        return self._standard.transform(features, rows)

    def fit_transform(
        self,
        features: tuple[Column, ...],
        rows: Array,
        y: Any,
        fitting: Callable[[Any, Any], AbstractContextManager[None]],
    ) -> Any:
        """`fitting(step, table)` gives the context in which to fit a step."""
        if self._standard is not None:
            self._standard.fit(features, rows)
        table = self._start(features, rows)
        for step in self._steps:
            with fitting(step, table):
                if hasattr(step, "fit_transform"):
                    table = step.fit_transform(table, y.copy())
                else:
                    step.fit(table, y.copy())
                    table = step.transform(table)
        return table

    def transform(self, features: tuple[Column, ...], rows: Array) -> Any:
        table = self._start(features, rows)
        for step in self._steps:
            table = step.transform(table)
        return table
