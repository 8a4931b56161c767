"""A new run against earlier ones: the comparison that `against` asks for, and the gates."""

from collections.abc import Sequence
from pathlib import Path

from runner.analysis import comparison, gates
from runner.analysis.gates import Reference
from runner.analysis.leaderboard import Leaderboard, leaderboards
from runner.analysis.outcome import GATE_FAILED, Outcome
from runner.errors import InputError
from runner.metrics import registry
from runner.specs import MetricSpec, Settings
from runner.store import runs
from runner.store.record import Run, RunInfo


def scored_with(run: Run, metrics: Sequence[MetricSpec]) -> list[Leaderboard]:
    """A stored run's leaderboards, with more metrics after its own."""
    for board in run.boards:
        board.metrics = registry.suited([*board.metrics, *metrics], board.truth)
    return leaderboards(run.boards)


class Earlier:
    def __init__(self, settings: Settings) -> None:
        """A run that is named is opened now, so that a wrong name costs no fit."""
        self._settings = settings
        self._named: tuple[Path, Run] | None = None
        if settings.against not in (None, "previous"):
            try:
                folder = runs.find(str(settings.against))
                self._named = folder, runs.load(folder)
            except InputError as error:
                raise InputError(f"against: {error}") from None

    def _same_experiment(self) -> list[tuple[Path, RunInfo]]:
        settings = self._settings
        places = [
            runs.home(settings.name),
            *([Path(settings.output).parent] if settings.output else []),
        ]
        return [
            (folder, info) for folder, info in runs.under(*places) if info.name == settings.name
        ]

    def judge(self, outcome: Outcome) -> None:
        """Enter the comparison and the gates' results in the run's record."""
        settings, info = self._settings, outcome.run.info
        needs_history = settings.against == "previous" or any(
            g.max_drop is not None for g in settings.gates
        )
        history = self._same_experiment() if needs_history and not self._named else []
        other = self._named
        if settings.against == "previous":
            try:
                other = (history[-1][0], runs.load(history[-1][0]))
            except (IndexError, InputError) as error:
                cause = error if history else "This experiment has no earlier run."
                info.notes.append(f"Nothing to compare with. {cause}")
        old: list[Leaderboard] = []
        if other:
            old = scored_with(
                other[1], [spec for board in outcome.run.boards for spec in board.metrics]
            )
            info.comparison = comparison.compare(other[1].info, old, info, outcome.boards)
        references = [
            self._pinned(board, old, len(outcome.boards))
            if self._named
            else _passed(board, history)
            for board in outcome.boards
        ]
        info.gates = gates.judge(settings.gates, outcome.boards, references)

    def _pinned(self, board: Leaderboard, old: list[Leaderboard], among: int) -> list[Reference]:
        assert self._named is not None
        before = comparison.counterpart(board, old, among)
        return [Reference(self._named[0].name, before.standing(), named=True)] if before else []


def _passed(board: Leaderboard, history: list[tuple[Path, RunInfo]]) -> list[Reference]:
    same = (board.board.record.data_hash, board.board.folds_hash)
    return [
        Reference(folder.name, standing, named=False)
        for folder, info in history
        if info.status != GATE_FAILED
        for standing in info.standings
        if (standing.data_hash, standing.folds_hash) == same
    ]
