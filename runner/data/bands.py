"""Dividing rows by a column: into its levels, or into a few bands of its numbers."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from runner.core.arrays import Array
from runner.core.grouping import Grouping
from runner.data.table import Column, number_text

MOST_LEVELS = 30
_FEW_NUMBERS = 8
_QUARTILES = (0.25, 0.5, 0.75)
MISSING, OTHER = "(missing)", "(other)"


def grouping(column: Column, cuts: Sequence[float] = ()) -> Grouping:
    """Without `cuts`, numbers are cut at their quartiles. A band includes its upper end."""
    known = ~column.missing
    if column.is_coded:
        names, codes = _levels(column.levels, column.values[known])
    elif not cuts and len(distinct := np.unique(column.values[known])) <= _FEW_NUMBERS:
        names = [_shown(column, value) for value in distinct]
        codes = np.searchsorted(distinct, column.values[known])
    else:
        cuts = cuts or cuts_at(column, _QUARTILES)
        names, codes = _band_names(column, cuts), np.searchsorted(cuts, column.values[known])
    everyone = np.full(len(known), len(names))
    everyone[known] = codes
    used, everyone = np.unique(everyone, return_inverse=True)
    return Grouping(
        column.name, [[*names, MISSING][code] for code in used], everyone.astype(np.int16)
    )


def cuts_at(column: Column, shares: Sequence[float]) -> list[float]:
    """Quantiles, rounded to as few digits as their distances allow; dates to the end of a day."""
    values = column.values[~column.missing]
    if not len(values):
        return []
    cuts = np.unique(np.quantile(values, shares, method="lower"))
    if column.kind != "number":
        return np.unique(cuts // 86400 * 86400 + 86399).tolist()
    step = np.diff(np.unique([values.min(), *cuts, values.max()])).min(initial=np.inf)
    digits = 1 - int(np.floor(np.log10(step))) if np.isfinite(step) else 0
    return [round(cut, digits) for cut in cuts.tolist()]


def _levels(levels: Sequence[str], codes: Array) -> tuple[list[str], Array]:
    counts = np.bincount(codes, minlength=len(levels))
    kept = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
    place = np.full(len(levels), len(kept))
    place[kept] = np.arange(len(kept))
    return [*(levels[code] for code in kept.tolist()), OTHER], place[codes]


def _shown(column: Column, value: float) -> str:
    if column.kind == "number":
        return number_text(value)
    return str(np.datetime64(int(value), "s")).replace("T00:00:00", "").replace("T23:59:59", "")


def _band_names(column: Column, cuts: Sequence[float]) -> list[str]:
    ends = [_shown(column, cut) for cut in cuts]
    over, or_under = ("over", "or under") if column.kind == "number" else ("after", "or earlier")
    between = [f"{over} {low}, up to {high}" for low, high in pairwise(ends)]
    return [f"{ends[0]} {or_under}", *between, f"{over} {ends[-1]}"]
