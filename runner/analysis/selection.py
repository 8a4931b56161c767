"""The leader's score, corrected for its having been picked on the rows that scored it.

Tsamardinos and others (2018) pick a winner on a resample of the rows, and score it on the rows
that the resample left out. Those rows deviate from the whole by as much as the resample does, the
other way. So here each model's mean is disturbed by its own noise, the winner is picked, and its
score is taken with that noise reversed. That needs no further pass over the predictions.
"""

from collections.abc import Sequence

import numpy as np

from runner.analysis.inference import Spread
from runner.core.arrays import Array

FROM_MODELS = 5
_DRAWS = 2000
_REACH = 10
"""Usual standard errors. A model that is further behind could not have been picked."""
_VARIANCE_SHARE = 0.8
"""An interval's variance is cautious on purpose. All of it would correct noise to below chance."""


def corrected(merits: Array, spreads: Sequence[Spread]) -> float:
    """Higher `merits` are better."""
    draws = np.array([spread.draws for spread in spreads])
    known = np.isfinite(draws)
    count = known.sum(axis=1, keepdims=True)
    deviations = np.where(known, draws - np.nansum(draws, axis=1, keepdims=True) / count, 0)
    deviations *= np.sqrt(np.array([[spread.factor] for spread in spreads]) / (count - 1))
    deviations *= np.sqrt(_VARIANCE_SHARE)
    # A wild model's noise is far from normal, and would have it win draws that it never could.
    errors = np.sqrt((deviations**2).sum(axis=1))
    in_reach = merits.max() - merits <= _REACH * np.median(errors)
    merits, deviations = merits[in_reach], deviations[in_reach]
    noise = np.random.RandomState(0).normal(size=(_DRAWS // 2, draws.shape[1])) @ deviations.T
    noise = np.vstack([noise, -noise])
    winners = (merits + noise).argmax(axis=1)
    return min(
        float(merits.max()), float((merits[winners] - noise[np.arange(_DRAWS), winners]).mean())
    )
