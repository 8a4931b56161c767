"""Gates: limits that a scheduled run must keep."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from runner.analysis import drift
from runner.analysis.inference import difference
from runner.analysis.leaderboard import Leaderboard
from runner.analysis.matching import Match, Shift
from runner.analysis.scoring import ScoredModel
from runner.core.errors import counted
from runner.metrics.metric import Metric
from runner.metrics.registry import canonical
from runner.specs import GateSpec
from runner.store.record import Finding, GateResult, Standing

# One-sided levels. Rows are new for many nights against a reference that was picked as the best,
# so they need the stricter one. With a broken column in sight, noise is the less likely cause.
_PAIRED, _NEW_ROWS, _WITH_A_SUSPECT = 0.01, 0.001, 0.1


@dataclass(frozen=True)
class Reference:
    """An earlier run's standing on a board, from which a drop may be measured."""

    run: str
    standing: Standing | None
    """None if the run that was named lacks the dataset."""
    named: bool
    leaderboard: Callable[[], Leaderboard | None]
    """From its predictions; None if they are damaged, or are of another target."""


def judge(
    gates: Sequence[GateSpec],
    leaderboards: Sequence[Leaderboard],
    references: Sequence[Sequence[Reference]],
    *,
    findings: Sequence[Finding],
    accept: bool,
) -> list[GateResult]:
    """`references` has the candidates for each board, oldest first."""
    results = []
    for gate in gates:
        found: list[GateResult] = []
        for leaderboard, earlier in zip(leaderboards, references, strict=True):
            record = leaderboard.board.record
            if gate.dataset not in (None, record.dataset, record.spec["name"]):
                continue
            own = [finding for finding in findings if finding.dataset == leaderboard.title]
            if gate.finding:
                found.append(_of_finding(gate.finding, leaderboard, own))
            for metric in leaderboard.metrics:
                if metric.name in (gate.metric, canonical(gate.metric)):
                    found += _of_metric(gate, _Gate(leaderboard, metric, own), earlier)
        where = gate.dataset or "any dataset"
        text = f"{gate.metric} has no score on {where}." if gate.metric else f"There is no {where}."
        absent = GateResult("failed", text, metric=gate.metric or None, dataset=gate.dataset)
        results += found or [absent]
    return [_accepted(result) if accept else result for result in results]


def _accepted(result: GateResult) -> GateResult:
    is_a_change = result.finding in drift.CODES or (result.kind == "max_drop" and result.reference)
    if result.status != "failed" or not is_a_change:
        return result
    return msgspec.structs.replace(result, status="passed", text=f"Accepted: {result.text}")


def _of_finding(code: str, leaderboard: Leaderboard, findings: Sequence[Finding]) -> GateResult:
    texts = [finding.text for finding in findings if finding.code == code]
    more = f" And {len(texts) - 3} more." if len(texts) > 3 else ""
    return GateResult(
        "failed" if texts else "passed",
        f"{code} on {leaderboard.title}: {' '.join(texts[:3]) or 'not found.'}{more}",
        kind="finding",
        dataset=leaderboard.board.record.dataset,
        value=len(texts),
        limit=0,
        finding=code,
    )


@dataclass(frozen=True)
class _Gate:
    """One metric of one board, being judged."""

    leaderboard: Leaderboard
    metric: Metric
    findings: Sequence[Finding]

    def model(self, label: str | None) -> ScoredModel | None:
        return next((model for model in self.leaderboard.models if model.label == label), None)

    def mean(self, label: str | None) -> float | None:
        model = self.model(label)
        return model.scores[self.metric.name].mean if model else None

    def result(self, fails: bool, label: str | None, words: str) -> GateResult:
        """`words` follow the score. A model that has none fails."""
        mean, model = self.mean(label), self.model(label)
        text = f"{self.metric.name} of {label or 'the leader'} on {self.leaderboard.title}"
        if mean is not None:
            text += f" is {mean:.6g}{words}."
        elif model:
            text += f" has no score: {model.scores[self.metric.name].reason.rstrip('.')}."
        else:
            text += (
                " has no score: "
                f"{'the model is not in this run' if label else 'no model is ranked'}."
            )
        return GateResult(
            "failed" if fails or mean is None else "passed",
            text,
            metric=self.metric.name,
            model=label,
            dataset=self.leaderboard.board.record.dataset,
            value=mean,
        )


def _of_metric(spec: GateSpec, gate: _Gate, earlier: Sequence[Reference]) -> Iterator[GateResult]:
    leader = gate.leaderboard.leader
    label = spec.model or (leader.label if leader else None)
    mean = gate.mean(label) or 0
    if spec.min is not None:
        fails = bool(difference(mean, spec.min) < 0)
        words = f", below the minimum of {spec.min:g}" if fails else f", at least {spec.min:g}"
        yield msgspec.structs.replace(gate.result(fails, label, words), kind="min", limit=spec.min)
    if spec.max is not None:
        fails = bool(difference(mean, spec.max) > 0)
        words = f", above the maximum of {spec.max:g}" if fails else f", at most {spec.max:g}"
        yield msgspec.structs.replace(gate.result(fails, label, words), kind="max", limit=spec.max)
    if spec.max_drop is not None:
        result = _of_drop(gate, spec, earlier) or _without_a_reference(gate, label, earlier)
        yield msgspec.structs.replace(result, kind="max_drop", limit=spec.max_drop)


