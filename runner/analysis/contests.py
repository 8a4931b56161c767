"""What a ranking across datasets needs of each: a score for each model, ours or published."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from runner.analysis.leaderboard import Leaderboard
from runner.metrics import registry
from runner.metrics.metric import Metric
from runner.specs import MetricSpec
from runner.store.record import PublishedScore


class ContestScore(NamedTuple):
    """One model on one dataset. With no mean, it failed or could not be ranked."""

    title: str
    mean: float | None
    std: float | None = None
    failed: bool = False
    source: str = ""
    """The file of scores that it comes from, if it was published."""


@dataclass(frozen=True)
class Contest:
    """The models on one dataset, by their labels."""

    dataset: str
    title: str
    metric: Metric
    entries: dict[str, ContestScore]
    leaderboard: Leaderboard | None = None


def grouped(
    leaderboards: Sequence[Leaderboard], published: Sequence[PublishedScore]
) -> dict[tuple[str, str], list[Contest]]:
    """Those that may be ranked together, by their task and, if a dataset has several, split."""
    theirs: dict[str, list[PublishedScore]] = defaultdict(list)
    for one in published:
        theirs[one.dataset].append(one)
    groups: dict[tuple[str, str], dict[str, Contest]] = defaultdict(dict)
    by_split = len({one.board.record.dataset for one in leaderboards}) < len(leaderboards)
    for leaderboard in (leaderboard for leaderboard in leaderboards if leaderboard.leader):
        record, name, entries = leaderboard.board.record, leaderboard.metric.name, {}
        for model in leaderboard.models:
            score = model.scores[name]
            mean = score.mean if score.rank else None
            entries[model.label] = ContestScore(model.title, mean, score.std, bool(model.failures))
        entries |= _entries(theirs.get(record.dataset, []), name)
        contest = Contest(
            record.dataset, leaderboard.title, leaderboard.metric, entries, leaderboard
        )
        # Variants of one dataset are not independent evidence, so only the first counts.
        key = leaderboard.board.target.task, record.split if by_split else ""
        groups[key].setdefault(record.spec["name"], contest)
    for dataset, scores in theirs.items() if not leaderboards else ():
        metric = _metric_of(scores[0])
        task = "regression" if metric.needs == "numbers" else "classification"
        contest = Contest(dataset, dataset, metric, _entries(scores, scores[0].metric))
        groups[task if metric.kind else "published scores", ""][dataset] = contest
    return {key: list(group.values()) for key, group in groups.items()}


def _entries(scores: list[PublishedScore], metric: str) -> dict[str, ContestScore]:
    return {
        s.model: ContestScore(s.model, s.value, source=s.source)
        for s in scores
        if s.metric == metric
    }


def _metric_of(score: PublishedScore) -> Metric:
    if score.metric in registry.BUILT_IN:
        return replace(registry.BUILT_IN[score.metric], higher=score.higher, kind=score.metric)
    if registry.is_known(score.metric):
        return registry.resolve(MetricSpec(score.metric))
    bounds = (-math.inf if score.higher else 0, math.inf)
    return Metric(
        score.metric, "numbers", score.higher, "As published.", lambda _: np.zeros(0), bounds
    )
