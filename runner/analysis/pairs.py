"""The tests between the models of one board: against the leader, the baseline or a control."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from runner.analysis import inference
from runner.analysis.scoring import Difference, Score, ScoredModel
from runner.core.arrays import Array
from runner.metrics.metric import Metric
from runner.store.explanation import Estimate

MOST_FOR_HOLM = 500
"""Holm's method needs every pair's p-value. For more models, Bonferroni's bound stands in."""

Scores = dict[ScoredModel, Score]


def ranked(models: Sequence[ScoredModel], metric: Metric, control: str | None) -> Scores:
    """The scores that can be ranked, best first, with their ranks, gaps and p-values."""
    scores = {model: model.scores[metric.name] for model in models if not model.skipped}
    scores = {model: score for model, score in scores.items() if score.mean is not None}
    # A mean over fewer folds than the others' is no fair match for theirs.
    folds = max((score.known.sum() for score in scores.values()), default=0)
    scores = {model: score for model, score in scores.items() if score.known.sum() == folds}
    if not scores:
        return {}
    means = np.array([score.mean for score in scores.values()], dtype=float)
    ranks = dict(zip(scores, inference.ranks(metric.sign * means)[0].tolist(), strict=True))
    best = float(means[np.argmax(metric.sign * means)])
    scores = {
        model: replace(
            scores[model], rank=ranks[model], gap=Estimate(abs(_less(best, scores[model])))
        )
        for model in sorted(scores, key=ranks.__getitem__)
    }
    stopped = sum(bool(model.skipped) for model in models)
    tested = {model: score for model, score in scores.items() if score.spread}
    if len(tested) > 1 and next(iter(tested)) is next(iter(scores)):
        scores |= _against_the_leader(tested, len(tested) + stopped)
    for model in (model for model in scores if model.label == control):
        changes = against_one(scores, model, stopped)
        return scores | {
            other: replace(scores[other], change=one) for other, one in changes.items()
        }
    return scores


def _less(mean: float | None, score: Score) -> float:
    return float(inference.difference(mean or 0, score.mean or 0))


def _parts(scores: Sequence[Score]) -> tuple[list[float], list[inference.Spread]]:
    return [score.mean or 0 for score in scores], [s.spread for s in scores if s.spread]


def against_one(scores: Scores, one: ScoredModel, stopped: int) -> dict[ScoredModel, Difference]:
    """Each other model less one that was fixed beforehand, so that only these pairs count."""
    gaps = {m: -_less(scores[one].mean, score) + 0.0 for m, score in scores.items() if m is not one}
    found = {model: Difference(Estimate(gap)) for model, gap in gaps.items()}
    tested = [model for model in gaps if scores[model].spread and scores[one].spread]
    if tested:
        means, spreads = _parts([scores[model] for model in (one, *tested)])
        raw = inference.paired(means, spreads, first=1)
        adjusted = inference.holm(raw, len(tested) + stopped)
        margins = inference.margins_of_gaps(means, spreads, _levels(raw, adjusted, len(tested)))
        for model, p, held, margin in zip(
            tested, raw.tolist(), adjusted.tolist(), margins.tolist(), strict=True
        ):
            gap = gaps[model]
            found[model] = Difference(Estimate(gap, gap - margin, gap + margin), p, held)
    return found


def _levels(raw: Array, adjusted: Array, tests: int) -> Array:
    """The level at which an interval leaves out 0 just where the adjusted test is clear."""
    factors = np.where((adjusted < 1) & (raw > 0), adjusted / np.maximum(raw, 1e-300), tests)
    return np.asarray(inference.ALPHA / np.maximum(1, factors))


def _all_pairs(scores: Sequence[Score], entered: int) -> tuple[Array, Array]:
    """P-values before and after adjustment: the leader's pairs, and then, if few, the rest."""
    pairs = math.comb(entered, 2)
    if len(scores) <= MOST_FOR_HOLM:
        return (raw := inference.paired(*_parts(scores))), inference.holm(raw, pairs)
    return (raw := inference.paired(*_parts(scores), first=1)), np.minimum(1, raw * pairs)


def _against_the_leader(tested: Scores, entered: int) -> Scores:
    """Adjusted over all pairs that entered, because the leader was picked from the same scores.

    That pick also makes the gaps look larger. So, much as in Hsu's comparisons with the best, only
    the lower end of a gap's interval is adjusted.
    """
    leader, *others = tested
    raw, adjusted = (p[: len(others)] for p in _all_pairs(list(tested.values()), entered))
    above: set[ScoredModel] = set()
    if baseline := next((model for model in tested if model.model.record.baseline), None):
        from_baseline = against_one(tested, baseline, entered - len(tested))
        ahead = (m for m in from_baseline if (tested[m].rank or 0) < (tested[baseline].rank or 0))
        above = {model for model in ahead if from_baseline[model].is_clear}
        if baseline is not leader:
            adjusted[others.index(baseline)] = from_baseline[leader].adjusted
    parts = _parts(list(tested.values()))
    below = inference.margins_of_gaps(*parts, _levels(raw, adjusted, math.comb(entered, 2)))
    found = {leader: replace(tested[leader], gap=Estimate(0.0, 0.0, 0.0))}
    for model, p, low, high in zip(
        others,
        adjusted.tolist(),
        below.tolist(),
        inference.margins_of_gaps(*parts).tolist(),
        strict=True,
    ):
        gap = abs(_less(tested[leader].mean, tested[model]))
        found[model] = replace(tested[model], p=p, gap=Estimate(gap, gap - low, gap + high))
    return {model: replace(score, above_baseline=model in above) for model, score in found.items()}


def every_tested(
    models: Sequence[ScoredModel], metric: Metric, control: ScoredModel | None
) -> Iterator[tuple[ScoredModel, ScoredModel, Difference]]:
    """Each pair that was tested, with the first's score less the other's."""
    scores = {model: model.scores[metric.name] for model in models}
    if control:
        yield from (
            (m, control, s.change) for m, s in scores.items() if s.change and s.change.p is not None
        )
        return
    tested = {model: score for model, score in scores.items() if score.rank and score.spread}
    if not any(score.p is not None for score in tested.values()):
        return
    stopped = sum(bool(model.skipped) for model in models)
    baseline = next((model for model in tested if model.model.record.baseline), None)
    from_baseline = against_one(tested, baseline, stopped) if baseline else {}
    raw, adjusted = _all_pairs(list(tested.values()), len(tested) + stopped)
    for (one, other), p, held in zip(
        combinations(tested, 2), raw.tolist(), adjusted.tolist(), strict=False
    ):
        if baseline in (one, other):
            held = from_baseline[other if one is baseline else one].adjusted
        yield one, other, Difference(Estimate(_less(tested[one].mean, tested[other])), p, held)
