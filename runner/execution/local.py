"""Running work on a pool of this machine's processes."""

from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial

import psutil

from runner.execution.schedule import Schedule
from runner.execution.supervisor import WorkerSupervisor
from runner.models.preprocess import encoded_width
from runner.planning.tasks import Receiver, Work
from runner.processes.fork_server import ForkServer
from runner.processes.worker import Limits


def run(
    work: Work,
    fork_server: ForkServer,
    jobs: int,
    limits: Limits,
    receive: Receiver,
    tick: Callable[[], None],
) -> None:
    """`receive` is called from the supervisors' threads, and `tick` now and then from this one."""
    # A worker holds the encoded table and, in most estimators, a copy or two of it.
    largest = max(
        len(d.target.y) * encoded_width(d.features) * 8 * 3 for d in work.datasets.values()
    )
    count = max(1, min(jobs, work.task_count, psutil.virtual_memory().available // largest))
    schedule = Schedule(work.batches)
    supervisors = [
        WorkerSupervisor(fork_server, work.import_paths, limits, work.modules) for _ in range(count)
    ]

    def drive(number: int, supervisor: WorkerSupervisor) -> None:
        try:
            while batch := schedule.take(number):
                dataset = partial(work.datasets.__getitem__, batch.dataset)
                for task, outcomes, seconds in supervisor.run(batch, dataset, jobs // count):
                    schedule.measured(task, seconds)
                    for key, outcome in outcomes.items():
                        receive(key, outcome)
        finally:
            supervisor.close()

    with ThreadPoolExecutor(count) as threads:
        try:
            running = {threads.submit(drive, *each) for each in enumerate(supervisors)}
            while running:
                finished, running = wait(running, 0.1, FIRST_EXCEPTION)
                for each in finished:
                    each.result()
                tick()
        finally:
            schedule.cancel()
            for supervisor in supervisors:
                supervisor.cancel()
