"""The folds that an estimator draws for itself, as a search, a stack or a calibration does.

They must keep groups whole and go forward in time, as the outer folds do. Otherwise the estimator
chooses what memorises best.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from sklearn import model_selection as sk

from runner.core.arrays import Array
from runner.core.target import Target
from runner.data import splitters
from runner.models.traits import traits_of
from runner.specs import SplitSpec

_BY_ROW = (
    sk.KFold,
    sk.StratifiedKFold,
    sk.RepeatedKFold,
    sk.RepeatedStratifiedKFold,
    sk.ShuffleSplit,
    sk.StratifiedShuffleSplit,
    sk.LeaveOneOut,
)


class Dependence(NamedTuple):
    """How the training rows depend on each other."""

    groups: Array | None = None
    times: Array | None = None
    has_classes: bool = False
    seed: int = 0


class _TrainingRows:
    """Gives the group or time of the rows that an estimator splits, which may be only some."""

    def __init__(self, table: Any, values: Array) -> None:
        self._table, self._values = table, values
        self._by_content: dict[Any, Any] | None = None

    def of(self, table: Any) -> Array | None:
        if self._table is None:
            return None
        if table is self._table:
            return self._values
        if self._by_content is None:
            self._by_content = dict(zip(_contents(self._table), self._values.tolist(), strict=True))
        found = [self._by_content.get(row) for row in _contents(table)]
        # A step that changes the values keeps the order, and a bootstrap keeps the values.
        if len(found) == len(self._values) and (
            None in found or _contents(table) == _contents(self._table)
        ):
            return self._values
        if all(value is None for value in found):
            warnings.warn(
                "folds inside folds cannot follow `group` or `time` once a step has "
                "changed the rows",
                stacklevel=1,
            )
            return None
        # Rows that a sampler made up belong to no group.
        return np.array([-1 - row if value is None else value for row, value in enumerate(found)])

    def forget(self) -> None:
        """A fitted model keeps its splitters, and must not keep the rows with them."""
        self._table, self._values, self._by_content = None, np.zeros(0), None


def _contents(table: Any) -> list[Any]:
    if hasattr(table, "iloc"):
        import pandas as pd

        return list(pd.util.hash_pandas_object(table, index=False))
    if hasattr(table, "tocsr"):
        return [hash((row.indices.tobytes(), row.data.tobytes())) for row in table.tocsr()]
    return [hash(row.tobytes()) for row in np.asarray(table)]


class OwnFolds:
    """A scikit-learn splitter that stands in for an estimator's `cv`."""

    def __init__(
        self, cv: Any, rows: _TrainingRows, *, by_time: bool, has_classes: bool, seed: int
    ) -> None:
        self._cv, self._rows, self._by_time = cv, rows, by_time
        self._has_classes, self._seed = has_classes, seed

    def __deepcopy__(self, _: Any) -> OwnFolds:
        return self  # Every clone must share the rows, to forget them together.

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self._count() if X is None else len(list(self.split(X, y)))

    def _count(self) -> int:
        count = self._cv if isinstance(self._cv, int) else getattr(self._cv, "n_splits", 5)
        return max(2, count)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        known = self._rows.of(X)
        if not _splits_by_row(self._cv):
            yield from self._cv.split(X, y, known)
            return
        target = Target(np.zeros(X.shape[0]), groups=None if self._by_time else known)
        if self._has_classes and y is not None:
            classes, codes = np.unique(y, return_inverse=True)
            target = Target(codes, tuple(map(str, classes)), groups=target.groups)
        count = (
            self._count()
            if known is None
            else min(self._count(), len(np.unique(known)) - self._by_time)
        )
        folds = splitters.draw(
            SplitSpec("kfold", count), self._seed, target, known if self._by_time else None, None
        )
        yield from ((fold.train, fold.test) for fold in folds)


def _splits_by_row(cv: Any) -> bool:
    return cv is None or isinstance(cv, int | float) or type(cv) in _BY_ROW


@contextmanager
def respecting(dependence: Dependence, parts: Sequence[Any], table: Any) -> Iterator[None]:
    """The context in which to fit an estimator with these parts on the table."""
    groups, times, has_classes, seed = dependence
    replaced = []
    for part in parts if groups is not None or times is not None else ():
        cv = getattr(part, "cv", "none")
        # Predictions for every row, as a stack needs, cannot come from the past alone.
        by_time = times is not None and traits_of(part).searches and _splits_by_row(cv)
        values = times if by_time else groups
        if values is not None and (_splits_by_row(cv) or hasattr(cv, "get_n_splits")):
            rows = _TrainingRows(table, values)
            part.cv = OwnFolds(cv, rows, by_time=by_time, has_classes=has_classes, seed=seed)
            replaced.append((part, cv, rows))
    try:
        yield
    finally:
        for part, cv, rows in replaced:
            part.cv = cv
            rows.forget()
