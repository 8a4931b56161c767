"""Running work on a pool of this machine's processes."""

from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial

import psutil

from runner.execution.lane import Lane
from runner.execution.nursery import Nursery
from runner.execution.schedule import Schedule
from runner.execution.tasks import Receiver, Work
from runner.execution.worker import Limits
from runner.models.preprocess import encoded_width


def run(
    work: Work,
    nursery: Nursery,
    jobs: int,
    limits: Limits,
    receive: Receiver,
    tick: Callable[[], None],
) -> None:
    """`receive` is called from the lanes' threads, and `tick` now and then from this one."""
    # A worker holds the encoded table and, in most estimators, a copy or two of it.
    largest = max(
        len(d.truth.y) * encoded_width(d.features) * 8 * 3 for d in work.datasets.values()
    )
    count = max(1, min(jobs, work.task_count, psutil.virtual_memory().available // largest))
    schedule = Schedule(work.batches)
    lanes = [Lane(nursery, work.import_paths, limits, work.modules) for _ in range(count)]

    def drive(number: int, lane: Lane) -> None:
        try:
            while batch := schedule.take(number):
                dataset = partial(work.datasets.__getitem__, batch.dataset)
                for task, outcomes, seconds in lane.run(batch, dataset, jobs // count):
                    schedule.measured(task, seconds)
                    for key, outcome in outcomes.items():
                        receive(key, outcome)
        finally:
            lane.close()

    with ThreadPoolExecutor(count) as threads:
        try:
            running = {threads.submit(drive, *each) for each in enumerate(lanes)}
            while running:
                finished, running = wait(running, 0.1, FIRST_EXCEPTION)
                for each in finished:
                    each.result()
                tick()
        finally:
            schedule.cancel()
            for lane in lanes:
                lane.cancel()
