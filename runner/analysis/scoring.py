"""One model's scores, timings and faults, from its stored predictions."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from runner.analysis.design import Design
from runner.analysis.inference import ALPHA, Spread
from runner.analysis.intervals import interval
from runner.analysis.tested import Tested, samples
from runner.core.arrays import Array
from runner.core.fit import Failure, Fit, FitInfo, FitResult, Skipped
from runner.core.target import Target
from runner.metrics.external import MetricError
from runner.metrics.metric import Metric
from runner.metrics.registry import BUILT_IN
from runner.store.explanation import Estimate
from runner.store.record import Board, Model

TRAIN = "train_"
Status = Literal["ok", "undefined", "failed", "stopped"]
FoldResult = Tested | Failure | Skipped


class FoldScore(NamedTuple):
    """A metric's value on one fold or pool of folds, or NaN and the reason why it has none."""

    value: float
    status: Status = "ok"
    reason: str = ""


class Difference(NamedTuple):
    """One model's score less another's, and the test of that."""

    estimate: Estimate
    p: float | None = None
    adjusted: float | None = None

    @property
    def is_clear(self) -> bool:
        return self.adjusted is not None and self.adjusted < ALPHA


@dataclass(frozen=True)
class Score:
    """One model's values of one metric, and how far their mean can be trusted."""

    folds: list[FoldScore]
    """One for each fold or, if `pooled`, for each of the design's pools."""
    pooled: bool = False
    error: Failure | None = None
    """What the metric's own function raised."""
    spread: Spread | None = None
    untested: str = ""
    """Why there is no spread."""
    low: float | None = None
    high: float | None = None
    withheld: str = ""
    """Why there is no interval, although there is a spread."""
    rank: int | None = None
    p: float | None = None
    """Against the best model on this metric, adjusted for the number of comparisons."""
    above_baseline: bool = False
    gap: Estimate | None = None
    """By how much it is worse than the best model on this metric."""
    change: Difference | None = None
    """From the control, if one was named."""

    @cached_property
    def values(self) -> Array:
        return np.array([fold.value for fold in self.folds])

    @cached_property
    def known(self) -> Array:
        return np.isfinite(self.values)

    @cached_property
    def failed(self) -> bool:
        return any(fold.status == "failed" for fold in self.folds)

    @cached_property
    def mean(self) -> float | None:
        """None if any fold failed: the mean of the rest would flatter the model."""
        if self.failed or not self.known.any():
            return None
        return float(self.values[self.known].mean())

    @property
    def std(self) -> float | None:
        return None if self.mean is None else float(self.values[self.known].std())

    @property
    def reason(self) -> str:
        return next((fold.reason for fold in self.folds if fold.reason), "")


@dataclass(frozen=True, eq=False)
class ScoredModel:
    """A model of a board with its scores, by the metric's name."""

    model: Model
    infos: list[FitInfo]
    failures: list[Failure]
    """One for each fold that failed."""
    skipped: list[Skipped]
    scores: dict[str, Score]
    skills: tuple[float, float] | None = None
    """On training and on test rows: 0 is chance and 1 is perfect."""

    @property
    def label(self) -> str:
        return self.model.record.label

    @property
    def title(self) -> str:
        """Its name for display."""
        record = self.model.record
        title = record.spec.get("title")
        return record.label.replace(record.name, title, 1) if title else record.label

    def seconds(self, step: str) -> float | None:
        times = [getattr(info, f"{step}_seconds") for info in self.infos]
        return sum(times) / len(times) if times and not self.model.record.made_elsewhere else None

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


def fold_results(
    board: Board, model: Model, fits: Sequence[FitResult], output: str = "test"
) -> list[FoldResult]:
    """Each fold's test or training predictions, with the model's threshold applied."""
    results: list[FoldResult] = []
    for fold, fit in zip(board.folds, fits, strict=True):
        if isinstance(fit, Fit) and output not in fit.outputs:
            results.append(Skipped("it was trained elsewhere"))
        elif isinstance(fit, Fit):
            threshold = model.record.threshold if fit.info.threshold is None else fit.info.threshold
            predicted = fit.outputs[output].cut_at(threshold, board.target.positive)
            rows = fold.train if output == "train" else fold.test
            results.append(Tested(rows, predicted, fit.info.features))
        else:
            results.append(fit)
    return results


