"""What `runner.run` returns."""

import html
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import pandas as pd

from runner.analysis import verdict
from runner.api.fork_servers import idle_fork_servers
from runner.report import records
from runner.specs import Experiment
from runner.store.record import Finding, GateResult, Run
from runner.workflow import export, refitting
from runner.workflow.publish import Published

if TYPE_CHECKING:
    from runner.models.refit import Refitted

_FRACTIONS = (
    *("mean", "std", "low", "high", "p_vs_best", "corrected", "value"),
    *("fit_seconds", "predict_seconds", "gap", "gap_low", "gap_high"),
)
_TYPES = dict.fromkeys(_FRACTIONS, "float64") | {"rank": "Int64", "fold": "Int64"}


class Result:
    """A finished run. Its tables have the columns of the CSV files in `folder`."""

    def __init__(self, published: Published, experiment: Experiment) -> None:
        self._analysis, self._view, self._experiment = (
            published.analysis,
            published.view,
            experiment,
        )
        self.folder: Path = published.folder
        """The run's folder."""
        self.report: Path = published.folder / "leaderboard.html"
        """The HTML report."""
        self.status: int = published.analysis.status
        """The command line's exit status: 0, 3 if a fit failed, or 4 if a gate did."""
        self.fits: dict[str, int] = msgspec.structs.asdict(published.view.info.fits)
        """How many model-folds were done, reused and failed."""

    def _table(self, name: str) -> pd.DataFrame:
        header, rows_of = records.TABLES[name]
        frame = pd.DataFrame(rows_of(self._analysis), columns=list(header))
        return frame.astype({column: _TYPES[column] for column in header if column in _TYPES})

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """A row for each model and metric: its mean, interval, rank, p-value and gap."""
        return self._table("leaderboard")

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each model, fold and metric."""
        return self._table("scores")

    @cached_property
    def times(self) -> pd.DataFrame:
        """The seconds that each model took to fit and to predict each fold."""
        return self._table("times")

    @cached_property
    def subgroups(self) -> pd.DataFrame:
        """With `by`: a row for each model, group and metric."""
        return self._table("subgroups")

    @cached_property
    def importance(self) -> pd.DataFrame:
        """With `explain`: by how much the ranking metric worsens when each column is shuffled."""
        return self._table("importance")

    @cached_property
    def learning_curve(self) -> pd.DataFrame:
        """With `explain`: the ranking metric by the number of training rows."""
        return self._table("learning_curve")

    @cached_property
    def weak_spots(self) -> pd.DataFrame:
        """With `explain`: the groups of rows on which a model clearly errs more."""
        return self._table("weak_spots")

    @cached_property
    def worst_rows(self) -> pd.DataFrame:
        """With `explain`: the rows with the largest errors."""
        return self._table("worst_rows")

    @cached_property
    def overall(self) -> pd.DataFrame:
        """With several datasets: each model's mean rank, win rate and gap to the best."""
        return self._table("overall")

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Every pair of models that was tested, within and across datasets."""
        return self._table("pairs")

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Out-of-fold predictions. `row` is the position in your table, as for `iloc`."""
        boards = self._analysis.boards
        frames = [records.predictions(board, model) for board in boards for model in board.models]
        names = records.prediction_columns(boards)
        return pd.concat(frames, ignore_index=True).reindex(columns=names)

    @cached_property
    def verdict(self) -> pd.DataFrame:
        """A row for each dataset: its leader, whether that beats the baseline, and the sentence."""
        rows = [
            {
                "dataset": leaderboard.board.record.dataset,
                "split": leaderboard.board.record.split,
                "metric": leaderboard.metric.name,
                "leader": leaderboard.leader.label if leaderboard.leader else None,
                "score": leaderboard.mean(leaderboard.leader) if leaderboard.leader else None,
                "not_told_apart": [
                    m.label for m in leaderboard.ranked if leaderboard.is_behind(m) is False
                ],
                "beats_baseline": leaderboard.beats_baseline,
                "text": verdict.of_board(leaderboard),
            }
            for leaderboard in self._analysis.leaderboards
        ]
        return pd.DataFrame(rows)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """A row for each reason to distrust the scores, with advice."""
        rows = map(msgspec.structs.astuple, self._view.findings)
        return pd.DataFrame(rows, columns=Finding.__struct_fields__)

    @cached_property
    def failures(self) -> pd.DataFrame:
        """A row for each distinct error, with its traceback."""
        rows = [(f.message, f.count, f.where, f.traceback) for f in self._view.failures]
        return pd.DataFrame(rows, columns=["message", "folds", "models", "traceback"])

    @cached_property
    def gates(self) -> pd.DataFrame:
        """A row for each limit that was checked: passed, failed or skipped."""
        rows = map(msgspec.structs.astuple, self._analysis.info.gates)
        return pd.DataFrame(rows, columns=GateResult.__struct_fields__)

    # Quoted, so that `inspect.signature` works without scikit-learn having been imported.
    def refit(self, model: str | None = None, dataset: str | None = None) -> "Refitted":  # noqa: UP037
        """A model, by default the leader, fitted on all rows and ready to predict."""
        run = Run(self._analysis.info, self._analysis.boards)
        board, chosen = export.model_named(run, model, dataset)
        with idle_fork_servers.lent() as fork_servers:
            experiment = refitting.narrowed(self._experiment, board, chosen)
            return refitting.refit(experiment, board, chosen, fork_servers.fits)

    def __repr__(self) -> str:
        faults = [f"Failed: {failure.where}: {failure.message}" for failure in self._view.failures]
        findings = [f"[{finding.code}] {finding.text}" for finding in self._view.findings]
        gates = [f"Gate {gate.status}: {gate.text}" for gate in self._view.gates]
        view = self._view.comparison
        against = [f"Against {view.old}: {view.scores_verdict}"] if view else []
        return "\n".join(
            [
                *self._view.verdicts,
                *self._view.notices,
                *findings,
                *faults,
                *against,
                *gates,
                f"Report: {self.report}",
            ]
        )

    def _repr_html_(self) -> str:
        """The report itself, in a frame, so that its styles and the notebook's stay apart."""
        page = html.escape(self.report.read_text("utf-8"))
        lines = "".join(f"<p>{html.escape(line)}</p>" for line in repr(self).splitlines())
        style = "width:100%;height:42rem;border:0;resize:vertical"
        frame = f'title="Foldboard report" sandbox="allow-scripts" style="{style}"'
        return f'{lines}<iframe {frame} srcdoc="{page}"></iframe>'
