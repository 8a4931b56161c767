"""Metrics of predicted numbers."""

import math
from collections.abc import Callable

import numpy as np

from runner.core.arrays import Array
from runner.metrics.metric import LOSS, Metric, Undefined, mean_loss
from runner.metrics.sample import Sample


def _squares(sample: Sample) -> Array:
    return sample.errors**2


def _mse(sample: Sample) -> Array:
    return sample.mean(_squares(sample))


def _variance(sample: Sample, values: Array) -> Array:
    return sample.mean((values - sample.mean(values)[:, None]) ** 2)


def _r2(sample: Sample) -> Array:
    return 1 - _mse(sample) / _variance(sample, sample.y)


def _adjusted_r2(sample: Sample) -> Array:
    rows = sample.copies.sum(axis=1, dtype=float)
    return 1 - (1 - _r2(sample)) * (rows - 1) / (rows - sample.features - 1)


def _relative_errors(sample: Sample) -> Array:
    return np.abs(sample.errors / np.where(sample.y == 0, 1, sample.y))


def _squared_log_errors(sample: Sample) -> Array:
    return (np.log1p(sample.y) - np.log1p(sample.values)) ** 2


def outside(reason: str, rows: Callable[[Sample], Array]) -> Undefined:
    """The condition that some row lies outside a metric's domain."""
    return Undefined(reason, lambda sample: (rows(sample) * sample.copies).sum(axis=1) > 0)


def _median_error(sample: Sample) -> Array:
    """The weighted median, halfway between two errors where the weight splits evenly."""
    errors = np.abs(sample.errors)
    order = np.argsort(errors, axis=1)
    errors = np.take_along_axis(errors, order, axis=1)
    passed = np.cumsum(np.take_along_axis(sample.weights, order, axis=1), axis=1)
    half = passed[:, -1:] / 2
    middle = [(passed >= half * (1 - 1e-14)).argmax(1), (passed > half * (1 + 1e-14)).argmax(1)]
    return np.take_along_axis(errors, np.stack(middle, axis=1), axis=1).mean(axis=1)


def _largest(sample: Sample, values: Array) -> Array:
    return np.where(sample.weights > 0, values, -np.inf).max(axis=1)


CONSTANT = Undefined(
    "the target has only one value in the fold", lambda s: _largest(s, s.y) == -_largest(s, -s.y)
)
_ZERO = Undefined("a true value is 0", lambda s: ((s.y == 0) & (s.weights > 0)).any(axis=1))
NO_LOGARITHM = (
    outside("a true value is −1 or less", lambda s: s.y <= -1),
    outside("a prediction is −1 or less", lambda s: s.values <= -1),
)
_FEW_ROWS = Undefined(
    "the fold needs more rows than columns + 1", lambda s: s.copies.sum(axis=1) <= s.features + 1
)


def _share(
    name: str, meaning: str, formula: Callable[[Sample], Array], *undefined_if: Undefined
) -> Metric:
    return Metric(
        name,
        "numbers",
        True,
        meaning,
        formula,
        (-math.inf, 1),
        (*undefined_if, CONSTANT),
        losses=_squares,
    )


METRICS = [
    mean_loss(
        "mae", "numbers", "Mean size of an error, in the target's unit.", lambda s: abs(s.errors)
    ),
    mean_loss("mse", "numbers", "Mean squared error.", _squares),
    Metric(
        "rmse",
        "numbers",
        False,
        "Root of the mean squared error, in the target's unit; large errors weigh more.",
        lambda s: np.sqrt(_mse(s)),
        LOSS,
        losses=_squares,
    ),
    Metric(
        "rmsle",
        "numbers",
        False,
        "RMSE of log(1 + value): about the typical error as a share of the value.",
        lambda s: np.sqrt(s.mean(_squared_log_errors(s))),
        LOSS,
        NO_LOGARITHM,
        losses=_squared_log_errors,
    ),
    _share("r2", "Share of the variance explained; negative is worse than the mean.", _r2),
    _share(
        "adjusted_r2",
        "R² with a penalty for each column; depends on the size of the fold.",
        _adjusted_r2,
        _FEW_ROWS,
    ),
    mean_loss(
        "mape", "numbers", "Mean error as a fraction of the true value.", _relative_errors, _ZERO
    ),
    Metric(
        "median_ae",
        "numbers",
        False,
        "Median size of an error; blind to outliers.",
        _median_error,
        LOSS,
    ),
    Metric(
        "max_error",
        "numbers",
        False,
        "The largest single error.",
        lambda s: _largest(s, abs(s.errors)),
        LOSS,
        resamples=0,  # A resample never exceeds the maximum that it was drawn from.
    ),
    _share(
        "explained_variance",
        "Like R², but blind to a constant offset.",
        lambda s: 1 - _variance(s, s.errors) / _variance(s, s.y),
    ),
]
