"""Gathering a sweep's jobs into boards, and naming each thing by what tells it from its like."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import msgspec

from runner.core import nested
from runner.core.errors import InputError
from runner.core.redaction import plain, redacted
from runner.metrics import registry
from runner.specs import (
    BoardSpec,
    CandidateSpec,
    DatasetSpec,
    MetricSpec,
    ModelSpec,
    Spec,
    SplitSpec,
)


@dataclass(frozen=True)
class Job:
    """One validated combination of a sweep's values."""

    datasets: list[DatasetSpec]
    models: list[tuple[ModelSpec, tuple[str, ...]]]
    split: SplitSpec
    split_chosen: bool
    seed: int
    metrics: list[MetricSpec]


@dataclass
class _Gathered:
    seeds: dict[int, None] = field(default_factory=dict)
    rows: dict[Hashable, None] = field(default_factory=dict)
    metrics: dict[Hashable, None] = field(default_factory=dict)


class _Variants:
    """The distinct specs of one kind, and the label of each."""

    def __init__(self) -> None:
        self.specs: dict[Hashable, Any] = {}
        self._names: dict[str, list[Hashable]] = defaultdict(list)
        self._always: dict[str, dict[str, None]] = defaultdict(dict)
        # A sweep's jobs share most specs. Holding each one keeps its id from being reused.
        self._seen: dict[int, tuple[Spec, int]] = {}
        self._numbers: dict[Hashable, int] = {}

    def add(self, name: str, spec: Spec, always: Sequence[str] = ()) -> Hashable:
        if id(spec) in self._seen:
            return self._seen[id(spec)][1]
        key = self._numbers.setdefault(identity(spec), len(self._numbers))
        self._seen[id(spec)] = spec, key
        if key not in self.specs:
            self.specs[key] = spec
            self._names[name].append(key)
        self._always[name].update(dict.fromkeys(always))
        return key

    def labels(self) -> dict[Hashable, tuple[str, dict[str, Any]]]:
        labels: dict[Hashable, tuple[str, dict[str, Any]]] = {}
        for name, keys in self._names.items():
            flat = [_flat(self.specs[key]) for key in keys]
            fields = self._always[name] | dict.fromkeys(
                parameter
                for parameter in {field: None for one in flat for field in one}
                if len({identity(one.get(parameter, "default")) for one in flat}) > 1
            )
            taken: dict[str, int] = defaultdict(int)
            for key, one in zip(keys, flat, strict=True):
                setting = {
                    parameter: _shown(one.get(parameter, "default"), parameter)
                    for parameter in fields
                }
                inside = ",".join(f"{parameter}={value}" for parameter, value in setting.items())
                label = f"{name}[{inside}]" if inside else name
                taken[label] += 1
                labels[key] = (label if taken[label] == 1 else f"{label}#{taken[label]}", setting)
        return labels


def gather(jobs: Sequence[Job]) -> tuple[BoardSpec, ...]:
    datasets, splits, models, metrics = _Variants(), _Variants(), _Variants(), _Variants()
    boards: dict[tuple[Hashable, Hashable], _Gathered] = defaultdict(_Gathered)
    for job in jobs:
        rows = [models.add(spec.name, spec, grid) for spec, grid in job.models]
        measures = [metrics.add(_metric_name(spec), _own_name(spec)) for spec in job.metrics]
        for dataset in job.datasets:
            has_own = (dataset.test_path or dataset.fold) and not job.split_chosen
            split = SplitSpec("given") if has_own else job.split
            board = boards[datasets.add(dataset.name, dataset), splits.add(split.kind, split)]
            board.seeds[job.seed] = None
            board.metrics.update(dict.fromkeys(measures))
            board.rows.update(dict.fromkeys(rows))
    dataset_labels, split_labels, row_labels = datasets.labels(), splits.labels(), models.labels()
    named = {
        key: spec if label == _metric_name(spec) else msgspec.structs.replace(spec, label=label)
        for key, (label, _) in metrics.labels().items()
        for spec in [metrics.specs[key]]
    }
    imported: dict[Hashable, list[ModelSpec]] = defaultdict(list)
    for (variant, _), board in boards.items():
        imported[variant] += [spec for row in board.rows if (spec := models.specs[row]).column]
    if not boards:
        raise InputError(
            "No dataset was chosen. Type data=FILE target=COLUMN for a file of your own, or "
            "+experiment=pima for an example; `list` shows what there is."
        )
    return tuple(
        BoardSpec(
            dataset_label=dataset_labels[dataset][0],
            split_label=split_labels[split][0],
            dataset=_with_imports(datasets.specs[dataset], imported[dataset]),
            split=splits.specs[split],
            seeds=tuple(board.seeds),
            candidates=tuple(
                CandidateSpec(row_labels[row][0], models.specs[row], row_labels[row][1])
                for row in board.rows
            ),
            metrics=tuple(named[key] for key in board.metrics),
        )
        for (dataset, split), board in boards.items()
    )


def _with_imports(dataset: DatasetSpec, imported: list[ModelSpec]) -> DatasetSpec:
    """A column of predictions, or one that matches them to rows, is no feature of any model."""
    if not imported:
        return dataset
    own = (name for model in imported if not model.predictions for name in model.columns)
    matched = (model.match for model in imported if model.match)
    return msgspec.structs.replace(
        dataset, predicted=tuple(dict.fromkeys(own)), matched=tuple(dict.fromkeys(matched))
    )


def _own_name(spec: MetricSpec) -> MetricSpec:
    name = spec.name if spec.function is not None else registry.canonical(spec.name)
    return spec if name == spec.name else msgspec.structs.replace(spec, name=name)


def _metric_name(spec: MetricSpec) -> str:
    return spec.label or _own_name(spec).name


def identity(value: Any) -> Hashable:
    if isinstance(value, Spec):
        return identity(msgspec.structs.astuple(value))
    if isinstance(value, dict):
        return frozenset((key, identity(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(identity, value))
    return repr(value) if isinstance(value, str | int | float | None) else id(value)


def _flat(spec: Spec) -> dict[str, Any]:
    """A spec's values, under the names that labels show."""

    def children(path: nested.KeyPath, value: Any) -> dict[Any, Any] | None:
        if isinstance(value, Spec):
            return msgspec.structs.asdict(value)
        if path == ("preprocess",) and (
            len(value) > 1 or any(isinstance(step, dict) for step in value)
        ):
            return dict(enumerate(value))
        return value if isinstance(value, dict) else None

    flat = {}
    for path, value in nested.leaves(spec, children):
        shown = path[1:] if path[0] in ("params", "options") else path
        flat[".".join(map(str, shown))] = (
            next(iter(value), "none") if path == ("preprocess",) else value
        )
    return {name: value for name, value in flat.items() if name not in ("description", "title")}


def _shown(value: Any, key: str) -> Any:
    if isinstance(value, list | tuple):
        return "[" + ",".join(str(_shown(item, key)) for item in value) + "]"
    if isinstance(value, bool | None):
        return {True: "true", False: "false", None: "null"}[value]
    if isinstance(value, str):
        path = PurePath(value)
        return plain("/".join(path.parts[-2:]) if path.is_absolute() else value, key)
    if isinstance(value, int | float):
        # A range's steps leave such tails as 0.48000000000000004.
        value = float(f"{value:.12g}") if isinstance(value, float) else value
        return value if abs(value) < math.inf else str(value)
    # A function's own text holds its address, which would rename the row in every run.
    return getattr(value, "__name__", None) or redacted(" ".join(str(value).split()))
