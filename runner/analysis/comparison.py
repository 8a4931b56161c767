"""What changed between two runs, and whether the change is beyond noise."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from runner.analysis import drift, inference
from runner.analysis.leaderboard import Leaderboard
from runner.analysis.matching import Match, Shift
from runner.analysis.scoring import Score, ScoredModel
from runner.analysis.wording import joined
from runner.core import nested
from runner.core.errors import listed
from runner.core.redaction import OBJECT
from runner.store.record import Board, BoardRecord, Change, Comparison, RunInfo, Standing

_MOST_PAIRED_BY_ROW = 100


def compare(
    old: RunInfo,
    old_boards: Sequence[Leaderboard],
    new: RunInfo,
    new_boards: Sequence[Leaderboard],
    names: tuple[str, str],
) -> Comparison:
    """`names` are those by which the user knows the two runs."""
    found = Comparison(_named(names[0], old), _named(names[1], new), [], [], [])
    found.failed_gates = [gate.text for gate in new.gates if gate.status == "failed"]
    found.differences += _changed(old.versions, new.versions, "unused")
    pairs = [(counterpart(board, old_boards, len(new_boards)), board) for board in new_boards]
    datasets_with: dict[str, list[str]] = defaultdict(list)
    for before, after in pairs:
        if before is None:
            found.differences.append(f"The dataset {after.title} is new.")
            continue
        match = Match(before.board, after.board)
        found.changes += _changes(before, after, match)
        found.lost += [f"{after.title}: {model.label}" for model in _lost(before, after)]
        found.suspects += drift.between(match, after.title)
        if before.leader and after.leader and before.leader.label != after.leader.label:
            found.leaders.append(
                f"{before.leader.label} lost the lead on {after.title} to {after.leader.label}."
            )
        for text in _differences(before, after):
            datasets_with[text].append(after.title)
    for text, titles in datasets_with.items():
        everywhere = len(titles) == len(new_boards) > 1
        found.differences.append(f"{'Every dataset' if everywhere else joined(titles, 5)}: {text}")
    matched = {id(before) for before, _ in pairs}
    found.differences += [
        f"The dataset {b.title} is gone." for b in old_boards if id(b) not in matched
    ]
    found.suspects.sort(key=lambda finding: drift.CODES.index(finding.code))
    return found


def _named(name: str, info: RunInfo) -> str:
    """A folder that is named after its time needs no second one."""
    created = info.created[:16].replace("T", " ")
    return name if re.search(r"\d{4}-\d\d-\d\d", name) else f"{name} ({created} UTC)"


def counterpart(
    leaderboard: Leaderboard, others: Sequence[Leaderboard], among: int
) -> Leaderboard | None:
    """The other run's board of the same dataset. Two runs of one board each always match."""
    record = leaderboard.board.record
    named = [other for other in others if other.board.record.dataset == record.dataset]
    named = named or [other for other in others if other.board.record.data_hash == record.data_hash]
    exact = [other for other in named if other.board.folds_hash == leaderboard.board.folds_hash]
    # A merged run can have two versions of the data on the same folds.
    exact.sort(key=lambda other: other.board.record.data_hash != record.data_hash)
    exact = exact or [other for other in named if other.board.record.split == record.split]
    only = (
        [others[0]]
        if among == len(others) == 1
        and others[0].board.target.task == leaderboard.board.target.task
        else []
    )
    return next(iter(exact or (named if len(named) == 1 else only)), None)


def _changes(before: Leaderboard, after: Leaderboard, match: Match) -> Iterator[Change]:
    earlier = {model.label: model for model in before.models if not model.skipped}
    pairs = [(earlier[m.label], m) for m in after.models if m.label in earlier and not m.skipped]
    metrics = [m for m in after.metrics if m.name in {metric.name for metric in before.metrics}]
    same_folds = before.board.folds_hash == after.board.folds_hash
    # Other folds of an unchanged table differ by the luck of the fits, which rows cannot show.
    by_rows = not same_folds and before.board.record.table_hash != after.board.record.table_hash
    shifts = {
        new: match.on_shared_rows(old, new, metrics, quick=len(after.board.folds) > 1)
        for old, new in pairs[:_MOST_PAIRED_BY_ROW]
        if by_rows and not (old.failures or new.failures)
    }
    for metric in metrics:
        changes = []
        for old_model, model in pairs:
            old, new = old_model.scores[metric.name], model.scores[metric.name]
            if old.mean is None or new.mean is None:
                continue
            p, paired = _test(old, new, same_folds, shifts.get(model, {}).get(metric.name), match)
            gain = metric.sign * inference.difference(new.mean, old.mean)
            changes.append(
                Change(
                    dataset=after.title,
                    model=model.label,
                    metric=metric.name,
                    old=old.mean,
                    new=new.mean,
                    direction="better" if gain > 0 else "worse" if gain < 0 else "same",
                    p=p,
                    paired=paired,
                    ranking=metric is after.metric,
                )
            )
        tested = [one for one in changes if one.p is not None and one.direction != "same"]
        for change, adjusted in zip(
            tested, inference.holm(np.array([one.p for one in tested])), strict=True
        ):
            change.p = float(adjusted)
        yield from changes


