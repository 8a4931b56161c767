"""The parts of planning that need scikit-learn. `Preflight` calls them in a worker."""

import warnings
from typing import Any

import numpy as np
from scipy import stats
from sklearn.model_selection import ParameterGrid, ParameterSampler

from runner.core.arrays import Array
from runner.core.errors import InputError, described
from runner.core.fold import Fold
from runner.core.target import Target
from runner.data import splitters
from runner.models import validation
from runner.models.fit_spec import Abilities, FitSpec
from runner.processes.child import restart_limits
from runner.specs import SplitSpec


def check(fit_specs: list[FitSpec], target: Target) -> list[Abilities]:
    abilities = []
    for fit_spec in fit_specs:
        try:
            with warnings.catch_warnings(action="ignore"), fit_spec.configured():
                abilities.append(validation.check(fit_spec, target))
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"models.{fit_spec.name}: {described(error)}") from None
        restart_limits()
    return abilities


def draw_settings(space: dict[str, Any], trials: int | None, seed: int) -> list[dict[str, Any]]:
    """As scikit-learn's searches draw them. A list's values are given by their positions."""
    space = {name: _options(values) for name, values in space.items()}
    drawn = (
        ParameterGrid(space)
        if trials is None
        else ParameterSampler(space, trials, random_state=seed)
    )
    return [
        {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in setting.items()
        }
        for setting in drawn
    ]


def _options(values: Any) -> Any:
    if isinstance(values, int):
        return list(range(values))
    return _Range(**values) if isinstance(values, dict) else values


class _Range:
    """Whole numbers if both ends are written as such, else fractions; both ends included."""

    def __init__(self, low: float, high: float, log: bool = False) -> None:
        self._whole = isinstance(low, int) and isinstance(high, int)
        high += self._whole
        self._distribution = stats.loguniform(low, high) if log else stats.uniform(low, high - low)

    def rvs(self, random_state: Any) -> float:
        value = float(self._distribution.rvs(random_state=random_state))
        return int(np.floor(value)) if self._whole else value


def draw_inner_folds(
    model: str, split: SplitSpec, target: Target, times: Array | None, outer: Fold
) -> list[Fold]:
    """Folds of an outer fold's training rows, less any that would train on one class."""
    rows = outer.train.astype(np.int32)
    refusal = f"models.{model}: cannot tune inside {len(rows):,} training rows"
    groups = None if target.groups is None else target.groups[rows]
    inside = Target(target.y[rows], target.classes, groups=groups)
    try:
        drawn = splitters.draw(
            split, outer.seed, inside, None if times is None else times[rows], None
        )
    except InputError as error:
        reason = str(error).replace("split.folds", f"models.{model}.search.folds")
        raise InputError(f"{refusal}: {reason}") from None
    folds = [
        Fold(0, fold.number, outer.seed, outer.rows, rows[fold.test], rows[fold.train])
        for fold in drawn
    ]
    if target.classes:
        folds = [fold for fold in folds if np.ptp(target.y[fold.train])]
        if not folds or not np.ptp(target.y[np.concatenate([fold.test for fold in folds])]):
            raise InputError(
                f"{refusal}: the inner folds cannot both train and test on two classes. The rarer "
                "class needs more rows, or set the value in place of tuning it."
            )
    return folds
