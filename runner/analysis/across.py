"""Ranking models across datasets, after Demšar (2006) and Benavoli and others (2016)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations

import numpy as np

from runner.analysis import contests, inference
from runner.analysis.contests import Contest, ContestScore
from runner.analysis.inference import ALPHA
from runner.analysis.leaderboard import Leaderboard
from runner.analysis.pairs import MOST_FOR_HOLM
from runner.core.arrays import Array
from runner.metrics.metric import Metric
from runner.store.record import PublishedScore

_MOST_EXACT = 50


@dataclass
class Overall:
    """Models in order of mean rank. No raw score is averaged."""

    task: str
    split: str
    contests: list[Contest]
    models: list[str]
    left_out: list[str]
    control: int | None
    """Its position among the models, if one was named."""
    ranks: Array
    """By dataset and model."""
    gaps: Array
    friedman: tuple[float, float] | None
    leads: Array
    """For each tested pair, the sum of its signed ranks."""
    raw_p: Array | None
    p: Array | None
    """Holm-adjusted Wilcoxon p-values, NaN for a pair that was not tested; None where none could
    reach significance."""

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [self.task, self.split]))

    @property
    def boards(self) -> list[Leaderboard]:
        return [contest.leaderboard for contest in self.contests if contest.leaderboard]

    @cached_property
    def entries(self) -> dict[str, ContestScore]:
        """One of each model's, for its title and its source."""
        return {label: one for contest in self.contests for label, one in contest.entries.items()}

    @cached_property
    def titles(self) -> list[str]:
        return [self.entries[label].title for label in self.models]

    @cached_property
    def failures(self) -> list[int]:
        return [sum(one.entries[label].failed for one in self.contests) for label in self.models]

    @cached_property
    def mean_ranks(self) -> Array:
        return np.asarray(self.ranks.mean(axis=0))

    @cached_property
    def rank_intervals(self) -> Array:
        """Each model's low and high end: a t interval over the datasets.

        A few datasets can agree by chance. So, as in Agresti and Coull's interval, one more is
        taken to be there, with the variance of a place that is drawn at random.
        """
        from scipy.special import stdtrit

        count, size = self.ranks.shape
        squares = ((self.ranks - self.mean_ranks) ** 2).sum(axis=0) + (size**2 - 1) / 12
        margins = stdtrit(count - 1, 1 - ALPHA / 2) * np.sqrt(squares / (count - 1) / count)
        return np.asarray(np.clip(self.mean_ranks[:, None] + margins[:, None] * [-1, 1], 1, size))

    def as_win_rates(self, ranks: Array) -> Array:
        return (len(self.models) - ranks) / (len(self.models) - 1)

    @property
    def win_rates(self) -> Array:
        return self.as_win_rates(self.mean_ranks)

    @property
    def subject(self) -> int:
        """The model that the verdict is about."""
        return self.control or 0

    def differ(self, a: int, b: int) -> bool:
        clear = self.control is not None or (self.friedman is not None and self.friedman[1] < ALPHA)
        return bool(clear and self.p is not None and self.p[a, b] < ALPHA)

    def is_ahead(self, a: int, b: int) -> bool:
        """By the signed ranks of the test, which the mean ranks need not follow."""
        return bool(self.leads[a, b] > 0)

    def cliques(self, among: int | None = None) -> list[list[int]]:
        """Sets of models within which no pair differs, such that every pair that does not differ
        is in one. They need not be neighbours in rank. `among` takes the first so many models."""
        models = range(len(self.models))[:among]
        if self.control is not None:
            others = (other for other in models if other != self.control and self.control in models)
            return [sorted([self.control, m]) for m in others if not self.differ(self.control, m)]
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


def datasets_needed(pairs: int) -> int:
    """With n datasets, Wilcoxon's smallest p is 2/2ⁿ, and Holm multiplies it by the pairs."""
    return math.floor(math.log2(2 * pairs / ALPHA)) + 1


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
    """The two-sided signed-rank p-value, with zeros left out.

    Up to 50 differences it is exact, ties included, where SciPy would enumerate all 2ⁿ signs.
    Beyond that it is the normal approximation, as in SciPy.
    """
    return _p_of(_signed_ranks(differences))


def _signed_ranks(differences: Array) -> Array:
    differences = differences[differences != 0]
    if not len(differences):
        return differences
    return np.asarray(np.sign(differences) * inference.ranks(-np.abs(differences))[1])


def _p_of(signed: Array) -> float:
    if len(signed) > _MOST_EXACT:
        return math.erfc(abs(signed.sum()) / math.sqrt(2 * (signed**2).sum()))
    doubled = (2 * signed).astype(int)
    smaller = min(doubled[doubled > 0].sum(), -doubled[doubled < 0].sum())
    return min(1.0, 2 * float(_chances(tuple(np.sort(np.abs(doubled)).tolist()))[smaller]))


