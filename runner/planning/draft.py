"""What of a board can be settled before its folds are drawn: its metrics, and who takes part."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from runner.core import memory
from runner.core.errors import InputError, hint, listed
from runner.data import folds
from runner.data.layout import find_column
from runner.data.roles import LoadedDataset
from runner.data.table import Dataset
from runner.metrics import registry
from runner.models.fit_spec import FitSpec, fit_spec_for, is_the_baseline
from runner.models.preprocess import encoded_width
from runner.models.traits import is_baseline, traits_of
from runner.planning.tuning import Tuning, space_for, tuning_for
from runner.specs import (
    MAX_FITS,
    MAX_FOLDS,
    TUNED,
    BoardSpec,
    CandidateSpec,
    MetricSpec,
    ModelSpec,
)


class Entrant(NamedTuple):
    """A candidate that suits its dataset, before there are folds. An ensemble has no fit spec."""

    spec: CandidateSpec
    fit_spec: FitSpec | None
    tuning: Tuning | None


@dataclass(frozen=True)
class Draft:
    """All of a board that can be settled without folds."""

    spec: BoardSpec
    loaded: LoadedDataset
    metrics: list[MetricSpec]
    entrants: list[Entrant]
    notes: list[str]


def draft_of(spec: BoardSpec, loaded: LoadedDataset, sklearn_config: dict[str, Any]) -> Draft:
    dataset, metrics = loaded.dataset, _metrics(spec, loaded.dataset)
    entrants, left_out = [], dict[str, dict[str, None]]()
    for candidate in spec.candidates:
        model = candidate.model
        fit_spec = fit_spec_for(model, dataset.target, sklearn_config, _hidden(model, loaded))
        if fit_spec and dataset.inputs:
            _check_against_the_data(fit_spec, loaded, spec.dataset_label)
        if reason := _why_left_out(model, fit_spec, dataset):
            left_out.setdefault(reason, {})[model.name.removesuffix(TUNED)] = None
        elif space_for(model, dataset.target) or not model.name.endswith(TUNED):
            sharing = traits_of(fit_spec.estimator).sharing if fit_spec else None
            entrants.append(
                Entrant(
                    candidate,
                    fit_spec,
                    tuning_for(model, dataset.target, metrics, spec.split, sharing),
                )
            )
    fit_specs = [entrant.fit_spec for entrant in entrants if entrant.fit_spec]
    if any(fit_spec.uses_standard for fit_spec in fit_specs):
        _refuse_too_large(dataset, spec)
    notes = [f"Left out, {reason}: {listed(names)}." for reason, names in left_out.items()]
    models = [entrant.spec.model for entrant in entrants]
    return Draft(
        spec,
        loaded,
        metrics,
        entrants if fit_specs or any(model.column for model in models) else [],
        notes + _notes(spec, dataset, models),
    )


def _hidden(model: ModelSpec, loaded: LoadedDataset) -> tuple[str, ...]:
    """The columns that a model's own `drop` and `features` keep from it."""
    names = [name for name, _, _ in loaded.roles]
    dropped, wanted = (
        {find_column(name, names, f"models.{model.name}.{key}", loaded.source) for name in given}
        for key, given in (("drop", model.drop), ("features", model.features))
    )
    inputs = [column.name for column in loaded.dataset.inputs]
    if unused := wanted - set(inputs):
        raise InputError(
            f"models.{model.name}.features: {min(unused)!r} is no feature of the data."
        )
    return tuple(name for name in inputs if name in dropped or (wanted and name not in wanted))


def _check_against_the_data(fit_spec: FitSpec, loaded: LoadedDataset, dataset: str) -> None:
    key, y = f"models.{fit_spec.name}", loaded.dataset.target.y
    if not fit_spec.columns(loaded.dataset) and not is_baseline(fit_spec.estimator):
        raise InputError(f"{key}: no column of {dataset} is left for it as a feature.")
    if fit_spec.target_transform == "log" and y.min() < 0:
        raise InputError(
            f"{key}.target_transform: log needs a target of 0 or more, and row "
            f"{loaded.lines[y.argmin()]} of {dataset} has {y.min():g}."
        )


def members_of(ensemble: ModelSpec, draft: Draft) -> list[str]:
    """The labels of an ensemble's members. A model's name stands for all of its candidates."""
    key, fitted = (
        f"models.{ensemble.name}.members",
        [entrant for entrant in draft.entrants if entrant.fit_spec],
    )
    if isinstance(ensemble.members, tuple):
        known = {
            name
            for candidate in draft.spec.candidates
            for name in (candidate.label, candidate.model.name)
        }
        for name in ensemble.members:
            if name not in known:
                raise InputError(f"{key}: {name!r} is not in this run. {hint(name, sorted(known))}")
        labels = [
            spec.label
            for spec, _, _ in fitted
            if {spec.label, spec.model.name} & set(ensemble.members)
        ]
    else:
        labels = [
            spec.label for spec, fit_spec, _ in fitted if not is_the_baseline(spec.model, fit_spec)
        ]
    if not labels:
        raise InputError(f"{key}: no model of this run can be one on {draft.spec.dataset_label}.")
    return labels


