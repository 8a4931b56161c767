"""The view of a comparison of two runs."""

from runner.analysis.inference import ALPHA
from runner.analysis.wording import decimals, joined, number, p_value
from runner.core.errors import counted
from runner.report.tables import MOST_ROWS
from runner.report.view import Cell, ComparisonView, Heading, Table
from runner.store.record import Change, Comparison


def _is_clear(change: Change) -> bool:
    return change.p is not None and change.p < ALPHA


def _signed(change: Change, places: int) -> str:
    return "+" * (change.direction != "same" and change.new > change.old) + number(
        change.new - change.old, places
    )


def view(comparison: Comparison) -> ComparisonView:
    ranking = [change for change in comparison.changes if change.ranking]
    others = [
        change for change in comparison.changes if not change.ranking and change.direction != "same"
    ]
    tables = [_table("Ranking metric", ranking), _table("Other metrics that moved", others)]
    lost, verdict = comparison.lost, _verdict(ranking, others)
    return ComparisonView(
        comparison.old,
        comparison.new,
        f"No longer scored: {joined(lost)}. {verdict}" if lost else verdict,
        [t for t in tables if t.rows],
        comparison.differences,
    )


def _verdict(ranking: list[Change], others: list[Change]) -> str:
    if not ranking and not others:
        return "The runs have no score in common."
    moved = [change for change in ranking if change.direction != "same"]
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
    if not _clearly("worse", moved) and (names := _clearly("worse", others)):
        parts.append(f"Clearly worse on other metrics: {names}.")
    return " ".join(parts)


def _clearly(direction: str, changes: list[Change]) -> str:
    return joined(
        [
            f"{c.model} on {c.dataset} ({c.metric} {_signed(c, decimals([c.old]))})"
            for c in changes
            if c.direction == direction and _is_clear(c)
        ]
    )


def _table(title: str, changes: list[Change]) -> Table:
    rows = []
    for shown in sorted(
        changes, key=lambda c: (c.direction == "same", not _is_clear(c), c.direction != "worse")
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
            judgement = Cell(words, test, shown.p, strong=_is_clear(shown))
        scores = [Cell(number(value, places), sort=value) for value in (shown.old, shown.new)]
        change = Cell(_signed(shown, places), sort=shown.new - shown.old)
        rows.append(
            [Cell(shown.dataset), Cell(shown.model), Cell(shown.metric), *scores, change, judgement]
        )
    names = [Heading(text, False) for text in ("dataset", "model", "metric")]
    headings = [
        *names,
        Heading("old"),
        Heading("new"),
        Heading("change"),
        Heading("judgement", False),
    ]
    notes = [f"These are the first {MOST_ROWS} of {len(changes):,}."] * (len(changes) > MOST_ROWS)
    return Table(title, headings, rows, notes, name_column=1)
