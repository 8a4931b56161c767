import sys

import pytest
from support import info, leaderboard, save, scores, table

MODELS = """
import ctypes, os, signal, subprocess, sys, time, warnings
import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.naive_bayes import GaussianNB

class Unprintable(Exception):
    def __str__(self):
        return self.absent

def throw(error):
    raise error

def fill():
    held = [np.ones(2_000_000) for _ in range(25)]
    time.sleep(600)

FAULTS = {
    "raise": lambda: throw(ValueError("no good")),
    "exit": lambda: sys.exit(0),
    "unprintable": lambda: throw(Unprintable()),
    "surrogate": lambda: throw(OSError("caf\\udce9")),
    "abort": os.abort,
    "segfault": lambda: ctypes.string_at(0),
    "quit": lambda: os._exit(0),
    "hang": lambda: ctypes.PyDLL(None).sleep(600),  # PyDLL keeps the GIL.
    "memory": fill,
    "nursery": lambda: (os.kill(os.getppid(), signal.SIGKILL), time.sleep(600)),
    "warn": lambda: [warnings.warn("mind the caf\\udce9") for _ in range(5)],
    "print": lambda: (print("chatter", flush=True), os.write(1, b"chatter")),
    "read": lambda: subprocess.run([sys.executable, "-c", "import sys; sys.stdin.read()"]),
}

class Faulty(GaussianNB):
    def __init__(self, fault=None, rows=None):
        super().__init__()
        self.fault, self.rows = fault, rows
    def fit(self, X, y):
        if self.rows in (None, len(X)):
            FAULTS[self.fault]()
        return super().fit(X, y)

class NanProbabilities(DummyClassifier):
    def predict_proba(self, X):
        return np.full((len(X), 2), np.nan)

class NanNumbers(DummyRegressor):
    def predict(self, X):
        return np.full(len(X), np.nan)

class Step:
    def fit(self, X, y):
        os.abort()
    def transform(self, X):
        return X
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Linux's signals and C library")


@pytest.fixture
def words(project):
    """Three models in one worker, on a fold of 60 training rows and a fold of 61."""
    (project / "faulty.py").write_text(MODELS)
    return [*save(table(rows=121)), "models=[baseline,lda]", "split.folds=2", "jobs=1"]


def faulty(fault, rows="null"):
    return f"+models.bad={{classifier:faulty.Faulty,params:{{fault:{fault},rows:{rows}}}}}"


@pytest.mark.parametrize(
    ("fault", "limit", "reason"),
    [
        ("raise", [], "ValueError: no good"),
        ("exit", [], "SystemExit"),
        ("unprintable", [], "Unprintable"),
        ("surrogate", [], "OSError: caf"),
        ("abort", [], "SIGABRT"),
        ("segfault", [], "SIGSEGV"),
        ("quit", [], "exited with status 0"),
        ("hang", ["timeout=2"], "timeout=2 seconds"),
        ("memory", ["memory=100MB"], "memory=100MB"),
    ],
)
def test_a_fit_fails_alone(foldboard, words, fault, limit, reason):
    run = foldboard(*words, faulty(fault, rows=60), *limit, status=3)
    assert info(run.folder)["fits"] == {"done": 5, "reused": 0, "failed": 1}
    found = scores(run.folder)
    failed = found[found.status == "failed"]
    assert set(failed.model) == {"bad"} and failed.fold.nunique() == 1
    assert all(reason in text for text in failed.reason)
    ranks = leaderboard(run.folder).xs("roc_auc", level="metric")["rank"]
    assert ranks.dropna().to_dict() == {"lda": 1, "baseline": 2}
    assert "1 of 2" in run.out
    if fault != "quit":
        assert "faulty.py" in (run.folder / "leaderboard.html").read_text("utf-8")


def test_the_run_goes_on_if_the_workers_parent_is_killed(foldboard, words):
    run = foldboard(*words, faulty("nursery", rows=60), status=3)
    assert info(run.folder)["fits"] == {"done": 5, "reused": 0, "failed": 1}


def test_equal_errors_are_grouped_and_tried_again_next_time(foldboard, words):
    for reused in (0, 4):
        run = foldboard(*words, faulty("raise"), status=3)
        assert run.out.count("no good") == 1 and "2 folds" in run.out
        assert info(run.folder)["fits"] == {"done": 4 - reused, "reused": reused, "failed": 2}
        assert f"{6 - reused} fits to do" in run.err


@pytest.mark.parametrize("classes", [2, 0])
def test_nan_is_a_failure(foldboard, words, classes):
    model = "+models.bad={classifier:faulty.NanProbabilities,regressor:faulty.NanNumbers}"
    run = foldboard(*save(table(classes=classes)), *words[2:], model, status=3)
    found = scores(run.folder)
    assert set(found[found.model == "bad"].status) == {"failed"} and "NaN" in run.out


def test_a_step_that_crashes_fails_only_the_models_that_use_it(foldboard, words):
    run = foldboard(*words, "models.lda.preprocess=[faulty.Step]", status=3)
    found = scores(run.folder)
    assert set(found[found.status == "failed"].model) == {"lda"}


def test_a_module_that_crashes_on_import_is_refused(foldboard, project, words):
    (project / "crash.py").write_text("import os\nos.abort()\n")
    assert "SIGABRT" in foldboard(*words, "+models.bad={classifier:crash.Model}", status=2).err


def test_warnings_are_counted_and_prints_stay_out_of_the_leaderboard(program, words):
    loud = faulty("print").replace("bad", "loud")
    run = program(*words, faulty("warn"), loud)
    (line,) = [line for line in (run.out + run.err).splitlines() if "mind the caf" in line]
    assert "2 folds" in line
    assert "chatter" in run.err and "chatter" not in run.out


def test_a_program_that_a_model_starts_has_no_input_to_wait_for(foldboard, words):
    foldboard(*words, faulty("read", rows=60), "timeout=30")


def test_a_model_may_start_processes_of_its_own(foldboard, words):
    model = "{classifier:sklearn.ensemble.BaggingClassifier,params:{n_jobs:2,n_estimators:2}}"
    foldboard(*words, f"+models.bag={model}", "timeout=120")


def test_spawned_workers_give_the_same_scores_and_confine_a_crash(foldboard, program, words):
    words = [*words, "+models=decision_tree", faulty("segfault", rows=60), "refit=true"]
    forked = foldboard(*words, status=3)
    spawned = program(*words, status=3, env={"FOLDBOARD_START_METHOD": "spawn"})
    assert scores(spawned.folder).equals(scores(forked.folder))
