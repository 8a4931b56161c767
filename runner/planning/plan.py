"""The plan: data, folds and a key for every fit, all checked before the first one runs."""

import dataclasses
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import psutil

from runner.core.errors import InputError, listed
from runner.core.fold import Fold
from runner.core.keys import digest
from runner.data import folds as fold_checks
from runner.data import roles
from runner.data.roles import LoadedDataset
from runner.metrics import registry
from runner.models import sharing
from runner.models.fingerprint import Fingerprints
from runner.models.fit_spec import FitSpec, fit_spec_for
from runner.models.preprocess import encoded_width
from runner.planning import tasks
from runner.planning.preflight import Preflight
from runner.planning.tasks import Batch, Task, Work
from runner.specs import MAX_FITS, BoardSpec, CandidateSpec, Experiment, MetricSpec
from runner.store.store import Store


@dataclass(frozen=True)
class Candidate:
    spec: CandidateSpec
    fit_spec: FitSpec
    keys: list[str]


@dataclass(frozen=True)
class PlannedBoard:
    spec: BoardSpec
    loaded: LoadedDataset
    folds: list[Fold]
    metrics: list[MetricSpec]
    rows: list[Candidate]
    notes: list[str]


class Plan:
    def __init__(self, experiment: Experiment, store: Store, preflight: Preflight) -> None:
        self.experiment = experiment
        self.fingerprints = Fingerprints()
        self._preflight = preflight
        loaded: dict[str, LoadedDataset] = {}
        for spec in experiment.boards:
            if spec.dataset_label not in loaded:
                loaded[spec.dataset_label] = roles.load(spec.dataset, store.downloads)
        drafts = [_draft(spec, loaded[spec.dataset_label]) for spec in experiment.boards]
        _refuse_too_many_fits(drafts)
        self.boards = [self._complete(draft) for draft in drafts if draft.rows]
        self.notes = [*experiment.notes, *(_no_model(draft) for draft in drafts if not draft.rows)]
        if not self.boards:
            raise InputError(self.notes[-1])

    @property
    def keys(self) -> list[str]:
        """One for each model and fold. Equal work has equal keys."""
        return [key for board in self.boards for row in board.rows for key in row.keys]

    def _complete(self, draft: PlannedBoard) -> PlannedBoard:
        spec, dataset = draft.spec, draft.loaded.dataset
        self._preflight.expect(tasks.modules([row.fit_spec for row in draft.rows]))
        folds: list[Fold] = []
        try:
            for seed in spec.seeds:
                first = folds[-1].repeat + 1 if folds else 0
                drawn = self._preflight.folds(spec.split, seed, dataset)
                folds += [dataclasses.replace(each, repeat=first + each.repeat) for each in drawn]
            fold_checks.check(folds, dataset, spec.split, draft.loaded.lines)
        except InputError as error:
            raise InputError(f"datasets.{spec.dataset.name}: {error}") from None
        fold_keys = [digest(fold.digest, fold.seed) for fold in folds]
        rows = []
        for row in draft.rows:
            model = digest(dataset.digest, self.fingerprints.of(row.fit_spec))
            rows.append(dataclasses.replace(row, keys=[f"{model}/{each}" for each in fold_keys]))
        return dataclasses.replace(draft, folds=folds, rows=rows)

    def work(self, have: Container[str]) -> Work:
        """The fits that are still needed, each once, after checking their estimators."""
        batches: dict[str, Batch] = {}
        datasets = {}
        planned: set[str] = set()
        for board in self.boards:
            dataset = board.loaded.dataset
            rows = [row for row in board.rows if not all(key in have for key in row.keys)]
            fit_specs = [row.fit_spec for row in rows]
            # A threshold needs no new fit, so a stored model can be given one that it cannot take.
            cut = [row.fit_spec for row in board.rows if row.fit_spec.threshold is not None]
            if fit_specs or cut:
                self._preflight.check([*fit_specs, *cut], dataset.target)
            if not rows:
                continue
            self._preflight.check_inner_folds(fit_specs, dataset, board.folds)
            datasets[dataset.digest] = dataset
            for family in self._families(rows):
                fit_spec = family[0].fit_spec
                steps = digest(self.fingerprints.describe(fit_spec.preprocess), fit_spec.bare)
                estimate = tasks.estimate(fit_spec, dataset.cells)
                for at, fold in enumerate(board.folds):
                    needed = {
                        r.keys[at]: r.fit_spec
                        for r in family
                        if r.keys[at] not in have and r.keys[at] not in planned
                    }
                    if not needed:
                        continue
                    planned.update(needed)
                    name = f"{dataset.digest}/{fold.digest}/{fold.seed}/{steps}"
                    if name not in batches:
                        batches[name] = Batch(
                            dataset.digest, fold, name, [], self.experiment.settings.train_scores
                        )
                    batches[name].tasks.append(
                        Task(tuple(needed.values()), tuple(needed), estimate)
                    )
        modules = self.fingerprints.code.modules
        return Work(datasets, list(batches.values()), self.experiment.import_paths, modules)

    def _families(self, rows: list[Candidate]) -> list[list[Candidate]]:
        def identify(at: int, rest: dict[str, Any]) -> str:
            fit_spec = rows[at].fit_spec
            estimator = fit_spec.estimator
            if not isinstance(estimator, str | type):
                size = sharing.size_parameter(estimator)
                rest = {
                    k: v for k, v in estimator.get_params(deep=False).items() if k != size
                } | rest
                estimator = type(estimator)
            return self.fingerprints.of(
                msgspec.structs.replace(fit_spec, estimator=estimator, params=rest)
            )

        members = [
            (None if row.fit_spec.tuning else row.fit_spec.estimator, row.fit_spec.params)
            for row in rows
        ]
        return [[rows[at] for at in family] for family in sharing.families(members, identify)]


