"""Hydra's launchers, with their local back ends."""

import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from support import COMMAND, info, save, scores, table

from runner.execution import launcher as launched_jobs

SWEEP = ["-m", "split.folds=3", "models=[baseline,knn]", "models.knn.params.n_neighbors=1,5,999"]
MODULE = """
import os, pathlib, signal, time
import psutil
from sklearn.dummy import DummyClassifier

def job():
    return psutil.Process().parent().parent()

class Stuck(DummyClassifier):
    def fit(self, X, y):
        pathlib.Path(f"{os.getpid()}-{job().pid}.pids").touch()
        time.sleep(300)

class Lost(DummyClassifier):
    def fit(self, X, y):
        while not os.path.exists("working"):
            time.sleep(0.02)
        job().kill()
        time.sleep(300)

class Late(DummyClassifier):
    def fit(self, X, y):
        pathlib.Path("working").touch()
        time.sleep(6)
        return super().fit(X, y)

class Requeued(DummyClassifier):
    def fit(self, X, y):
        with open("fits.txt", "a") as log:
            log.write(".")
        if os.path.getsize("fits.txt") == 4:
            job().send_signal(signal.SIGUSR2)  # As Slurm does before it preempts a job.
            time.sleep(300)
        return super().fit(X, y)
"""


def own(*names):
    Path("jobs_own.py").write_text(MODULE)
    models = [f"+models.{name}.classifier=jobs_own.{name}" for name in names]
    return [*save(table()), "split=holdout", "models=[]", *models, "jobs=1", "timeout=100"]


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_sweep_gives_one_report_with_the_local_scores(foldboard, program, launcher):
    words = [*SWEEP, *save(table()), "+models=lda", "models.lda.tune={tol:[0.1,0.2]}"]
    local = foldboard(*words, "store=other", "output=local", status=3).folder
    launched = program(*words, f"hydra/launcher={launcher}", status=3).folder
    assert [each.parent for each in Path("outputs").absolute().rglob("leaderboard.html")] == [
        launched
    ]
    assert scores(launched).equals(scores(local))
    assert info(launched)["fits"] == {"done": 12, "reused": 0, "failed": 3}
    assert list(launched.glob("launcher/*.log"))
    assert not list(Path().rglob("*.queue"))


def test_a_lost_job_does_not_take_the_others_with_it(foldboard, monkeypatch):
    monkeypatch.setattr("submitit.Job._results_timeout_s", 1)
    monkeypatch.setattr(launched_jobs, "_SILENCE_SECONDS", 4)
    monkeypatch.setattr("runner.execution.batches._PIECE_SECONDS", 0)
    words = ["hydra/launcher=submitit_local", "metrics=[accuracy]"]
    monkeypatch.setattr("runner.config.launcher.Launcher.job_count", lambda *_: 2)
    ended = foldboard(*own("Lost", "Late"), *words, status=3)
    assert scores(ended.folder).set_index("model").status.to_dict() == {
        "Lost": "failed",
        "Late": "ok",
    }
    assert "the fit did not come back" in ended.out


def test_a_requeued_job_goes_on_where_it_stopped(program):
    words = [word for word in own("Requeued") if word != "split=holdout"]
    words += ["split.folds=2", "models.Requeued.grid={random_state:[1,2,3]}", "refit=true"]
    program(*words, "hydra/launcher=submitit_local")
    assert Path("fits.txt").read_text() == "." * 7


def test_an_interrupt_ends_the_jobs(project):
    run = subprocess.Popen([*COMMAND, *own("Stuck"), "hydra/launcher=submitit_local"])
    try:
        while not (found := list(project.glob("*.pids"))):
            assert run.poll() is None
            time.sleep(0.05)
        started = [psutil.Process(int(pid)) for pid in found[0].stem.split("-")]
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 130
        deadline = time.monotonic() + 60
        while any(map(alive, started)):
            assert time.monotonic() < deadline
            time.sleep(0.05)
    finally:
        run.kill()


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["hydra/launcher=jobib"], "Did you mean 'joblib'"),
        (["hydra/launcher=joblib", "hydra.launcher.n_job=2"], "n_job"),
        (["hydra/launcher=joblib", "hydra.launcher.n_jobs=many"], "many"),
        (["hydra/launcher=joblib", "hydra.launcher.n_jobs=0"], "n_jobs"),
        (["hydra/launcher=joblib", "executor=dask"], "Keep one"),
        (["hydra.launcher.n_jobs=2"], "choose a launcher"),
    ],
)
def test_a_bad_launcher_is_refused_even_with_nothing_to_fit(foldboard, words, message):
    assert message in foldboard("check", *save(table()), *words, status=2).err


def test_slurm_that_is_not_there_is_refused(foldboard, monkeypatch, project):
    monkeypatch.setenv("PATH", str(project))
    words = ["models=[baseline]", "hydra/launcher=submitit_slurm"]
    assert "no job could be started" in foldboard(*save(table()), *words, status=2).err
