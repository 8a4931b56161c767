"""`runner.run`, against plain scikit-learn."""

import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import info, leaderboard, save, scores, standard, table

import runner

pytestmark = pytest.mark.usefixtures("project")
FOLDS = StratifiedKFold(3, shuffle=True, random_state=7)
QUICK = {"target": "y", "split": {"folds": 3}}


def values(result, model, metric):
    return result.scores.query("model == @model and metric == @metric").value.to_numpy()


def test_an_experiment_with_overrides_is_the_command_lines_run(foldboard):
    words = ["models=[baseline,knn]", "models.knn.params.n_neighbors=3", "split.folds=3"]
    ticks = []
    result = runner.run("heart", words, seed=1, progress=lambda *each: ticks.append(each))
    typed = foldboard("+experiment=heart", *words, "seed=1").folder
    assert info(typed)["fits"]["done"] == 0
    assert result.scores.value.tolist() == pytest.approx(scores(typed).value.tolist())
    assert result.leaderboard["mean"].tolist() == pytest.approx(leaderboard(typed)["mean"].tolist())
    assert result.verdict.leader.tolist() == ["knn"]
    assert ticks[-1] == (result.fits["done"],) * 2
    assert info(result.folder)["command"] == f"runner.run('heart', overrides={words}, seed=1)"


def test_objects_score_as_in_scikit_learn_and_are_left_alone():
    frame = table().assign(town=list("uvw") * 40).set_axis(range(900, 780, -1))
    X, y = frame.drop(columns="y"), frame.y
    columns = make_column_transformer((OneHotEncoder(), ["town"]), ("passthrough", ["a"]))
    pipeline = make_pipeline(columns, LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression__fit_intercept": [True, False]}, cv=2)
    models = {"knn": KNeighborsClassifier(9), "piped": pipeline, "searched": search}
    hits = {"name": "hits", "function": lambda a, b: (a == b).mean(), "needs": "labels"}
    metrics = ["roc_auc", hits | {"better": "higher"}]
    split = {"kind": "kfold", "folds": 3}
    before = frame.copy(), pickle.dumps(models), repr([metrics, split])

    def run():
        return runner.run(data=frame, target="y", models=models, metrics=metrics, split=split)

    result = run()
    assert result.status == 0, result.failures
    assert frame.equals(before[0])
    assert (pickle.dumps(models), repr([metrics, split])) == before[1:]
    for name, model in (models | {"knn": standard(X, models["knn"])}).items():
        for ours, theirs in (("roc_auc", "roc_auc"), ("hits", "accuracy")):
            expected = cross_val_score(model, X, y, cv=FOLDS, scoring=theirs)
            assert values(result, name, ours) == pytest.approx(expected)
    predicted = result.predictions.query("model == 'piped'").sort_values("row").predicted
    assert predicted.tolist() == cross_val_predict(pipeline, X, y, cv=FOLDS).tolist()
    assert run().fits == {"done": 0, "reused": 9, "failed": 0}


def test_arrays_a_list_of_models_and_the_recorded_call():
    frame = table(classes=0)
    X, y = frame[["a", "b"]].to_numpy(), frame.y.to_numpy()
    models = ["baseline", Ridge(), Ridge(alpha=50), "baseline"]
    result = runner.run(data=(X, y), models=models, metrics=("mae",), split={"folds": np.int64(3)})
    assert list(result.leaderboard.model) == ["Ridge", "Ridge_2", "baseline"]
    folds, model = KFold(3, shuffle=True, random_state=7), standard(frame[["a", "b"]], models[2])
    expected = cross_val_score(model, frame, y, cv=folds, scoring="neg_mean_absolute_error")
    assert values(result, "Ridge_2", "mae") == pytest.approx(-expected)
    assert info(result.folder)["command"] == (
        "runner.run(data=(<ndarray 120×2>, <ndarray 120>), models=['baseline', Ridge(), "
        "Ridge(alpha=50), 'baseline'], metrics=['mae'], split={'folds': 3})"
    )


def test_several_tables_a_grid_and_a_holdout():
    save(table(seed=1))
    tables = {"one": table(), "two": {"data": Path("t.csv"), "drop": pd.Index(["c"])}}
    knn = {"estimator": KNeighborsClassifier(), "grid": {"n_neighbors": np.array([3, 9])}}
    result = runner.run(datasets=tables, target="y", models={"k": knn}, split={"test_size": 0.25})
    assert result.predictions.groupby(["dataset", "model"]).size().to_dict() == {
        (dataset, f"k[n_neighbors={k}]"): 30 for dataset in tables for k in (3, 9)
    }
    with pytest.raises(runner.InputError, match="several datasets"):
        result.refit()
    assert result.refit("k[n_neighbors=3]", "two").estimator_.n_features_in_ == 2


def test_refit_is_what_was_scored_whatever_the_caller_changes_later():
    frame, knn, new = table(), KNeighborsClassifier(9), table(seed=5).drop(columns="y")
    result = runner.run(data=frame, models=["baseline", knn], **QUICK)
    knn.set_params(n_neighbors=1)
    frame.loc[0, "a"] = 99
    X, y = table().drop(columns="y"), table().y
    expected = standard(X, KNeighborsClassifier(9)).fit(X, y)
    model = pickle.loads(pickle.dumps(result.refit()))
    assert model.predict(new).tolist() == expected.predict(new).tolist()
    assert model.predict_proba(new) == pytest.approx(expected.predict_proba(new))


def test_failed_fits_and_gates_are_results_not_errors():
    gates = [{"metric": "roc_auc", "min": 0.9}]
    result = runner.run(
        data=table(), models=["baseline", KNeighborsClassifier(999)], gates=gates, **QUICK
    )
    assert (result.status, list(result.gates.status)) == (4, ["failed"])
    assert result.failures.folds.sum() == 3
    assert set(result.predictions.model) == {"baseline"}
    assert "n_neighbors" in repr(result)
    assert "below the minimum of 0.9" in repr(result)


def test_predictions_keep_their_columns_when_every_fit_fails():
    result = runner.run(data=table(), models=[KNeighborsClassifier(999)], **QUICK)
    assert result.predictions[["model", "row", "predicted"]].empty


def test_it_works_after_an_openmp_fit_in_the_caller():
    frame, model = table(), HistGradientBoostingClassifier(max_iter=5)
    X = frame.drop(columns="y")
    expected = cross_val_score(standard(X, model), X, frame.y, cv=FOLDS, scoring="roc_auc")
    result = runner.run(data=frame, models={"m": model.fit(X, frame.y)}, timeout=60, **QUICK)
    assert values(result, "m", "roc_auc") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"experiment": table()}, "first argument"),
        ({"experiment": "haert"}, "heart"),
        ({"overrides": {"seed": 1}}, "overrides"),
        ({"target": "z"}, "'z'"),
        ({"target": table().y}, "a column's name"),
        ({"progress": True}, "progress"),
        ({"data": 5}, "data"),
        ({"data": table()[:0]}, "no data rows"),
        ({"data": (np.ones((9, 2)), np.ones(8)), "target": None}, "8"),
        ({"models": [3]}, "expected an estimator"),
        ({"models": []}, "none is chosen"),
        ({"models": [Ridge()]}, "classification"),
        ({"models": [KNeighborsClassifier(-1)]}, "n_neighbors"),
        ({"models": [KNeighborsClassifier(weights=threading.Lock())]}, "cannot be copied"),
        ({"metrics": [len]}, "what it needs"),
        ({"split": 0.5}, "split"),
        ({"sead": 1}, "Did you mean 'seed'"),
    ],
)
def test_a_mistake_is_an_input_error(keys, message):
    with pytest.raises(runner.InputError, match=message):
        runner.run(**{"data": table(), "models": ["baseline"]} | QUICK | keys)


