"""Scoring an old run as a new one is scored, so that the two can be compared."""

from collections.abc import Sequence

from runner.analysis import comparison
from runner.analysis.leaderboard import Leaderboard, leaderboards
from runner.analysis.scoring import TRAIN
from runner.metrics import registry
from runner.store.record import Comparison, Run


def rescored(old: Run, new: Run) -> tuple[list[Leaderboard], list[str]]:
    """The old run's leaderboards, and the metrics whose definition has changed since."""
    specs = [spec for board in new.boards for spec in board.metrics]
    definitions = {registry.resolve(s).name: b.definition(s) for b in new.boards for s in b.metrics}
    code = {name: each for board in new.boards for name, each in board.record.metric_code.items()}
    redefined: dict[str, None] = {}
    for board in old.boards:
        own = {registry.resolve(spec).name: spec for spec in board.metrics}
        later = {registry.resolve(s).name: s for s in registry.suited(specs, board.target)}
        for name in (each for each in later if each in own):
            if board.definition(own[name]) != definitions[name]:
                redefined[name] = None
                for model in board.models:
                    model.record.own_scores.pop(name, None)
                    model.record.own_scores.pop(TRAIN + name, None)
        board.metrics = list((own | later).values())
        board.record.metric_code |= code
    return leaderboards(old.boards), list(redefined)


def compared(
    old: Run, new: Run, boards: Sequence[Leaderboard]
) -> tuple[Comparison, list[Leaderboard]]:
    """The comparison with a new run's leaderboards, and the old run's that it rests on."""
    before, redefined = rescored(old, new)
    found = comparison.compare(old.info, before, new.info, boards)
    found.differences += [
        f"The definition of {name} changed. Both runs are scored by the new one."
        for name in redefined
    ]
    return found, before
