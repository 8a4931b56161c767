"""Measures of leaks that can be seen in the data itself, before any fit."""

from collections.abc import Sequence

import numpy as np

from runner.core.arrays import Array
from runner.core.fold import Fold
from runner.core.target import Target
from runner.data.table import Column, Dataset

_SAMPLE = 5000
_MIN_ROWS = 30
# A column must do this well alone to be suspect. Iris's petal width, which is merely a very good
# feature, reaches 0.96 over three classes; the Titanic's lifeboat number 0.97 over two.
_SUSPECT = {"two": 0.96, "more": 0.985, "numbers": 0.99}


def row_hashes(columns: Sequence[Array]) -> Array:
    hashes = np.zeros(len(columns[0]), dtype=np.uint64)
    for values in columns:
        hashes ^= values.astype(float, copy=False).view(np.uint64)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    return hashes


def crossing_share(identities: Array, folds: Sequence[Fold]) -> float:
    """The share of test rows whose identity is also in their fold's training rows."""
    distinct, codes = np.unique(identities, return_inverse=True)
    if len(distinct) == len(codes):
        return 0.0
    crossing = [
        np.bincount(codes[f.train], minlength=len(distinct))[codes[f.test]] > 0 for f in folds
    ]
    return float(np.concatenate(crossing).mean())


def duplicate_share(dataset: Dataset, folds: Sequence[Fold]) -> float:
    """The share of test rows that are also in training, or 0 where chance explains it.

    Few columns of few values repeat by themselves, as a table with each column shuffled shows.
    """
    if not dataset.inputs:
        return 0.0
    columns = [*(column.values for column in dataset.features or dataset.inputs), dataset.target.y]
    share = crossing_share(row_hashes(columns), folds)
    if share < 0.05:
        return 0.0
    random = np.random.default_rng(0)
    by_chance = crossing_share(
        row_hashes([random.permutation(column) for column in columns]), folds
    )
    return share if share > 2 * by_chance + 0.03 else 0.0


def giveaways(dataset: Dataset) -> list[tuple[str, float]]:
    """The columns that alone predict the target almost perfectly, each with how well."""
    target = dataset.target
    rows = np.random.default_rng(0).permutation(len(target.y))[:_SAMPLE]
    # A copy of a row, or another row of its group, would let any fine-grained column look it up.
    for alike in ([target.groups], [*(column.values for column in dataset.features), target.y]):
        if hashed := [values[rows] for values in alike if values is not None]:
            firsts = np.unique(row_hashes(hashed), return_index=True)[1]
            rows = rows[np.sort(firsts)] if len(firsts) >= _MIN_ROWS else rows
    if len(rows) < _MIN_ROWS:
        return []
    limit = _SUSPECT[{0: "numbers", 2: "two"}.get(len(target.classes), "more")]
    scored = ((column.name, _alone(column, target, rows)) for column in dataset.features)
    return [(name, score) for name, score in scored if score >= limit]


def _alone(column: Column, target: Target, rows: Array) -> float:
    """Balanced accuracy or R² of guessing each row from the others of equal or nearest value."""
    y, values = target.y[rows], np.nan_to_num(column.values[rows], nan=-np.inf)
    distinct, level = np.unique(values, return_inverse=True)
    if not column.is_coded and len(distinct) > len(rows) / 5:
        y = y[np.argsort(level, kind="stable")]
        guess = np.r_[y[1], y[:-1]]
        if not target.classes and np.ptp(y):
            # On few rows a neighbour is a coarse guess, even from an exact copy of the target.
            ranks = np.unique(y, return_inverse=True)[1]
            return max(float(np.corrcoef(ranks, np.sort(level))[0, 1] ** 2), _r2(y, guess))
    elif target.classes:
        votes = np.zeros((len(distinct), len(target.classes)), dtype=np.float32)
        np.add.at(votes, (level, y), 1)
        others = votes[level] + np.bincount(y, minlength=len(target.classes)) / (2 * len(y))
        others[np.arange(len(y)), y] -= 1
        guess = others.argmax(axis=1)
    else:
        count = np.bincount(level)[level] - 1
        guess = np.where(
            count > 0, (np.bincount(level, y)[level] - y) / np.maximum(count, 1), y.mean()
        )
    if not target.classes:
        return _r2(y, guess)
    sizes = np.bincount(y)
    if (sizes >= 5).sum() < 2:
        return 0.0
    return float(np.mean(np.bincount(y, y == guess)[sizes >= 5] / sizes[sizes >= 5]))


def _r2(y: Array, guess: Array) -> float:
    return float(1 - np.mean((y - guess) ** 2) / np.var(y)) if np.var(y) else 0.0
