"""What an experiment asks for, as frozen values. docs/config.md describes every key."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Task = Literal["classification", "regression"]
Needs = Literal["labels", "scores", "probabilities", "numbers"]
Calibrating = Literal["isotonic", "sigmoid"]
Names = tuple[str, ...]
Count = Annotated[int, Meta(ge=1)]
Folds = Annotated[int, Meta(ge=2)]

# Two thousand hours of one-second fits. A larger plan is a slip in a range or a grid.
MAX_FITS = 5_000_000
MAX_CANDIDATES = 100_000
MAX_FOLDS = 20_000
HOW_TO_READ = ("columns", "header", "sheet", "sep", "decimal", "encoding", "missing", "dayfirst")
"""The keys of a dataset that say how its file is written."""
TUNED = "[tuned]"
"""Follows a model's name on the line that `tune=auto` adds."""


class Spec(Struct, frozen=True, omit_defaults=True):
    """A part of an experiment, validated and frozen."""


class BySpec(Spec, frozen=True):
    """A column within whose groups the models are scored."""

    column: str
    cuts: tuple[float, ...] = ()


class DatasetSpec(Spec, frozen=True):
    """Where a table comes from, how to read it, and the roles of its columns.

    Exported models hold one, pickled by position, so a new field goes at the end.
    """

    name: str
    path: str | None = None
    url: str | None = None
    sha256: str | None = None
    openml: Count | None = None
    loader: Any = None
    args: dict[str, Any] = {}
    frame: Any = None

    target: str | None = None
    task: Task | None = None
    positive: str | None = None
    drop: Names = ()
    categorical: Names = ()
    numeric: Names = ()
    dates: Names = ()
    identifiers: Names = ()
    group: str | None = None
    group_duplicates: bool = False
    time: str | None = None
    weight: str | None = None
    fold: str | None = None
    test_path: str | None = None

    columns: Names = ()
    header: Annotated[int, Meta(ge=0)] | None = None
    skip_rows: tuple[Count, ...] = ()
    sheet: str | None = None
    sep: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    missing: Names | None = None
    dayfirst: bool | None = None
    spelling: Literal["merge", "keep"] | None = None

    description: str = ""
    credit: str = ""
    notice: str = ""
    text: Names | None = None
    features: Names = ()
    date_parts: bool = True
    by: tuple[BySpec, ...] = ()
    predicted: Names | None = None
    """The columns that some model's predictions stand in; None if no model was made elsewhere."""
    matched: Names = ()
    """The columns by which some model's predictions are matched to the rows."""
    title: str | None = None


class SplitSpec(Spec, frozen=True):
    """How rows are divided into training and test rows."""

    kind: Literal["kfold", "holdout", "given", "leave_one_out", "splitter"]
    folds: Folds = 10
    repeats: Count = 1
    test_size: Count | Annotated[float, Meta(gt=0, lt=1)] = 0.33
    stratify: bool = True
    gap: Annotated[int, Meta(ge=0)] = 0
    shuffle: bool = True
    splitter: Any = None
    """A scikit-learn splitter, its `_target_` mapping, or `IndexPairs`."""


class MetricSpec(Spec, frozen=True):
    """A metric by its name or function, with its options."""

    name: str
    label: str | None = None
    function: Any = None
    needs: Needs | Literal["predictions"] | None = None
    """`predictions` are labels or numbers, as the dataset has it."""
    better: Literal["higher", "lower"] | None = None
    options: dict[str, Any] = {}


class SearchSpec(Spec, frozen=True):
    """How a model's `tune` is searched."""

    method: Literal["grid", "random", "race"] | None = None
    trials: Count = 20
    folds: Folds = 5
    metric: MetricSpec | None = None
    max_rows: Count = 20_000
    """The most rows that a race's inner fit is trained on."""


class ModelSpec(Spec, frozen=True):
    """A model's keys. A `grid` has been expanded into several of these."""

    name: str
    classifier: Any = None
    regressor: Any = None
    params: dict[str, Any] = {}
    preprocess: tuple[Any, ...] = ("standard",)
    tune: dict[str, Any] = {}
    search: SearchSpec = SearchSpec()
    threshold: float | Literal["tune"] | None = None
    description: str = ""
    calibrate: Calibrating | None = None
    members: Names | Literal["all"] | None = None
    """Set for an ensemble, which has no estimator of its own."""
    target_transform: Literal["standard", "log"] | None = None
    drop: Names = ()
    features: Names = ()
    max_rows: Count | None = None
    max_columns: Count | None = None
    """It is left out of a larger dataset, where it would take too long."""
    title: str | None = None
    column: Names | dict[str, str] | None = None
    """Set for predictions that were made elsewhere: their columns, perhaps by class."""
    predictions: str | None = None
    """The file that holds them, if it is not the dataset's own."""
    match: str | None = None

    @property
    def columns(self) -> Names:
        return tuple(self.column.values()) if isinstance(self.column, dict) else self.column or ()


class GateSpec(Spec, frozen=True):
    """A limit that a run's score must keep, or a finding that it must not have."""

    metric: str = ""
    finding: str | None = None
    min: float | None = None
    max: float | None = None
    max_drop: Annotated[float, Meta(ge=0)] | None = None
    dataset: str | None = None
    model: str | None = None


class ExecutorSpec(Spec, frozen=True):
    """Where fits run."""

    kind: Literal["local", "dask"] = "local"
    address: str | None = None
    wait: Annotated[float, Meta(gt=0)] = 30


class Settings(Spec, frozen=True):
    """The keys that hold for a whole run, and so cannot be swept."""

    name: str
    store: str
    jobs: Count | None = None
    timeout: Annotated[float, Meta(gt=0)] | None = None
    memory: Count | None = None
    output: str | None = None
    refit: bool = False
    train_scores: bool = False
    race: bool = False
    explain: bool | Names = False
    against: str | None = None
    gates: tuple[GateSpec, ...] = ()
    accept: bool = False
    control: str | None = None
    skip_bad_data: bool = False
    templates: str | None = None
    executor: ExecutorSpec = ExecutorSpec()
    description: str = ""


class CandidateSpec(Spec, frozen=True):
    """One model with one setting: a line of a leaderboard."""

    label: str
    model: ModelSpec
    setting: dict[str, Any]
    """What tells it from the others of its model."""


class BoardSpec(Spec, frozen=True):
    """Candidates that are scored on the same folds of one dataset, and so may be ranked."""

    dataset_label: str
    split_label: str
    dataset: DatasetSpec
    split: SplitSpec
    seeds: tuple[int, ...]
    candidates: tuple[CandidateSpec, ...]
    metrics: tuple[MetricSpec, ...]


class Experiment(Spec, frozen=True):
    """All that one run asks for."""

    settings: Settings
    boards: tuple[BoardSpec, ...]
    config: dict[str, Any]
    command: str
    import_paths: Names
    launcher: dict[str, Any] | None = None
    notes: Names = ()
    from_environment: dict[str, str] = {}
    """The values that the config took from the environment, each with its interpolation."""
    sklearn_config: dict[str, Any] = {}
    """What the caller has changed with `sklearn.set_config`."""
    from_python: bool = False
    """The caller is a script or notebook, which may have changed its modules' globals."""
