"""The plan: data, folds and a key for every result, all checked before the first fit."""

import dataclasses
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from runner.core.errors import InputError
from runner.core.fit import Skipped
from runner.core.fold import Fold
from runner.data import folds as fold_checks
from runner.data import imported
from runner.data.roles import LoadedDataset
from runner.data.table import Dataset
from runner.metrics import registry
from runner.models.fingerprint import Fingerprints
from runner.models.fit_spec import Abilities, FitSpec
from runner.models.own_code import OwnCode
from runner.models.traits import traits_of
from runner.planning.candidate import Candidate
from runner.planning.draft import Draft, draft_of, members_of, refuse_too_many_fits, why_empty
from runner.planning.inner_folds import InnerSplitter
from runner.planning.keying import Keying
from runner.planning.preflight import Preflight
from runner.planning.requests import KeyedSpec, Strategy
from runner.planning.strategies.ensemble import Ensemble
from runner.planning.strategies.every_candidate import EveryCandidate
from runner.planning.strategies.made_elsewhere import MadeElsewhere
from runner.planning.strategies.race import Race
from runner.planning.strategies.search import SearchSpace
from runner.specs import (
    TUNED,
    BoardSpec,
    DatasetSpec,
    Experiment,
    MetricSpec,
)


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
        return sum(candidate.source.most_fits(len(self.folds)) for candidate in self.candidates)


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
        self.unread: dict[str, str] = {}
        """Under `skip_bad_data`, the error of each dataset that is left out."""
        loaded: dict[str, LoadedDataset] = {}
        drafts = []
        for spec in (spec for spec in experiment.boards if spec.dataset_label not in self.unread):
            with self._skippable(spec):
                if spec.dataset_label not in loaded:
                    loaded[spec.dataset_label] = load(spec.dataset)
                drafts.append(draft_of(spec, loaded[spec.dataset_label], experiment.sklearn_config))
        preflight.expect(
            modules_for([e.fit_spec for draft in drafts for e in draft.entrants if e.fit_spec])
        )
        refuse_too_many_fits(drafts)
        self.boards: list[PlannedBoard] = []
        for draft in (draft for draft in drafts if draft.entrants):
            with self._skippable(draft.spec):
                self.boards.append(self._board(draft, folds or self._folds(draft)))
        self.notes = [
            *experiment.notes,
            *(why_empty(draft) for draft in drafts if not draft.entrants),
        ]
        self.races: list[Race] = []
        if not self.boards:
            raise InputError(next(iter(self.unread.values()), None) or self.notes[-1])

    @contextmanager
    def _skippable(self, spec: BoardSpec) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not self.experiment.settings.skip_bad_data:
                raise
            self.unread[spec.dataset_label] = str(error)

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
            candidate.source.claims(board.folds)
            for board in self.boards
            for candidate in board.candidates
        )
        return [*dict.fromkeys(key for keys in claims for key in keys), *self.preflight.drawn]

    @property
    def datasets(self) -> dict[str, Dataset]:
        return {board.loaded.dataset.digest: board.loaded.dataset for board in self.boards}

    def skipped(self, candidate: Candidate, fold: Fold) -> Skipped | None:
        return next(
            filter(None, (race.skipped.get((candidate, fold)) for race in self.races)), None
        )

    def _board(self, draft: Draft, folds: list[Fold]) -> PlannedBoard:
        dataset = draft.loaded.dataset
        keying, splitter = (
            Keying(dataset, self.fingerprints),
            InnerSplitter(dataset, folds, self.preflight),
        )
        fitted: dict[str, KeyedSpec | SearchSpace] = {
            spec.label: SearchSpace(fit_spec, tuning, keying, splitter, self.preflight)
            if tuning
            else keying.keyed(fit_spec)
            for spec, fit_spec, tuning in draft.entrants
            if fit_spec
        }
        outputs = ("test", "train") if self.experiment.settings.train_scores else ("test",)
        candidates = []
        for spec, fit_spec, tuning in draft.entrants:
            source: KeyedSpec | SearchSpace | Ensemble | MadeElsewhere
            if fit_spec:
                source, used = fitted[spec.label], [spec.label]
            elif tuning:
                used = members_of(spec.model, draft)
                members = [(label, fitted[label]) for label in used]
                source = Ensemble(spec.label, members, tuning, keying, splitter)
            else:
                source, used = (
                    MadeElsewhere(imported.read(spec.model, draft.loaded, folds), folds),
                    [],
                )
            code = OwnCode()
            for own in (fitted[label] for label in used):
                code.add(self.fingerprints.of(own.fit_spec, own.tuning, tuning).code)
            threshold = spec.model.threshold if dataset.target.positive is not None else None
            fixed = None if isinstance(threshold, str) else threshold
            candidates.append(Candidate(spec, source, outputs, fixed, code))
        return PlannedBoard(draft.spec, draft.loaded, folds, draft.metrics, candidates, draft.notes)

    def _folds(self, draft: Draft) -> list[Fold]:
        spec, dataset = draft.spec, draft.loaded.dataset
        folds: list[Fold] = []
        try:
            for seed in spec.seeds:
                first = folds[-1].repeat + 1 if folds else 0
                drawn = self.preflight.folds(spec.split, seed, draft.loaded)
                folds += [dataclasses.replace(fold, repeat=first + fold.repeat) for fold in drawn]
            fold_checks.check(folds, dataset, spec.split, draft.loaded.lines)
        except InputError as error:
            raise InputError(f"datasets.{spec.dataset.name}: {error}") from None
        return folds

    def strategies(
        self, have: Container[str], never_stopped: Container[str] = ()
    ) -> list[Strategy]:
        """What gives the results that are still needed, after checking the estimators for it.

        `never_stopped` has the labels that a race must run to the end.
        """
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
            racing = _racing(board, never_stopped) if self.experiment.settings.race else {}
            if racing:
                race = Race(
                    list(racing),
                    board.folds,
                    registry.resolve(board.metrics[0]),
                    board.loaded.dataset.target,
                )
                self.races.append(race)
                strategies.append(race)
            for candidates, fold in zip(needed, board.folds, strict=True):
                if others := [candidate for candidate in candidates if candidate not in racing]:
                    strategies.append(EveryCandidate(others, fold))
        return strategies

    def _check(self, board: PlannedBoard, to_fit: Container[Candidate]) -> None:
        # A threshold needs no new fit, so a stored model can be given one that it cannot take.
        checked = [c for c in board.candidates if c in to_fit or c.threshold is not None]
        pairs = [
            (candidate, fit_spec)
            for candidate in checked
            for fit_spec in candidate.specs_to_check()
        ]
        if pairs:
            abilities = self.preflight.check(
                [fit_spec for _, fit_spec in pairs], board.loaded.dataset.target
            )
            for (candidate, _), gives in zip(pairs, abilities, strict=True):
                candidate.check(gives)
        for candidate in checked:
            if candidate.members:
                candidate.check(Abilities("an ensemble", probabilities=True, scores=True))
        choosers = {c.source.tuning.inner: c for c in checked if c in to_fit and c.source.tuning}
        for inner, candidate in choosers.items():
            assert isinstance(candidate.source, SearchSpace | Ensemble)
            for fold in board.folds:
                candidate.source.splitter.of(
                    fold, inner, candidate.spec.model.name.removesuffix(TUNED)
                )


def _racing(board: PlannedBoard, never_stopped: Container[str]) -> dict[Candidate, None]:
    """An ensemble needs all folds of its members, so stopping one would save nothing."""
    members = {label for candidate in board.candidates for label in candidate.members}
    return dict.fromkeys(
        candidate
        for candidate in board.candidates
        if not (
            candidate.is_baseline
            or candidate.members
            or candidate.made_elsewhere
            or candidate.spec.label in members
            or candidate.spec.label in never_stopped
        )
    )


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
        *(["pandas"] if needs_frames else []),
        "runner.execution.fitting",
        "runner.planning.in_worker",
        *sorted(names),
    ]
