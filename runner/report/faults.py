"""Failures and warnings, with like ones grouped and counted."""

import re
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence

from runner.analysis.leaderboard import Leaderboard
from runner.core.errors import counted, listed
from runner.core.fit import Failure
from runner.report.view import FaultView

_MOST = 100


def _kind(message: str) -> str:
    """Equal for messages that differ only in their numbers."""
    return re.sub(r"-?\d+(\.\d+)?(e[-+]?\d+)?", "0", message)


def anchor(message: str) -> str:
    return f"error-{zlib.crc32(_kind(message).encode(errors='replace')):08x}"


def grouped(
    leaderboards: Sequence[Leaderboard], unread: Mapping[str, str]
) -> tuple[list[FaultView], list[FaultView]]:
    """Failures, first those of datasets that could not be read; and warnings."""
    failures: list[tuple[Failure, str, int]] = []
    warnings: list[tuple[Failure, str, int]] = []
    for leaderboard in leaderboards:
        for model in leaderboard.models:
            name = model.label + (f" on {leaderboard.title}" if len(leaderboards) > 1 else "")
            failures += [(failure, name, 1) for failure in model.failures]
            for score in () if model.failures else model.scores.values():
                if score.error:
                    failures.append(
                        (score.error, name, sum(f.status == "failed" for f in score.folds))
                    )
            warnings += [(Failure(text), name, folds) for text, folds in model.warnings.items()]
    skipped = [FaultView(error, 0, f"the dataset {name}") for name, error in unread.items()]
    return [*skipped, *_views(failures)], _views(warnings)


def _views(faults: list[tuple[Failure, str, int]]) -> list[FaultView]:
    groups = defaultdict(list)
    for fault in faults:
        groups[_kind(fault[0].message)].append(fault)
    views = []
    for group in groups.values():
        alike, names, folds = zip(*group, strict=True)
        first, varies = alike[0], len({fault.message for fault in alike}) > 1
        message = first.message + (" (and the like, with other numbers)" if varies else "")
        where = listed(dict.fromkeys(names))
        views.append(FaultView(message, sum(folds), where, first.traceback, anchor(first.message)))
    return sorted(views, key=lambda view: -view.count)[:_MOST]


def alert(leaderboards: Sequence[Leaderboard], unread: Mapping[str, str]) -> str:
    """What the failures mean for the ranking."""
    models = [model for leaderboard in leaderboards for model in leaderboard.models]
    sentences = []
    if unread:
        sentences.append(f"Skipped {counted(len(unread), 'dataset')}: {listed(unread)}.")
    if any(model.failures for model in models):
        there = " there" if len(leaderboards) > 1 else ""
        sentences.append(f"Some fits failed, and those models are not ranked{there}.")
    names = [name for model in models for name, score in model.scores.items() if score.error]
    if names:
        sentences.append(
            f"A metric's function failed, so some values of {listed(dict.fromkeys(names))} "
            "are missing."
        )
    return " ".join(sentences)
