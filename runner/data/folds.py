"""Checking every fold before any fit."""

from collections.abc import Sequence

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import InputError
from runner.core.fold import Fold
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
        if split.kind != "given":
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
    else:
        text = f"{count} folds" if split.kind == "kfold" else f"a {split.test_size:.0%} holdout"
        if dataset.times is not None:
            text += ", forward in time" + (f" with a gap of {split.gap}" if split.gap else "")
        else:
            ways = ["stratified"] if dataset.target.classes and split.stratify else []
            ways += ["by group"] if dataset.target.groups is not None else []
            text += "".join(f", {way}" for way in ways)
    return text if repeats == 1 else f"{text}, repeated {repeats} times"
