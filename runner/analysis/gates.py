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
    boards: Sequence[Leaderboard],
    references: Sequence[Sequence[Reference]],
) -> list[GateResult]:
    """`references` has the candidates for each board."""
    results = []
    for gate in gates:
        found = [
            result
            for board, earlier in zip(boards, references, strict=True)
            if gate.dataset in (None, board.board.record.dataset, board.board.record.spec["name"])
            for metric in board.metrics
            if metric.name in (gate.metric, canonical(gate.metric))
            for result in _judge(gate, board, metric, earlier)
        ]
        where = gate.dataset or "any dataset"
        results += found or [GateResult("failed", f"{gate.metric} has no score on {where}.")]
    return results


def _judge(
    gate: GateSpec, board: Leaderboard, metric: Metric, earlier: Sequence[Reference]
) -> Iterator[GateResult]:
    label = gate.model or (board.leader.label if board.leader else None)
    if gate.min is not None:
        words = f"at least {gate.min:g}", f"below the minimum of {gate.min:g}"
        yield _held(board, metric, label, gate.min, 1, *words)
    if gate.max is not None:
        words = f"at most {gate.max:g}", f"above the maximum of {gate.max:g}"
        yield _held(board, metric, label, gate.max, -1, *words)
    if gate.max_drop is None:
        return
    scores = [
        (value, name, each.run)
        for each in earlier
        if each.standing
        and (name := gate.model or each.standing.leader)
        and (value := each.standing.scores.get(name, {}).get(metric.name)) is not None
    ]
    if scores:
        value, name, run = max(scores, key=lambda each: metric.sign * each[0])
        reference = f"{value:.6g} in the run {run}"
        words = (
            f"no more than {gate.max_drop:g} worse than {reference}",
            f"more than {gate.max_drop:g} worse than {reference}",
        )
        yield _held(board, metric, name, value - metric.sign * gate.max_drop, metric.sign, *words)
    elif isinstance(missing := _mean(board, metric, label), GateResult):
        yield missing
    elif any(each.named for each in earlier):
        subject = _subject(board, metric, gate.model)
        yield GateResult("failed", f"{subject} has no score in the run {earlier[0].run}.")
    else:
        cause = "no earlier run passed with this score on the same data and folds"
        yield GateResult("skipped", f"max_drop of {metric.name} on {board.title}: {cause}.")


def _subject(board: Leaderboard, metric: Metric, label: str | None) -> str:
    return f"{metric.name} of {label or 'the leader'} on {board.title}"


def _mean(board: Leaderboard, metric: Metric, label: str | None) -> float | GateResult:
    """A model's mean score, or else the failure that says why it has none."""
    score = next((each.scores[metric.name] for each in board.models if each.label == label), None)
    if score and score.mean is not None:
        return score.mean
    absent = "the model is not in this run" if label else "no model is ranked"
    cause = score.reason.rstrip(".") if score else absent
    return GateResult("failed", f"{_subject(board, metric, label)} has no score: {cause}.")


def _held(
    board: Leaderboard,
    metric: Metric,
    label: str | None,
    limit: float,
    sign: int,
    passes: str,
    fails: str,
) -> GateResult:
    """`sign` is 1 if the score must not be below the limit, and -1 if not above."""
    if isinstance(mean := _mean(board, metric, label), GateResult):
        return mean
    fact = f"{_subject(board, metric, label)} is {mean:.6g}"
    if sign * difference(mean, limit) < 0:
        return GateResult("failed", f"{fact}, {fails}.")
    return GateResult("passed", f"{fact}, {passes}.")