def _without_a_reference(
    gate: _Gate, label: str | None, earlier: Sequence[Reference]
) -> GateResult:
    if any(reference.named for reference in earlier):
        return gate.result(True, label, f", but has no score in the run {earlier[0].run}")
    result = gate.result(False, label, "")
    if result.status == "failed":
        return result
    cause = "no earlier run passed with this score"
    text = f"max_drop of {gate.metric.name} on {gate.leaderboard.title}: {cause}."
    return msgspec.structs.replace(result, status="skipped", text=text)


class _PastScore(NamedTuple):
    """The gated model's score in one reference."""

    value: float
    label: str
    reference: Reference
    on_these_folds: bool


def _past_scores(gate: _Gate, model: str | None, earlier: Sequence[Reference]) -> list[_PastScore]:
    """Of `model`, or else of each reference's best model that this run has too."""
    labels, found = {model.label for model in gate.leaderboard.models}, []
    for reference in earlier:
        if standing := reference.standing:
            shared = (name for name in standing.ranks if name in labels or reference.named)
            label = model or next(shared, "")
            if (value := standing.scores.get(label, {}).get(gate.metric.name)) is not None:
                on_these_folds = standing.folds_hash == gate.leaderboard.board.folds_hash
                found.append(_PastScore(value, label, reference, on_these_folds))
    return found


def _of_drop(gate: _Gate, spec: GateSpec, earlier: Sequence[Reference]) -> GateResult | None:
    """Against the best run on these very folds, and the latest and the best on others.

    The best keeps small drops from adding up, and the latest shares the most rows.
    """

    def best(scores: list[_PastScore]) -> list[_PastScore]:
        return sorted(scores, key=lambda score: -gate.metric.sign * score.value)[:1]

    scores = _past_scores(gate, spec.model, earlier)
    same = [score for score in scores if score.on_these_folds]
    others = [score for score in scores if not score.on_these_folds]
    chosen = [*best(same), *others[-1:], *(s for s in best(others) if s is not others[-1])]
    results = [result for past in chosen if (result := _against(gate, past, spec.max_drop or 0))]
    return min(results, key=lambda result: result.status != "failed", default=None)


def _against(gate: _Gate, past: _PastScore, limit: float) -> GateResult | None:
    """None if the reference's predictions are needed, and cannot be used."""
    sign, mean, run = gate.metric.sign, gate.mean(past.label), past.reference.run
    then = f"{past.value:.6g} in the run {run}"
    fails = bool(sign * difference(mean or 0, past.value - sign * limit) < 0)
    words = f", {'' if fails else 'no '}more than {limit:g} worse than {then}"
    if mean is not None and not past.on_these_folds:
        if (old := past.reference.leaderboard()) is None:
            return None
        fails, words = _beyond_noise(gate, old, past.label, limit, then) or (fails, words)
    result = gate.result(fails, past.label, words)
    return msgspec.structs.replace(result, reference=run, reference_value=past.value)


def _beyond_noise(
    gate: _Gate, before: Leaderboard, label: str, limit: float, then: str
) -> tuple[bool, str] | None:
    """Whether it dropped past the limit on other rows or folds, and why; None if that cannot be
    tested, so that the means must decide."""
    metric, new = gate.metric, gate.model(label)
    old = next((model for model in before.models if model.label == label), None)
    if not (old and new) or old.skipped or new.skipped:
        return None
    match = Match(before.board, gate.leaderboard.board)
    tests = [
        match.on_shared_rows(old, new, [metric]).get(metric.name),
        match.on_new_rows(old, new, metric),
    ]
    if not (shifts := [shift for shift in tests if shift]):
        return None
    has_suspect = any(finding.code in drift.BREAKS for finding in gate.findings)
    for shift in shifts:
        level = _WITH_A_SUSPECT if has_suspect else _PAIRED if shift.paired else _NEW_ROWS
        if metric.sign * (shift.old - shift.new) > limit and shift.p / 2 < level:
            return (
                True,
                f", against {then}. {_described(shift)}, more than {limit:g} worse and beyond "
                "noise",
            )
    return False, f", against {then}: no more than {limit:g} worse, or within noise"


def _described(shift: Shift) -> str:
    if shift.paired:
        return (
            f"On the {counted(shift.rows, 'row')} that both tested, it went from {shift.old:.4g} "
            f"to {shift.new:.4g}"
        )
    return f"On the {counted(shift.rows, 'new row')} it is {shift.new:.4g}"
