"""Running fits in the jobs of a Hydra launcher, through a queue on the file system they share.

The jobs are launched once and stay for all rounds. A job takes a piece of work by renaming its
file, saves each fit to the store, and reports it in its log.
"""

import os
import pickle
import shutil
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import msgspec

from runner.core.errors import InputError, described
from runner.core.files import write_atomically, writing
from runner.core.fit import Entry, Failure
from runner.data.table import Dataset
from runner.execution.batches import Batch, in_pieces
from runner.execution.executor import WorkerSetup
from runner.execution.local import LocalExecutor
from runner.processes.fork_server import ForkServer, usable_cores
from runner.store.store import Store

Launch = Callable[[Callable[[int], None], str], None]
"""Calls a function with each job's number, in that job, and waits. The folder is for logs."""

# A job at work writes to its log every second.
_SILENCE_SECONDS = 60.0
# A job with nothing to do ends if the run has shown no sign of life for this long.
_IDLE_SECONDS = 300.0
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class _Queue:
    """The files through which one run and its jobs talk."""

    root: Path
    """It exists for as long as the run wants its jobs. It holds the data, so it is in the store,
    and not in the run's folder, which may be published."""
    logs: Path

    @property
    def waiting(self) -> Path:
        return self.root / "waiting"

    def taken_by(self, job: int) -> Path:
        return self.root / f"job-{job}"

    def log_of(self, job: int) -> Path:
        return self.logs / f"{self.root.stem}-{job}.log"


def _reports(text: bytes) -> list[tuple[str, Failure | None]]:
    """The whole lines of a log. An empty one is a sign of life, and a killed job may leave half
    of one."""
    reports = []
    for line in filter(None, text.split(b"\n")[:-1]):
        with suppress(msgspec.DecodeError):
            reports.append(msgspec.json.decode(line, type=tuple[str, Failure | None]))
    return reports


