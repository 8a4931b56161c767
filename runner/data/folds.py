"""Checking every fold before any fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import InputError, counted
from runner.core.fold import Fold, IndexPairs
from runner.data.table import Dataset
from runner.specs import SplitSpec


def check(folds: Sequence[Fold], dataset: Dataset, split: SplitSpec, lines: Array) -> None:
    target = dataset.target
    for fold in folds:
        train, name = fold.train, f"fold {fold.number}"
        if not len(train):
            raise InputError(f"{name} leaves no row for training.")
        if target.classes and (y := target.y[train]).min() == y.max():
            raise InputError(
                f"the training rows of {name} hold only the class {target.classes[y[0]]!r}, so no "
                "model can learn there. The other classes need more rows, or fewer folds."
            )
        if target.weights is not None and not (
            target.weights[train].any() and target.weights[fold.test].any()
        ):
            raise InputError(f"every training or test row of {name} has the weight 0.")
        if split.kind not in ("given", "splitter"):
            continue
        if dataset.times is not None:
            early = dataset.times[fold.test] <= dataset.times[train].max()
            if early.any():
                raise InputError(
                    f"the given {name} leaks: its test row {lines[fold.test[early.argmax()]]} "
                    "is not later than all training rows. Use split=kfold to split by time."
                )
        elif target.groups is not None:
            shared = np.isin(target.groups[fold.test], target.groups[train])
            if shared.any():
                raise InputError(
                    f"the given {name} leaks: the group of its test row "
                    f"{lines[fold.test[shared.argmax()]]} is also in training. Use split=kfold to "
                    "split by group."
                )


def describe(split: SplitSpec, dataset: Dataset, folds: Sequence[Fold]) -> str:
    repeats = folds[-1].repeat + 1
    count = len(folds) // repeats
    if split.kind == "given":
        text = "the given test rows" if count == 1 else f"{count} given folds"
    elif split.kind == "splitter":
        return f"{counted(len(folds), 'fold')} of {_name_of(split.splitter) or 'your own'}"
    elif split.kind == "leave_one_out":
        text = f"{count:,} folds of one {'row' if dataset.target.groups is None else 'group'} each"
    else:
        size = split.test_size
        text = f"a holdout of {size:,}" if isinstance(size, int) else f"a {size:.0%} holdout"
        text = f"{count} folds" if split.kind == "kfold" else text
        if dataset.times is not None:
            text += ", forward in time" + (f" with a gap of {split.gap}" if split.gap else "")
        else:
            ways = ["stratified"] if dataset.target.classes and split.stratify else []
            if not split.shuffle:
                ways = [*(ways if split.kind == "kfold" else []), "not shuffled"]
            ways += ["by group"] if dataset.target.groups is not None else []
            text += "".join(f", {way}" for way in ways)
    return text if repeats == 1 else f"{text}, repeated {repeats} times"


def _name_of(splitter: Any) -> str:
    if isinstance(splitter, dict):
        return str(splitter["_target_"]).rpartition(".")[2]
    return "" if isinstance(splitter, IndexPairs) else type(splitter).__name__


def _is_random(split: SplitSpec) -> bool:
    """Whether a splitter draws its folds at random, as the tests assume."""
    keys = split.splitter if isinstance(split.splitter, dict) else vars(split.splitter)
    name = _name_of(split.splitter)
    is_shuffled = name.endswith("KFold") and (name.startswith("Repeated") or keys.get("shuffle"))
    return bool(is_shuffled or name.endswith("ShuffleSplit"))


def caveat(split: SplitSpec) -> str:
    """What the intervals and tests on such folds rest on, beyond the usual."""
    if split.kind == "leave_one_out":
        return "With one left out at a time, intervals and tests are approximate."
    if not split.shuffle or (split.kind == "splitter" and not _is_random(split)):
        return (
            "The folds are not drawn at random, so intervals and tests hold only if the order of "
            "the rows means nothing."
        )
    return ""


def why_untestable(split: SplitSpec, folds: Sequence[Fold]) -> str:
    """Empty if the tests of a difference apply. Several seeds may repeat the same folds."""
    tests = np.concatenate([fold.test for fold in folds if fold.seed == folds[0].seed])
    if split.kind == "splitter" and not _is_random(split) and len(np.unique(tests)) < len(tests):
        return "the folds test the same rows more than once, and are not drawn at random"
    return ""
