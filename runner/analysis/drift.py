"""How a table's columns changed between two runs, from the summaries that each run keeps.

Each rule asks for a change that is both large and far beyond chance, as it is put to every column
every night. Where a table has only grown, the summaries also tell what the added rows were like.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from runner.analysis.matching import Match
from runner.core.column_summary import ColumnSummary
from runner.core.errors import counted
from runner.store.record import Board, Finding

_SURE = 5
"""Standard errors."""
_ADVICE = {
    "column-lost": "If it was renamed, give it its old name.",
    "column-blank": "Check the query or the join that fills it.",
    "column-type": "Look for a new way of writing its cells.",
    "column-scale": "Check its unit.",
    "column-unrelated": "Check that its cells still stand in their own rows.",
    "column-spread": "Check its unit, and look for stand-in values such as 0 or −999.",
    "target-shift": "Check how the target is recorded. If it is right, use `accept=true` once.",
    "column-levels": "Check that they are no new spellings of old levels.",
}
CODES = tuple(_ADVICE)
"""The most suspect first."""
BREAKS = frozenset(CODES) - {"target-shift", "column-levels"}
"""Those that a healthy table does not show."""
_KINDS = {"number": "numbers", "category": "categories", "date": "dates", "text": "text"}


class _Numbers(NamedTuple):
    rows: float
    mean: float
    variance: float


def between(match: Match, title: str) -> list[Finding]:
    """Among equally suspect columns, those that said most about the target come first."""
    old, new = match.old, match.new
    if old.record.table_hash == new.record.table_hash:
        return []
    before, after = ({column.name: column for column in b.record.columns} for b in (old, new))
    roles = {name: (role, why) for name, role, why in new.record.roles}
    found = []
    for name, role, _ in old.record.roles:
        if role == "target":
            changes = list(_of_target(old, new))
        elif role not in _KINDS:
            continue
        elif name not in roles:
            changes = [("column-lost", "is gone")]
        elif name in before and name in after:
            changes = list(_of_column(before[name], after[name], match))
        elif roles[name][0] == "identifier" and roles[name][1] != "as asked":
            changes = [("column-type", f"held {_KINDS[role]}, and now looks like an identifier")]
        else:
            continue
        relation = before[name].relation or 0 if name in before else 0
        found += [(CODES.index(code), -relation, f"{name} {text}.") for code, text in changes[:1]]
    return [
        Finding(CODES[code], title, text, _ADVICE[CODES[code]]) for code, _, text in sorted(found)
    ]


def _differ(shares: tuple[float, float], rows: tuple[float, float], least: float) -> bool:
    pooled = float(np.average(shares, weights=rows))
    error = math.sqrt(max(0, pooled * (1 - pooled)) * (1 / rows[0] + 1 / rows[1]))
    return abs(shares[1] - shares[0]) > max(least, _SURE * error)


def _of_target(old: Board, new: Board) -> Iterator[tuple[str, str]]:
    rows = len(old.rows), len(new.rows)
    if not (old.target.classes or new.target.classes):
        before, after = (
            _Numbers(len(b.rows), b.target.y.mean(), b.target.y.var()) for b in (old, new)
        )
        yield from (("target-shift", text) for _, text in _moved(before, after, ""))
        return
    was, now = (
        dict(zip(t.classes, np.bincount(t.y, minlength=len(t.classes)) / len(t.y), strict=False))
        for t in (old.target, new.target)
    )
    pairs = {name: (was.get(name, 0), now.get(name, 0)) for name in was | now}
    for name, pair in sorted(
        pairs.items(), key=lambda item: max(item[1]) - 2 * abs(item[1][1] - item[1][0])
    ):
        if not all(pair) or _differ(pair, rows, min(0.05, pair[0] / 2)):
            yield (
                "target-shift",
                f"is {name!r} in {pair[1]:.1%} of the rows, and was in {pair[0]:.1%}",
            )


def _of_column(old: ColumnSummary, new: ColumnSummary, match: Match) -> Iterator[tuple[str, str]]:
    """The most suspect first."""
    rows = len(match.old.rows), len(match.new.rows)
    added = rows[1] - rows[0] if match.has_only_grown else 0
    blanks = round(new.missing * rows[1] - old.missing * rows[0])
    if new.missing > old.missing and _differ((old.missing, new.missing), rows, 0.1):
        yield (
            "column-blank",
            f"is blank in {new.missing:.0%} of the rows, and was in {old.missing:.0%}",
        )
    elif 0 < blanks <= added and _differ((old.missing, blanks / added), (rows[0], added), 0.25):
        yield "column-blank", f"is blank in {blanks:,} of the {counted(added, 'added row')}"
    if new.kind != old.kind:
        yield "column-type", f"held {_KINDS[old.kind]}, and now holds {_KINDS[new.kind]}"
    elif old.kind == "number" and old.moments and new.moments:
        before = _Numbers(rows[0] * (1 - old.missing), *old.moments)
        after = _Numbers(rows[1] * (1 - new.missing), *new.moments)
        later = _added(before, after) if added else None
        # A heavy tail moves the moments by chance, and leaves the quantiles where they were.
        if _is_regular(old) or _quantiles_moved(old, new) or after.variance > 100 * before.variance:
            whole = list(_moved(before, after, ""))
            in_added = list(_moved(before, later, " in the added rows")) if later else []
            yield from whole if _quantiles_moved(old, new) else in_added or whole
    if (
        old.relation
        and new.relation is not None
        and _has_faded(old.relation, new.relation, min(rows))
    ):
        yield (
            "column-unrelated",
            (
                f"explained {old.relation:.0%} of the target's variance alone, and now "
                f"{new.relation:.0%}"
            ),
        )
    if old.kind == new.kind == "category" and old.levels == len(old.shares):
        gained = [share for level, share in new.shares.items() if level not in old.shares]
        # Good and Turing: new rows bring new levels as often as old rows held one of their own.
        alone = sum(round(share * rows[0]) == 1 for share in old.shares.values())
        if sum(gained) * rows[1] > 5 * alone * (added or rows[1]) / rows[0] + 0.5:
            where = counted(round(sum(gained) * rows[1]), "row")
            yield "column-levels", f"has {counted(len(gained), 'new level')}, in {where}"


def _has_faded(old: float, new: float, rows: int) -> bool:
    return new < old / 4 and math.sqrt(old) - math.sqrt(new) > max(0.1, _SURE / math.sqrt(rows))


def _is_regular(column: ColumnSummary) -> bool:
    """Whether its middle nine tenths span two standard deviations, as they do without outliers."""
    return bool(
        column.moments
        and column.quantiles[-1] - column.quantiles[0] >= 2.2 * column.moments[1] ** 0.5
    )


def _quantiles_moved(old: ColumnSummary, new: ColumnSummary) -> bool:
    widths = [column.quantiles[-1] - column.quantiles[0] for column in (old, new)]
    return max(widths) > 2 * min(widths) or abs(new.quantiles[2] - old.quantiles[2]) > widths[0] / 4


def _added(old: _Numbers, new: _Numbers) -> _Numbers | None:
    """None if the old rows cannot have stayed as they were."""
    if (count := new.rows - old.rows) < 10:
        return None
    shift = new.rows * (new.mean - old.mean) / count
    squares = new.rows * (new.variance + (new.mean - old.mean) ** 2) - old.rows * old.variance
    variance = squares / count - shift**2
    return (
        _Numbers(count, old.mean + shift, max(0, variance))
        if variance > -1e-6 * old.variance
        else None
    )


def _moved(old: _Numbers, new: _Numbers, where: str) -> Iterator[tuple[str, str]]:
    spreads, luck = (old.variance**0.5, new.variance**0.5), math.sqrt(1 / old.rows + 1 / new.rows)
    if abs(new.mean - old.mean) > spreads[0] * max(1, _SURE * luck) + 1e-9 * abs(old.mean):
        yield "column-scale", f"has the mean {new.mean:.4g}{where}, where it had {old.mean:.4g}"
    elif max(spreads) > min(spreads) * max(2, math.exp(1.5 * _SURE * luck)) + 1e-9 * abs(old.mean):
        text = f"has the standard deviation {spreads[1]:.3g}{where}, where it had {spreads[0]:.3g}"
        yield "column-scale" if max(spreads) > 9 * min(spreads) > 0 else "column-spread", text
