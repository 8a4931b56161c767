"""What every strategy that chooses on inner folds does: keeping count, and the last touches."""

import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any

import msgspec

from runner.analysis.tested import Tested
from runner.core.errors import described
from runner.core.fit import MOST_WARNINGS, PREDICTIONS, Failure, Fit, FitInfo, FitResult
from runner.core.redaction import redacted
from runner.core.target import Target
from runner.metrics import registry
from runner.metrics.external import MetricError
from runner.models.calibration import Calibration
from runner.planning import judging
from runner.planning.requests import Read, Steps
from runner.planning.tuning import Tuning
from runner.specs import Calibrating


def failing_alone[S](steps: Callable[[S, Read], Steps]) -> Callable[[S, Read], Steps]:
    """Make an error, as from the user's own metric, the strategy's result and not the run's end."""

    @wraps(steps)
    def guarded(strategy: S, read: Read) -> Steps:
        try:
            return (yield from steps(strategy, read))
        except (ValueError, MetricError) as error:
            return Failure(described(error), redacted(traceback.format_exc()))

    return guarded


class Spent:
    """The time that some fits took, the warnings that they gave, and the code that they ran."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._warnings: Counter[str] = Counter()
        self._code: dict[str, str] = {}
        self._provisional = False

    def add(self, results: Iterable[FitResult]) -> Failure | None:
        """Returns the failure among them, if there is one."""
        failures = []
        for result in results:
            if isinstance(result, Failure):
                failures.append(result)
            elif isinstance(result, Fit):
                info = result.info
                self._seconds += info.fit_seconds * (not info.shared) + info.predict_seconds
                self._code |= info.loaded_code
                self._provisional |= info.provisional
                for text, count in info.warnings.items():
                    self.warn(text, count)
        return max(failures, key=lambda failure: failure.by_chance, default=None)

    def leave_out(self, text: str) -> None:
        """Go on without something that failed. It may not fail next time, so nothing is stored."""
        self._provisional = True
        self.warn(f"UserWarning: {text}")

    def warn(self, text: str, count: int = 1) -> None:
        if text in self._warnings or len(self._warnings) < MOST_WARNINGS:
            self._warnings[text] += count

    def info(self, **choices: Any) -> FitInfo:
        return FitInfo(
            self._seconds,
            0,
            0,
            warnings=dict(self._warnings),
            loaded_code=self._code,
            provisional=self._provisional,
            **choices,
        )


def calibration_on(folds: Sequence[Tested], method: Calibrating, target: Target) -> Calibration:
    rows, predicted, _ = Tested.pooled(folds)
    return Calibration.fitted(
        method, predicted, target.y[rows], None if target.weights is None else target.weights[rows]
    )


def calibrated(folds: Sequence[Tested], calibration: Calibration | None) -> list[Tested]:
    if calibration is None:
        return list(folds)
    return [fold._replace(predicted=calibration.applied(fold.predicted)) for fold in folds]


def tuned_threshold(tuning: Tuning, folds: Sequence[Tested], target: Target) -> float | None:
    if tuning.threshold_metric is None:
        return None
    return judging.best_threshold(registry.resolve(tuning.threshold_metric), target, folds)


def choice(
    tuning: Tuning, folds: Sequence[Tested], target: Target, info: FitInfo, **outputs: Any
) -> Fit:
    """What was chosen, with a calibration and a threshold from its inner predictions."""
    calibration = tuning.calibrate and calibration_on(folds, tuning.calibrate, target)
    threshold = tuned_threshold(tuning, calibrated(folds, calibration), target)
    return Fit(
        msgspec.structs.replace(info, threshold=threshold), outputs | {"calibration": calibration}
    )


def stored_calibration(stored: dict[str, Any] | None) -> Calibration | None:
    return Calibration(**stored) if stored else None


def finished(fit: Fit, chosen: Fit) -> Fit:
    """A fit on an outer fold, with all that was chosen for it."""
    info = msgspec.structs.replace(
        fit.info,
        fit_seconds=chosen.info.fit_seconds + fit.info.fit_seconds,
        shared=False,
        warnings=dict(Counter(chosen.info.warnings) + Counter(fit.info.warnings)),
        chosen=chosen.info.chosen,
        threshold=chosen.info.threshold,
        weights=chosen.info.weights,
        provisional=chosen.info.provisional or fit.info.provisional,
        loaded_code=chosen.info.loaded_code | fit.info.loaded_code,
    )
    if calibration := stored_calibration(chosen.outputs["calibration"]):
        names = fit.outputs.keys() & PREDICTIONS
        return Fit(
            info, fit.outputs | {name: calibration.applied(fit.outputs[name]) for name in names}
        )
    return Fit(info, fit.outputs)