def only_tested(results: Sequence[FoldResult]) -> list[Tested]:
    return [result for result in results if isinstance(result, Tested)]


def score_model(
    board: Board, design: Design, model: Model, metrics: Sequence[Metric]
) -> ScoredModel:
    fits = model.fits()
    results = fold_results(board, model, fits)
    scores: dict[str, Score] = {}
    for answers, own in answers_by_metric(board, model, results, metrics):
        scores |= held_out(design, model, answers, own)
    scores = {metric.name: scores[metric.name] for metric in metrics}
    skills = None
    if board.train_scores:
        seen = fold_results(board, model, fits, "train")
        for name, score in _measured(board.target, seen, metrics).items():
            scores[TRAIN + name] = _or_recorded(score, model, TRAIN + name)
        if only_tested(seen):
            skills = _skill(board.target, seen), _skill(board.target, results)
    return ScoredModel(
        model,
        infos=[fit.info for fit in fits if isinstance(fit, Fit)],
        failures=[fit for fit in fits if isinstance(fit, Failure)],
        skipped=[fit for fit in fits if isinstance(fit, Skipped)],
        scores=scores,
        skills=skills,
    )


def answers_by_metric(
    board: Board, model: Model, results: Sequence[FoldResult], metrics: Sequence[Metric]
) -> list[tuple[Sequence[FoldResult], list[Metric]]]:
    """A model's answers, with the metrics that score them. The baseline has its own for a cost."""
    priced = [m for m in metrics if m.kind == "cost" and _is_constant(model, results)]
    return [
        (results, [metric for metric in metrics if metric not in priced]),
        *((_cheapest(results, metric, board.target), [metric]) for metric in priced),
    ]


def _is_constant(model: Model, results: Sequence[FoldResult]) -> bool:
    """Whether it is the baseline, and states the class shares of its training rows."""
    if not model.record.baseline or model.record.spec.get("threshold") is not None:
        return False
    stated = [fold.predicted.probabilities for fold in only_tested(results)]
    return all(shares is not None and (shares == shares[0]).all() for shares in stated)


def _cheapest(results: Sequence[FoldResult], cost: Metric, target: Target) -> list[FoldResult]:
    """The baseline's answers at these prices: the likeliest class need not be the cheapest."""
    return [
        fold._replace(predicted=fold.predicted.cut_at(break_even(cost), target.positive))
        if isinstance(fold, Tested)
        else fold
        for fold in results
    ]


def break_even(cost: Metric) -> float:
    """The probability from which flagging a row is cheaper than leaving it alone."""
    prices = cost.options["fp"] + cost.options["fn"]
    return float(cost.options["fp"] / prices) if prices else 0.5


def plain_scores(
    design: Design, results: Sequence[FoldResult], metrics: Sequence[Metric]
) -> dict[str, Score]:
    """Each metric by fold or, where the folds are too small for it, pooled. No intervals."""
    failed = any(isinstance(result, Failure) for result in results)
    pooled = [metric for metric in metrics if design.is_pooled(metric) and not failed]
    scores = _measured(design.target, results, [m for m in metrics if m not in pooled])
    if pooled:
        found = _measured(design.target, _pooled(design, results), pooled)
        scores |= {name: replace(score, pooled=True) for name, score in found.items()}
    return scores


def _pooled(design: Design, results: Sequence[FoldResult]) -> list[FoldResult]:
    pools = [[results[position] for position in pool] for pool in design.pools]
    return [Tested.pooled(only_tested(pool)) if only_tested(pool) else pool[0] for pool in pools]


def _measured(
    target: Target, results: Sequence[FoldResult], metrics: Sequence[Metric]
) -> dict[str, Score]:
    found: dict[str, list[FoldScore]] = {metric.name: [] for metric in metrics}
    errors: dict[str, Failure] = {}
    for sample in samples(target, only_tested(results)) if metrics else ():
        for metric in metrics:
            try:
                values, reasons = metric.score(sample)
            except MetricError as error:
                message = f"The metric {metric.name} failed: {error}"
                errors[metric.name] = Failure(message, error.traceback)
                found[metric.name] += [FoldScore(np.nan, "failed", message)] * len(sample.copies)
            else:
                found[metric.name] += [
                    FoldScore(value, "undefined" if reason else "ok", reason)
                    for value, reason in zip(values.tolist(), reasons, strict=True)
                ]
    return {
        name: Score(_in_place(results, scores), error=errors.get(name))
        for name, scores in found.items()
    }


