"""Intervals and tests for scores within one dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from runner.core.arrays import Array

ALPHA = 0.05
_TIE = 1e-12


@dataclass(frozen=True)
class Spread:
    """How uncertain a mean is: its variance is `factor` times that of `draws`.

    The draws are fold scores or resamples, in the same order for every model on the same folds,
    so the draws of a difference are the difference of the draws. NaN is skipped.
    """

    draws: Array
    factor: float
    freedom: float
    row_noise: Array = field(default_factory=lambda: np.zeros(0))
    """Deviations whose squares sum to the variance that the test rows alone imply. A few folds
    can agree by chance, so no variance is taken to be less than this."""
    grain: float = 0.0
    """The least by which one row can change the score. A gap is made of at least gap / grain
    rows, so between equal models its variance is at least gap × grain, as in McNemar's test."""

    @property
    def row_variance(self) -> float:
        return float((self.row_noise**2).sum())

    @property
    def variance(self) -> float:
        return max(self.factor * float(_variance(self.draws[None])[0]), self.row_variance)


def corrected(scores: Array, test_to_train: float) -> Spread:
    """Nadeau and Bengio's (2003) correction for the overlap of the folds' training rows."""
    count = int(np.isfinite(scores).sum())
    return Spread(scores, 1 / count + test_to_train, count - 1)


def _variance(draws: Array) -> Array:
    known = np.isfinite(draws)
    count = np.maximum(known.sum(axis=1), 2)
    mean = np.where(known, draws, 0).sum(axis=1) / count
    return (np.where(known, draws - mean[:, None], 0) ** 2).sum(axis=1) / (count - 1)


def margin(spread: Spread) -> float:
    """Half the width of the 95% interval."""
    from scipy.special import stdtrit

    return float(stdtrit(spread.freedom, 1 - ALPHA / 2) * np.sqrt(spread.variance))


def _two_sided(difference: Array, variance: Array, freedom: float) -> Array:
    from scipy.special import stdtr

    with np.errstate(all="ignore"):
        t = np.where(difference == 0, 0, np.abs(difference) / np.sqrt(variance))
    return np.asarray(2 * stdtr(freedom, -t))


def difference(a: Array | float, b: Array | float) -> Array:
    """a − b, but 0 where only rounding parts them."""
    return np.where(np.abs(np.subtract(a, b)) <= _TIE * np.abs(a), 0, np.subtract(a, b))


def paired(means: Sequence[float], spreads: Sequence[Spread], first: int | None = None) -> Array:
    """Two-sided p-values of all pairs, in the order of `numpy.triu_indices(n, 1)`.

    With `first=1`, only those of the first against each other.
    """
    return np.concatenate([_two_sided(*gaps) for gaps in islice(_gaps(means, spreads), first)])


def paired_across_refits(means: Sequence[float], spreads: Sequence[Spread]) -> float:
    """The p-value for two scores of the same rows, from folds that were drawn anew.

    Other training rows move all of a fold's predictions together, which resampling the rows cannot
    show. In simulation, a quarter of a score's own variance covers that.
    """
    gap, variance, freedom = next(_gaps(means, spreads))
    luck = np.mean([spread.variance for spread in spreads]) / 4
    return float(_two_sided(gap, variance + luck, freedom)[0])


def _gaps(
    means: Sequence[float], spreads: Sequence[Spread]
) -> Iterator[tuple[Array, Array, float]]:
    """For each in turn: its mean less each later one, the variances, and the degrees of freedom."""
    draws, centres = np.array([spread.draws for spread in spreads]), np.array(means)
    factors = np.array([spread.factor for spread in spreads])
    noise = np.zeros((len(spreads), max(len(spread.row_noise) for spread in spreads)))
    for row, spread in zip(noise, spreads, strict=True):
        row[: len(spread.row_noise)] = spread.row_noise
    for index, spread in enumerate(spreads):
        later = slice(index + 1, None)
        gaps = difference(centres[index], centres[later])
        variances = [
            np.maximum(spread.factor, factors[later]) * _variance(draws[index] - draws[later]),
            ((noise[index] - noise[later]) ** 2).sum(axis=1),
            np.abs(gaps) * spread.grain,
        ]
        yield gaps, np.max(variances, axis=0), spread.freedom


def margins_of_gaps(
    means: Sequence[float], spreads: Sequence[Spread], alpha: Array | float = ALPHA
) -> Array:
    """Half the width of the interval of the first one's paired gap to each other."""
    from scipy.special import stdtrit

    _, variances, freedom = next(_gaps(means, spreads))
    return np.asarray(stdtrit(freedom, 1 - alpha / 2) * np.sqrt(variances))


def unpaired(means: Sequence[float], spreads: Sequence[Spread]) -> float:
    """Welch's test of two means on different folds, with the smaller degrees of freedom."""
    gap = difference(*means)
    least = np.abs(gap) * min(spread.grain for spread in spreads)
    variance = np.maximum(sum(spread.variance for spread in spreads), least)
    return float(_two_sided(gap, variance, min(spread.freedom for spread in spreads)))


def holm(p: Array, tests: int | None = None) -> Array:
    """Holm's (1979) step-down adjustment, which bounds the chance of any false claim.

    `tests` is the size of the family, if some of its tests were never made.
    """
    order, remaining = np.argsort(p), (tests or len(p)) - np.arange(len(p))
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * remaining))
    return adjusted


def ranks(merits: Array) -> tuple[Array, Array]:
    """For higher-is-better values: the first place of each one's tie, and its average place."""
    order = np.argsort(-merits, kind="stable")
    starts = np.r_[True, difference(merits[order][:-1], merits[order][1:]) != 0]
    tie = np.cumsum(starts) - 1
    first, average = np.empty(len(merits), dtype=int), np.empty(len(merits))
    first[order] = np.flatnonzero(starts)[tie] + 1
    average[order] = first[order] + (np.bincount(tie)[tie] - 1) / 2
    return first, average
