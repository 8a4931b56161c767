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
    standing: Standing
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
    def result(label: str | None, passes: str, fails: str, limit: float, sign: int) -> GateResult:
        model = next((each for each in board.models if each.label == label), None)
        score = model.scores[metric.name] if model else None
        subject = f"{metric.name} of {label or 'the leader'} on {board.title}"
        if score is None or score.mean is None:
            cause = (
                score.reason
                if score
                else "the model is not in this run"
                if label
                else "no model is ranked"
            )
            return GateResult("failed", f"{subject} has no score: {cause}.")
        if sign * difference(score.mean, limit) < 0:
            return GateResult("failed", f"{subject} is {score.mean:.6g}, {fails}.")
        return GateResult("passed", f"{subject} is {score.mean:.6g}, {passes}.")

    label = gate.model or (board.leader.label if board.leader else None)
    if gate.min is not None:
        yield result(
            label, f"at least {gate.min:g}", f"below the minimum of {gate.min:g}", gate.min, 1
        )
    if gate.max is not None:
        yield result(
            label, f"at most {gate.max:g}", f"above the maximum of {gate.max:g}", gate.max, -1
        )
    if gate.max_drop is None:
        return
    scores = [
        (value, name, each.run)
        for each in earlier
        if (name := gate.model or each.standing.leader)
        and (value := each.standing.scores.get(name, {}).get(metric.name)) is not None
    ]
    own = [each.scores[metric.name].mean for each in board.models if each.label == label]
    if scores:
        value, name, run = max(scores, key=lambda each: metric.sign * each[0])
        near = f"{gate.max_drop:g} of {value:.6g} in the run {run}"
        worse = f"more than {gate.max_drop:g} worse than {value:.6g} in the run {run}"
        yield result(
            name,
            f"within {near}, or better",
            worse,
            value - metric.sign * gate.max_drop,
            metric.sign,
        )
    elif own in ([], [None]):
        yield result(label, "", "", 0, 1)
    elif any(each.named for each in earlier):
        yield GateResult(
            "failed", f"{metric.name} on {board.title} has no score in the run {earlier[0].run}."
        )
    else:
        cause = "no earlier run passed with this score on the same data and folds"
        yield GateResult("skipped", f"max_drop of {metric.name} on {board.title}: {cause}.")
