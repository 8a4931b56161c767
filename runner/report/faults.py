"""Failures and warnings, with equal ones grouped and counted."""

from collections.abc import Sequence

from runner.analysis.leaderboard import Leaderboard
from runner.core.errors import listed
from runner.report.view import (
    FaultView,
)


def grouped(boards: Sequence[Leaderboard]) -> tuple[list[FaultView], list[FaultView]]:
    groups: tuple[dict[str, list[str]], dict[str, list[str]]] = ({}, {})
    tracebacks: dict[str, str] = {}
    for board in boards:
        for model in board.models:
            name = model.label if len(boards) == 1 else f"{model.label} on {board.title}"
            for failure in model.failures:
                groups[0].setdefault(failure.message, []).append(name)
                tracebacks.setdefault(failure.message, failure.traceback)
            for score in () if model.failures else model.scores.values():
                if score.failed.any():
                    groups[0].setdefault(score.reason, []).extend([name] * int(score.failed.sum()))
            for text, folds in model.warnings.items():
                groups[1].setdefault(text, []).extend([name] * folds)
    failures, warnings = (
        [
            FaultView(
                message, len(names), listed(dict.fromkeys(names)), tracebacks.get(message, "")
            )
            for message, names in sorted(group.items(), key=lambda item: -len(item[1]))[:100]
        ]
        for group in groups
    )
    return failures, warnings
