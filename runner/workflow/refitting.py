"""Fitting one of a run's models on all rows, if it is still the model that was scored."""

import dataclasses
from contextlib import closing
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from runner.config import interpolation
from runner.core.errors import InputError, described, listed
from runner.core.fit import Failure, Fit
from runner.core.fold import Fold
from runner.data import roles
from runner.data.roles import LoadedDataset
from runner.execution.results import Results
from runner.execution.rounds import Rounds
from runner.models import own_code
from runner.planning.candidate import Candidate
from runner.planning.plan import Plan
from runner.planning.preflight import Preflight
from runner.planning.strategies.search import Search, SearchSpace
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
from runner.store.record import Board, Model, Run
from runner.store.store import Store
from runner.workflow.executors import local_executor

if TYPE_CHECKING:
    from runner.models.refit import Refitted

_RUN_AGAIN = "Run the experiment again, and export from that run."


def recorded_experiment(run: Run, board: Board, model: Model, store: Store) -> Experiment:
    """The experiment that consists of one model, as far as the run has recorded it."""
    record = model.record
    if "object" in record.unrecorded:
        raise InputError(
            "This run was given Python objects, which are not stored. Use its Result's refit()."
        )
    if "credential" in record.unrecorded:
        raise InputError(
            f"model: {record.label} has a credential among its parameters, and a run does not "
            "record those. Run it from Python, and use the Result's refit()."
        )
    recorded = [board.record.spec, board.record.split_spec, record.spec, record.tuned_on]
    (dataset, split, spec, tuned_on), from_environment = interpolation.with_environment(recorded)
    only_board = BoardSpec(
        dataset_label=board.record.dataset,
        split_label=board.record.split,
        dataset=msgspec.convert(dataset, DatasetSpec, strict=False),
        split=msgspec.convert(split, SplitSpec, strict=False),
        seeds=(),
        candidates=(
            CandidateSpec(record.label, msgspec.convert(spec, ModelSpec, strict=False), {}),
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


def narrowed(experiment: Experiment, board: Board, model: Model) -> Experiment:
    """The part of an experiment that made one model."""
    names = (board.record.dataset, board.record.split)
    spec = next(
        spec for spec in experiment.boards if (spec.dataset_label, spec.split_label) == names
    )
    candidates = tuple(
        candidate for candidate in spec.candidates if candidate.label == model.record.label
    )
    return msgspec.structs.replace(
        experiment, boards=(msgspec.structs.replace(spec, candidates=candidates),)
    )


def refit(
    experiment: Experiment, board: Board, model: Model, fork_server: ForkServer
) -> "Refitted":
    """Any search runs in workers, as in a run. The model itself is fitted in this process."""
    store, spec = Store(experiment.settings.store), experiment.boards[0].dataset
    loaded = _same_data(roles.load(spec, store.downloads), board)
    dataset = loaded.dataset
    rows = (
        np.arange(len(board.rows))
        if dataset.times is None
        else np.argsort(dataset.times, kind="stable")
    )
    all_rows = Fold(0, 0, board.folds[0].seed, len(rows), rows[:0], rows)
    with closing(Preflight(fork_server, experiment.import_paths, store)) as preflight:
        plan = Plan(experiment, lambda _: loaded, preflight, [all_rows])
        (candidate,) = plan.boards[0].candidates
        _refuse_other_code(candidate, board, model)
        setting, threshold = _chosen(plan, candidate, all_rows, fork_server)
    from runner.models.refit import Refitted

    try:
        return Refitted(
            candidate.fit_spec, dataset, spec, all_rows, setting=setting, threshold=threshold
        )
    except InputError:
        raise
    except Exception as error:
        raise InputError(_cannot_fit(candidate, described(error))) from error


def _cannot_fit(candidate: Candidate, cause: str) -> str:
    return f"model: {candidate.fit_spec.name} cannot be fitted on all rows: {cause}"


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
        and candidate.request(board.folds[0]).key != record.keys[0]
    ):
        raise InputError(
            f"model: {record.label} takes values from the environment, and those or the libraries "
            f"have changed since the run. {_RUN_AGAIN}"
        )


def _chosen(
    plan: Plan, candidate: Candidate, all_rows: Fold, fork_server: ForkServer
) -> tuple[dict[str, Any], float | None]:
    """The setting and the threshold."""
    if not isinstance(space := candidate.source, SearchSpace):
        return {}, candidate.threshold
    search, results = Search(space, all_rows), Results(None)
    with closing(local_executor(plan, fork_server)) as executor:
        Rounds([search], executor, results).run(lambda *_: None)
    choice = results.read(search.key)
    if not isinstance(choice, Fit):
        raise InputError(
            _cannot_fit(candidate, choice.message if isinstance(choice, Failure) else choice.reason)
        )
    setting, _ = space.settings(all_rows.seed)[choice.outputs["setting"]]
    return setting, candidate.threshold if choice.info.threshold is None else choice.info.threshold
