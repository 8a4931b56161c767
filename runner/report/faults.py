"""Failures and warnings, with equal ones grouped and counted."""

from collections.abc import Sequence

from runner.analysis.leaderboard import Leaderboard
from runner.core.errors import listed
from runner.report.view import (
    FaultView,
)


def grouped(leaderboards: Sequence[Leaderboard]) -> tuple[list[FaultView], list[FaultView]]:
    groups: tuple[dict[str, list[str]], dict[str, list[str]]] = ({}, {})
    tracebacks: dict[str, str] = {}
    for leaderboard in leaderboards:
        for model in leaderboard.models:
            name = (
                model.label if len(leaderboards) == 1 else f"{model.label} on {leaderboard.title}"
            )
            for failure in model.failures:
                groups[0].setdefault(failure.message, []).append(name)
                tracebacks.setdefault(failure.message, failure.traceback)
            for score in () if model.failures else model.scores.values():
                if score.error:
                    folds = sum(fold.status == "failed" for fold in score.folds)
                    groups[0].setdefault(score.error.message, []).extend([name] * folds)
                    tracebacks.setdefault(score.error.message, score.error.traceback)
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


def alert(leaderboards: Sequence[Leaderboard]) -> str:
    """What the failures mean for the ranking."""
    models = [model for leaderboard in leaderboards for model in leaderboard.models]
    sentences = []
    if any(model.failures for model in models):
        sentences.append("Some fits failed, and those models are not ranked.")
    names = [name for model in models for name, score in model.scores.items() if score.error]
    if names:
        sentences.append(
            f"A metric's function failed, so some values of {listed(dict.fromkeys(names))} "
            "are missing."
        )
    return " ".join(sentences)
