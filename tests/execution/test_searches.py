"""A search is made of fits like any other: spread over the cores, stored, and resumed."""

import subprocess
import time
from pathlib import Path

from support import COMMAND, info, save, scores, table

import runner

MODULE = """
import os, pathlib, time
from sklearn.neighbors import KNeighborsClassifier

def fits():
    return pathlib.Path("fits.txt").read_text().split()

class Logged(KNeighborsClassifier):
    def fit(self, X, y):
        with open("fits.txt", "a") as log:
            print(f"{self.n_neighbors}@{os.getpid()}", file=log)
        while os.path.exists("together") and len({fit.partition("@")[2] for fit in fits()}) < 2:
            time.sleep(0.01)
        if self.n_neighbors == 25 and os.path.exists("broken"):
            raise OSError("the disk is away")
        while self.n_neighbors == 99 or (os.path.exists("hold") and len(fits()) > 5):
            time.sleep(0.01)
        return super().fit(X, y)
"""


def search(*values):
    Path("mine.py").write_text(MODULE)
    tune = f"tune:{{n_neighbors:[{','.join(map(str, values))}]}},search:{{folds:3}}"
    return [
        *save(table(240)),
        "models=[]",
        f"+models.m={{classifier:mine.Logged,{tune}}}",
        "split=holdout",
    ]


def fitted():
    """The setting of each fit since this was last asked."""
    lines = Path("fits.txt").read_text().split()
    Path("fits.txt").write_text("")
    return [int(line.partition("@")[0]) for line in lines]


def test_a_search_on_a_holdout_keeps_two_workers_busy_at_once(foldboard):
    Path("together").touch()
    foldboard(*search(1, 5, 25), "jobs=2", "timeout=60")
    assert len(fitted()) == 10


def test_a_killed_search_goes_on_in_the_middle(foldboard):
    words = [*search(1, 5, 25), "jobs=1"]
    Path("hold").touch()
    process = subprocess.Popen([*COMMAND, *words])
    try:
        while (
            len(list(Path("outputs").glob(".store/v1/entries/*/*-*"))) < 4
            or Path("fits.txt").read_text().count("@") < 6
        ):
            assert process.poll() is None
            time.sleep(0.02)
    finally:
        process.kill()
        process.wait()
    Path("hold").unlink()
    stored = len(list(Path("outputs").glob(".store/v1/entries/*/[!.]*-*")))
    assert len(fitted()) == 6
    resumed = foldboard(*words)
    assert stored >= 3 and len(fitted()) == 10 - stored
    assert scores(resumed.folder).equals(scores(foldboard(*words, "refit=true").folder))


def test_a_wider_space_fits_only_its_new_settings_even_after_pruning(foldboard):
    narrow = foldboard(*search(5, 25))
    fitted()
    foldboard("prune")
    wide = foldboard(*search(1, 5, 25))
    assert fitted() == [1, 1, 1]
    sizes = [(run.folder / "predictions.zip").stat().st_size for run in (narrow, wide)]
    assert sizes[1] - sizes[0] < 10


def test_a_setting_that_runs_out_of_time_fails_the_fold_and_decides_nothing(foldboard):
    run = foldboard(*search(5, 99), "timeout=1", status=3)
    assert "Timeout" in run.out and info(run.folder)["fits"]["done"] == 0


def test_a_choice_that_left_out_a_failed_setting_is_made_again(foldboard):
    Path("broken").touch()
    assert "the disk is away" in foldboard(*search(1, 25)).out
    Path("broken").unlink()
    fitted()
    assert "n_neighbors=25" in foldboard(*search(1, 25)).out
    assert fitted() == [25] * 4


def test_progress_counts_inner_fits(project):
    calls = []
    models = {"knn": {"tune": {"n_neighbors": [1, 5]}}, "lda": {}}
    runner.run(
        data=table(),
        target="y",
        models=models,
        split={"folds": 2},
        progress=lambda *call: calls.append(call),
    )
    assert (calls[0], calls[-1]) == ((0, 24), (24, 24)) and calls == sorted(calls)
