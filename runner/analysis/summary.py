"""All that is derived from a run's predictions."""

from dataclasses import dataclass

from runner.analysis import across, findings, verdict
from runner.analysis.across import Overall
from runner.analysis.leaderboard import Leaderboard, leaderboards
from runner.store.record import Run

FIT_FAILED, GATE_FAILED = 3, 4


@dataclass
class Analysis:
    run: Run
    boards: list[Leaderboard]
    overalls: list[Overall]

    @property
    def status(self) -> int:
        if any(gate.status == "failed" for gate in self.run.info.gates):
            return GATE_FAILED
        scores = (
            s for board in self.boards for model in board.models for s in model.scores.values()
        )
        return FIT_FAILED if any(score.failed.any() for score in scores) else 0


def analyse(run: Run) -> Analysis:
    """Score the run, and enter the verdict, findings and standings in its record."""
    boards = leaderboards(run.boards)
    analysis, info = Analysis(run, boards, across.overalls(boards)), run.info
    info.verdict = "\n".join(verdict.of_run(boards, analysis.overalls))
    info.findings = [finding for board in boards for finding in findings.of_board(board)]
    info.standings = [board.standing() for board in boards]
    info.data = {board.record.dataset: board.record.data_hash for board in run.boards}
    return analysis