def _in_place(results: Sequence[FoldResult], scores: list[FoldScore]) -> list[FoldScore]:
    """The scores of the tested folds, among the folds that have none."""
    remaining = iter(scores)
    return [
        FoldScore(np.nan, "failed", result.message)
        if isinstance(result, Failure)
        else FoldScore(np.nan, "stopped", result.reason)
        if isinstance(result, Skipped)
        else next(remaining)
        for result in results
    ]


def _or_recorded(score: Score, model: Model, name: str) -> Score:
    """The values that the run recorded, if the user's function is now out of reach."""
    recorded = model.record.own_scores.get(name)
    if score.error is None or recorded is None or len(recorded) != len(score.folds):
        return score
    absent = FoldScore(np.nan, "undefined", score.error.message)
    return Score(
        [absent if value is None else FoldScore(value) for value in recorded], score.pooled
    )


def held_out(
    design: Design, model: Model, results: Sequence[FoldResult], metrics: Sequence[Metric]
) -> dict[str, Score]:
    """Scores on the test rows, with their spreads and intervals if every fold has run."""
    scores = {
        name: _or_recorded(score, model, name)
        for name, score in plain_scores(design, results, metrics).items()
    }
    tested = only_tested(results)
    metrics = [metric for metric in metrics if scores[metric.name].mean is not None]
    if len(tested) < len(results) or not metrics:
        return scores
    if design.untestable:
        return {name: replace(score, untested=design.untestable) for name, score in scores.items()}
    once = design.clusters.once_a_row(tested)
    sample = once.sample(design.target)
    spreads = _spreads(design, tested, metrics, scores)
    persistence = design.resampler.persistence(sample, once.rows) if design.resampler.blocks else 0
    for metric in metrics:
        score, spread = scores[metric.name], spreads.get(metric.name)
        by_blocks = score.pooled or design.method == "resampling"
        if spread is None or (mean := score.mean) is None:
            score = replace(score, untested=design.why_untested(metric))
        elif by_blocks and persistence > 0.5:
            score = replace(
                score, untested="the test period is too short for errors that last this long"
            )
        else:
            # Neighbouring stretches of time share some of their luck, which hides that much.
            factor = spread.factor / (1 - persistence) if by_blocks else spread.factor
            spread = replace(spread, factor=factor, grain=design.grain(metric))
            ends = interval(
                metric, mean, spread, clusters=design.clusters, sample=sample, rows=once.rows
            )
            score = replace(score, spread=spread, **ends._asdict())
        scores[metric.name] = score
    return scores


def _spreads(
    design: Design, tested: list[Tested], metrics: Sequence[Metric], scores: dict[str, Score]
) -> dict[str, Spread | None]:
    by_fold = [m for m in metrics if design.method == "folds" and not scores[m.name].pooled]
    spreads = {metric.name: design.over_folds(scores[metric.name].values) for metric in by_fold}
    for group in _resampled_together([m for m in by_fold if spreads[m.name]]):
        with suppress(MetricError):
            for metric, noise in zip(group, design.row_noise.of(group, tested), strict=True):
                if spread := spreads[metric.name]:
                    spreads[metric.name] = replace(spread, row_noise=noise)
    for group in _resampled_together([m for m in metrics if m not in by_fold]):
        with suppress(MetricError):
            found = design.resampler.spreads(group, only_tested(_pooled(design, tested)))
            spreads |= zip((metric.name for metric in group), found, strict=True)
    return spreads


def _resampled_together(metrics: Sequence[Metric]) -> list[list[Metric]]:
    """Built-in metrics share their counts. A function goes alone, as it may refuse a resample."""
    metrics = [metric for metric in metrics if metric.resamples != 0]
    built_in = [metric for metric in metrics if not metric.is_function]
    return [group for group in (built_in, *([m] for m in metrics if m.is_function)) if group]


def _skill(target: Target, results: Sequence[FoldResult]) -> float:
    metric = BUILT_IN["balanced_accuracy" if target.classes else "r2"]
    chance = 1 / len(target.classes) if target.classes else 0
    mean = _measured(target, only_tested(results), [metric])[metric.name].mean
    return np.nan if mean is None else (mean - chance) / (1 - chance)
