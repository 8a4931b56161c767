"""Dask, with a real scheduler and workers on loopback."""

import json
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from distributed import Client
from support import COMMAND, info, save, scores, table

import runner

MODULE = """
import ctypes, os, pathlib, time
from sklearn.neighbors import KNeighborsClassifier

HOME = pathlib.Path(%r)

class Held(KNeighborsClassifier):
    def fit(self, X, y):
        (HOME / f"{os.getpid()}.pid").touch()
        while (HOME / "hold").exists():
            time.sleep(0.02)
        return super().fit(X, y)

class Hangs(KNeighborsClassifier):
    def fit(self, X, y):
        ctypes.PyDLL(None).sleep(300)

class Segfaults(KNeighborsClassifier):
    def fit(self, X, y):
        ctypes.string_at(0)
"""
HELD = "+models.held.classifier=far.Held"
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


class Cluster:
    """Its processes work in a folder of their own, with neither the data nor the user's module."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", file)

        def address():
            with suppress(OSError, ValueError):
                return json.loads(file.read_text())["address"]

        self.address = until(address)
        self.words = ["executor=dask", f"executor.address={self.address}"]

    def start(self, *words, folder=None):
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *map(str, words), *LOOPBACK],
            cwd=folder or self.folder,
            stderr=subprocess.DEVNULL,
        )
        self.processes.append(process)
        return process

    def client(self):
        return Client(self.address, set_as_default=False)

    def add_workers(self, count, folder=None):
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", self.folder]
        added = [self.start("worker", self.address, *options, folder=folder) for _ in range(count)]
        with self.client() as client:
            client.wait_for_workers(sum(each.poll() is None for each in self.processes) - 1, 100)
        return added

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()


def until(condition):
    deadline = time.monotonic() + 100
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.add_workers(2)
        yield cluster
    finally:
        cluster.close()


@pytest.fixture
def words(project):
    Path("far.py").write_text(MODULE % str(project))
    return [*save(table()), "split.folds=4", "models=[baseline,logistic]"]


@contextmanager
def held(words, fits):
    """A run, once so many fits are under way in it. They go on when the file `hold` is removed."""
    Path("hold").touch()
    run = subprocess.Popen([*COMMAND, *words, HELD], stderr=subprocess.PIPE, text=True)
    try:
        until(lambda: len(list(Path().glob("*.pid"))) >= fits or run.poll() is not None)
        assert run.poll() is None, run.stderr.read()
        yield run, [psutil.Process(int(file.stem)) for file in Path().glob("*.pid")]
    finally:
        run.kill()
        run.wait()
        run.stderr.close()
        Path("hold").unlink(missing_ok=True)


def ends(run, status):
    error = run.communicate(timeout=100)[1]
    assert run.returncode == status, error
    assert "Traceback" not in error, error
    return error


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_default_cluster_listens_on_loopback_only(words, foldboard):
    with held([*words, "executor=dask", "output=there"], 1) as (run, _):
        family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
        sockets = [each for process in family for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        Path("hold").unlink()
        ends(run, 0)
    assert scores("there").equals(scores(foldboard(*words, HELD, "store=other").folder))


def test_a_killed_workers_fits_run_again(words, cluster, foldboard):
    with held([*words, *cluster.words, "output=there"], 2) as (run, fits):
        victim = cluster.processes[-1]
        orphan = next(fit for fit in fits if victim.pid in [each.pid for each in fit.parents()])
        victim.kill()
        victim.wait()
        until(lambda: gone(orphan))
        Path("hold").unlink()
        ends(run, 0)
    cluster.add_workers(1)
    assert info("there")["fits"] == {"done": 12, "reused": 0, "failed": 0}
    assert scores("there").equals(scores(foldboard(*words, HELD, "store=other").folder))


def test_a_hang_and_a_segfault_fail_alone(words, cluster, foldboard):
    bad = [f"+models.{name}.classifier=far.{name}" for name in ("Hangs", "Segfaults")]
    ended = foldboard(*words, *cluster.words, *bad, "split.folds=2", "timeout=3", status=3)
    reasons = scores(ended.folder).query("status == 'failed'").groupby("model").reason.first()
    assert list(reasons.index) == ["Hangs", "Segfaults"]
    assert "Timeout" in reasons["Hangs"]
    assert "SIGSEGV" in reasons["Segfaults"]
    assert sum(each.poll() is None for each in cluster.processes) == 3


def test_data_goes_to_a_worker_once(project, cluster):
    def received(dask_worker):
        return sum(each["total"] for each in dask_worker.transfer_incoming_log)

    frame = table(20_000)
    frame = frame.assign(**{f"x{at}": frame.c * at for at in range(2, 50)})
    with counted(cluster.address) as (address, sent), cluster.client() as client:
        before = sum(client.run(received).values())
        executor = {"kind": "dask", "address": address}
        result = runner.run(data=frame, target="y", models=["baseline"], executor=executor)
        between = sum(client.run(received).values()) - before
    size = 20_000 * 51 * 8
    assert result.fits["done"] == 10
    assert size < sum(sent) < 1.5 * size
    assert between < 1.5 * size


@contextmanager
def counted(address):
    """A relay to the scheduler, and the sizes of what is sent through it."""
    sent = []

    def copy(source, target, sizes):
        with suppress(OSError):
            while chunk := source.recv(1 << 16):
                sizes.append(len(chunk))
                target.sendall(chunk)
            target.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2]))) as far:
                back = threading.Thread(target=copy, args=(far, self.request, []), daemon=True)
                back.start()
                copy(self.request, far, sent)
                back.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"tcp://127.0.0.1:{server.server_address[1]}", sent
        finally:
            server.shutdown()


def test_objects_of_the_users_module_run_though_a_worker_has_an_older_copy(words, cluster):
    stale = cluster.folder / "far.py"
    stale.write_text("raise RuntimeError('stale')")
    sys.path.append(str(Path.cwd()))
    import far

    keys = {"data": table(), "target": "y", "models": [far.Held(3)], "split": {"folds": 3}}
    try:
        there = runner.run(**keys, executor={"kind": "dask", "address": cluster.address})
    finally:
        stale.unlink()
    assert there.status == 0, there
    assert there.scores.equals(runner.run(**keys, store="other").scores)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_nothing_on_the_workers(words, cluster, foldboard, how):
    with held([*words, *cluster.words], 2) as (run, fits):
        run.send_signal(how)
        if how == signal.SIGINT:
            assert "Interrupted" in ends(run, 130)
        else:
            run.wait()
            Path("hold").unlink()  # Nobody is left to stop the fits that are under way.
        until(lambda: all(map(gone, fits)))
    assert info(foldboard(*words, *cluster.words, HELD).folder)["fits"]["failed"] == 0


def test_ctrl_c_stops_the_default_cluster(words):
    with held([*words, "executor=dask"], 1) as (run, fits):
        run.send_signal(signal.SIGINT)
        ends(run, 130)
        until(lambda: all(map(gone, fits)))


def test_an_unreachable_scheduler_is_refused(words, foldboard):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{closed.getsockname()[1]}", "tpc://127.0.0.1:1"):
            more = ["executor=dask", f"executor.address={address}", "executor.wait=0.3"]
            assert (
                f"no Dask scheduler answers at {address}" in foldboard(*words, *more, status=2).err
            )


def test_no_worker_other_versions_and_a_lost_scheduler(words, foldboard, tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("own"))
    try:
        assert (
            "no worker joined" in foldboard(*words, *cluster.words, "executor.wait=2", status=2).err
        )
        other = tmp_path_factory.mktemp("other")
        (other / "scipy-0.1.dist-info").mkdir()
        (other / "scipy-0.1.dist-info/METADATA").write_text("Name: scipy\nVersion: 0.1\n")
        [worker] = cluster.add_workers(1, other)
        assert "worker has scipy 0.1" in foldboard(*words, *cluster.words, status=2).err
        worker.kill()
        worker.wait()
        cluster.add_workers(1)
        with held([*words, *cluster.words, "executor.wait=3"], 1) as (run, _):
            cluster.scheduler.kill()
            assert "The Dask cluster was lost" in ends(run, 1)
    finally:
        cluster.close()
