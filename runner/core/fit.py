"""What a fit leaves behind: its predictions and timings, or the reason why it has none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct

from runner.core.arrays import Array

MOST_WARNINGS = 20
"""Different ones that are kept for one fit."""
PREDICTIONS = ("test", "train", "shuffled")
"""The outputs that hold a `Predicted`. Any other holds plain values and arrays."""


@dataclass(frozen=True, eq=False)
class Predicted:
    """One model's answers for some rows. Scores have a column for each class of the dataset."""

    values: Array
    probabilities: Array | None = None
    decisions: Array | None = None
    decides: bool = True
    """False for scores that came with no threshold, whose `values` mean nothing."""

    @property
    def scores(self) -> Array | None:
        return self.decisions if self.probabilities is None else self.probabilities

    @classmethod
    def likeliest(cls, probabilities: Array) -> Predicted:
        return cls(probabilities.argmax(axis=1).astype(np.int16), probabilities)

    @classmethod
    def averaged(cls, parts: Sequence[Predicted], weights: Sequence[float]) -> Predicted:
        """The weighted mean of several models' probabilities, or of their numbers."""
        answers = [
            part.values if part.probabilities is None else part.probabilities for part in parts
        ]
        mean = np.average(answers, axis=0, weights=weights)
        return cls(mean) if mean.ndim == 1 else cls.likeliest(mean)

    @classmethod
    def joined(cls, parts: Sequence[Predicted]) -> Predicted:
        def join(arrays: list[Any]) -> Any:
            return None if any(array is None for array in arrays) else np.concatenate(arrays)

        fields = ("values", "probabilities", "decisions")
        arrays = {field: join([getattr(part, field) for part in parts]) for field in fields}
        return cls(**arrays, decides=all(part.decides for part in parts))

    def taken(self, rows: Array) -> Predicted:
        probabilities, decisions = (
            scores if scores is None else scores[rows]
            for scores in (self.probabilities, self.decisions)
        )
        return Predicted(self.values[rows], probabilities, decisions, self.decides)

    def cut_at(self, threshold: float | None, positive: int | None) -> Predicted:
        """Predict the positive class wherever its score reaches the threshold."""
        if threshold is None or positive is None or self.scores is None:
            return self
        values = np.where(self.scores[:, positive] >= threshold, positive, 1 - positive)
        return Predicted(values, self.probabilities, self.decisions)


class FitInfo(Struct, frozen=True, omit_defaults=True):
    """What is known of a fit, beside its outputs."""

    fit_seconds: float
    predict_seconds: float
    features: int
    shared: bool = False
    """The model was cut from a larger one, and `fit_seconds` is its share by size."""
    unweighted: bool = False
    warnings: dict[str, int] = {}
    chosen: dict[str, str] = {}
    """What a strategy chose inside the training rows, as text."""
    threshold: float | None = None
    weights: dict[str, float] = {}
    """An ensemble's, by its members' labels."""
    provisional: bool = False
    """It was chosen without something that failed, and so is worked out again by the next run."""
    loaded_code: dict[str, str] = {}
    """The hash of each file of the user's that was imported, but is not in the fit's key."""


@dataclass(frozen=True, eq=False)
class Fit:
    """What one fit leaves in the store."""

    info: FitInfo
    outputs: dict[str, Any]
    """By name; `runner.models.outputs` says what each holds."""

    @property
    def test(self) -> Predicted:
        predicted: Predicted = self.outputs["test"]
        return predicted


class Failure(Struct, frozen=True):
    """Why a fit or a metric gave no result."""

    message: str
    traceback: str = ""
    by_chance: bool = False
    """It ran out of time or memory, or its process was lost, so another try might succeed."""


class Skipped(Struct, frozen=True):
    """A fold that a strategy chose not to fit. Unlike a failure, it is no fault of the model."""

    reason: str


FitResult = Fit | Failure | Skipped
Entry = bytes | Failure | Skipped
"""A `FitResult` whose fit is packed, as it travels and is stored."""
