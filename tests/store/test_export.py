import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from support import save, standard, table

from runner.core.errors import InputError


@pytest.fixture
def exported(foldboard):
    def call(folder, model):
        foldboard("export", folder, f"model={model}", "output=model.pkl")
        return pickle.loads(Path("model.pkl").read_bytes())

    return call


def test_predictions_carry_the_sources_row_numbers(foldboard):
    frame = table()
    frame.loc[[0, 7], "y"] = None
    run = foldboard(*save(frame), "models=logistic", "split.folds=3")
    foldboard("export", run.folder)
    found = pd.read_csv(run.folder / "predictions.csv").sort_values("row")
    known = frame.dropna()
    features, cv = known.drop(columns="y"), StratifiedKFold(3, shuffle=True, random_state=7)
    model = standard(features, LogisticRegression())
    expected = cross_val_predict(model, features, known.y, cv=cv, method="predict_proba")
    assert list(found.row) == list(known.index) and list(found.line) == list(known.index + 2)
    assert list(found.actual) == list(known.y)
    np.testing.assert_allclose(found[["probability_no", "probability_yes"]], expected)


@pytest.mark.parametrize("labels", [("no", "yes"), (3, 10), (False, True)])
def test_a_model_predicts_in_the_users_labels(foldboard, exported, labels):
    frame = table().assign(town=["p", "q", None] * 40)
    frame["y"] = [labels[each == "yes"] for each in frame.y]
    frame.loc[::7, "a"] = np.nan
    words = ["models=logistic", "models.logistic.threshold=0.3", f"positive={labels[1]}"]
    model = exported(foldboard(*save(frame), *words, "split=holdout").folder, "logistic")
    features = frame.drop(columns="y")
    new = pd.read_csv("t.csv").iloc[:, ::-1]
    new.loc[0, "town"] = "unseen"
    chances = standard(features, LogisticRegression()).fit(features, frame.y).predict_proba(new)
    np.testing.assert_allclose(model.predict_proba(new), chances)
    assert model.predict(new).tolist() == [labels[int(each >= 0.3)] for each in chances[:, 1]]
    assert model.predict(new.iloc[[2]]).tolist() == model.predict(new).tolist()[2:3]
    with pytest.raises(InputError, match="no column 'b'"):
        model.predict(new.drop(columns="b"))


def test_regression_and_a_grids_row(foldboard, exported):
    frame = table(classes=0)
    run = foldboard(*save(frame), "models=ridge", "models.ridge.grid={alpha:[1,50]}")
    features = frame.drop(columns="y")
    expected = standard(features, Ridge(50)).fit(features, frame.y).predict(features)
    np.testing.assert_allclose(exported(run.folder, "ridge[alpha=50]").predict(frame), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["01", "02", "10", "02"],
        ["1", "2", "", "3"],
        ["1.50", "2.0", "3", "3"],
        ["TRUE", "FALSE", "", "TRUE"],
        ["yes", "no", "no", "yes"],
        ["2020-01-31", "2021-05-01", "", "2020-03-04"],
    ],
    ids=lambda cells: cells[0],
)
@pytest.mark.parametrize("declared", [[], ["categorical=[x]"]], ids=["guessed", "declared"])
def test_a_table_read_by_pandas_is_taken_as_its_file_is(foldboard, exported, cells, declared):
    frame = table(classes=0).assign(x=cells * 30)
    frame["y"] += [0, 9, 3, 5] * 30
    run = foldboard(*save(frame), "models=ridge", "split=holdout", "metrics=[mae]", *declared)
    model = exported(run.folder, "ridge")
    np.testing.assert_allclose(model.predict(pd.read_csv("t.csv")), model.predict("t.csv"))


@pytest.mark.parametrize("name", ["hist_gradient_boosting", "xgboost", "lightgbm"])
def test_a_model_of_raw_categories_takes_an_unseen_one_as_missing(foldboard, exported, name):
    frame = table(classes=0).assign(town=["p", "q", "r"] * 40)
    frame["y"] += [0, 20, 40] * 40
    words = [f"models={name}", f"models.{name}.preprocess=none", "split=holdout"]
    words += ["models.xgboost.params.enable_categorical=true"] * (name == "xgboost")
    model = exported(foldboard(*save(frame), *words).folder, name)
    assert np.abs(model.predict(frame) - frame.y).mean() < 3
    unseen, missing = (model.predict(frame.assign(town=each)) for each in ("new", None))
    np.testing.assert_array_equal(unseen, missing)


def test_codes_that_pandas_has_merged_are_refused(foldboard, exported):
    frame = table(classes=0).assign(x=["01", "001"] * 60)
    model = exported(foldboard(*save(frame), "models=ridge", "split=holdout").folder, "ridge")
    with pytest.raises(InputError, match="001, 01"):
        model.predict(pd.read_csv("t.csv"))


def test_the_users_steps_get_new_text_as_it_is(foldboard, project, exported):
    (project / "mine.py").write_text(
        "class Length:\n"
        "    def fit(self, X, y): pass\n"
        "    def transform(self, X): return X.note.str.len().to_frame()\n"
    )
    frame = table(classes=0).assign(note=["x", "xx", "xxx"] * 40, y=[0.5, 1.5, 2.5] * 40)
    words = ["models=linear", "models.linear.preprocess=[mine.Length]", "split=holdout"]
    model = exported(foldboard(*save(frame), *words).folder, "linear")
    new = frame[:3].assign(note=["xxxxx", "x", "xxxx"])
    np.testing.assert_allclose(model.predict(new), [4.5, 0.5, 3.5])


def test_a_tuned_model_is_tuned_as_it_was_scored(foldboard, exported):
    words = ["models=knn", "models.knn.tune={n_neighbors:[1,40]}", "split.folds=2"]
    frame = table(signal=1).assign(y=lambda f: np.where(f.a + f.c * 3 > 3.5, "yes", "no"))
    run = foldboard(*save(frame), *words, "metrics=[recall,specificity,log_loss]")
    again = foldboard("report", run.folder, "rank_by=log_loss")
    assert exported(again.folder, "knn").chosen_ == {"n_neighbors": 1}


def test_export_refuses_what_it_cannot_reproduce(foldboard, project):
    (project / "mine.py").write_text(
        "from sklearn.dummy import DummyClassifier\ndef make(api_key): return DummyClassifier()\n"
    )
    model = "+models.remote={classifier:mine.make,params:{api_key:abc}}"
    folder = foldboard(*save(table()), "models=lda", model, "split=holdout").folder
    assert "credential" in foldboard("export", folder, "model=remote", status=2).err
    assert "Did you mean 'lda'?" in foldboard("export", folder, "model=ldaa", status=2).err
    save(table(seed=1))
    assert "has changed" in foldboard("export", folder, "model=lda", status=2).err


@pytest.mark.parametrize("kind", ["format=csv", "format=latex", "model=lda"])
def test_an_export_writes_over_nothing_but_an_earlier_one(foldboard, kind):
    foldboard(*save(table()), "models=lda", "split.folds=3", "output=run")
    for file in ("t.csv", "run/scores.csv", "run/predictions.zip"):
        before = Path(file).read_bytes()
        assert "would be lost" in foldboard("export", "run", kind, f"output={file}", status=2).err
        assert Path(file).read_bytes() == before
    for _ in range(2):
        foldboard("export", "run", kind, "output=mine.out")
