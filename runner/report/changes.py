"""The view of a comparison of two runs."""

import urllib.parse
from pathlib import PurePath

from runner.analysis.inference import ALPHA
from runner.analysis.wording import decimals, joined, number, p_value
from runner.core.errors import counted
from runner.report.tables import MOST_ROWS
from runner.report.view import Cell, ComparisonView, Heading, Table
from runner.store.record import Change, Comparison


def _is_clear(change: Change) -> bool:
    return change.p is not None and change.p < ALPHA


def _signed(change: Change, places: int) -> str:
    sign = "+" if change.direction != "same" and change.new > change.old else ""
    return sign + number(change.new - change.old, places)


def view(comparison: Comparison, old_folder: str, new_folder: str) -> ComparisonView:
    ranking = [change for change in comparison.changes if change.ranking]
    others = [
        change for change in comparison.changes if not change.ranking and change.direction != "same"
    ]
    tables = [_table("Ranking metric", ranking), _table("Other metrics that moved", others)]
    gates, leaders = comparison.failed_gates, comparison.leaders
    sentences = [
        f"A gate failed: {gates[0]}"
        if len(gates) == 1
        else (f"{len(gates)} gates failed." if gates else ""),
        f"No longer scored: {joined(comparison.lost)}." if comparison.lost else "",
        _verdict(ranking, others),
        *(leaders if len(leaders) <= 2 else [f"The leader changed on {len(leaders)} datasets."]),
    ]
    return ComparisonView(
        old=comparison.old,
        new=comparison.new,
        verdict=" ".join(filter(None, sentences)),
        scores_verdict=" ".join(filter(None, sentences[1:])),
        tables=[table for table in tables if table.rows],
        differences=comparison.differences,
        suspects=comparison.suspects,
        old_folder=_link(old_folder),
        new_folder=_link(new_folder),
    )


def _link(folder: str) -> str:
    return urllib.parse.quote(PurePath(folder).as_posix()) if folder else ""


def _size(change: Change) -> float:
    """As a share of the score, so that datasets with other units can be compared."""
    return abs(change.new - change.old) / (max(abs(change.old), abs(change.new)) or 1)


def _verdict(ranking: list[Change], others: list[Change]) -> str:
    if not ranking and not others:
        return "The runs have no score in common."
    moved = sorted((c for c in ranking if c.direction != "same"), key=_size, reverse=True)
    if not moved and not others:
        return "No score that the runs share has changed."
    parts = [] if moved else ["No ranking score changed, but other metrics did."]
    for direction in ("worse", "better"):
        if names := _clearly(direction, moved):
            parts.append(f"Clearly {direction}: {names}.")
    for state, group in (
        ("within noise", [c for c in moved if c.p is not None and not _is_clear(c)]),
        ("but could not be tested", [c for c in moved if c.p is None]),
    ):
        if group:
            parts.append(f"{counted(len(group), 'ranking score')} moved {state}.")
    if moved and not _is_clear(moved[0]):
        parts.append(f"The largest change is for the {moved[0].direction}: {_named(moved[0])}.")
    if not _clearly("worse", moved) and (names := _clearly("worse", others)):
        parts.append(f"Clearly worse on other metrics: {names}.")
    return " ".join(parts)


def _clearly(direction: str, changes: list[Change]) -> str:
    clear = (change for change in changes if change.direction == direction and _is_clear(change))
    return joined([_named(change) for change in sorted(clear, key=_size, reverse=True)])


def _named(change: Change) -> str:
    signed = _signed(change, decimals([change.old]))
    return f"{change.model} on {change.dataset} ({change.metric} {signed})"


def _table(title: str, changes: list[Change]) -> Table:
    rows, has_several = [], len({change.dataset for change in changes}) > 1
    for shown in sorted(
        changes,
        key=lambda c: (c.direction == "same", not _is_clear(c), c.direction != "worse", -_size(c)),
    )[:MOST_ROWS]:
        places = decimals([shown.old, shown.new])
        if shown.direction == "same":
            judgement = Cell("unchanged")
        elif shown.p is None:
            judgement = Cell(f"{shown.direction}, not tested")
        else:
            words = (
                f"clearly {shown.direction}"
                if _is_clear(shown)
                else f"{shown.direction}, within noise"
            )
            test = f"{p_value(shown.p)}, {'paired' if shown.paired else 'unpaired'}"
            judgement = Cell(
                words, test, shown.p, strong=_is_clear(shown), alarming=words == "clearly worse"
            )
        scores = [Cell(number(value, places), sort=value) for value in (shown.old, shown.new)]
        change = Cell(_signed(shown, places), sort=shown.new - shown.old)
        name = Cell(shown.model, shown.dataset * has_several)
        rows.append([name, change, judgement, Cell(shown.metric), *scores])
    headings = [
        Heading(text, numeric=text in ("change", "old", "new"), wraps=text == "judgement")
        for text in ("model", "change", "judgement", "metric", "old", "new")
    ]
    notes = (
        [f"These are the first {MOST_ROWS} of {len(changes):,}."]
        if len(changes) > MOST_ROWS
        else []
    )
    return Table(title, headings, rows, notes)
