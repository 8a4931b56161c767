"""Fitting a regressor to a target on another scale, and predicting on the target's own."""

from dataclasses import dataclass

import numpy as np

from runner.core.arrays import Array


@dataclass(frozen=True)
class TargetScale:
    """A transform of the target, fitted on the training rows."""

    mean: float
    spread: float

    @classmethod
    def fitted(cls, kind: str, y: Array) -> "TargetScale":
        if kind != "standard":
            raise ValueError(f"target_transform must be standard or null, not {kind!r}")
        return cls(float(y.mean()), float(y.std()) or 1.0)

    def to_model(self, y: Array) -> Array:
        return (y - self.mean) / self.spread

    def to_target(self, predicted: Array) -> Array:
        return np.asarray(predicted * self.spread + self.mean)
