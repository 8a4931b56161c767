"""One model's scores, timings and faults, from its stored predictions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from runner.analysis.design import Design, Unit, samples
from runner.analysis.inference import Spread
from runner.core.arrays import Array
from runner.core.fit import Failure, Fit, FitInfo
from runner.metrics.external import FunctionCall, MetricError
from runner.metrics.metric import Metric
from runner.metrics.registry import BUILT_IN
from runner.store.record import Board, Model

TRAIN = "train_"


@dataclass
class Score:
    values: Array
    """One for each fold or, if `pooled`, for each repeat; NaN where there is a reason."""
    reasons: list[str]
    failed: Array
    pooled: bool = False
    spread: Spread | None = None
    low: float | None = None
    high: float | None = None
    rank: int | None = None
    p: float | None = None
    """Against the best model on this metric, adjusted for the number of comparisons."""
    above_baseline: bool = False

    @cached_property
    def known(self) -> Array:
        return np.isfinite(self.values)

    @cached_property
    def mean(self) -> float | None:
        """None if any fold failed: the mean of the rest would flatter the model."""
        return (
            float(self.values[self.known].mean())
            if self.known.any() and not self.failed.any()
            else None
        )

    @property
    def std(self) -> float | None:
        return None if self.mean is None else float(self.values[self.known].std())

    @property
    def reason(self) -> str:
        return next((each for each in self.reasons if each), "")


@dataclass(eq=False)
class ScoredModel:
    model: Model
    infos: list[FitInfo]
    failures: list[Failure]
    """One for each fold that failed."""
    scores: dict[str, Score] = field(default_factory=dict)
    skills: tuple[float, float] | None = None
    """On training and on test rows: 0 is chance and 1 is perfect."""

    @property
    def label(self) -> str:
        return self.model.record.label

    def seconds(self, step: str) -> float | None:
        return (
            sum(getattr(i, f"{step}_seconds") for i in self.infos) / len(self.infos)
            if self.infos
            else None
        )

    @property
    def shared(self) -> bool:
        return any(info.shared for info in self.infos)

    @cached_property
    def warnings(self) -> Counter[str]:
        """Each warning, with the number of folds that gave it."""
        return Counter(text for info in self.infos for text in info.warnings)

    @property
    def threshold(self) -> float | None:
        tuned = [info.threshold for info in self.infos if info.threshold is not None]
        return float(np.mean(tuned)) if tuned else self.model.record.threshold


def units_of(
    board: Board, model: Model, fits: Sequence[Fit | Failure], train: bool = False
) -> list[Unit]:
    """The folds that did not fail, with the model's threshold applied."""
    units = []
    for fold, fit in zip(board.folds, fits, strict=True):
        if isinstance(fit, Fit) and (predicted := fit.train if train else fit.test):
            threshold = model.record.threshold if fit.info.threshold is None else fit.info.threshold
            rows = fold.train if train else fold.test
            units.append(
                (rows, predicted.cut_at(threshold, board.target.positive), fit.info.features)
            )
    return units


def score(board: Board, design: Design, model: Model, metrics: Sequence[Metric]) -> ScoredModel:
    fits = model.fits()
    scored = ScoredModel(
        model,
        [f.info for f in fits if isinstance(f, Fit)],
        [f for f in fits if isinstance(f, Failure)],
    )
    units = units_of(board, model, fits)
    pooled = [m for m in metrics if design.pools(m) and not scored.failures]
    found = _by_fold(board, model, fits, units, [m for m in metrics if m not in pooled], "")
    if pooled:
        repeats = design.by_repeat(units)
        found |= _measured(board, model, repeats, pooled, "")
        for metric in pooled:
            found[metric.name].pooled = True
        _resample(design, pooled, repeats, found)
    plain = [m for m in metrics if m not in pooled and found[m.name].mean is not None]
    if design.method == "bootstrap":
        _resample(design, plain, units, found)
    else:
        for metric in plain:
            found[metric.name].spread = design.over_folds(found[metric.name].values)
    scored.scores = {metric.name: found[metric.name] for metric in metrics}
    if board.train_scores:
        seen = units_of(board, model, fits, train=True)
        scored.scores |= _by_fold(board, model, fits, seen, metrics, TRAIN)
        scored.skills = (_skill(board, seen), _skill(board, units)) if seen else None
    return scored


def _by_fold(
    board: Board,
    model: Model,
    fits: Sequence[Fit | Failure],
    units: list[Unit],
    metrics: Sequence[Metric],
    prefix: str,
) -> dict[str, Score]:
    found = _measured(board, model, units, metrics, prefix)
    if len(units) == len(fits):
        return found
    ran = np.array([isinstance(fit, Fit) for fit in fits])
    for name, partial in found.items():
        values, failed, reasons = np.full(len(fits), np.nan), ~ran, iter(partial.reasons)
        values[ran], failed[ran] = partial.values, partial.failed
        found[name] = Score(
            values, [f.message if isinstance(f, Failure) else next(reasons) for f in fits], failed
        )
    return found


def _measured(
    board: Board, model: Model, units: list[Unit], metrics: Sequence[Metric], prefix: str
) -> dict[str, Score]:
    parts: dict[str, list[tuple[Array, list[str]]]] = {metric.name: [] for metric in metrics}
    errors: dict[str, str] = {}
    for sample in samples(board.target, units) if units else ():
        for metric in metrics:
            try:
                parts[metric.name].append(metric.score(sample))
            except MetricError as error:
                errors[metric.name] = f"The metric {metric.name} failed: {error}"
    found = {}
    for metric in metrics:
        name, own = prefix + metric.name, model.record.own_scores
        values = np.concatenate([np.zeros(0), *(each for each, _ in parts[metric.name])])
        reasons = [reason for _, each in parts[metric.name] for reason in each]
        failed = metric.name in errors and name not in own
        if metric.name in errors:
            values = np.array(own.get(name, [None] * len(units)), dtype=float)
            reasons = [errors[metric.name] if np.isnan(value) else "" for value in values]
        elif isinstance(metric.formula, FunctionCall):
            own[name] = [None if np.isnan(value) else float(value) for value in values]
        found[name] = Score(values, reasons, np.full(len(values), failed))
    return found


def _resample(
    design: Design, metrics: Sequence[Metric], units: list[Unit], found: dict[str, Score]
) -> None:
    wanted = [metric for metric in metrics if found[metric.name].mean is not None]
    built_in = [metric for metric in wanted if not isinstance(metric.formula, FunctionCall)]
    for group in (built_in, *([metric] for metric in wanted if metric not in built_in)):
        try:
            spreads = design.by_bootstrap(group, units)
        except MetricError:
            continue  # A function may refuse an odd resample; its score then has no interval.
        for metric, spread in zip(group, spreads, strict=True):
            found[metric.name].spread = spread


def _skill(board: Board, units: list[Unit]) -> float:
    classes = len(board.target.classes)
    metric, chance = (
        (BUILT_IN["balanced_accuracy"], 1 / classes) if classes else (BUILT_IN["r2"], 0)
    )
    values = np.concatenate([metric.score(sample)[0] for sample in samples(board.target, units)])
    return (
        float((np.nanmean(values) - chance) / (1 - chance)) if np.isfinite(values).any() else np.nan
    )
