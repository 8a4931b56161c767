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
    ranking = [each for each in comparison.changes if each.ranking]
    others = [each for each in comparison.changes if not each.ranking and each.direction != "same"]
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
    moved = [each for each in ranking if each.direction != "same"]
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
    for each in sorted(
        changes, key=lambda c: (c.direction == "same", not _is_clear(c), c.direction != "worse")
    )[:MOST_ROWS]:
        places = decimals([each.old, each.new])
        if each.direction == "same":
            judgement = Cell("unchanged")
        elif each.p is None:
            judgement = Cell(f"{each.direction}, not tested")
        else:
            words = (
                f"clearly {each.direction}"
                if _is_clear(each)
                else f"{each.direction}, within noise"
            )
            test = f"{p_value(each.p)}, {'paired' if each.paired else 'unpaired'}"
            judgement = Cell(words, test, each.p, strong=_is_clear(each))
        scores = [Cell(number(value, places), sort=value) for value in (each.old, each.new)]
        change = Cell(_signed(each, places), sort=each.new - each.old)
        rows.append(
            [Cell(each.dataset), Cell(each.model), Cell(each.metric), *scores, change, judgement]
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
