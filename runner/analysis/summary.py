"""All that is derived from a run's predictions."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from runner.analysis import across, findings, verdict
from runner.analysis.across import Overall
from runner.analysis.leaderboard import Leaderboard, leaderboards
from runner.analysis.scoring import TRAIN, ScoredModel
from runner.store import blob
from runner.store.record import Board, Model, Run, RunInfo

FIT_FAILED, GATE_FAILED = 3, 4


@dataclass(frozen=True)
class Analysis:
    """A run's leaderboards and overall rankings, and its `info` with what they show."""

    info: RunInfo
    leaderboards: list[Leaderboard]
    overalls: list[Overall]

    @property
    def status(self) -> int:
        if any(gate.status == "failed" for gate in self.info.gates):
            return GATE_FAILED
        models = (model for leaderboard in self.leaderboards for model in leaderboard.models)
        failed = any(score.failed for model in models for score in model.scores.values())
        return FIT_FAILED if failed or self.info.unread else 0

    @property
    def boards(self) -> list[Board]:
        return [leaderboard.board for leaderboard in self.leaderboards]

    def with_info(self, **changes: object) -> Analysis:
        return replace(self, info=msgspec.structs.replace(self.info, **changes))

    def as_run(self) -> Run:
        """The run to save, with the scores of the user's own metrics in its models' records."""
        boards = []
        for leaderboard in self.leaderboards:
            names = [metric.name for metric in leaderboard.metrics if metric.is_function]
            scored = {model.label: model for model in leaderboard.models}
            models = [
                _with_scores(scored[model.record.label], names)
                for model in leaderboard.board.models
            ]
            boards.append(replace(leaderboard.board, models=models))
        return Run(self.info, boards)


def _with_scores(scored: ScoredModel, metrics: list[str]) -> Model:
    own_scores = {
        name: [None if np.isnan(fold.value) else fold.value for fold in score.folds]
        for name, score in scored.scores.items()
        if (name in metrics or name.removeprefix(TRAIN) in metrics) and score.error is None
    }
    record = msgspec.structs.replace(scored.model.record, own_scores=own_scores)
    return replace(scored.model, record=record)


def analyse(run: Run) -> Analysis:
    """Score a run, and leave it as it is."""
    ranked = leaderboards(run.boards, run.info.control)
    overalls = across.overalls(ranked, run.info.published, run.info.control)
    return Analysis(run.info, ranked, overalls).with_info(
        format=blob.FORMAT,
        verdict="\n".join(verdict.of_run(ranked, overalls)),
        findings=[finding for leaderboard in ranked for finding in findings.of_board(leaderboard)],
        standings=[leaderboard.standing() for leaderboard in ranked],
        data={board.record.dataset: board.record.data_hash for board in run.boards},
    )