OWN_CLASS = """
from sklearn.base import BaseEstimator, ClassifierMixin
import numpy as np

class Sign(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self
    def predict(self, X):
        return self.classes_[(X["a"] > %s).to_numpy(int)]
"""
CALL = """
import pandas as pd, runner
result = runner.run(
    data=pd.read_csv("t.csv"), target="y", split={"folds": 3}, metrics="accuracy",
    models={"sign": {"estimator": Sign(), "preprocess": "none"}},
)
print(result.fits["done"], f"{result.leaderboard['mean'].item():.6f}")
"""


def accuracy(cut):
    return f"{((table().a > cut) == (table().y == 'yes')).mean():.6f}"


def test_a_script_needs_no_main_guard():
    save(table())
    Path("script.py").write_text("print('start')\n" + OWN_CLASS % 0 + CALL + CALL)
    ended = subprocess.run(
        [sys.executable, "script.py"], capture_output=True, text=True, timeout=200
    )
    assert ended.stderr == ""
    assert ended.stdout.splitlines() == ["start", f"3 {accuracy(0)}", f"0 {accuracy(0)}"]


def test_a_notebooks_class_is_fitted_again_just_when_it_changes(project):
    save(table())
    cells = [each for cut in (0, 0, 1) for each in (OWN_CLASS % cut, CALL)]
    cells += ["print(*result.refit().predict(pd.DataFrame(dict(a=[.5, 2], b=0, c=0))))", "result"]
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    NotebookClient(book, timeout=200).execute(
        env=os.environ | {"PATH": path, "IPYTHONDIR": str(project)}
    )
    *printed, shown = [output for cell in book.cells for output in cell.outputs]
    assert "".join(each.text for each in printed).splitlines() == [
        f"3 {accuracy(0)}",
        f"0 {accuracy(0)}",
        f"3 {accuracy(1)}",
        "no yes",
    ]
    assert "sign" in shown.data["text/plain"]
    assert 'srcdoc="&lt;!doctype html&gt;' in shown.data["text/html"]
