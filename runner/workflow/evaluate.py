"""The main job: from an experiment to a published run. The command line and Python both call it."""

import dataclasses
import importlib
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from runner.analysis import findings
from runner.analysis.design import Design
from runner.analysis.summary import analyse
from runner.core.errors import InputError, closest
from runner.core.imports import add_import_paths
from runner.execution import local
from runner.planning.plan import Plan, PlannedBoard
from runner.planning.preflight import Preflight
from runner.planning.tasks import Receiver, Work
from runner.processes.fork_server import ForkServers, usable_cores
from runner.processes.worker import Limits
from runner.report.render import Renderer
from runner.specs import Experiment
from runner.store import blob, runs
from runner.store.record import BoardRecord, Finding, Fits
from runner.store.store import Store
from runner.workflow import recording
from runner.workflow.publish import PAGES, Published, publish
from runner.workflow.reference_runs import ReferenceRuns
from runner.workflow.results import Results

Progress = Callable[[int, int], None]
"""Called with the fits that have ended, and the fits that there are to do."""


@dataclasses.dataclass
class PreparedRun:
    plan: Plan
    store: Store
    results: Results
    work: Work
    new_folds: dict[str, bytes | None]
    renderer: Renderer
    earlier: ReferenceRuns


def prepare(experiment: Experiment, fork_servers: ForkServers, reports: bool = True) -> PreparedRun:
    """Plan and check everything, and write nothing but downloads."""
    settings = experiment.settings
    add_import_paths(experiment.import_paths)
    store, renderer = Store(settings.store), Renderer(settings.templates)
    renderer.check()
    _check_gates(experiment)
    earlier = ReferenceRuns(settings)

    def while_importing() -> None:
        if reports:
            fork_servers.figures.preload()
            importlib.import_module("scipy.special")
            renderer.load(*PAGES)

    with closing(
        Preflight(fork_servers.fits, experiment.import_paths, store, while_importing)
    ) as preflight:
        plan = Plan(experiment, store, preflight)
        results = Results(store)
        for key in () if settings.refit else dict.fromkeys(plan.keys):
            stored = store.get(key)
            if stored and (not settings.train_scores or blob.unpack_fit(key, stored).train):
                results.reuse(key, stored)
        return PreparedRun(
            plan, store, results, plan.work(results), preflight.drawn, renderer, earlier
        )


def preview(prepared: PreparedRun) -> list[tuple[PlannedBoard, BoardRecord, list[Finding]]]:
    """What `check` shows of each board."""
    boards = [(board, recording.board_record(board)) for board in prepared.plan.boards]
    return [
        (
            board,
            record,
            findings.before_fitting(
                record, Design(board.loaded.dataset.target, board.folds), record.dataset
            ),
        )
        for board, record in boards
    ]


def evaluate(prepared: PreparedRun, fork_servers: ForkServers, progress: Progress) -> Published:
    plan, store, results = prepared.plan, prepared.store, prepared.results
    settings = plan.experiment.settings
    info = recording.run_info(plan)
    keys = [*dict.fromkeys(plan.keys), *prepared.new_folds]
    folder = runs.reserve(settings.output, settings.name)
    try:
        store.claim(info.id, folder, keys, finished=False)
        for key, entry in prepared.new_folds.items():
            if entry:
                store.put(key, entry)
        total = sum(len(task.keys) for batch in prepared.work.batches for task in batch.tasks)
        progress(0, total)
        if total:
            _execute(prepared, fork_servers, folder, lambda: progress(results.ended, total))
            progress(total, total)
        failed = sum(key in results.failures for key in plan.keys)
        done = total - len(results.failures)
        info.fits = Fits(done, len(plan.keys) - done - failed, failed)
        analysis = analyse(recording.run(info, plan, results))
        prepared.earlier.judge(analysis)
        return publish(
            analysis,
            folder,
            prepared.renderer,
            store,
            fork_servers,
            settings.jobs,
            keys,
            latest=not settings.output,
        )
    except BaseException:
        with suppress(OSError):
            folder.rmdir()  # Only if it is empty.
        raise


def _execute(
    prepared: PreparedRun, fork_servers: ForkServers, folder: Path, tick: Callable[[], None]
) -> None:
    experiment, work = prepared.plan.experiment, prepared.work
    settings = experiment.settings
    limits, receive = Limits(settings.timeout, settings.memory), prepared.results.receive
    if experiment.launcher:
        _launch(prepared, limits, folder / "launcher", receive)
    elif settings.executor.kind == "dask":
        from runner.execution import dask_cluster as cluster

        code = prepared.plan.fingerprints.code
        cluster.run(
            work, settings.executor, settings.jobs or usable_cores(), limits, code, receive, tick
        )
    else:
        local.run(work, fork_servers.fits, settings.jobs or usable_cores(), limits, receive, tick)


def _launch(prepared: PreparedRun, limits: Limits, folder: Path, receive: Receiver) -> None:
    from runner.config.launcher import Launcher
    from runner.execution import launcher as shards

    experiment = prepared.plan.experiment
    assert experiment.launcher is not None
    launch, count = Launcher(experiment.launcher).launch, experiment.launcher["jobs"]
    jobs = experiment.settings.jobs
    if experiment.launcher["name"] in ("joblib", "submitit_local"):  # They share this machine.
        jobs = jobs or max(1, usable_cores() // count)
    shards.run(prepared.work, launch, count, jobs, limits, prepared.store, folder, receive)


def _check_gates(experiment: Experiment) -> None:
    """A name that is nearly right is a slip. One that is simply absent fails its gate later."""
    names = {
        "model": {row.label for board in experiment.boards for row in board.rows},
        "dataset": {name for b in experiment.boards for name in (b.dataset_label, b.dataset.name)},
    }
    for gate in experiment.settings.gates:
        for key, valid in names.items():
            name = getattr(gate, key)
            if name and name not in valid and (near := closest(name, valid, cutoff=0.75)):
                raise InputError(f"gates.{key}: this run has no {name!r}. Did you mean {near!r}?")