def _test(
    old: Score, new: Score, same_folds: bool, shift: Shift | None, match: Match
) -> tuple[float | None, bool]:
    """The p-value of a change, and whether it is of a paired test."""
    means, spreads = [old.mean or 0, new.mean or 0], [s.spread for s in (old, new) if s.spread]
    if same_folds:
        return float(inference.paired(means, spreads)[0]) if len(spreads) == 2 else None, True
    unpaired = inference.unpaired(means, spreads) if len(spreads) == 2 else None
    if shift is None or (shift.new - shift.old) * (means[1] - means[0]) <= 0:
        return unpaired, False
    if unpaired is None or not len(match.fresh):
        return shift.p, True
    # The shared rows show a small change, and only all the rows show one in those that are new.
    return min(1.0, 2 * min(shift.p, unpaired)), shift.p <= unpaired


def _lost(before: Leaderboard, after: Leaderboard) -> list[ScoredModel]:
    name = after.metric.name
    had = {m.label for m in before.models if name in m.scores and m.scores[name].mean is not None}
    return [m for m in after.models if m.label in had and m.scores[name].mean is None]


def _differences(before: Leaderboard, after: Leaderboard) -> Iterator[str]:
    yield from _of_data(before.board, after.board)
    yield from _of_folds(before.board, after.board)
    yield from _of_ranking(before, after)
    yield from _of_models(before, after)


def has_other_cells(old: BoardRecord | Standing, new: BoardRecord | Standing) -> bool:
    """Other columns of the same table are a change of config, and not of the data."""
    return old.data_hash != new.data_hash and old.table_hash != new.table_hash


def _of_data(old: Board, new: Board) -> Iterator[str]:
    if old.record.dataset != new.record.dataset:
        yield f"it is compared with {old.record.dataset}."
    if has_other_cells(old.record, new.record):
        old_size, new_size = len(old.rows), len(new.rows)
        sizes = "" if old_size == new_size else f", from {old_size:,} rows to {new_size:,} rows"
        yield f"the data changed{sizes}."
    old_roles, new_roles = (
        {name: role for name, role, _ in board.record.roles} for board in (old, new)
    )
    yield from (f"the column {text}" for text in _changed(old_roles, new_roles, "absent"))
    if old.target.positive != new.target.positive:
        yield "the positive class changed."


def _of_folds(old: Board, new: Board) -> Iterator[str]:
    if old.folds_hash != new.folds_hash:
        old_text, new_text = old.record.split_text, new.record.split_text
        change = "" if old_text == new_text else f" ({old_text}; now {new_text})"
        yield f"the folds or their targets differ{change}."
    old_seeds, new_seeds = (
        list(dict.fromkeys(fold.seed for fold in board.folds)) for board in (old, new)
    )
    if old_seeds != new_seeds:
        yield f"the seed went from {listed(old_seeds)} to {listed(new_seeds)}."


def _of_ranking(before: Leaderboard, after: Leaderboard) -> Iterator[str]:
    if before.metric.name != after.metric.name:
        yield f"it was ranked by {before.metric.name}, and is now ranked by {after.metric.name}."
    if before.leader and after.leader and before.leader.label != after.leader.label:
        yield f"the leader was {before.leader.label}, and is now {after.leader.label}."


def _of_models(before: Leaderboard, after: Leaderboard) -> Iterator[str]:
    earlier, later = ({model.label: model for model in board.models} for board in (before, after))
    if came := [label for label in later if label not in earlier]:
        yield f"new models: {listed(came, 20)}."
    if went := [label for label in earlier if label not in later]:
        yield f"models that are gone: {listed(went, 20)}."
    same_data = before.board.record.data_hash == after.board.record.data_hash
    models_with: dict[str, list[str]] = defaultdict(list)
    recoded, lost = [], set(_lost(before, after))
    for label in filter(earlier.__contains__, later):
        old, new = earlier[label], later[label]
        changed = _changed(_settings(old), _settings(new), "its default")
        for text in changed:
            models_with[text].append(label)
        if same_data and not changed and _code(old) != _code(new):
            recoded.append(label)
        if new in lost:
            yield f"{label} no longer has a score: {new.scores[after.metric.name].reason}"
        elif old.failures and not new.failures:
            yield f"{label} no longer fails."
    yield from (f"for {joined(labels)}, {text}" for text, labels in models_with.items())
    if recoded:
        yield f"the code, a library or the tuning's metric changed under {listed(recoded, 20)}."


def _code(model: ScoredModel) -> object:
    """The part of its keys that is the same for all folds, and the code that lies outside them."""
    return model.model.record.keys[0].partition("/")[0], next(
        (info.loaded_code for info in model.infos), {}
    )


def _settings(model: ScoredModel) -> dict[str, Any]:
    return settings_in_words(model.model.record.spec)


def settings_in_words(keys: dict[str, Any]) -> dict[str, Any]:
    """A model's keys, under the names that a sentence gives them."""
    return {
        re.sub(r"^params\.", "the parameter ", key.removesuffix(f".{OBJECT}")): value
        for key, value in nested.flattened(keys).items()
        if key not in ("description", "title")
    }


def changed_keys(
    old: dict[str, Any], new: dict[str, Any], absent: str
) -> Iterator[tuple[str, Any, Any]]:
    """Each key whose value differs, with both values."""
    for key in old | new:
        if (was := old.get(key, absent)) != (now := new.get(key, absent)):
            yield key, was, now


def _changed(old: dict[str, Any], new: dict[str, Any], absent: str) -> list[str]:
    return [f"{key} went from {was} to {now}." for key, was, now in changed_keys(old, new, absent)]
