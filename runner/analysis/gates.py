"""Gates: limits that a scheduled run must keep."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from runner.analysis.inference import difference
from runner.analysis.leaderboard import Leaderboard
from runner.metrics.metric import Metric
from runner.metrics.registry import canonical
from runner.specs import GateSpec
from runner.store.record import GateResult, Standing


@dataclass(frozen=True)
class Reference:
    """An earlier run's standing on a board, from which a drop may be measured."""

    run: str
    standing: Standing | None
    """None if the run that was named lacks the dataset."""
    named: bool


def judge(
    gates: Sequence[GateSpec],
    leaderboards: Sequence[Leaderboard],
    references: Sequence[Sequence[Reference]],
) -> list[GateResult]:
    """`references` has the candidates for each board."""
    results = []
    for gate in gates:
        found = [
            result
            for leaderboard, earlier in zip(leaderboards, references, strict=True)
            if gate.dataset
            in (None, leaderboard.board.record.dataset, leaderboard.board.record.spec["name"])
            for metric in leaderboard.metrics
            if metric.name in (gate.metric, canonical(gate.metric))
            for result in _judge(gate, leaderboard, metric, earlier)
        ]
        where = gate.dataset or "any dataset"
        results += found or [GateResult("failed", f"{gate.metric} has no score on {where}.")]
    return results


def _judge(
    gate: GateSpec, leaderboard: Leaderboard, metric: Metric, earlier: Sequence[Reference]
) -> Iterator[GateResult]:
    label = gate.model or (leaderboard.leader.label if leaderboard.leader else None)
    if gate.min is not None:
        words = f"at least {gate.min:g}", f"below the minimum of {gate.min:g}"
        yield _held(leaderboard, metric, label, limit=gate.min, sign=1, words=words)
    if gate.max is not None:
        words = f"at most {gate.max:g}", f"above the maximum of {gate.max:g}"
        yield _held(leaderboard, metric, label, limit=gate.max, sign=-1, words=words)
    if gate.max_drop is None:
        return
    scores = [
        (value, name, candidate.run)
        for candidate in earlier
        if candidate.standing
        and (name := gate.model or candidate.standing.leader)
        and (value := candidate.standing.scores.get(name, {}).get(metric.name)) is not None
    ]
    if scores:
        value, name, run = max(scores, key=lambda score: metric.sign * score[0])
        reference = f"{value:.6g} in the run {run}"
        words = (
            f"no more than {gate.max_drop:g} worse than {reference}",
            f"more than {gate.max_drop:g} worse than {reference}",
        )
        yield _held(
            leaderboard,
            metric,
            name,
            limit=value - metric.sign * gate.max_drop,
            sign=metric.sign,
            words=words,
        )
    elif isinstance(missing := _mean(leaderboard, metric, label), GateResult):
        yield missing
    elif any(candidate.named for candidate in earlier):
        subject = _subject(leaderboard, metric, gate.model)
        yield GateResult("failed", f"{subject} has no score in the run {earlier[0].run}.")
    else:
        cause = "no earlier run passed with this score on the same data and folds"
        yield GateResult("skipped", f"max_drop of {metric.name} on {leaderboard.title}: {cause}.")


def _subject(leaderboard: Leaderboard, metric: Metric, label: str | None) -> str:
    return f"{metric.name} of {label or 'the leader'} on {leaderboard.title}"


def _mean(leaderboard: Leaderboard, metric: Metric, label: str | None) -> float | GateResult:
    """A model's mean score, or else the failure that says why it has none."""
    score = next(
        (model.scores[metric.name] for model in leaderboard.models if model.label == label), None
    )
    if score and score.mean is not None:
        return score.mean
    absent = "the model is not in this run" if label else "no model is ranked"
    cause = score.reason.rstrip(".") if score else absent
    return GateResult("failed", f"{_subject(leaderboard, metric, label)} has no score: {cause}.")


def _held(
    leaderboard: Leaderboard,
    metric: Metric,
    label: str | None,
    *,
    limit: float,
    sign: int,
    words: tuple[str, str],
) -> GateResult:
    """`sign` is 1 if the score must not be below the limit, and -1 if not above.

    `words` describe a score that passes, and one that fails.
    """
    passes, fails = words
    if isinstance(mean := _mean(leaderboard, metric, label), GateResult):
        return mean
    fact = f"{_subject(leaderboard, metric, label)} is {mean:.6g}"
    if sign * difference(mean, limit) < 0:
        return GateResult("failed", f"{fact}, {fails}.")
    return GateResult("passed", f"{fact}, {passes}.")
