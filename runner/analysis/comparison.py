"""What changed between two runs, and whether the change is beyond noise."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from runner.analysis import inference
from runner.analysis.leaderboard import Leaderboard
from runner.analysis.scoring import ScoredModel
from runner.core import nested
from runner.core.errors import listed
from runner.core.redaction import OBJECT
from runner.store.record import Board, Change, Comparison, RunInfo


def compare(
    old: RunInfo, old_boards: Sequence[Leaderboard], new: RunInfo, new_boards: Sequence[Leaderboard]
) -> Comparison:
    changes: list[Change] = []
    lost: list[str] = []
    differences = list(_changed(old.versions, new.versions, "unused"))
    pairs = [(counterpart(board, old_boards, len(new_boards)), board) for board in new_boards]
    for before, after in pairs:
        if before is None:
            differences.append(f"The dataset {after.title} is new.")
        else:
            changes += _changes(before, after)
            lost += [f"{after.title}: {model.label}" for model in _lost(before, after)]
            differences += [f"{after.title}: {text}" for text in _differences(before, after)]
    matched = {id(before) for before, _ in pairs}
    differences += [f"The dataset {b.title} is gone." for b in old_boards if id(b) not in matched]
    return Comparison(_named(old), _named(new), changes, differences, lost)


def _named(info: RunInfo) -> str:
    return f"{info.name} of {info.created[:19].replace('T', ' ')} UTC"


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


def _changes(before: Leaderboard, after: Leaderboard) -> Iterator[Change]:
    earlier = {model.label: model for model in before.models}
    shared = {metric.name for metric in before.metrics}
    paired = before.board.folds_hash == after.board.folds_hash
    for metric in (metric for metric in after.metrics if metric.name in shared):
        changes = []
        for model in (model for model in after.models if model.label in earlier):
            old, new = earlier[model.label].scores[metric.name], model.scores[metric.name]
            if (
                old.mean is None
                or new.mean is None
                or model.skipped
                or earlier[model.label].skipped
            ):
                continue
            p = None
            if old.spread and new.spread:
                means, spreads = [old.mean, new.mean], [old.spread, new.spread]
                p = (
                    float(inference.paired(means, spreads)[0])
                    if paired
                    else inference.unpaired(means, spreads)
                )
            gain = metric.sign * inference.difference(new.mean, old.mean)
            direction: Any = "better" if gain > 0 else "worse" if gain < 0 else "same"
            ranking = metric is after.metric
            changes.append(
                Change(
                    after.title,
                    model.label,
                    metric.name,
                    old.mean,
                    new.mean,
                    direction,
                    p,
                    paired,
                    ranking,
                )
            )
        tested = [
            change for change in changes if change.p is not None and change.direction != "same"
        ]
        for change, p in zip(
            tested, inference.holm(np.array([change.p for change in tested])), strict=True
        ):
            change.p = float(p)
        yield from changes


def _lost(before: Leaderboard, after: Leaderboard) -> list[ScoredModel]:
    name = after.metric.name
    had = {m.label for m in before.models if name in m.scores and m.scores[name].mean is not None}
    return [m for m in after.models if m.label in had and m.scores[name].mean is None]


def _differences(before: Leaderboard, after: Leaderboard) -> Iterator[str]:
    yield from _of_data(before.board, after.board)
    yield from _of_folds(before.board, after.board)
    yield from _of_ranking(before, after)
    yield from _of_models(before, after)


def _of_data(old: Board, new: Board) -> Iterator[str]:
    if old.record.dataset != new.record.dataset:
        yield f"it is compared with {old.record.dataset}."
    if old.record.data_hash != new.record.data_hash:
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
        yield f"the folds or their targets differ{change}, so the tests are not paired."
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
    recoded, lost = [], set(_lost(before, after))
    for label in filter(earlier.__contains__, later):
        old, new = earlier[label], later[label]
        changed = list(_changed(_settings(old), _settings(new), "its default"))
        yield from (f"{label}: {text}" for text in changed)
        if same_data and not changed and _code(old) != _code(new):
            recoded.append(label)
        if new in lost:
            yield f"{label} no longer has a score: {new.scores[after.metric.name].reason}"
        elif old.failures and not new.failures:
            yield f"{label} no longer fails."
    if recoded:
        yield f"the code, a library or the tuning's metric changed under {listed(recoded, 20)}."


def _code(model: ScoredModel) -> object:
    """The part of its keys that is the same for all folds, and the code that lies outside them."""
    return model.model.record.keys[0].partition("/")[0], next(
        (info.loaded_code for info in model.infos), {}
    )


def _settings(model: ScoredModel) -> dict[str, Any]:
    flat = nested.flattened(model.model.record.spec)
    return {
        key.removesuffix(f".{OBJECT}"): value for key, value in flat.items() if key != "description"
    }


def _changed(old: dict[str, Any], new: dict[str, Any], absent: str) -> Iterator[str]:
    for key in old | new:
        if old.get(key, absent) != new.get(key, absent):
            yield f"{key} went from {old.get(key, absent)} to {new.get(key, absent)}."