def _why_left_out(model: ModelSpec, fit_spec: FitSpec | None, dataset: Dataset) -> str | None:
    if model.column:
        return None
    if not dataset.inputs and not is_the_baseline(model, fit_spec):
        return "as there is no feature"
    if fit_spec is None and model.members is None:
        return f"with no estimator for {dataset.target.task}"
    if model.max_rows and len(dataset.target.y) > model.max_rows:
        return f"as too slow on over {model.max_rows:,} rows (max_rows)"
    if model.max_columns and len(dataset.features) > model.max_columns:
        return f"as too slow on over {model.max_columns:,} columns (max_columns)"
    return None


def _task_of(dataset: Dataset) -> str:
    return f"{len(dataset.target.classes)} classes" if dataset.target.classes else "regression"


def _unsuited(spec: BoardSpec, dataset: Dataset) -> list[str]:
    return [metric.name for metric in spec.metrics if not registry.suited([metric], dataset.target)]


def _metrics(spec: BoardSpec, dataset: Dataset) -> list[MetricSpec]:
    metrics = registry.suited(spec.metrics, dataset.target)
    if not metrics:
        suitable = listed([metric.name for metric in registry.defaults(dataset.target)], 3)
        raise InputError(
            f"metrics: none of {listed(_unsuited(spec, dataset))} suits {spec.dataset_label} "
            f"({_task_of(dataset)}). Try {suitable}."
        )
    for metric in metrics:
        registry.check(metric, dataset.target)
    return metrics


def _notes(spec: BoardSpec, dataset: Dataset, models: list[ModelSpec]) -> list[str]:
    """What the experiment asks for, and this dataset has no use for."""
    target, notes = dataset.target, []
    if unsuited := _unsuited(spec, dataset):
        notes.append(f"Not scored, as they do not suit {_task_of(dataset)}: {listed(unsuited)}.")
    if target.positive is None and any(model.threshold is not None for model in models):
        notes.append("A threshold applies only to two classes, so none is used here.")
    if not target.classes and any(model.calibrate for model in models):
        notes.append("Calibration applies only to classes, so none is used here.")
    if dataset.times is not None and spec.split.repeats > 1:
        notes.append("A split by time has no repeats.")
    if any(metric.options.get("weights") for metric in spec.metrics) and len(target.classes) > 2:
        notes.append(f"Kappa's weights take the classes in the order {listed(target.classes, 20)}.")
    if caveat := folds.caveat(spec.split):
        notes.append(caveat)
    if dataset.times is None and spec.split.gap:
        notes.append("split.gap applies only to a dataset with `time`.")
    if dataset.given is not None and spec.split.kind != "given":
        notes.append("The dataset's own folds are not used: split=given would use them.")
    return notes


def why_empty(draft: Draft) -> str:
    task, name = draft.loaded.dataset.target.task, draft.spec.dataset_label
    if any(
        fit_spec_for(candidate.model, draft.loaded.dataset.target, {})
        for candidate in draft.spec.candidates
    ):
        return f"No chosen model is left for {name}. {' '.join(draft.notes)}"
    return f"No chosen model has an estimator for {task}, which {name} needs."


def _refuse_too_large(dataset: Dataset, spec: BoardSpec) -> None:
    size = len(dataset.target.y) * encoded_width(dataset.inputs) * 8
    if size > memory.largest_table():
        raise InputError(
            f"datasets.{spec.dataset.name}: encoded, the table takes {size / 1e9:.1f} GB, and "
            f"{memory.past_the_limit()}. Drop columns of many levels, or sample rows."
        )


def refuse_too_many_fits(drafts: Sequence[Draft]) -> None:
    total = 0
    for draft in drafts:
        split, given = draft.spec.split, draft.loaded.dataset.given
        count = split.repeats * (split.folds if split.kind == "kfold" else 1)
        if split.kind == "given" and given is not None:
            count = int(given.max()) + 1
        elif split.kind == "leave_one_out":
            target = draft.loaded.dataset.target
            count = len(target.y if target.groups is None else np.unique(target.groups))
        total += (
            min(count, MAX_FOLDS if split.kind == "leave_one_out" else count)
            * len(draft.spec.seeds)
            * sum(1 + (tuning.inner_fits() if tuning else 0) for _, _, tuning in draft.entrants)
        )
    if total > MAX_FITS:
        raise InputError(
            f"The plan has {total:,} fits, and the limit is {MAX_FITS:,}. Check split.repeats and "
            "the size of each grid, tune and sweep."
        )
