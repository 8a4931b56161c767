import contextlib
import os
import random
import signal
import subprocess
import sys
import time

import psutil
import pytest
from support import COMMAND, info, save, table

MODELS = """
import ctypes, os, pathlib, subprocess, sys, time
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import ExtraTreeClassifier

class Stuck(GaussianNB):
    def fit(self, X, y):
        if len(X) == 61 and not os.path.exists("released"):
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
            pathlib.Path("stuck").touch()
            ctypes.PyDLL(None).sleep(120)
        return super().fit(X, y)

class Slow(ExtraTreeClassifier):
    def fit(self, X, y):
        if os.path.exists("slowly"):
            time.sleep(0.02)
        return super().fit(X, y)
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Linux's signals and limits")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def start(project):
    (project / "mine.py").write_text(MODELS)
    started = []

    def call(*words):
        with open("log.txt", "w") as log:
            started.append(
                subprocess.Popen([*COMMAND, *words], stdout=log, stderr=log, start_new_session=True)
            )
        return started[-1]

    yield call
    for process in started:
        process.kill()
        process.wait()


def stored(project):
    files = project.glob("outputs/.store/v1/entries/*/[!.]*")
    return sum(file.parent.name not in ("folds", "figures") for file in files)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_ends_every_process_and_keeps_finished_fits(foldboard, project, start, name):
    words = [*save(table(rows=121)), "models=lda", "+models.stuck={classifier:mine.Stuck}"]
    words += ["split.folds=2", "jobs=2"]
    process = start(*words)
    wait_until(lambda: (project / "stuck").exists() and stored(project) >= 2)
    family = psutil.Process(process.pid).children(recursive=True)
    assert len(family) >= 3
    os.killpg(process.pid, getattr(signal, name))  # To the group, as a terminal does.
    assert process.wait(2) == (-9 if name == "SIGKILL" else 130)
    wait_until(lambda: all(map(ended, family)), 20)
    assert "Traceback" not in (project / "log.txt").read_text()
    (project / "released").touch()
    kept = stored(project)
    assert kept in (2, 3)
    assert info(foldboard(*words).folder)["fits"] == {"done": 4 - kept, "reused": kept, "failed": 0}


def test_a_run_killed_twenty_times_ends_with_the_same_scores(foldboard, project, start):
    words = [*save(table()), "models=[lda,random_forest]", "+models.slow={classifier:mine.Slow}"]
    words += ["models.random_forest.grid={n_estimators:[2,3]}", "metrics=[accuracy,log_loss]"]
    words += ["split.folds=5", "split.repeats=6", "jobs=2"]
    calm = foldboard(*words, "store=elsewhere").folder
    (project / "slowly").touch()
    chance, total, progress = random.Random(0), 4 * 30, set()
    for attempt in range(20):
        process, before = start(*words, "output=run"), stored(project)
        # Moments are counted from events, so that on any machine they fall in every phase:
        # starting, fitting, and writing the report.
        if attempt >= 4:
            goal = total if attempt >= 15 else min(total, before + chance.randint(1, 6))
            wait_until(lambda: "to do" in (project / "log.txt").read_text())
            wait_until(lambda goal=goal: stored(project) >= goal)
        time.sleep(chance.uniform(0, 0.01 if 4 <= attempt < 15 else 0.6))
        process.kill()
        assert process.wait() in (-9, 0)
        assert stored(project) >= before
        progress.add(stored(project))
    assert len(progress) > 3
    assert info(foldboard(*words, "output=run").folder)["fits"]["done"] == 0
    assert (project / "run/scores.csv").read_bytes() == (calm / "scores.csv").read_bytes()


@pytest.mark.parametrize("limit", [1_000, 12_000], ids=["in the store", "in the report"])
def test_a_full_disk_damages_no_earlier_result(foldboard, project, limit):
    import resource

    words = [*save(table(rows=300)), "models=lda", "split.folds=2", "output=run"]
    foldboard(*words)
    before = {file: file.read_bytes() for file in project.rglob("*") if file.is_file()}
    full = subprocess.run(
        [*COMMAND, *words, "+models=naive_bayes"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        # Python would leave truncated bytecode beside the libraries.
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert full.returncode == 1
    assert "Cannot write to" in full.stderr and "Traceback" not in full.stderr
    assert {file: file.read_bytes() for file in before} == before
    assert not list(project.rglob(".partial-*"))
    again = foldboard(*words, "+models=naive_bayes")
    assert info(again.folder)["fits"]["reused"] == (2 if limit == 1_000 else 4)


@pytest.mark.parametrize("key", ["output", "store"])
def test_an_unwritable_folder_is_named_before_any_fit(foldboard, project, key):
    # A file in the way stops root too, whom permissions would not.
    run = foldboard(*save(table()), "models=lda", f"{key}=t.csv/inside", status=1)
    assert "Cannot write to" in run.err and "t.csv/inside" in run.err
    assert "to do" not in run.err
