"""A run and its store in each released format. The archives are never written again.

Each has three generated tables (two classes with groups and weights, three classes, a number),
training scores, a tuned model, a threshold, and a model that failed.
"""

import json
import pickle
import re
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error
from support import info, scores

from runner.store import blob, runs
from runner.store.store import Store


@pytest.fixture(params=range(1, blob.FORMAT + 1))
def released(project, request):
    with zipfile.ZipFile(Path(__file__).with_name(f"format_{request.param}.zip")) as archive:
        archive.extractall()


def test_an_old_run_gives_the_scores_that_it_recorded(released, foldboard):
    again = foldboard("report", "run", "output=again", "store=store", status=None)
    assert len(scores("run")) == 390
    pd.testing.assert_frame_equal(scores(again.folder), scores("run"), rtol=1e-12)
    assert info(again.folder)["data"] == info("run")["data"]
    page = (again.folder / "leaderboard.md").read_text("utf-8")
    assert re.search(r"C=0.1 \(\d folds?\)", page) and "n_neighbors = 100" in page


def test_an_old_run_exports_its_predictions(released, foldboard):
    foldboard("export", "run")
    table = pd.read_csv("run/predictions.csv").query("dataset == 'number' and model == 'svm'")
    found = [
        root_mean_squared_error(fold.actual.astype(float), fold.predicted.astype(float))
        for _, fold in table.groupby("fold")
    ]
    recorded = scores("run").query("dataset == 'number' and model == 'svm' and metric == 'rmse'")
    assert found == pytest.approx(list(recorded.value))


def test_an_old_store_opens_and_survives_pruning(released, foldboard):
    foldboard("prune", "store=store")
    models = [model for board in runs.load(Path("run")).boards for model in board.models]
    stored = {
        key: entry
        for model in models
        for key, entry in zip(model.record.keys, model.entries(), strict=True)
        if isinstance(entry, bytes)
    }
    assert len(stored) == 24
    assert all(len(blob.unpack_fit(*pair).outputs["train"].values) for pair in stored.items())
    assert {key: Store("store").get(key) for key in stored} == stored


@pytest.mark.parametrize("version", range(1, blob.FORMAT + 1))
def test_an_old_exported_model_gives_the_answers_that_it_gave(project, version):
    with zipfile.ZipFile(Path(__file__).with_name(f"format_{version}_models.zip")) as archive:
        archive.extractall()
    answers = json.loads(Path("answers.json").read_text())
    assert list(answers) == ["logistic", "lda", "ridge", "baseline"]
    for name, expected in answers.items():
        with warnings.catch_warnings(action="ignore"):  # scikit-learn may be newer by now.
            model = pickle.loads(Path(f"{name}.pkl").read_bytes())
        assert (model.threshold_, model.chosen_) == (expected["threshold"], expected["chosen"])
        for table in ("new.csv", pd.read_csv("new.csv")):
            assert model.predict(table).tolist() == pytest.approx(expected["predict"])
            if "predict_proba" in expected:
                np.testing.assert_allclose(model.predict_proba(table), expected["predict_proba"])


def test_a_file_of_the_users_that_a_later_release_would_write_is_kept(project, foldboard):
    with zipfile.ZipFile(Path(__file__).with_name("format_1.zip")) as archive:
        archive.extractall()
    Path("run/summary.md").write_text("mine")
    assert "summary.md that no run wrote" in foldboard("report", "run", status=2).err
    assert Path("run/summary.md").read_text() == "mine" and info("run")["format"] == 1


def test_an_old_run_exports_a_model_with_the_roles_that_its_columns_had(project, foldboard):
    """Today, its amounts, times of day, years and sentences would be read otherwise."""
    with zipfile.ZipFile(Path(__file__).with_name("format_1_roles.zip")) as archive:
        archive.extractall()
    foldboard("predict", "run", "data=t.csv", "model=linear")
    expected = json.loads(Path("answers.json").read_text())
    assert list(pd.read_csv("t_predicted.csv").predicted) == pytest.approx(expected)