def _draft(spec: BoardSpec, loaded: LoadedDataset) -> PlannedBoard:
    """All that can be settled without folds."""
    dataset, key = loaded.dataset, f"datasets.{spec.dataset.name}"
    target = dataset.target
    metrics = registry.suited(spec.metrics, target)
    unsuited = [m.name for m in spec.metrics if not registry.suited([m], target)]
    kind = f"{len(target.classes)} classes" if target.classes else "regression"
    if not metrics:
        fitting = listed([each.name for each in registry.defaults(target)], 3)
        raise InputError(
            f"metrics: none of {listed(unsuited)} suits {spec.dataset_label} ({kind}). "
            f"Try {fitting}."
        )
    for metric in metrics:
        registry.check(metric, target)
    rows = []
    absent: dict[str, None] = {}
    for row in spec.rows:
        if fit_spec := fit_spec_for(row.model, target, metrics, spec.split):
            rows.append(Candidate(row, fit_spec, []))
        else:
            absent[row.model.name] = None
    size, memory = (
        len(target.y) * encoded_width(dataset.features) * 8,
        psutil.virtual_memory().total,
    )
    if size > memory / 3 and any("standard" in row.fit_spec.preprocess[:1] for row in rows):
        raise InputError(
            f"{key}: encoded, the table takes {size / 1e9:.1f} GB, and the limit is a third of "
            f"this machine's {memory / 1e9:.0f} GB. Drop columns of many levels, or sample rows."
        )
    reasons: list[tuple[Any, str]] = [
        (absent, f"Left out, with no estimator for {target.task}: {listed(absent)}."),
        (unsuited, f"Not scored, as they do not suit {kind}: {listed(unsuited)}."),
        (
            target.positive is None and any(row.spec.model.threshold is not None for row in rows),
            "A threshold applies only to two classes, so none is used here.",
        ),
        (dataset.times is not None and spec.split.repeats > 1, "A split by time has no repeats."),
        (
            dataset.times is None and spec.split.gap,
            "split.gap applies only to a dataset with `time`.",
        ),
        (
            dataset.given is not None and spec.split.kind != "given",
            "The dataset's own folds are not used: split=given would use them.",
        ),
    ]
    return PlannedBoard(spec, loaded, [], metrics, rows, [text for holds, text in reasons if holds])


def _no_model(draft: PlannedBoard) -> str:
    task = draft.loaded.dataset.target.task
    return f"No chosen model has an estimator for {task}, which {draft.spec.dataset_label} needs."


def _refuse_too_many_fits(drafts: Sequence[PlannedBoard]) -> None:
    total = 0
    for draft in drafts:
        split, given = draft.spec.split, draft.loaded.dataset.given
        folds = split.repeats * (split.folds if split.kind == "kfold" else 1)
        if split.kind == "given" and given is not None:
            folds = int(given.max()) + 1
        total += folds * len(draft.spec.seeds) * sum(row.fit_spec.fits for row in draft.rows)
    if total > MAX_FITS:
        raise InputError(
            f"The plan has {total:,} fits, and the limit is {MAX_FITS:,}. Check split.repeats and "
            "the size of each grid, tune and sweep."
        )
