"""Ranking models across datasets, after Demšar (2006) and Benavoli and others (2016)."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from runner.analysis import inference
from runner.analysis.inference import ALPHA
from runner.analysis.leaderboard import Leaderboard
from runner.core.arrays import Array


@dataclass
class Overall:
    """Models in order of mean rank. No raw score is averaged."""

    title: str
    boards: list[Leaderboard]
    models: list[str]
    left_out: list[str]
    mean_ranks: Array
    win_rates: Array
    gaps: Array
    friedman: tuple[float, float] | None
    p: Array | None
    """Holm-adjusted Wilcoxon p-values of all pairs; None where none could reach significance."""

    def differ(self, a: int, b: int) -> bool:
        clear = self.friedman is not None and self.friedman[1] < ALPHA
        return bool(clear and self.p is not None and self.p[a, b] < ALPHA)

    def cliques(self, among: int | None = None) -> list[list[int]]:
        """Sets of models within which no pair differs, such that every pair that does not differ
        is in one. They need not be neighbours in rank. `among` takes the first so many models."""
        models = range(len(self.models))[:among]
        found: list[list[int]] = []
        for pair in combinations(models, 2):
            if self.differ(*pair) or any(set(pair) <= set(clique) for clique in found):
                continue
            clique = list(pair)
            for other in (*models[pair[0] :], *reversed(models[: pair[0]])):
                if other not in clique and not any(self.differ(other, member) for member in clique):
                    clique.append(other)
            found.append(sorted(clique))
        return found


def datasets_needed(models: int) -> int:
    """With n datasets, Wilcoxon's smallest p is 2/2ⁿ, and Holm multiplies it by the pairs."""
    return math.floor(math.log2(2 * math.comb(models, 2) / ALPHA)) + 1


def friedman(ranks: Array) -> tuple[float, float]:
    """Friedman's χ² with the correction for ties, and its p-value, from (dataset, model) ranks."""
    from scipy.special import chdtrc

    datasets, models = ranks.shape
    centred = ranks - (models + 1) / 2
    total = float((centred**2).sum())
    statistic = (
        (models - 1) * float((centred.sum(axis=0) ** 2).sum()) / total
        if total and datasets
        else 0.0
    )
    return statistic, float(chdtrc(models - 1, statistic))


def wilcoxon(differences: Array) -> float:
    """The exact two-sided signed-rank p-value, with ties kept exact and zeros left out.

    SciPy enumerates all 2ⁿ signs for ties, or falls back on an approximation; counting the sums
    is exact at any size.
    """
    differences = differences[differences != 0]
    if not len(differences):
        return 1.0
    doubled = (2 * inference.ranks(-np.abs(differences))[1]).astype(int)
    chances = np.zeros(doubled.sum() + 1)
    chances[0] = 1
    for rank in doubled:
        chances[rank:] = chances[rank:] + chances[:-rank]
        chances /= 2
    smaller = min(doubled[differences > 0].sum(), doubled[differences < 0].sum())
    return min(1.0, 2 * float(chances[: smaller + 1].sum()))


def overalls(leaderboards: Sequence[Leaderboard]) -> list[Overall]:
    groups: dict[tuple[str, str], dict[str, Leaderboard]] = defaultdict(dict)
    titles = [leaderboard.board.record.dataset for leaderboard in leaderboards]
    by_split = len(set(titles)) < len(titles)
    for leaderboard in leaderboards:
        record = leaderboard.board.record
        if leaderboard.leader:
            # Variants of one dataset are not independent evidence, so only the first counts.
            groups[leaderboard.board.target.task, record.split if by_split else ""].setdefault(
                record.spec["name"], leaderboard
            )
    found = (
        _overall(", ".join(filter(None, key)), list(group.values()))
        for key, group in groups.items()
    )
    return [overall for overall in found if overall]


def _overall(title: str, leaderboards: list[Leaderboard]) -> Overall | None:
    means = [
        {model.label: leaderboard.mean(model) for model in leaderboard.ranked}
        for leaderboard in leaderboards
    ]
    everyone = dict.fromkeys(
        model.label for leaderboard in leaderboards for model in leaderboard.models
    )
    models = [label for label in everyone if all(label in by_label for by_label in means)]
    if len(leaderboards) < 2 or len(models) < 2:
        return None
    merits = np.array(
        [
            [b.metric.sign * by_label[m] for m in models]
            for b, by_label in zip(leaderboards, means, strict=True)
        ]
    )
    ranks = np.array([inference.ranks(row)[1] for row in merits])
    order = np.argsort(ranks.mean(axis=0), kind="stable")
    merits, ranks, size = merits[:, order], ranks[:, order], len(models)
    ideals = np.array(
        [
            leaderboard.metric.bounds[1]
            if leaderboard.metric.higher
            else -leaderboard.metric.bounds[0]
            for leaderboard in leaderboards
        ]
    )
    p = None
    if len(leaderboards) >= datasets_needed(size):
        # A loss in the target's unit is compared as a ratio, or the largest unit would decide.
        has_unit = np.array(
            [
                not np.isfinite(b.metric.bounds).all() and b.metric.bounds[1] != 1
                for b in leaderboards
            ]
        )
        pairs = [
            _differences(merits[:, a], merits[:, b], has_unit)
            for a, b in combinations(range(size), 2)
        ]
        p = inference.as_matrix(inference.holm(np.array([wilcoxon(pair) for pair in pairs])), size)
    # Even if every dataset gives the same order, that has the chance (k!)^(1 − n).
    testable = len(leaderboards) >= 3 and (1 - len(leaderboards)) * math.lgamma(
        size + 1
    ) < math.log(ALPHA)
    return Overall(
        title=title,
        boards=leaderboards,
        models=[models[index] for index in order],
        left_out=[label for label in everyone if label not in models],
        mean_ranks=ranks.mean(axis=0),
        win_rates=(size - ranks.mean(axis=0)) / (size - 1),
        gaps=_gaps(merits, ideals).mean(axis=0),
        friedman=friedman(ranks) if testable else None,
        p=p,
    )


def _differences(a: Array, b: Array, has_unit: Array) -> Array:
    scale = np.where(has_unit, (np.abs(a) + np.abs(b)) / 2, 1)
    return inference.difference(a, b) / np.where(scale == 0, 1, scale)


def _gaps(merits: Array, ideals: Array) -> Array:
    """The share of a model's error that the best model is rid of."""
    best = merits.max(axis=1, keepdims=True)
    ideals = ideals[:, None]
    error = np.where(np.isfinite(ideals), ideals - merits, np.maximum(np.abs(best), np.abs(merits)))
    return (best - merits) / np.where(error == 0, 1, error)
