"""Scoring an old run as a new one is scored, so that the two can be compared."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from runner.analysis import comparison
from runner.analysis.leaderboard import Leaderboard, leaderboards
from runner.analysis.scoring import TRAIN
from runner.metrics import registry
from runner.store.record import Comparison, Model, Run


def rescored(old: Run, new: Run) -> tuple[list[Leaderboard], list[str]]:
    """The old run's leaderboards, and the metrics whose definition has changed since."""
    specs = [spec for board in new.boards for spec in board.metrics]
    definitions = {registry.resolve(s).name: b.definition(s) for b in new.boards for s in b.metrics}
    code = {
        name: hashed for board in new.boards for name, hashed in board.record.metric_code.items()
    }
    redefined: dict[str, None] = {}
    boards = []
    for board in old.boards:
        own = {registry.resolve(spec).name: spec for spec in board.metrics}
        later = {registry.resolve(spec).name: spec for spec in registry.suited(specs, board.target)}
        changed = [
            name
            for name in later
            if name in own and board.definition(own[name]) != definitions[name]
        ]
        redefined |= dict.fromkeys(changed)
        boards.append(
            replace(
                board,
                record=msgspec.structs.replace(
                    board.record, metric_code=board.record.metric_code | code
                ),
                metrics=list((own | later).values()),
                models=[_forgetting(model, changed) for model in board.models],
            )
        )
    return leaderboards(boards), list(redefined)


def _forgetting(model: Model, metrics: list[str]) -> Model:
    """The model without the scores that it recorded for these metrics."""
    recorded = model.record.own_scores.items()
    kept = {name: values for name, values in recorded if name.removeprefix(TRAIN) not in metrics}
    return replace(model, record=msgspec.structs.replace(model.record, own_scores=kept))


def compared(
    old: Run, new: Run, leaderboards: Sequence[Leaderboard], names: tuple[str, str]
) -> tuple[Comparison, list[Leaderboard]]:
    """The comparison with a new run's leaderboards, and the old run's that it rests on."""
    before, redefined = rescored(old, new)
    found = comparison.compare(old.info, before, new.info, leaderboards, names)
    found.differences += [
        f"The definition of {name} changed. Both runs are scored by the new one."
        for name in redefined
    ]
    return found, before
