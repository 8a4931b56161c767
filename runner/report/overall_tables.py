"""The tables across datasets: the overall ranking, and the model × dataset matrix."""

from collections.abc import Mapping

import numpy as np

from runner.analysis import inference
from runner.analysis.across import Overall, datasets_needed, pairs_among
from runner.analysis.contests import Contest
from runner.analysis.wording import decimals, number, p_value
from runner.core.errors import listed
from runner.report.tables import MOST_ROWS, NONE, arrow, estimate_cell
from runner.report.view import Cell, Heading, Table
from runner.store.explanation import Estimate


def _name(found: Overall, label: str, note: str = "", strong: bool = False) -> Cell:
    entry = found.entries[label]
    is_unmarked = entry.source and "published" not in entry.title
    return Cell(entry.title, "published" if is_unmarked else note, strong=strong)


def _standing(found: Overall, index: int) -> Cell:
    if index == found.subject:
        return Cell("leader" if found.control is None else "control", sort=2, strong=True)
    if found.p is None:
        return Cell("not tested")
    p, words = float(found.p[found.subject, index]), "not told apart"
    if found.differ(found.subject, index):
        words = "worse" if found.is_ahead(found.subject, index) else "better"
    return Cell(words, p_value(p), p)


def ranking(found: Overall) -> Table:
    rows, count = [], len(found.contests)
    for index, label in enumerate(found.models[:MOST_ROWS]):
        ranks = np.r_[found.mean_ranks[index], found.rank_intervals[index]]
        wins, most, least = found.as_win_rates(ranks).tolist()
        failed = f"failed on {found.failures[index]} of {count}" if found.failures[index] else ""
        rows.append(
            [
                _name(found, label, failed, strong=index == 0),
                estimate_cell(Estimate(*ranks.tolist()), 2),
                _standing(found, index),
                Cell(f"{wins:.0%}", f"{least * 100:.0f}–{most:.0%}", wins),
                Cell(f"{found.gaps[index]:.0%}", sort=float(found.gaps[index])),
            ]
        )
    headings = [
        Heading("model", False),
        Heading("mean rank ↓"),
        Heading(f"against the {'leader' if found.control is None else 'control'}", False),
        Heading("win rate ↑"),
        Heading("gap to best ↓"),
    ]
    return Table(f"Overall: {found.title}", headings, rows, _notes(found))


def _notes(found: Overall) -> list[str]:
    notes = [
        f"Intervals are 95%, over the {len(found.contests)} datasets. Win rate: the share of duels "
        "with another model on a dataset that it wins; a tie counts half. Gap: how much of its "
        "error a switch to each dataset's best model would save, on average."
    ]
    if found.friedman:
        statistic, p = found.friedman
        notes.append(f"Friedman's test of any difference: χ² = {statistic:.2f}, {p_value(p)}.")
    if found.p is None:
        needed = datasets_needed(pairs_among(len(found.models), found.control))
        notes.append(
            f"No pair is tested: with {len(found.models)} models, no difference can reach "
            f"significance on fewer than {needed} datasets."
        )
    if any(found.failures):
        notes.append("A model takes the last place on a dataset where it failed.")
    if sources := dict.fromkeys(entry.source for entry in found.entries.values() if entry.source):
        notes.append(f"Published scores are from {listed(sources)}, and may rest on other folds.")
    if found.left_out:
        notes.append(f"Left out, as not ranked on every dataset: {listed(found.left_out)}.")
    return notes


def _scores(contest: Contest, labels: list[str], with_spread: bool) -> list[Cell]:
    means = {label: one.mean for label, one in contest.entries.items() if one.mean is not None}
    places = decimals(means.values())
    ranks = dict(
        zip(
            means,
            inference.ranks(contest.metric.sign * np.array([*means.values()]))[0].tolist(),
            strict=True,
        )
    )
    cells = []
    for label in labels:
        if label not in means:
            cells.append(
                Cell(
                    "failed" if label in contest.entries and contest.entries[label].failed else NONE
                )
            )
            continue
        text, std = number(means[label], places), contest.entries[label].std
        has_folds = contest.leaderboard and len(contest.leaderboard.board.folds) > 1
        note = f"± {number(std, places)}" if with_spread and has_folds and std is not None else ""
        shade = (1 - (ranks[label] - 1) / max(1, len(means) - 1)) ** 2
        cells.append(Cell(text, note, means[label], strong=ranks[label] == 1, shade=shade))
    return cells


def matrix(found: Overall, anchors: Mapping[int, str]) -> Table:
    """`anchors` has each leaderboard's place in the page, by its id."""
    labels = [*found.models, *found.left_out][:MOST_ROWS]
    columns = [_scores(contest, labels, False) for contest in found.contests]
    rows = [[_name(found, label), *cells] for label, *cells in zip(labels, *columns, strict=True)]
    headings = [
        Heading(one.title, detail=arrow(one.metric), link=anchors.get(id(one.leaderboard), ""))
        for one in found.contests
    ]
    note = (
        "Each dataset's ranking metric. The best is bold, and better ranks are more strongly "
        "shaded."
    )
    return Table(
        f"Model × dataset: {found.title}", [Heading("model", False), *headings], rows, [note]
    )


def matrix_for_print(found: Overall) -> Table:
    """With a row for each dataset, as a page has more room for those."""
    labels = [*found.models, *found.left_out][:MOST_ROWS]
    metrics = dict.fromkeys(arrow(contest.metric) for contest in found.contests)
    rows = [
        [Cell(one.title, arrow(one.metric) * (len(metrics) > 1)), *_scores(one, labels, True)]
        for one in found.contests
    ]
    ranks = [Cell(number(rank, 2), strong=rank == found.mean_ranks[0]) for rank in found.mean_ranks]
    rows.append([Cell("mean rank ↓"), *[*ranks, *[Cell(NONE)] * len(labels)][: len(labels)]])
    names = [_name(found, label) for label in labels]
    headings = [Heading("dataset", False), *(Heading(n.text, detail=n.note) for n in names)]
    spread = "Mean ± standard deviation over folds. " if found.boards else ""
    note = f"{spread}The best of each row is bold."
    return Table(
        f"{listed(metrics)} by dataset: {found.title}",
        headings,
        rows,
        [note],
        last_row_sums_up=True,
    )
