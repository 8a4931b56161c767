"""The units of work: a task is one fit, and a batch is tasks that share a prepared fold."""

from collections.abc import Callable
from dataclasses import dataclass, field

from runner.core.fit import Failure
from runner.core.fold import Fold
from runner.core.imports import Modules
from runner.data.table import Dataset
from runner.models.fit_spec import FitSpec
from runner.models.sharing import size_of, sklearn_name

# Seconds a fit, and seconds a million cells, for 100 trees where there are trees. They only set
# the order until a first fit has been timed.
_ROUGH_COST = {
    "RandomForest": (0.1, 10),
    "ExtraTrees": (0.08, 5),
    "GradientBoosting": (0.08, 12),
    "HistGradient": (0.05, 0.8),
    "MLP": (0.5, 30),
    "SV": (0.01, 50),
    "KNeighbors": (0.003, 2),
    "DecisionTree": (0.002, 0.5),
    "Dummy": (0.001, 0),
}
_LIBRARY_COST, _UNKNOWN_COST = (0.003, 0.1), (0.02, 2)

FitResult = bytes | Failure
Receiver = Callable[[str, FitResult], None]


@dataclass(frozen=True)
class Task:
    """One fit, which serves several fit specs if the first is a larger version of the others."""

    fit_specs: tuple[FitSpec, ...]
    keys: tuple[str, ...]
    estimate: float

    @property
    def kind(self) -> str:
        """Equal for the same model on the other folds of the same data."""
        return self.keys[0].partition("/")[0]


@dataclass
class Batch:
    dataset: str
    fold: Fold
    preparation: str
    """Equal for batches that need the same preprocessing of the same fold."""
    tasks: list[Task]
    train_scores: bool


@dataclass
class Work:
    datasets: dict[str, Dataset]
    batches: list[Batch]
    import_paths: tuple[str, ...]
    modules: Modules = field(default_factory=dict)
    """The user's code as it was when the keys were made."""

    @property
    def task_count(self) -> int:
        return sum(len(batch.tasks) for batch in self.batches)


def estimate(fit_spec: FitSpec, cells: int) -> float:
    name = sklearn_name(fit_spec.estimator)
    costs = [cost for prefix, cost in _ROUGH_COST.items() if name.startswith(prefix)]
    fixed, growing = costs[0] if costs else _LIBRARY_COST if name else _UNKNOWN_COST
    size = size_of(fit_spec.estimator, fit_spec.params) or 100
    return (fixed + growing * cells / 1e6) * size / 100 * fit_spec.fits


def modules(fit_specs: list[FitSpec]) -> list[str]:
    """What the fork server may import for its workers: only scikit-learn is trusted not to harm it."""
    paths = [
        r.estimator if isinstance(r.estimator, str) else type(r.estimator).__module__ + "."
        for r in fit_specs
    ]
    names = {path.rpartition(".")[0] for path in paths if path.startswith("sklearn.")}
    frames = ["pandas"] if any(r.preprocess[:1] != ("standard",) for r in fit_specs) else []
    return [*frames, "runner.execution.fitting", *sorted(names)]
