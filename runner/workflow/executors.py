"""Choosing and opening the executor that an experiment asks for."""

import sys
from functools import partial
from pathlib import Path

import cloudpickle

from runner.execution.executor import Executor, WorkerSetup
from runner.execution.local import LocalExecutor
from runner.planning.plan import Plan, modules_for
from runner.processes.fork_server import ForkServer, usable_cores
from runner.processes.worker import Limits
from runner.store.store import Store


def worker_setup(plan: Plan) -> WorkerSetup:
    experiment, code, changed = (
        plan.experiment,
        plan.fingerprints.code,
        plan.preflight.changed_globals,
    )
    imported = [name for name in code.modules if name in sys.modules]
    return WorkerSetup(
        limits=Limits(experiment.settings.timeout, experiment.settings.memory),
        import_paths=experiment.import_paths,
        preloaded=modules_for(
            [
                spec
                for board in plan.boards
                for candidate in board.candidates
                for spec in candidate.fit_specs
            ]
        ),
        code=code,
        changed_globals=cloudpickle.dumps((imported, changed)) if changed else b"",
        from_environment=experiment.from_environment,
    )


def local_executor(plan: Plan, fork_server: ForkServer) -> Executor:
    jobs = plan.experiment.settings.jobs or usable_cores()
    return LocalExecutor(worker_setup(plan), plan.datasets.__getitem__, fork_server, jobs)


def open_executor(
    plan: Plan, fork_server: ForkServer, *, store: Store, folder: Path, most_fits: int
) -> Executor:
    """`folder` is the run's, where a launcher keeps its logs."""
    launcher, settings, dataset = (
        plan.experiment.launcher,
        plan.experiment.settings,
        plan.datasets.__getitem__,
    )
    if launcher:
        from runner.config.launcher import Launcher
        from runner.execution.launcher import LauncherExecutor

        count, jobs = min(launcher["jobs"], most_fits), settings.jobs
        if launcher["name"] in ("joblib", "submitit_local"):  # They share this machine.
            jobs = jobs or max(1, usable_cores() // count)
        launch = partial(Launcher(launcher).launch, count)
        return LauncherExecutor(
            worker_setup(plan),
            dataset,
            launch=launch,
            count=count,
            jobs=jobs,
            store=store,
            folder=folder / "launcher",
        )
    if settings.executor.kind == "dask":
        from runner.execution.dask_cluster import DaskExecutor

        return DaskExecutor(
            worker_setup(plan), dataset, settings.executor, settings.jobs or usable_cores()
        )
    return local_executor(plan, fork_server)
