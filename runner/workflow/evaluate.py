"""The main job: from an experiment to a published run. The command line and Python both call it."""

import dataclasses
import importlib
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from runner.analysis import findings
from runner.analysis.design import Design
from runner.analysis.outcome import analyse
from runner.errors import InputError, closest
from runner.execution import local
from runner.execution.nursery import Nurseries, usable_cores
from runner.execution.plan import Plan, PlannedBoard
from runner.execution.scout import Scout
from runner.execution.tasks import Receiver, Work
from runner.execution.worker import Limits
from runner.report.render import Renderer
from runner.sources import add_import_paths
from runner.specs import Experiment
from runner.store import blob, runs
from runner.store.record import BoardRecord, Finding, Fits
from runner.store.store import Store
from runner.workflow import recording
from runner.workflow.earlier import Earlier
from runner.workflow.publish import PAGES, Published, publish
from runner.workflow.results import Results

Progress = Callable[[int, int], None]
"""Called with the fits that have ended, and the fits that there are to do."""


@dataclasses.dataclass
class Prepared:
    plan: Plan
    store: Store
    results: Results
    work: Work
    new_folds: dict[str, bytes | None]
    renderer: Renderer
    earlier: Earlier


def prepare(experiment: Experiment, nurseries: Nurseries, reports: bool = True) -> Prepared:
    """Plan and check everything, and write nothing but downloads."""
    settings = experiment.settings
    add_import_paths(experiment.import_paths)
    store, renderer = Store(settings.store), Renderer(settings.templates)
    renderer.check()
    _check_gates(experiment)
    earlier = Earlier(settings)

    def while_importing() -> None:
        if reports:
            nurseries.figures.wake()
            importlib.import_module("scipy.special")
            renderer.load(*PAGES)

    with closing(Scout(nurseries.fits, experiment.import_paths, store, while_importing)) as scout:
        plan = Plan(experiment, store, scout)
        results = Results(store)
        for key in () if settings.refit else dict.fromkeys(plan.keys):
            stored = store.get(key)
            if stored and (not settings.train_scores or blob.unpack_fit(key, stored).train):
                results.reuse(key, stored)
        return Prepared(plan, store, results, plan.work(results), scout.drawn, renderer, earlier)


def preview(prepared: Prepared) -> list[tuple[PlannedBoard, BoardRecord, list[Finding]]]:
    """What `check` shows of each board."""
    boards = [(board, recording.board_record(board)) for board in prepared.plan.boards]
    return [
        (
            board,
            record,
            findings.before_fitting(
                record, Design(board.loaded.dataset.truth, board.folds), record.dataset
            ),
        )
        for board, record in boards
    ]


def evaluate(prepared: Prepared, nurseries: Nurseries, progress: Progress) -> Published:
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
            _execute(prepared, nurseries, folder, lambda: progress(results.ended, total))
            progress(total, total)
        failed = sum(key in results.failures for key in plan.keys)
        done = total - len(results.failures)
        info.fits = Fits(done, len(plan.keys) - done - failed, failed)
        outcome = analyse(recording.run(info, plan, results))
        prepared.earlier.judge(outcome)
        return publish(
            outcome,
            folder,
            prepared.renderer,
            store,
            nurseries,
            settings.jobs,
            keys,
            latest=not settings.output,
        )
    except BaseException:
        with suppress(OSError):
            folder.rmdir()  # Only if it is empty.
        raise


def _execute(
    prepared: Prepared, nurseries: Nurseries, folder: Path, tick: Callable[[], None]
) -> None:
    experiment, work = prepared.plan.experiment, prepared.work
    settings = experiment.settings
    limits, receive = Limits(settings.timeout, settings.memory), prepared.results.receive
    if experiment.launcher:
        _launch(prepared, limits, folder / "launcher", receive)
    elif settings.executor.kind == "dask":
        from runner.execution import cluster

        code = prepared.plan.fingerprints.code
        cluster.run(
            work, settings.executor, settings.jobs or usable_cores(), limits, code, receive, tick
        )
    else:
        local.run(work, nurseries.fits, settings.jobs or usable_cores(), limits, receive, tick)


def _launch(prepared: Prepared, limits: Limits, folder: Path, receive: Receiver) -> None:
    from runner.config.launcher import Launcher
    from runner.execution import shards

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
