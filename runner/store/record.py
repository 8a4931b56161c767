"""What a run's folder records. A change here needs a new format version and a migration."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct

from runner.core.arrays import Array
from runner.core.column_summary import ColumnSummary
from runner.core.fit import Entry, FitResult
from runner.core.fold import Fold
from runner.core.grouping import Grouping
from runner.core.keys import digest
from runner.core.redaction import Unrecorded, plain
from runner.core.target import Target
from runner.specs import MetricSpec
from runner.store import blob
from runner.store.explanation import Explanation


class ModelRecord(Struct):
    """One candidate of a board: what it is, and the keys of its fits, one for each fold."""

    label: str
    name: str
    setting: dict[str, Any]
    spec: dict[str, Any]
    keys: list[str]
    threshold: float | None = None
    baseline: bool = False
    own_scores: dict[str, list[float | None]] = {}
    """Scores by the user's own functions, for when those can no longer be imported."""
    tuned_on: list[dict[str, Any]] = []
    """The metrics that tuning went by, since `report` may change those of the board."""
    unrecorded: list[Unrecorded] = []
    """What it needs to be fitted again, and a run does not record."""
    own_code: dict[str, str] | None = None
    """The hash of each of the user's files that it rests on; None where that is not known."""
    members: list[str] = []
    """The labels of an ensemble's members."""
    made_elsewhere: str = ""
    """Where its predictions came from, if it was not fitted on the board's folds."""
    explanation: Explanation | None = None


class BoardRecord(Struct):
    """The dataset and the split of one board."""

    dataset: str
    split: str
    spec: dict[str, Any]
    split_spec: dict[str, Any]
    split_text: str
    source: str
    data_hash: str
    roles: list[tuple[str, str, str]]
    notes: list[str]
    left_out: int
    by_time: bool
    giveaways: list[tuple[str, float]]
    duplicate_share: float
    crossing_groups: float
    table_hash: str
    """Of the cells as read, whichever columns are used."""
    metric_code: dict[str, str]
    """A hash of the code of each of the user's own metrics."""
    columns: list[ColumnSummary] = []
    untestable: str = ""
    """Why no test of a difference applies to its folds."""


class Finding(Struct):
    """A reason to distrust a leaderboard, with what to do about it."""

    code: str
    dataset: str
    text: str
    advice: str


class Standing(Struct):
    """A board's outcome in brief, which is all that gates and history need of earlier runs."""

    dataset: str
    split: str
    data_hash: str
    folds_hash: str
    metric: str
    higher: bool
    leader: str | None
    scores: dict[str, dict[str, float]]
    ranks: dict[str, int]
    table_hash: str
    positive: int | None
    definitions: dict[str, str]
    errors: dict[str, dict[str, float]] = {}
    """The standard error of each of `scores` that has one."""
    higher_is_better: dict[str, bool] = {}
    failed: list[str] = []


class GateResult(Struct):
    """Whether a run kept one of its limits."""

    status: Literal["passed", "failed", "skipped"]
    text: str
    kind: Literal["min", "max", "max_drop", "finding"] | None = None
    metric: str | None = None
    model: str | None = None
    dataset: str | None = None
    value: float | None = None
    limit: float | None = None
    reference: str | None = None
    """The folder of the run that a drop is measured from."""
    reference_value: float | None = None
    finding: str | None = None


class Change(Struct):
    """One model's score on one metric, in two runs."""

    dataset: str
    model: str
    metric: str
    old: float
    new: float
    direction: Literal["better", "worse", "same"]
    p: float | None
    paired: bool
    ranking: bool


class Comparison(Struct):
    """What changed from one run to another."""

    old: str
    new: str
    changes: list[Change]
    differences: list[str]
    lost: list[str]
    """The models that had a ranking score, and now have none."""
    leaders: list[str] = []
    """A sentence for each dataset whose leader changed."""
    suspects: list[Finding] = []
    """How the columns changed, the most suspect first."""
    failed_gates: list[str] = []
    """Those of the new run."""
    old_folder: str = ""
    """The old run's, from the new run's."""


class PublishedScore(Struct):
    """A score that others reported, with no predictions behind it."""

    dataset: str
    model: str
    metric: str
    value: float
    higher: bool
    source: str


class Fits(Struct):
    """How many of a run's model-folds were fitted, taken from the store, or failed."""

    done: int = 0
    reused: int = 0
    failed: int = 0


class RunInfo(Struct, kw_only=True):
    """run.json."""

    format: int = blob.FORMAT
    id: str
    name: str
    created: str
    command: str
    description: str = ""
    status: int = 0
    verdict: str = ""
    fits: Fits
    findings: list[Finding] = []
    gates: list[GateResult] = []
    notes: list[str] = []
    data: dict[str, str] = {}
    versions: dict[str, str]
    config: dict[str, Any]
    import_paths: list[str]
    standings: list[Standing] = []
    comparison: Comparison | None = None
    accepted: bool = False
    """Later drops are measured from this run, and from none before it."""
    unread: dict[str, str] = {}
    """The datasets that were skipped, each with its error."""
    published: list[PublishedScore] = []
    control: str | None = None
    """The model that each other one is tested against, if one was named beforehand."""
    derived: bool = False
    """Made by `report` from other runs, and so no point in an experiment's history."""
    files: list[str] = []
    """The report's files, so that writing over the run leaves no stale one."""


@dataclass
class Model:
    """A candidate's record, and its result on each fold."""

    record: ModelRecord
    entries: Callable[[], list[Entry]]
    """One for each fold. Read on demand, so that one model at a time is in memory."""

    def fits(self) -> list[FitResult]:
        return [
            blob.unpack_fit(key, entry) if isinstance(entry, bytes) else entry
            for key, entry in zip(self.record.keys, self.entries(), strict=True)
        ]


@dataclass
class Board:
    """Models that were tested on the same folds of one dataset, and so may be ranked."""

    record: BoardRecord
    target: Target
    folds: list[Fold]
    rows: Array
    lines: Array
    metrics: list[MetricSpec]
    models: list[Model]
    train_scores: bool
    times: Array | None = None
    """Each row's place in the order of time, if the dataset has one."""
    row_ids: Array | None = None
    """A hash of each row's identifier, by which another run's rows can be matched."""
    groupings: Sequence[Grouping] = ()
    """One for each column of `by`."""

    def definition(self, spec: MetricSpec) -> str:
        """Equal for two metrics of one name just when they give the same scores."""
        code = self.record.metric_code.get(spec.label or spec.name) if spec.function else None
        settings = plain([spec.function, spec.needs, spec.better, spec.options])
        return digest(msgspec.json.encode(settings, order="sorted"), code)

    @cached_property
    def tested(self) -> Array:
        """The rows that some fold tests, in order."""
        return np.flatnonzero(np.bincount(np.concatenate([fold.test for fold in self.folds])))

    @cached_property
    def folds_hash(self) -> str:
        """Equal for two boards just when they test the same truths in the same folds."""
        target, folds = self.target, [fold.digest for fold in self.folds]
        return digest(
            target.y, target.classes, target.positive, target.weights, target.groups, folds
        )


@dataclass
class Run:
    """All that a run's folder records."""

    info: RunInfo
    boards: list[Board]
