"""The plan: data, folds and a key for every result, all checked before the first fit."""

import dataclasses
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cached_property

from runner.core import memory
from runner.core.errors import InputError, listed
from runner.core.fold import Fold
from runner.data import folds as fold_checks
from runner.data.roles import LoadedDataset
from runner.data.table import Dataset
from runner.metrics import registry
from runner.models.fingerprint import Fingerprints
from runner.models.fit_spec import FitSpec, fit_spec_for
from runner.models.preprocess import encoded_width
from runner.models.traits import traits_of
from runner.planning.candidate import Candidate
from runner.planning.keying import Keying
from runner.planning.preflight import Preflight
from runner.planning.requests import Strategy
from runner.planning.strategies.plain import EveryCandidate
from runner.planning.strategies.search import SearchSpace
from runner.planning.tuning import tuning_for
from runner.specs import MAX_FITS, BoardSpec, CandidateSpec, DatasetSpec, Experiment, MetricSpec


@dataclass(frozen=True)
class PlannedBoard:
    """The candidates that are to be tested on the same folds of one dataset."""

    spec: BoardSpec
    loaded: LoadedDataset
    folds: list[Fold]
    metrics: list[MetricSpec]
    candidates: list[Candidate]
    notes: list[str]

    def keys_of(self, candidate: Candidate) -> list[str]:
        return [candidate.request(fold).key for fold in self.folds]

    @property
    def most_fits(self) -> int:
        return len(self.folds) * sum(candidate.most_fits for candidate in self.candidates)


class Plan:
    """An experiment's boards, with their data read and their folds drawn."""

    def __init__(
        self,
        experiment: Experiment,
        load: Callable[[DatasetSpec], LoadedDataset],
        preflight: Preflight,
        folds: list[Fold] | None = None,
    ) -> None:
        """`folds` stand in for those of the experiment's split."""
        self.experiment, self.preflight = experiment, preflight
        self.fingerprints = Fingerprints(
            preflight.globals_changed_in if experiment.from_python else None
        )
        loaded: dict[str, LoadedDataset] = {}
        for spec in experiment.boards:
            if spec.dataset_label not in loaded:
                loaded[spec.dataset_label] = load(spec.dataset)
        drafts = [self._draft(spec, loaded[spec.dataset_label]) for spec in experiment.boards]
        _refuse_too_many_fits(drafts)
        self.boards = [
            dataclasses.replace(draft, folds=folds or self._folds(draft))
            for draft in drafts
            if draft.candidates
        ]
        self.notes = [
            *experiment.notes,
            *(_no_model(draft) for draft in drafts if not draft.candidates),
        ]
        if not self.boards:
            raise InputError(self.notes[-1])

    @cached_property
    def keys(self) -> list[str]:
        """One for each candidate and fold. Equal work has equal keys."""
        return [
            key
            for board in self.boards
            for candidate in board.candidates
            for key in board.keys_of(candidate)
        ]

    @property
    def claims(self) -> list[str]:
        """What the run uses of the store."""
        claims = (
            candidate.claims(board.folds) for board in self.boards for candidate in board.candidates
        )
        return [*dict.fromkeys(key for keys in claims for key in keys), *self.preflight.drawn]

    @property
    def datasets(self) -> dict[str, Dataset]:
        return {board.loaded.dataset.digest: board.loaded.dataset for board in self.boards}

    def _draft(self, spec: BoardSpec, loaded: LoadedDataset) -> PlannedBoard:
        """All that can be settled without folds."""
        dataset, metrics = loaded.dataset, _metrics(spec, loaded.dataset)
        keying, config = Keying(dataset, self.fingerprints), self.experiment.sklearn_config
        fit_specs = [
            fit_spec_for(candidate.model, dataset.target, config) for candidate in spec.candidates
        ]
        pairs = list(zip(spec.candidates, fit_specs, strict=True))
        suited = [(candidate, fit_spec) for candidate, fit_spec in pairs if fit_spec]
        self.preflight.expect(modules_for([fit_spec for _, fit_spec in suited]))
        if any("standard" in fit_spec.preprocess[:1] for _, fit_spec in suited):
            _refuse_too_large(dataset, spec)
        candidates = [self._candidate(*pair, keying, spec, metrics) for pair in suited]
        absent = dict.fromkeys(
            candidate.model.name for candidate, fit_spec in pairs if not fit_spec
        )
        return PlannedBoard(
            spec, loaded, [], metrics, candidates, _notes(spec, dataset, list(absent))
        )

    def _candidate(
        self,
        spec: CandidateSpec,
        fit_spec: FitSpec,
        keying: Keying,
        board: BoardSpec,
        metrics: list[MetricSpec],
    ) -> Candidate:
        target, threshold = keying.dataset.target, spec.model.threshold
        tuning = tuning_for(spec.model, target, metrics, board.split)
        return Candidate(
            spec=spec,
            source=SearchSpace(fit_spec, tuning, keying, self.preflight)
            if tuning
            else keying.keyed(fit_spec),
            outputs=("test", "train") if self.experiment.settings.train_scores else ("test",),
            threshold=None if target.positive is None or isinstance(threshold, str) else threshold,
            code=self.fingerprints.of(fit_spec, tuning).code,
        )

    def _folds(self, draft: PlannedBoard) -> list[Fold]:
        spec, dataset = draft.spec, draft.loaded.dataset
        folds: list[Fold] = []
        try:
            for seed in spec.seeds:
                first = folds[-1].repeat + 1 if folds else 0
                drawn = self.preflight.folds(spec.split, seed, dataset)
                folds += [dataclasses.replace(fold, repeat=first + fold.repeat) for fold in drawn]
            fold_checks.check(folds, dataset, spec.split, draft.loaded.lines)
        except InputError as error:
            raise InputError(f"datasets.{spec.dataset.name}: {error}") from None
        return folds

    def strategies(self, have: Container[str]) -> list[Strategy]:
        """What gives the results that are still needed, after checking the estimators for it."""
        strategies: list[Strategy] = []
        for board in self.boards:
            needed = [
                [
                    candidate
                    for candidate in board.candidates
                    if candidate.request(fold).key not in have
                ]
                for fold in board.folds
            ]
            self._check(board, {candidate for of_fold in needed for candidate in of_fold})
            strategies += [
                EveryCandidate(*pair) for pair in zip(needed, board.folds, strict=True) if pair[0]
            ]
        return strategies

    def _check(self, board: PlannedBoard, to_fit: Container[Candidate]) -> None:
        # A threshold needs no new fit, so a stored model can be given one that it cannot take.
        pairs = [
            (candidate, fit_spec)
            for candidate in board.candidates
            if candidate in to_fit or candidate.threshold is not None
            for fit_spec in candidate.specs_to_check()
        ]
        if not pairs:
            return
        abilities = self.preflight.check(
            [fit_spec for _, fit_spec in pairs], board.loaded.dataset.target
        )
        for (candidate, _), gives in zip(pairs, abilities, strict=True):
            candidate.check(gives)
        sources = [candidate.source for candidate in board.candidates if candidate in to_fit]
        for space in {s.tuning.inner: s for s in sources if isinstance(s, SearchSpace)}.values():
            for fold in board.folds:
                space.inner_folds(fold)


