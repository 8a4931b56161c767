"""Drawing folds with scikit-learn's own splitters, so that anyone can draw the same rows."""

import warnings
from collections.abc import Iterator

import numpy as np
from sklearn import model_selection as sk

from runner.core.arrays import Array
from runner.core.errors import InputError
from runner.core.fold import Fold
from runner.core.target import Target
from runner.specs import MAX_FOLDS, SplitSpec

# StratifiedGroupKFold loops over groups in Python. Beyond this many, whole groups are dealt out by
# their commonest class, which balances as well.
_GROUPS_BALANCED_BY_ROWS = 2000
Pair = tuple[Array | None, Array]


def draw(
    split: SplitSpec, seed: int, target: Target, times: Array | None, given: Array | None
) -> list[Fold]:
    """One seed's folds, with repeats counted from 0."""
    rows = len(target.y)
    with warnings.catch_warnings(action="ignore"):
        if split.kind == "given":
            pairs = _given(given)
        elif split.kind == "leave_one_out":
            pairs = _one_at_a_time(target, times)
        elif times is not None:
            pairs = list(_forward(split, times))
        elif target.groups is not None:
            pairs = list(_by_group(split, seed, target))
        else:
            pairs = list(
                _drawn(split, seed, target.y, bool(target.classes) and split.stratify, "rows")
            )
    per_repeat = (
        len(pairs) if split.kind == "given" or times is not None else len(pairs) // split.repeats
    )
    return [
        Fold(
            *divmod(index, per_repeat),
            seed,
            rows,
            test.astype(np.int32),
            None if train is None else train.astype(np.int32),
        )
        for index, (train, test) in enumerate(pairs)
    ]


def _given(given: Array | None) -> list[Pair]:
    if given is None or given.max() < 0:
        raise InputError(
            "split=given needs a `test_path`, or a `fold` column that marks test rows."
        )
    return [(None, np.flatnonzero(given == number)) for number in np.unique(given[given >= 0])]


def _one_at_a_time(target: Target, times: Array | None) -> list[Pair]:
    if times is not None:
        raise InputError("leave_one_out would train on the future. With `time`, use split=kfold.")
    units = np.arange(len(target.y)) if target.groups is None else target.groups
    order = np.argsort(units, kind="stable")
    starts = np.unique(units[order], return_index=True)[1]
    if len(starts) > MAX_FOLDS:
        raise InputError(
            f"leave_one_out would make {len(starts):,} folds, and the limit is {MAX_FOLDS:,}. "
            "On so many rows, split=kfold tells as much."
        )
    return [(None, test) for test in np.split(order, starts[1:])]


def _drawn(split: SplitSpec, seed: int, y: Array, stratify: bool, units: str) -> Iterator[Pair]:
    if split.kind == "kfold":
        if len(y) < split.folds:
            raise InputError(
                f"{split.folds} folds need as many {units}, and there are {len(y)}. "
                "Lower split.folds."
            )
        if stratify and units == "rows" and np.bincount(y).max() < split.folds:
            raise InputError(
                f"{split.folds} stratified folds need a class with as many rows, and the largest "
                f"has {np.bincount(y).max()}. Lower split.folds."
            )
        stratify = stratify and int(np.bincount(y).max()) >= split.folds
        kind = sk.RepeatedStratifiedKFold if stratify else sk.RepeatedKFold
        splitter = kind(n_splits=split.folds, n_repeats=split.repeats, random_state=seed)
        if not split.shuffle:
            splitter = (sk.StratifiedKFold if stratify else sk.KFold)(split.folds)
        yield from ((None, test) for _, test in splitter.split(y, y))
        return
    stratify = stratify and split.shuffle
    kind = sk.StratifiedShuffleSplit if stratify else sk.ShuffleSplit
    try:
        if not split.shuffle:
            yield sk.train_test_split(np.arange(len(y)), test_size=split.test_size, shuffle=False)
            return
        yield from list(
            kind(split.repeats, test_size=split.test_size, random_state=seed).split(y, y)
        )
    except ValueError:
        if stratify and units == "groups":
            yield from _drawn(split, seed, y, False, units)
            return
        raise InputError(
            f"{len(y)} {units} cannot be split with test_size={split.test_size}"
            + (
                ": each class needs a row on both sides. Add split.stratify=false."
                if stratify
                else "."
            )
        ) from None


def _by_group(split: SplitSpec, seed: int, target: Target) -> Iterator[Pair]:
    names, groups = np.unique(target.groups, return_inverse=True)  # type: ignore[call-overload]
    stratify = bool(target.classes) and split.stratify
    if split.kind == "kfold" and split.folds <= len(names) <= _GROUPS_BALANCED_BY_ROWS:
        kind = sk.GroupKFold
        if stratify and np.bincount(target.y).max() >= split.folds:
            kind = sk.StratifiedGroupKFold
        random = np.random.RandomState(seed) if split.shuffle else None
        splitter = kind(split.folds, shuffle=split.shuffle, random_state=random)
        tests = [
            t for _ in range(split.repeats) for _, t in splitter.split(groups, target.y, groups)
        ]
        if all(map(len, tests)):
            yield from ((None, test) for test in tests)
            return
    commonest = np.zeros(len(names), dtype=int)
    if stratify:
        pairs, counts = np.unique(groups * len(target.classes) + target.y, return_counts=True)
        group, label = np.divmod(pairs[np.argsort(counts, kind="stable")], len(target.classes))
        commonest[group] = label
    for _, tested in _drawn(split, seed, commonest, stratify, "groups"):
        yield None, np.flatnonzero(np.isin(groups, tested))


def _forward(split: SplitSpec, times: Array) -> Iterator[Pair]:
    """Expanding windows over the distinct times, so that equal times stay on one side."""
    order = np.argsort(times, kind="stable")
    starts = np.r_[np.unique(times[order], return_index=True)[1], len(times)]
    steps = len(starts) - 1
    if split.kind == "holdout":
        size = split.test_size
        trained = len(times) - size if isinstance(size, int) else np.floor(len(times) * (1 - size))
        cut = min(int(np.searchsorted(starts, trained)), steps - 1)
        windows = [(cut, steps)]
    else:
        size = steps // (split.folds + 1)
        windows = [(steps - n * size, steps - (n - 1) * size) for n in range(split.folds, 0, -1)]
    for first, end in windows:
        if end <= first or first - split.gap < 1:
            raise InputError(
                f"{steps} distinct times are too few for this split. "
                "Lower split.folds or split.gap."
            )
        yield order[: starts[first - split.gap]], order[starts[first] : starts[end]]
