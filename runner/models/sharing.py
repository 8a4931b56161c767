"""Fits that several rows share: the first k trees or stages of a model are the model of size k.

This module imports no estimator, so the plan can group fits without scikit-learn.
"""

import copy
from collections.abc import Callable, Hashable, Sequence
from typing import Any

# Only classes for which tests/models/test_sharing.py proves the predictions equal to the bit:
# the parameter that sets the size, and the attribute that holds the trees.
_NESTED = {
    f"{family}{task}": how
    for family, how in {
        "RandomForest": ("n_estimators", "estimators_"),
        "ExtraTrees": ("n_estimators", "estimators_"),
        "GradientBoosting": ("n_estimators", "estimators_"),
        "HistGradientBoosting": ("max_iter", "_predictors"),
    }.items()
    for task in ("Classifier", "Regressor")
}
_DEFAULT_SIZE = 100


def sklearn_name(estimator: Any) -> str:
    """The class name of one of scikit-learn's own estimators, by path or object; else ""."""
    kind = estimator if isinstance(estimator, type) else type(estimator)
    path = estimator if isinstance(estimator, str) else f"{kind.__module__}.{kind.__name__}"
    return path.rpartition(".")[2] if path.startswith("sklearn.") else ""


def size_parameter(estimator: Any) -> str | None:
    return _NESTED.get(sklearn_name(estimator), (None,))[0]


def size_of(estimator: Any, params: dict[str, Any]) -> int | None:
    """The number of trees or stages, or None if the fit cannot be shared."""
    name = size_parameter(estimator)
    # Out-of-bag scoring can raise or warn for a small forest where it does not for a large one.
    if name is None or params.get("oob_score", getattr(estimator, "oob_score", False)):
        return None
    size = params.get(name, getattr(estimator, name, _DEFAULT_SIZE))
    return size if type(size) is int and size > 0 else None


def families(
    members: Sequence[tuple[Any, dict[str, Any]]],
    identify: Callable[[int, dict[str, Any]], Hashable],
) -> list[list[int]]:
    """Positions of (estimator, params) pairs that differ only in size, the largest first.

    `identify(position, params)` must be equal for two members just when they would fit alike.
    """
    groups: dict[Hashable, list[tuple[int, int]]] = {}
    for at, (estimator, params) in enumerate(members):
        size = size_of(estimator, params)
        rest = {k: v for k, v in params.items() if k != size_parameter(estimator)}
        groups.setdefault(("alone", at) if size is None else identify(at, rest), []).append(
            (size or 0, at)
        )
    return [[at for _, at in sorted(group, reverse=True)] for group in groups.values()]


def cut(fitted: Any, size: int) -> Any:
    parameter, trees = _NESTED[sklearn_name(fitted)]
    smaller = copy.copy(fitted)
    setattr(smaller, trees, getattr(fitted, trees)[:size])
    setattr(smaller, parameter, size)
    return smaller
