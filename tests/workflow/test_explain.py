"""`explain`: importance, the learning curve, and where a model fails."""

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import KFold
from support import save, table

import runner


def explained(frame, models=("linear",), **keys):
    keys = {"explain": True, "split": 5, "metrics": ["mae", "roc_auc"]} | keys
    return runner.run(data=frame, target="y", models=models, **keys)


def test_importance_agrees_with_scikit_learn_within_the_luck_of_a_shuffle(project):
    frame = table(1500, classes=0).assign(kind=list("pqr") * 500)
    frame["y"] += 2 * (frame.kind == "q")
    result = explained(frame)
    x = frame[list("abc")].assign(kind=frame.kind == "q")
    expected = np.mean(
        [
            permutation_importance(
                LinearRegression().fit(x.iloc[train], frame.y[train]),
                x.iloc[test],
                frame.y[test],
                scoring="neg_mean_absolute_error",
                random_state=0,
            ).importances_mean
            for train, test in KFold(5, shuffle=True, random_state=7).split(x)
        ],
        axis=0,
    )
    found = result.importance.set_index("column").loc[list(x)]
    assert list(found.value) == pytest.approx(expected, rel=0.08, abs=0.005)
    assert list(found.low > 0) == [True, True, False, True]
    assert ",".join(result.importance) == "dataset,split,model,column,metric,value,low,high"


def test_the_curve_is_of_the_latest_rows_and_ends_at_the_leaderboard(project):
    frame = table(300, classes=0).assign(t=range(300))
    result = explained(frame, time="t", split={"test_size": 100})
    x, curve = frame[list("abc")], result.learning_curve.set_index("rows").value
    for rows in (20, 50, 100, 200):
        model = LinearRegression().fit(x[200 - rows : 200], frame.y[200 - rows : 200])
        assert curve[rows] == pytest.approx(
            mean_absolute_error(frame.y[200:], model.predict(x[200:]))
        )
    assert curve[200] == result.leaderboard["mean"].item()


def test_the_sentence_says_whether_more_rows_would_help(project):
    frame = table(600, signal=9, classes=0)
    for model, words in (("knn", "would probably help"), ("linear", "no clear sign")):
        assert words in explained(frame, [model]).report.read_text("utf-8")


def test_weak_spots_worst_rows_and_correlated_columns(foldboard):
    frame = table(600, classes=0)
    frame["y"] += 3 * np.random.default_rng(1).normal(size=600) * (frame.c > frame.c.quantile(0.75))
    frame["twin"] = np.exp(frame.a / 3).round(4)
    frame.loc[41, "y"] = 90
    run = foldboard(*save(frame), "models=[linear]", "explain=true")
    foldboard("export", run.folder)
    [spot] = pd.read_csv(run.folder / "weak_spots.csv").itertuples()
    rows = pd.read_csv(run.folder / "predictions.csv").join(frame.c, on="row")
    rows = rows[rows.c > float(spot.group.removeprefix("over "))]
    assert (spot.column, spot.rows) == ("c", len(rows))
    assert spot.value == pytest.approx(mean_absolute_error(rows.actual, rows.predicted))
    assert pd.read_csv(run.folder / "worst_rows.csv").line[0] == 43
    assert "seems: a and twin." in run.out


@pytest.mark.parametrize("split", [4, "holdout", "leave_one_out"])
def test_tuned_models_and_ensembles_are_explained_and_a_rerun_fits_nothing(project, split):
    models = {
        "knn": {"tune": {"n_neighbors": [3, 7]}, "search": {"folds": 2}, "drop": ["b"]},
        "logistic": {"threshold": 0.3},
        "ensemble": {"search": {"folds": 2}},
    }
    keys = {"explain": ["knn", "ensemble"], "split": split, "metrics": "brier"}
    first, seen = explained(table(40 if split == "leave_one_out" else 120), models, **keys), []
    found = first.importance.set_index(["model", "column"]).value
    assert found["knn", "b"] == 0 and found["knn"].idxmax() == found["ensemble"].idxmax() == "a"
    again = explained(
        table(40 if split == "leave_one_out" else 120),
        models,
        progress=lambda *counts: seen.append(counts),
        **keys,
    )
    assert set(seen) == {(0, 0)}
    pd.testing.assert_frame_equal(again.learning_curve, first.learning_curve)


def test_explanations_outlast_pruning_and_a_new_report(foldboard):
    words = [*save(table()), "models=[baseline,logistic]", "explain=true", "output=run"]
    foldboard(*words)
    assert "Removed 0 fits" in foldboard("prune").out
    again = foldboard("report", "run", "output=again")
    assert "clearly relies on a" in again.out
    assert "Did you mean 'logistic'" in foldboard(*words, "explain=[logistik]", status=2).err
    assert not (foldboard(*words, "explain=false").folder / "importance.csv").exists()
