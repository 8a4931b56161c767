"""Folds from the user's own splitter or index pairs. `Preflight` calls this in a worker."""

import warnings
from itertools import islice
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit

from runner.core.arrays import Array
from runner.core.errors import InputError, described
from runner.core.fold import Fold, IndexPairs
from runner.core.target import Target
from runner.models.build import instantiate
from runner.specs import MAX_FOLDS


def draw(splitter: Any, seed: int, target: Target, positions: Array, left_out: int) -> list[Fold]:
    """`positions` are those of the dataset's rows in the user's table, which had `left_out` more.

    A repeat ends where a row would be tested again.
    """
    splitter = instantiate(splitter, "split") if isinstance(splitter, dict) else splitter
    pairs = splitter.pairs if isinstance(splitter, IndexPairs) else _split(splitter, seed, target)
    if not 0 < len(pairs) <= MAX_FOLDS:
        raise InputError(f"split: expected 1 to {MAX_FOLDS:,} folds.")
    rows = len(target.y)
    is_fixed = isinstance(splitter, IndexPairs | PredefinedSplit)
    row_at = np.full(max(positions.max() + 1, rows + left_out) if is_fixed else rows, -1, np.int32)
    row_at[positions if is_fixed else slice(None)] = np.arange(rows)
    folds: list[Fold] = []
    tested, repeat, number = np.zeros(rows, dtype=bool), 0, 0
    for index, pair in enumerate(pairs):
        if any(len(side) and (side.min() < 0 or side.max() >= len(row_at)) for side in pair):
            raise InputError(f"split: fold {index} names a row outside 0 to {len(row_at) - 1}.")
        train, test = (kept[kept >= 0] for kept in (row_at[side] for side in pair))
        if not len(test) or len(np.unique(test)) < len(test) or np.isin(test, train).any():
            raise InputError(
                f"split: fold {index} must test some rows, each once, and none that it trains on."
            )
        if tested[test].any():
            tested[:], repeat, number = False, repeat + 1, 0
        tested[test] = True
        fold = Fold(repeat, number, seed, rows, test)
        is_the_rest = np.array_equal(fold.train, train)
        folds.append(fold if is_the_rest else Fold(repeat, number, seed, rows, test, train))
        number += 1
    return folds


def _split(splitter: Any, seed: int, target: Target) -> list[tuple[Array, Array]]:
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = seed
    y = target.labels[target.y] if target.classes else target.y
    try:
        with warnings.catch_warnings(action="ignore"):
            pairs = list(
                islice(splitter.split(np.zeros((len(y), 1)), y, target.groups), MAX_FOLDS + 1)
            )
    except Exception as error:
        advice = " Name the groups' column in `group`." if "'groups'" in str(error) else ""
        raise InputError(f"split: {type(splitter).__name__}: {described(error)}{advice}") from None
    return IndexPairs.of(pairs).pairs
