"""Fitting a regressor to a target on another scale, and predicting on the target's own."""

from dataclasses import dataclass, replace

import numpy as np

from runner.core.arrays import Array


@dataclass(frozen=True)
class TargetScale:
    """A transform of the target, fitted on the training rows."""

    mean: float = 0.0
    spread: float = 1.0
    log_of_plus: float | None = None
    """What is added before the logarithm is taken, if it is: 1 where there are zeros."""

    @classmethod
    def fitted(cls, kind: str, y: Array, has_zeros: bool) -> TargetScale:
        """`has_zeros` is of the whole dataset, so that all folds take the same logarithm."""
        steps = kind.split(", ")
        if not set(steps) <= {"log", "standard"}:
            raise ValueError(f"target_transform must be log, standard or null, not {kind!r}")
        if "log" in steps and y.min() < 0:
            raise ValueError("target_transform: log needs a target of 0 or more")
        scale = cls(log_of_plus=float(has_zeros) if "log" in steps else None)
        if "standard" not in steps:
            return scale
        y = scale.to_model(y)
        return replace(scale, mean=float(y.mean()), spread=float(y.std()) or 1.0)

    def to_model(self, y: Array) -> Array:
        y = y if self.log_of_plus is None else np.log(y + self.log_of_plus)
        return (y - self.mean) / self.spread

    def to_target(self, predicted: Array) -> Array:
        y = np.asarray(predicted * self.spread + self.mean)
        return y if self.log_of_plus is None else np.exp(y) - self.log_of_plus