class LauncherExecutor:
    """The run's end of the queue."""

    def __init__(
        self,
        setup: WorkerSetup,
        dataset: Callable[[str], Dataset],
        *,
        launch: Launch,
        count: int,
        jobs: int | None,
        store: Store,
        folder: Path,
    ) -> None:
        """`count` jobs are launched, each with `jobs` workers or else one for each of its cores."""
        self._queue, self._dataset, self._store = (
            _Queue(store.root / f"{os.urandom(4).hex()}.queue", folder),
            dataset,
            store,
        )
        self._count, self._datasets_sent = count, set[str]()
        self._pieces: list[list[str]] = []
        self._awaited: set[str] = set()
        self._read_up_to: dict[int, int] = {}
        self._log_sizes: dict[int, int] = {}
        self._heard: dict[int, float] = {}
        self._reported: dict[str, float] = {}
        """Fits that a job has stored, and since when. A network file system may show them late."""
        self._error: Exception | None = None
        setup = replace(setup, import_paths=(*map(os.path.abspath, sys.path), *setup.import_paths))
        with writing(self._queue.root):
            self._queue.root.mkdir(mode=0o700, parents=True)
        write_atomically(self._queue.root / "setup", pickle.dumps(setup))
        work = partial(_work_there, self._queue, jobs, store)
        self._launching = threading.Thread(target=self._launch, args=(launch, work), daemon=True)
        self._launching.start()

    def _launch(self, launch: Launch, work: Callable[[int], None]) -> None:
        try:
            launch(work, str(self._queue.logs))
        except Exception as error:  # A launcher gives up at the first job that is lost.
            self._error = error

    def submit(self, batches: list[Batch]) -> None:
        for key in {batch.dataset for batch in batches} - self._datasets_sent:
            write_atomically(self._queue.root / key, pickle.dumps(self._dataset(key)))
            self._datasets_sent.add(key)
        # The guesses at their cost may be far off, so every job is to get several pieces.
        most_groups = max(1, sum(len(batch.groups) for batch in batches) // (8 * self._count))
        for piece in (piece for batch in batches for piece in in_pieces(batch, None, most_groups)):
            write_atomically(
                self._queue.waiting / f"{len(self._pieces):09}", pickle.dumps(piece.sealed())
            )
            self._pieces.append(piece.keys)
            self._awaited.update(piece.keys)

    def collect(self, seconds: float) -> list[tuple[str, Entry]]:
        time.sleep(min(seconds, _POLL_SECONDS))
        launcher_ended = not self._launching.is_alive()
        cause = described(self._error) if self._error else "its job ended early"
        lost = Failure(f"Launcher: the fit did not come back: {cause}", by_chance=True)
        ended: dict[str, Entry] = {}
        for job in range(self._count):
            for key, failure in self._news_of(job):
                if failure:
                    ended[key] = failure
                else:
                    self._reported[key] = time.monotonic()
        for key, since in list(self._reported.items()):
            if (entry := self._store.get(key)) or time.monotonic() - since > _SILENCE_SECONDS:
                ended[key] = entry or lost
                del self._reported[key]
        (self._queue.root / "setup").touch()
        if launcher_ended and not self._heard:
            raise InputError(f"hydra/launcher: no job could be started: {cause}")
        silent = [
            job for job, when in self._heard.items() if time.monotonic() - when > _SILENCE_SECONDS
        ]
        for file in (file for job in silent for file in self._queue.taken_by(job).glob("[0-9]*")):
            ended = dict.fromkeys(self._pieces[int(file.name)], lost) | ended
        if launcher_ended and len(silent) == len(self._heard):
            ended = dict.fromkeys(self._awaited, lost) | ended
        found = [(key, entry) for key, entry in ended.items() if key in self._awaited]
        self._awaited -= ended.keys()
        return found

    def _news_of(self, job: int) -> list[tuple[str, Failure | None]]:
        try:
            with self._queue.log_of(job).open("rb") as log:
                log.seek(self._read_up_to.setdefault(job, 0))
                text = log.read()
        except FileNotFoundError:
            return []
        if (size := self._read_up_to[job] + len(text)) != self._log_sizes.get(job):
            self._log_sizes[job], self._heard[job] = size, time.monotonic()
        self._read_up_to[job] += text.rfind(b"\n") + 1
        return _reports(text)

    def close(self) -> None:
        """Launchers leave their jobs running, but a job ends once the queue is gone."""
        with suppress(OSError):
            (self._queue.root / "setup").unlink()
        self._launching.join(1)
        shutil.rmtree(self._queue.root, ignore_errors=True)


def _work_there(queue: _Queue, jobs: int | None, store: Store, number: int) -> None:
    with suppress(FileNotFoundError):  # The run has ended, and has removed the queue.
        _Job(queue, number, store).work(jobs or usable_cores())


class _Job:
    """A job's end of the queue."""

    def __init__(self, queue: _Queue, number: int, store: Store) -> None:
        self._queue, self._store = queue, store
        self._setup: WorkerSetup = pickle.loads((queue.root / "setup").read_bytes())
        self._taken, self._log = queue.taken_by(number), queue.log_of(number)
        self._taken.mkdir(exist_ok=True)
        with self._log.open("ab") as log:
            log.write(b"\n")
        self._give_back()  # It may have been killed and requeued.
        self._in_hand: dict[Path, list[set[str]]] = {}
        """For each piece that it has taken, the keys of each group that are yet to end."""
        self._listed: list[str] = []

    def work(self, workers: int) -> None:
        dataset = cache(lambda key: pickle.loads((self._queue.root / key).read_bytes()))
        logged_at = time.monotonic()
        with (
            closing(ForkServer(*self._setup.preloaded)) as fork_server,
            closing(LocalExecutor(self._setup, dataset, fork_server, workers)) as executor,
        ):
            try:
                while self._is_wanted():
                    while self._groups_in_hand() < workers and (piece := self._take()):
                        executor.submit([piece])
                    ended = executor.collect(_POLL_SECONDS)
                    if ended or time.monotonic() - logged_at > 1:
                        self._report(ended)
                        logged_at = time.monotonic()
            finally:  # submitit raises SystemExit in a job that it is about to requeue.
                self._give_back()

    def _is_wanted(self) -> bool:
        """Raises FileNotFoundError once the run has ended. A run that was killed gets its fits."""
        silence = time.time() - (self._queue.root / "setup").stat().st_mtime
        return silence < _IDLE_SECONDS or bool(
            self._in_hand or self._listed or any(self._queue.waiting.glob("[0-9]*"))
        )

    def _groups_in_hand(self) -> int:
        return sum(map(len, self._in_hand.values()))

    def _give_back(self) -> None:
        """Return the pieces that were not finished, less the fits of theirs that were."""
        files = list(self._taken.glob("[0-9]*"))
        done = {key for key, _ in _reports(self._log.read_bytes())} if files else set()
        for file in files:
            piece: Batch = pickle.loads(file.read_bytes())
            if left := [group for group in piece.groups if not done.issuperset(group.keys)]:
                rest = file.with_name(f".{file.name}")
                rest.write_bytes(pickle.dumps(replace(piece, groups=left)))
                rest.replace(file)
                file.rename(self._queue.waiting / file.name)
            else:
                file.unlink()

    def _take(self) -> Batch | None:
        if not self._listed:
            self._listed = sorted(
                (file.name for file in self._queue.waiting.glob("[0-9]*")), reverse=True
            )
        while self._listed:
            file = self._taken / self._listed.pop()
            try:
                (self._queue.waiting / file.name).rename(file)
            except FileNotFoundError:  # Another job was quicker.
                continue
            piece: Batch = pickle.loads(file.read_bytes())
            self._in_hand[file] = [set(group.keys) for group in piece.groups]
            return piece
        return None

    def _report(self, ended: list[tuple[str, Entry]]) -> None:
        lines = []
        for key, entry in ended:
            if isinstance(entry, bytes):
                self._store.put(key, entry)
            lines.append(msgspec.json.encode((key, None if isinstance(entry, bytes) else entry)))
        with self._log.open("ab") as log:
            log.write(b"\n".join(lines) + b"\n")
        done = {key for key, _ in ended}
        for file, groups in list(self._in_hand.items()):
            groups[:] = [keys - done for keys in groups if keys - done]
            if not groups:
                del self._in_hand[file]
                file.unlink()
