"""Fitting one of a run's models on all rows, if it is still the model that was scored."""

import dataclasses
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import numpy as np

from runner.config import interpolation
from runner.core.errors import InputError, described, listed
from runner.core.fit import Failure, Fit
from runner.core.fold import Fold
from runner.data import roles
from runner.data.roles import LoadedDataset
from runner.execution.results import Results
from runner.execution.strategy_runner import StrategyRunner
from runner.models import own_code
from runner.planning.candidate import Candidate
from runner.planning.choosing import stored_calibration
from runner.planning.plan import Plan
from runner.planning.preflight import Preflight
from runner.planning.requests import KeyedSpec, Strategy
from runner.planning.strategies.ensemble import Ensemble
from runner.planning.strategies.made_elsewhere import MadeElsewhere
from runner.planning.strategies.search import SearchSpace
from runner.processes.fork_server import ForkServer
from runner.specs import (
    BoardSpec,
    CandidateSpec,
    DatasetSpec,
    Experiment,
    MetricSpec,
    ModelSpec,
    Settings,
    SplitSpec,
)
from runner.store.record import Board, Model, ModelRecord, Run
from runner.store.store import Store
from runner.workflow.executors import local_executor

if TYPE_CHECKING:
    from runner.models.refit import Refitted

_RUN_AGAIN = "Run the experiment again, and export from that run."


def recorded_experiment(run: Run, board: Board, model: Model, store: Store) -> Experiment:
    """The experiment that consists of one model, as far as the run has recorded it."""
    records = [used.record for used in with_members(board, model)]
    for record in records:
        if "object" in record.unrecorded:
            raise InputError(
                "This run was given Python objects, which are not stored. Use its Result's refit()."
            )
        if "credential" in record.unrecorded:
            raise InputError(
                f"model: {record.label} has a credential among its parameters, and a run does not "
                "record those. Run it from Python, and use the Result's refit()."
            )
    # A model's own search.metric is in its spec, and must not pass for the board's.
    metrics = [
        metric
        for record in records
        for metric in record.tuned_on[("metric" in record.spec.get("search", {})) :]
    ]
    recorded = [
        board.record.spec,
        board.record.split_spec,
        [record.spec for record in records],
        metrics,
    ]
    (dataset, split, specs, tuned_on), from_environment = interpolation.with_environment(recorded)
    only_board = BoardSpec(
        dataset_label=board.record.dataset,
        split_label=board.record.split,
        dataset=msgspec.convert(dataset, DatasetSpec, strict=False),
        split=msgspec.convert(split, SplitSpec, strict=False),
        seeds=(),
        candidates=tuple(
            CandidateSpec(
                record.label, _alone(msgspec.convert(spec, ModelSpec, strict=False), record), {}
            )
            for record, spec in zip(records, specs, strict=True)
        ),
        metrics=tuple(msgspec.convert(tuned_on, list[MetricSpec]) or board.metrics[:1]),
    )
    return Experiment(
        settings=Settings(run.info.name, str(store.root)),
        boards=(only_board,),
        config={},
        command="",
        import_paths=tuple(run.info.import_paths),
        from_environment=from_environment,
    )


def with_members(board: Board, model: Model) -> list[Model]:
    """The model and then, if it is an ensemble, its members."""
    if model.record.made_elsewhere:
        raise InputError(
            f"model: {model.record.label} was made elsewhere, so there is none to fit."
        )
    members = [other for other in board.models if other.record.label in model.record.members]
    if len(members) < len(model.record.members):
        raise InputError(
            f"model: this report lacks members of {model.record.label}. Export from the whole run."
        )
    return [model, *members]


def _alone(spec: ModelSpec, record: ModelRecord) -> ModelSpec:
    """An ensemble that names just the members that it had."""
    return msgspec.structs.replace(spec, members=tuple(record.members)) if record.members else spec


def narrowed(experiment: Experiment, board: Board, model: Model) -> Experiment:
    """The part of an experiment that made one model."""
    names = (board.record.dataset, board.record.split)
    spec = next(
        spec for spec in experiment.boards if (spec.dataset_label, spec.split_label) == names
    )
    by_label = {candidate.label: candidate for candidate in spec.candidates}
    candidates = tuple(
        CandidateSpec(record.label, _alone(by_label[record.label].model, record), {})
        for record in (used.record for used in with_members(board, model))
    )
    return msgspec.structs.replace(
        experiment, boards=(msgspec.structs.replace(spec, candidates=candidates),)
    )


