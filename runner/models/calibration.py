"""Turning a model's scores into probabilities that can be taken at their word."""

from dataclasses import dataclass

import numpy as np

from runner.core.arrays import Array
from runner.core.fit import Predicted
from runner.specs import Calibrating

_EPSILON = 1e-12


@dataclass(frozen=True)
class Calibration:
    """A curve for the second of two classes, or for each of more against the rest."""

    method: Calibrating
    curves: list[Array]
    """A sigmoid's slope and intercept, or the scores and the probabilities at isotonic knots."""

    @classmethod
    def fitted(
        cls, method: Calibrating, predicted: Predicted, y: Array, weights: Array | None
    ) -> Calibration:
        scores, fit = _scores(predicted), _platt if method == "sigmoid" else _isotonic
        weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        classes = [1] if scores.shape[1] == 2 else range(scores.shape[1])
        return cls(method, [fit(scores[:, code], y == code, weights) for code in classes])

    def applied(self, predicted: Predicted) -> Predicted:
        columns = _scores(predicted).T[-len(self.curves) :]
        shares = np.column_stack(
            [
                _sigmoid(curve[0] * column + curve[1])
                if self.method == "sigmoid"
                else np.interp(column, *curve)
                for column, curve in zip(columns, self.curves, strict=True)
            ]
        )
        if len(self.curves) == 1:
            return Predicted.likeliest(np.column_stack([1 - shares, shares]))
        shares = np.maximum(shares, _EPSILON)
        return Predicted.likeliest(shares / shares.sum(axis=1, keepdims=True))


def _scores(predicted: Predicted) -> Array:
    """Decision values, or the log-odds of probabilities."""
    if predicted.probabilities is None:
        if predicted.decisions is None:
            raise ValueError("calibration needs probabilities or a decision function")
        return predicted.decisions
    # The exact 0 and 1 of a forest or of neighbours must not outweigh all other rows.
    shares = np.clip(predicted.probabilities, 1e-6, 1 - 1e-6)
    return np.log(shares) - np.log1p(-shares)


def _sigmoid(values: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -values)))


def _platt(scores: Array, is_class: Array, weights: Array) -> Array:
    """Platt's (1999) logistic fit to smoothed labels, by Newton's method with step halving."""
    ones, zeros = weights[is_class].sum(), weights[~is_class].sum()
    labels = np.where(is_class, (ones + 1) / (ones + 2), 1 / (zeros + 2))
    scale = float(np.abs(scores).max()) or 1.0
    design = np.column_stack([scores / scale, np.ones(len(scores))])

    def loss(line: Array) -> float:
        return float(weights @ (np.logaddexp(0, design @ line) - labels * (design @ line)))

    line = np.array([0, np.log((ones + 1) / (zeros + 1))])
    for _ in range(50):
        stated = _sigmoid(design @ line)
        curvature = design.T @ (
            design * (weights * stated * (1 - stated))[:, None]
        ) + 1e-9 * np.eye(2)
        step, before = (
            np.linalg.solve(curvature, design.T @ (weights * (stated - labels))),
            loss(line),
        )
        while loss(line - step) > before and np.abs(step).max() > 1e-9:
            step /= 2
        line = line - step
        if np.abs(step).max() < 1e-7:
            break
    return np.array([line[0] / scale, line[1]])


def _isotonic(scores: Array, is_class: Array, weights: Array) -> Array:
    from scipy.optimize import isotonic_regression

    counted = weights > 0
    distinct, position = np.unique(scores[counted], return_inverse=True)
    totals = np.bincount(position, weights[counted])
    shares = isotonic_regression(
        np.bincount(position, (weights * is_class)[counted]) / totals, weights=totals
    ).x
    # So many rows cannot show certainty, and one miss at exactly 0 would decide a log loss.
    shares = np.clip(shares, 0.5 / len(scores), 1 - 0.5 / len(scores))
    changes = np.diff(shares) != 0
    knots = np.r_[True, changes] | np.r_[changes, True]
    return np.array([distinct[knots], shares[knots]])