def modules_for(fit_specs: Sequence[FitSpec]) -> list[str]:
    """What a fork server may import. Only scikit-learn is trusted not to harm it."""
    estimators = [
        spec.estimator for spec in fit_specs if traits_of(spec.estimator).library == "sklearn"
    ]
    names = {
        estimator.replace(":", ".").rpartition(".")[0]
        if isinstance(estimator, str)
        else estimator.__module__
        for estimator in estimators
    }
    needs_frames = any(spec.preprocess[:1] != ("standard",) or spec.config for spec in fit_specs)
    return [
        *["pandas"] * needs_frames,
        "runner.execution.fitting",
        "runner.planning.in_worker",
        *sorted(names),
    ]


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


def _notes(spec: BoardSpec, dataset: Dataset, absent: list[str]) -> list[str]:
    """What the experiment asks for, and this dataset has no use for."""
    target, notes = dataset.target, []
    if absent:
        notes.append(f"Left out, with no estimator for {target.task}: {listed(absent)}.")
    if unsuited := _unsuited(spec, dataset):
        notes.append(f"Not scored, as they do not suit {_task_of(dataset)}: {listed(unsuited)}.")
    models = [
        candidate.model for candidate in spec.candidates if candidate.model.name not in absent
    ]
    if target.positive is None and any(model.threshold is not None for model in models):
        notes.append("A threshold applies only to two classes, so none is used here.")
    if dataset.times is not None and spec.split.repeats > 1:
        notes.append("A split by time has no repeats.")
    if dataset.times is None and spec.split.gap:
        notes.append("split.gap applies only to a dataset with `time`.")
    if dataset.given is not None and spec.split.kind != "given":
        notes.append("The dataset's own folds are not used: split=given would use them.")
    return notes


def _no_model(draft: PlannedBoard) -> str:
    task = draft.loaded.dataset.target.task
    return f"No chosen model has an estimator for {task}, which {draft.spec.dataset_label} needs."


def _refuse_too_large(dataset: Dataset, spec: BoardSpec) -> None:
    size = len(dataset.target.y) * encoded_width(dataset.features) * 8
    if size > memory.largest_table():
        raise InputError(
            f"datasets.{spec.dataset.name}: encoded, the table takes {size / 1e9:.1f} GB, and "
            f"{memory.past_the_limit()}. Drop columns of many levels, or sample rows."
        )


def _refuse_too_many_fits(drafts: Sequence[PlannedBoard]) -> None:
    total = 0
    for draft in drafts:
        split, given = draft.spec.split, draft.loaded.dataset.given
        folds = split.repeats * (split.folds if split.kind == "kfold" else 1)
        if split.kind == "given" and given is not None:
            folds = int(given.max()) + 1
        total += (
            folds
            * len(draft.spec.seeds)
            * sum(candidate.most_fits for candidate in draft.candidates)
        )
    if total > MAX_FITS:
        raise InputError(
            f"The plan has {total:,} fits, and the limit is {MAX_FITS:,}. Check split.repeats and "
            "the size of each grid, tune and sweep."
        )