@lru_cache(1000)
def _chances(ranks: tuple[int, ...]) -> Array:
    """For each sum, the chance that the ranks of one sign add up to no more."""
    chances = np.zeros(sum(ranks) + 1)
    chances[0] = 1
    for rank in ranks:
        chances[rank:] = chances[rank:] + chances[:-rank]
        chances /= 2
    return chances.cumsum()


def overalls(
    leaderboards: Sequence[Leaderboard],
    published: Sequence[PublishedScore] = (),
    control: str | None = None,
) -> list[Overall]:
    groups = contests.grouped(leaderboards, published).items()
    return list(filter(None, (overall(group, *key, control) for key, group in groups)))


def overall(
    group: list[Contest], task: str = "", split: str = "", control: str | None = None
) -> Overall | None:
    """A model that failed on a dataset takes the last place there."""
    everyone = dict.fromkeys(label for contest in group for label in contest.entries)
    absent = ContestScore("", None)
    models = [
        label
        for label in everyone
        if all(
            e.failed or e.mean is not None for e in (c.entries.get(label, absent) for c in group)
        )
    ]
    count, size = len(group), len(models)
    if count < 2 or size < 2:
        return None
    means = np.array([[one.entries[label].mean for label in models] for one in group], dtype=float)
    merits = means * [[contest.metric.sign] for contest in group]
    ranks = np.array([inference.ranks(row)[1] for row in np.nan_to_num(merits, nan=-1e300)])
    order = np.argsort(ranks.mean(axis=0), kind="stable")
    merits, ranks, models = merits[:, order], ranks[:, order], [models[index] for index in order]
    place = models.index(control) if control in models else None
    metrics = [contest.metric for contest in group]
    leads, raw, adjusted = _tests(merits, metrics, place)
    # Even if every dataset gives the same order, that has the chance (k!)^(1 − n).
    testable = count >= 3 and (1 - count) * math.lgamma(size + 1) < math.log(ALPHA)
    ideals = np.array([m.bounds[1] if m.higher else -m.bounds[0] for m in metrics])
    return Overall(
        task=task,
        split=split,
        contests=group,
        models=models,
        left_out=[label for label in everyone if label not in set(models)],
        control=place,
        ranks=ranks,
        gaps=np.nan_to_num(_gaps(merits, ideals), nan=1).mean(axis=0),
        friedman=friedman(ranks) if testable else None,
        leads=leads,
        raw_p=raw,
        p=adjusted,
    )


def pairs_among(size: int, control: int | None) -> int:
    return math.comb(size, 2) if control is None else size - 1


def _tests(
    merits: Array, metrics: Sequence[Metric], control: int | None
) -> tuple[Array, Array | None, Array | None]:
    """Matrices of the sums of signed ranks, and of p-values before and after adjustment."""
    count, size = merits.shape
    leads, tests = np.zeros((size, size)), pairs_among(size, control)
    if count < datasets_needed(tests):
        return leads, None, None
    one = 0 if control is None and size > MOST_FOR_HOLM else control
    pairs = (
        list(combinations(range(size), 2))
        if one is None
        else [(one, b) for b in range(size) if b != one]
    )
    # A loss in the target's unit is compared as a ratio, or the largest unit would decide.
    has_unit = np.array([not np.isfinite(m.bounds).all() and m.bounds[1] != 1 for m in metrics])
    p = np.zeros(len(pairs))
    for index, (a, b) in enumerate(pairs):
        signed = _signed_ranks(_differences(merits[:, a], merits[:, b], has_unit))
        p[index], leads[a, b], leads[b, a] = _p_of(signed), signed.sum(), -signed.sum()
    matrices = np.full((2, size, size), np.nan)
    firsts, seconds = np.array(pairs).T
    matrices[:, firsts, seconds] = matrices[:, seconds, firsts] = p, inference.holm(p, tests)
    matrices[:, range(size), range(size)] = 1
    return leads, matrices[0], matrices[1]


def _differences(a: Array, b: Array, has_unit: Array) -> Array:
    scale = np.where(has_unit, (np.abs(a) + np.abs(b)) / 2, 1)
    gaps = inference.difference(a, b) / np.where(scale == 0, 1, scale)
    # To fail where the other does not is a larger loss than any other.
    return np.where(np.isnan(gaps), 1e300 * (1.0 * np.isnan(b) - np.isnan(a)), gaps)


def _gaps(merits: Array, ideals: Array) -> Array:
    """The share of a model's error that the best model is rid of."""
    best = np.fmax.reduce(merits, axis=1, keepdims=True)
    ideals = ideals[:, None]
    error = np.where(np.isfinite(ideals), ideals - merits, np.maximum(np.abs(best), np.abs(merits)))
    return (best - merits) / np.where(error == 0, 1, error)