def refit(experiment: Experiment, board: Board, model: Model, fork_server: ForkServer) -> Refitted:
    """Any search runs in workers, as in a run. The model itself is fitted in this process."""
    store, spec = Store(experiment.settings.store), experiment.boards[0].dataset
    earlier = {name: role for name, role, _ in board.record.roles}
    loaded = _same_data(roles.load(spec, store.downloads, earlier), board)
    dataset = loaded.dataset
    rows = (
        np.arange(len(board.rows))
        if dataset.times is None
        else np.argsort(dataset.times, kind="stable")
    )
    all_rows = Fold(0, 0, board.folds[0].seed, len(rows), rows[:0], rows)
    with closing(Preflight(fork_server, experiment.import_paths, store)) as preflight:
        plan = Plan(experiment, lambda _: loaded, preflight, [all_rows])
        candidates = plan.boards[0].candidates
        for candidate, used in zip(candidates, with_members(board, model), strict=True):
            _refuse_other_code(candidate, board, used)
        results = _choices(plan, candidates[0], all_rows, fork_server)
        source = candidates[0].source
        assert not isinstance(source, MadeElsewhere)
        try:
            fitted = _fitted(
                source,
                candidates[0].threshold,
                results,
                _Rows(loaded, spec, all_rows),
            )
        except InputError:
            raise
        except Exception as error:
            raise InputError(_cannot_fit(candidates[0], described(error))) from error
    fitted.label_ = model.record.label
    return fitted


class _Rows(NamedTuple):
    """What a model is fitted on."""

    loaded: LoadedDataset
    spec: DatasetSpec
    fold: Fold


def _chooser(source: SearchSpace | Ensemble, all_rows: Fold) -> Strategy:
    return (
        source.search(all_rows) if isinstance(source, SearchSpace) else source.weighting(all_rows)
    )


def _choices(plan: Plan, candidate: Candidate, all_rows: Fold, fork_server: ForkServer) -> Results:
    results = Results(None)
    if isinstance(candidate.source, SearchSpace | Ensemble):
        chooser = _chooser(candidate.source, all_rows)
        with closing(local_executor(plan, fork_server)) as executor:
            StrategyRunner([chooser], executor, results).run(lambda *_: None)
        if isinstance(failure := results.read(chooser.key), Failure):
            raise InputError(_cannot_fit(candidate, failure.message))
    return results


def _fitted(
    source: KeyedSpec | SearchSpace | Ensemble,
    threshold: float | None,
    results: Results,
    rows: _Rows,
) -> Refitted:
    from runner.models.refit import Refitted, RefittedEnsemble

    if isinstance(source, KeyedSpec):
        return Refitted(source.fit_spec, *rows, setting={}, threshold=threshold)
    choice = results.read(_chooser(source, rows.fold).key)
    assert isinstance(choice, Fit)
    threshold = threshold if choice.info.threshold is None else choice.info.threshold
    calibration = stored_calibration(choice.outputs["calibration"])
    if isinstance(source, SearchSpace):
        setting = source.settings(rows.fold.seed)[choice.outputs["setting"]].params
        return Refitted(
            source.fit_spec, *rows, setting=setting, threshold=threshold, calibration=calibration
        )
    used = [member for member in source.members if member.label in choice.info.weights]
    return RefittedEnsemble(
        {member.label: _fitted(member.source, None, results, rows) for member in used},
        choice.info.weights,
        {
            member.label: stored_calibration(choice.outputs["members"][member.label])
            for member in used
        },
        threshold=threshold,
        calibration=calibration,
    )


def _cannot_fit(candidate: Candidate, cause: str) -> str:
    return f"model: {candidate.spec.label} cannot be fitted on all rows: {cause}"


def _same_data(loaded: LoadedDataset, board: Board) -> LoadedDataset:
    """The data with the run's own positive class, whichever would be taken for it today."""
    if loaded.dataset.digest != board.record.data_hash:
        raise InputError(
            f"{board.record.source} has changed since the run, whose scores no longer "
            f"describe it. {_RUN_AGAIN}"
        )
    return dataclasses.replace(
        loaded, dataset=dataclasses.replace(loaded.dataset, target=board.target)
    )


def _refuse_other_code(candidate: Candidate, board: Board, model: Model) -> None:
    record, now = model.record, candidate.code.hashes
    then = now if record.own_code is None else record.own_code
    loaded = {
        file: hashed
        for fit in model.fits()
        if isinstance(fit, Fit)
        for file, hashed in fit.info.loaded_code.items()
    }
    edited = [name for name in now.keys() & then.keys() if now[name] != then[name]]
    if edited := [*edited, *own_code.edited(loaded)]:
        raise InputError(
            f"model: {listed(edited)} has changed since the run, whose scores no longer describe "
            f"{record.label}. {_RUN_AGAIN}"
        )
    if stale := own_code.stale_in_memory(candidate.code.modules):
        raise InputError(
            f"model: {record.label} was scored with {listed(stale)} as it is now, but this process "
            "imported an earlier form of it. Reload the module, and run again."
        )
    if (
        interpolation.takes_from_environment(record.spec)
        and candidate.source.folder != record.keys[0].partition("/")[0]
    ):
        raise InputError(
            f"model: {record.label} takes values from the environment, and those or the libraries "
            f"have changed since the run. {_RUN_AGAIN}"
        )
