"""Preprocessing, fitted on a fold's training rows alone."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from runner.core.arrays import Array
from runner.data.calendar import part_columns
from runner.data.table import Column, frame_of
from runner.models.text import COMPACT_COLUMNS, TextEncoder

MAX_LEVELS = 50
_BLOCK_CELLS = 2_000_000


def encoded_width(features: Sequence[Column]) -> int:
    def width(column: Column) -> int:
        if column.kind == "category":
            return min(len(column.levels) + 1, MAX_LEVELS)
        return COMPACT_COLUMNS if column.kind == "text" else 1

    return sum(map(width, _with_date_parts(features)))


def _with_date_parts(features: Sequence[Column]) -> list[Column]:
    parts = (part for column in features if column.parts for part in part_columns(column))
    return [*(column for column in features if column.kind != "calendar"), *parts]


class Standard:
    """Median-imputed, standardised numbers, then one-hot categories.

    It gives the same bits as SimpleImputer, StandardScaler and OneHotEncoder(handle_unknown=
    "ignore", max_categories=50), whose checks on each call cost more than most small fits.
    """

    def fit(self, features: Sequence[Column], rows: Array) -> Standard:
        features = _with_date_parts(features)
        numbers = [index for index, column in enumerate(features) if not column.is_coded]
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
        features = _with_date_parts(features)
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

    def names(self, features: Sequence[Column]) -> list[str]:
        features = _with_date_parts(features)
        names = [features[index].name for block in self._blocks for index in block[0]]
        for index, slots in self._slots.items():
            name, levels = features[index].name, [*features[index].levels, "unknown", "missing"]
            for slot in range(int(slots.max()) + 1):
                codes = np.flatnonzero(slots == slot)
                names.append(f"{name}_{levels[codes[0]] if len(codes) == 1 else 'rare'}")
        return names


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


class Resampled(NamedTuple):
    """Training rows after the steps, of which a sampler adds some and removes others."""

    table: Any
    y: Array
    origins: Array | None
    """Each row's position before the steps; None once a sampler has made rows up."""


class Preprocessor:
    """`standard` or the table as read, and then the user's own steps.

    Exported models hold one, so an attribute that is added needs a default on the class.
    """

    _texts: Mapping[int, TextEncoder] = {}
    _sparse = False

    def __init__(self, standard: bool, steps: list[Any], bare: bool, sparse: bool = False) -> None:
        """`bare` is for an estimator that is no pipeline, and so cannot convert text or dates."""
        self._standard = Standard() if standard else None
        self._steps, self._plain_types, self._sparse = steps, bare and not steps, sparse

    def _start(self, features: tuple[Column, ...], rows: Array) -> Any:
        texts = [(features[index], encoder) for index, encoder in self._texts.items()]
        if self._standard is None:
            others = tuple(c for index, c in enumerate(features) if index not in self._texts)
            encoded = tuple(
                Column(name, "number", values)
                for column, encoder in texts
                for name, values in zip(
                    encoder.names(column.name), encoder.compact(column, rows).T, strict=True
                )
            )
            if not encoded:
                return frame_of(features, rows, self._plain_types)
            taken = tuple(replace(column, values=column.values[rows]) for column in others)
            return frame_of(taken + encoded, np.arange(len(rows)), self._plain_types)
        table = self._standard.transform(features, rows)
        if self._sparse:
            from scipy import sparse

            blocks = [encoder.sparse(column, rows) for column, encoder in texts]
            return sparse.hstack([sparse.csr_matrix(table), *blocks], format="csr")
        blocks = [encoder.compact(column, rows) for column, encoder in texts]
        return np.hstack([table, *blocks]) if blocks else table

    def fit_transform(
        self,
        features: tuple[Column, ...],
        rows: Array,
        y: Array,
        fitting: Callable[[Any, Resampled], AbstractContextManager[None]],
    ) -> Resampled:
        """`fitting(step, its rows)` gives the context in which to fit a step."""
        if self._standard is not None:
            self._standard.fit(features, rows)
        if self._standard is not None or self._plain_types:
            self._texts = {
                index: TextEncoder(column, rows, compact=not self._sparse)
                for index, column in enumerate(features)
                if column.kind == "text"
            }
        done = Resampled(self._start(features, rows), y, np.arange(len(rows)))
        for step in self._steps:
            with fitting(step, done):
                done = _fitted_step(step, done)
        return done

    def transform(self, features: tuple[Column, ...], rows: Array) -> Any:
        table = self._start(features, rows)
        for step in self._steps:
            table = table if is_sampler(step) else step.transform(table)
        return table

    def names(self, features: tuple[Column, ...]) -> list[str]:
        """Those of the columns that `transform` gives."""
        if self._standard is None:
            names = [c.name for index, c in enumerate(features) if index not in self._texts]
        else:
            names = self._standard.names(features)
        for index, encoder in self._texts.items():
            names += encoder.names(features[index].name)
        for step in self._steps:
            names = names if is_sampler(step) else list(step.get_feature_names_out(names))
        return names


def is_sampler(step: Any) -> bool:
    """imbalanced-learn's samplers change the training rows, and leave test rows alone."""
    return hasattr(step, "fit_resample") and not hasattr(step, "transform")


def _fitted_step(step: Any, before: Resampled) -> Resampled:
    table, y, origins = before
    if is_sampler(step):
        table, y = step.fit_resample(table, y.copy())
        kept = getattr(step, "sample_indices_", None)
        return Resampled(table, y, None if kept is None or origins is None else origins[kept])
    if hasattr(step, "fit_transform"):
        return before._replace(table=step.fit_transform(table, y.copy()))
    step.fit(table, y.copy())
    return before._replace(table=step.transform(table))
