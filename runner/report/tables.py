"""The report's tables."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from runner.analysis.diagnostics import Diagnostics
from runner.analysis.leaderboard import Leaderboard
from runner.analysis.scoring import TRAIN, Score, ScoredModel
from runner.analysis.wording import decimals, number, p_value
from runner.core.arrays import Array
from runner.core.errors import counted, listed
from runner.metrics.metric import Metric
from runner.report import faults
from runner.report.view import Cell, Heading, Table
from runner.store.explanation import Estimate

MOST_ROWS = 500
_MOST_CLASSES_IN_MATRIX = 50
NONE = "–"
_CELL_NAMES = {(True, True): "TP", (True, False): "FN", (False, True): "FP", (False, False): "TN"}
"""By whether the row is positive, and whether it was predicted to be."""


def arrow(metric: Metric) -> str:
    return f"{metric.name} {'↑' if metric.higher else '↓'}"


def estimate_cell(estimate: Estimate, places: int, strong: bool = False) -> Cell:
    note = ""
    if estimate.low is not None and estimate.high is not None:
        between = " to " if estimate.low < 0 else "–"
        low, high = number(estimate.low, places), number(estimate.high, places)
        note = "" if low == high else low + between + high
    return Cell(number(estimate.value, places), note, estimate.value, strong)


def _score_cell(score: Score, places: int, interval: bool) -> Cell:
    if score.mean is None:
        return Cell(NONE)
    ends = (score.low, score.high) if interval else ()
    return estimate_cell(Estimate(score.mean, *ends), places, strong=score.rank == 1)


def _against(
    leaderboard: Leaderboard, models: Sequence[ScoredModel], places: int
) -> Iterator[tuple[Heading, list[Cell]]]:
    """The columns that set each model against the control or, if there is none, the leader."""
    scores = [model.scores[leaderboard.metric.name] for model in models]
    other = "control" if leaderboard.control else "leader"
    meaning = f"Whether the model differs from the {other} by more than chance explains."
    yield (
        Heading(f"against the {other}", False, meaning),
        [_standing(leaderboard, m) for m in models],
    )
    if leaderboard.control:
        heading = Heading("change", meaning="Its score less the control's.")
        estimates = [score.change and score.change.estimate for score in scores]
    else:
        heading = Heading(
            "gap",
            meaning="How much worse than the leader. The upper end is what it could cost you.",
        )
        estimates = [None if score.p is None else score.gap for score in scores]
    if any(estimates):
        yield heading, [estimate_cell(one, places) if one else Cell(NONE) for one in estimates]


def _standing(leaderboard: Leaderboard, model: ScoredModel) -> Cell:
    score, total = model.scores[leaderboard.metric.name], len(leaderboard.board.folds)
    if model.failures:
        note = f"{len(model.failures)} of {counted(total, 'fold')}"
        return Cell(
            "failed", note, link=f"#{faults.anchor(model.failures[0].message)}", alarming=True
        )
    if model.skipped:
        return Cell("stopped", f"after {len(model.infos)} of {counted(total, 'fold')}")
    if score.rank is None:
        return Cell("unranked")
    if model is leaderboard.control:
        return Cell("control", sort=2, strong=True)
    if leaderboard.control:
        if score.change is None or (p := score.change.adjusted) is None:
            return Cell("not tested")
        is_better = leaderboard.metric.sign * score.change.estimate.value > 0
        words = ("better" if is_better else "worse") if score.change.is_clear else "not told apart"
        return Cell(words, p_value(p), p)
    if model is leaderboard.leader:
        return Cell("leader" if len(leaderboard.ranked) > 1 else NONE, sort=2, strong=True)
    if score.p is None:
        return Cell("not tested")
    return Cell(
        "worse" if leaderboard.is_behind(model) else "not told apart", p_value(score.p), score.p
    )


def _time_column(models: Sequence[ScoredModel], step: str) -> tuple[Heading, list[Cell]]:
    seconds = [model.seconds(step) for model in models]
    unit, scale = ("s", 1) if max(time or 0 for time in seconds) >= 10 else ("ms", 1000)
    cells = [
        Cell(NONE)
        if time is None
        else Cell(
            number(time * scale, 2 if unit == "s" else 1)
            + ("†" if model.shared and step == "fit" else ""),
            sort=time,
        )
        for model, time in zip(models, seconds, strict=True)
    ]
    return Heading(f"{step} {unit}", meaning=f"Mean time to {step} on one fold."), cells


def leaderboard(leaderboard: Leaderboard, all_intervals: bool = True) -> Table:
    models = leaderboard.models[:MOST_ROWS]
    ranks = [model.scores[leaderboard.metric.name].rank for model in models]
    columns = [
        (Heading("#"), [Cell(str(rank or NONE), sort=rank) for rank in ranks]),
        (
            Heading("model", False),
            [
                Cell(
                    m.title,
                    "made elsewhere" if m.model.record.made_elsewhere else "",
                    strong=m is leaderboard.leader,
                )
                for m in models
            ],
        ),
    ]
    for metric in sorted(leaderboard.metrics, key=lambda other: other is not leaderboard.metric):
        scores = [model.scores[metric.name] for model in models]
        places, ranking = decimals(score.mean for score in scores), metric is leaderboard.metric
        cells = [_score_cell(score, places, all_intervals or ranking) for score in scores]
        heading = arrow(metric) + ("‡" if any(score.pooled for score in scores) else "")
        columns.append((Heading(heading, meaning=metric.meaning), cells))
        if ranking:
            columns += _against(leaderboard, models, places)
    columns += [_time_column(models, step) for step in ("fit", "predict")]
    rows = [list(row) for row in zip(*(cells for _, cells in columns), strict=True)]
    return Table(
        leaderboard.title,
        [heading for heading, _ in columns],
        rows,
        _notes(leaderboard),
        name_column=1,
    )


def _notes(leaderboard: Leaderboard) -> list[str]:
    gaps: dict[tuple[str, str], list[str]] = {}
    verdict_says = [
        model.scores[leaderboard.metric.name].untested for model in leaderboard.ranked[:1]
    ] * (len(leaderboard.ranked) > 1)
    for metric in leaderboard.metrics:
        for model in (model for model in leaderboard.models if not model.failures):
            score = model.scores[metric.name]
            if score.withheld:
                gaps.setdefault((f"{metric.name} has no interval", score.withheld), []).append(
                    model.label
                )
            elif score.untested and score.untested not in verdict_says:
                gaps.setdefault(
                    (f"{metric.name} has no interval or test", score.untested), []
                ).append(model.label)
            if not score.known.all() and not model.skipped:
                state = "has no value"
                if score.mean is not None:
                    state = f"rests on {score.known.sum()} of {counted(len(score.values), 'fold')}"
                gaps.setdefault((f"{metric.name} {state}", score.reason), []).append(model.label)
    sound = sum(not model.failures for model in leaderboard.models)
    notes = [
        f"{what}{'' if len(labels) == sound else ' for ' + listed(labels)}: {reason}."
        for (what, reason), labels in gaps.items()
    ]
    if leaderboard.metric is not leaderboard.metrics[0]:
        notes.append(
            f"{leaderboard.metric.name} ranks, because no model has a value of "
            f"{leaderboard.metrics[0].name}."
        )
    if any(score.pooled for model in leaderboard.models for score in model.scores.values()):
        why = (
            "some lack a class"
            if leaderboard.design.lacks_a_class
            else "they have too few rows each"
        )
        notes.append(
            f"‡ Pooled over the folds of each repeat, as {why}; intervals are by resampling."
        )
    if leaderboard.baseline and any(metric.kind == "cost" for metric in leaderboard.metrics):
        notes.append("The baseline's cost is that of the cheapest constant answer.")
    if origins := [
        f"{model.label} is {origin}"
        for model in leaderboard.models
        if (origin := model.model.record.made_elsewhere)
    ]:
        notes.append(
            f"Made elsewhere: {'; '.join(origins[:10])}. If such a model was trained on these "
            "rows, its scores are too kind."
        )
    if leaderboard.stopped:
        notes.append("A stopped model's scores are of its first folds only, and so are not ranked.")
    if any(model.shared for model in leaderboard.models):
        notes.append(
            "† Shared fit: cut from a larger model of the same kind. The time is its share by size."
        )
    if len(leaderboard.models) > MOST_ROWS:
        notes.append(
            f"These are the first {MOST_ROWS} of {len(leaderboard.models):,}; "
            "leaderboard.csv has all."
        )
    return notes


def training(leaderboard: Leaderboard) -> Table:
    rows = [[Cell(model.label)] for model in leaderboard.models[:MOST_ROWS]]
    for metric in leaderboard.metrics:
        places = decimals(model.scores[metric.name].mean for model in leaderboard.models)
        for row, model in zip(rows, leaderboard.models, strict=False):
            test = model.scores[metric.name].mean
            row.append(_score_cell(model.scores[TRAIN + metric.name], places, False))
            row[-1].note = "" if test is None else f"test {number(test, places)}"
    headings = [
        Heading("model", False),
        *(Heading(arrow(m), meaning=m.meaning) for m in leaderboard.metrics),
    ]
    return Table("Scores on the training rows", headings, rows)


def chosen(leaderboard: Leaderboard) -> Table:
    """A row for each parameter, with its values by how many folds chose them."""
    rows = []
    for model in leaderboard.models[:MOST_ROWS]:
        found: dict[str, str] = {}
        for name in dict.fromkeys(name for info in model.infos for name in info.chosen):
            counts = Counter(info.chosen[name] for info in model.infos if name in info.chosen)
            values = (
                f"{value} ({counted(folds, 'fold')})" for value, folds in counts.most_common()
            )
            found[name] = f"{name}={listed(values, 3)}"
        if cuts := [info.threshold for info in model.infos if info.threshold is not None]:
            found["threshold"] = (
                f"threshold {np.mean(cuts):.3g} on average, from {min(cuts):.3g} to {max(cuts):.3g}"
            )
        rows += [
            [Cell(model.title * (not at)), Cell(text)] for at, text in enumerate(found.values())
        ]
    headings = [Heading("model", False), Heading("chosen", False, wraps=True)]
    return Table("Chosen inside the training folds", headings, rows, sortable=False)


def weights(leaderboard: Leaderboard) -> list[Table]:
    """For each ensemble, what its members count for."""
    tables = []
    for model in (
        model for model in leaderboard.models if model.model.record.members and model.infos
    ):
        by_fold = {
            label: [info.weights.get(label, 0.0) for info in model.infos]
            for label in model.model.record.members
        }
        rows = [
            [
                Cell(label),
                Cell(f"{np.mean(shares):.0%}", sort=float(np.mean(shares))),
                Cell(f"{min(shares):.0%} to {max(shares):.0%}", sort=max(shares)),
            ]
            for label, shares in sorted(by_fold.items(), key=lambda pair: -sum(pair[1]))[:MOST_ROWS]
            if any(shares)
        ]
        unused = [label for label, shares in by_fold.items() if not any(shares)]
        notes = [f"Never given weight: {listed(unused)}."] if unused else []
        headings = [Heading("member", False), Heading("mean weight"), Heading("over the folds")]
        tables.append(
            Table(
                f"Weights of {model.label}, chosen inside the training folds", headings, rows, notes
            )
        )
    return tables


def columns(roles: Sequence[tuple[str, str, str]]) -> Table:
    # In a very wide table, the columns that are not plain numbers are the ones to check.
    shown = (
        roles
        if len(roles) <= MOST_ROWS
        else sorted(roles, key=lambda role: role[1] == "number")[:MOST_ROWS]
    )
    notes = (
        [f"{len(roles) - len(shown):,} more columns are not listed."]
        if len(shown) < len(roles)
        else []
    )
    headings = [Heading(text, False) for text in ("column", "role", "content")]
    return Table("Columns", headings, [[Cell(text) for text in role] for role in shown], notes)


def _counts(values: Array) -> list[str]:
    places = 0 if np.allclose(values, values.round()) else 1
    return [f"{value:,.{places}f}" for value in values.ravel()]


def confusion(diagnostics: Diagnostics) -> Table | None:
    matrix, classes, positive = (
        diagnostics.confusion,
        diagnostics.target.classes,
        diagnostics.target.positive,
    )
    if len(classes) > _MOST_CLASSES_IN_MATRIX:
        return None
    texts, rows = iter(_counts(matrix)), []
    for actual, name in enumerate(classes):
        rows.append([Cell(name)])
        for predicted, count in enumerate(matrix[actual]):
            kind = _CELL_NAMES[actual == positive, predicted == positive]
            share = float(count / (matrix[actual].sum() or 1))
            rows[-1].append(Cell(next(texts), "" if positive is None else kind, shade=share))
    headings = [Heading("actual ↓ predicted →", False), *map(Heading, classes)]
    return Table("Confusion matrix", headings, rows, sortable=False)


def per_class(diagnostics: Diagnostics) -> Table:
    values = diagnostics.per_class()
    names = [*diagnostics.target.classes, "macro average", "weighted average"]
    rows = [
        [
            Cell(name),
            *(Cell(number(value, 3) if row[3] else NONE) for value in row[:3]),
            Cell(support),
        ]
        for name, row, support in zip(names, values, _counts(values[:, 3]), strict=True)
    ]
    headings = [Heading("class", False), *map(Heading, ("precision", "recall", "F1", "support"))]
    return Table("Classification report", headings, rows, sortable=False)
