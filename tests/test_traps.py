"""Ways in which tools for this job have printed a wrong number, each with the right one.

False significance is in analysis/test_simulation.py, names as markup in report/test_text.py, and
stale scores in store/.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import codes, info, leaderboard, save, scores, table

MODELS = """
import numpy as np
from sklearn.base import BaseEstimator


class Says(BaseEstimator):
    '''Answers with the value of one column, which holds a code or a number.'''

    def __init__(self, column, labels=None, fail_on=None):
        self.column, self.labels, self.fail_on = column, labels, fail_on

    def fit(self, X, y):
        return self

    def predict(self, X):
        values = X[self.column].to_numpy()
        if self.fail_on in values:
            raise RuntimeError("cannot do this fold")
        return values if self.labels is None else np.array(self.labels)[values.astype(int)]
"""


def says(name, params, task="classifier"):
    Path("traps.py").write_text(MODELS)
    return f"+models.{name}={{{task}:traps.Says,preprocess:none,params:{{{params}}}}}"


def mean(run, model, metric):
    return leaderboard(run.folder).loc[(model, metric), "mean"]


def noise(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, columns)).round(3)).add_prefix("x")
    return frame.assign(y=random.permutation(np.arange(rows) % 2))


def test_always_well_finds_no_ill(foldboard):
    frame = pd.DataFrame({"zero": 0, "y": ["ill"] * 2 + ["well"] * 8})
    run = foldboard(
        *save(frame),
        "models=[]",
        says("m", "column:zero,labels:[well]"),
        "split.folds=2",
        "metrics=recall",
    )
    assert mean(run, "m", "recall") == 0
    assert "the positive class is ill" in run.out


def test_labels_1_and_2_in_either_order_of_metrics(foldboard):
    words = save(pd.DataFrame({"x": np.r_[0:20, 50:70] / 7, "y": [1] * 20 + [2] * 20}))
    for metrics in ("[average_precision,roc_auc]", "[roc_auc,average_precision]"):
        run = foldboard(*words, "models=logistic", f"metrics={metrics}")
        assert set(scores(run.folder).value) == {1}


def test_probabilities_are_aligned_to_the_datasets_classes(foldboard):
    frame = pd.DataFrame(
        {"x": [1, 2, 3] * 2, "y": list("abcabd"), "f": ["train"] * 3 + ["test"] * 3}
    )
    run = foldboard(*save(frame), "fold=f", "models=decision_tree", "metrics=log_loss")
    assert mean(run, "decision_tree", "log_loss") == pytest.approx(12.01, abs=0.005)


def test_a_class_of_four_rows_under_ten_folds(foldboard):
    y = np.array(["a_rare"] * 4 + ["b"] * 50 + ["c"] * 50)
    frame = pd.DataFrame(
        {"x": np.unique(y, return_inverse=True)[1] * 10 + np.linspace(0, 1, 104), "y": y}
    )
    words = [*save(frame), "models=decision_tree"]
    assert "[rare-class]" in foldboard("check", *words).out
    run = foldboard(*words)
    found = leaderboard(run.folder).loc["decision_tree"]
    assert (found["mean"]["roc_auc"], found.folds["roc_auc"], found["mean"]["f1_macro"]) == (
        1,
        4,
        1,
    )
    assert "| a_rare | 1.000 | 1.000 | 1.000 | 4 |" in (run.folder / "leaderboard.md").read_text()


def test_false_alarms_in_folds_without_a_positive_count(foldboard):
    frame = pd.DataFrame({"f": np.arange(30) // 6, "y": np.isin(np.arange(30), [0, 6, 12]) * 1})
    frame = frame.assign(right=frame.y, alarms=frame.y | (frame.f >= 3))
    models = [
        says("perfect", "column:right,labels:[0,1]"),
        says("jumpy", "column:alarms,labels:[0,1]"),
    ]
    run = foldboard(*save(frame), "fold=f", "models=logistic", *models, "metrics=[f1,roc_auc]")
    assert (mean(run, "perfect", "f1"), mean(run, "jumpy", "f1")) == pytest.approx((1, 1 / 3))
    assert leaderboard(run.folder).folds["logistic", "roc_auc"] == 3
    assert "Pooled" in run.out and "3 of 5 folds" in run.out


def test_a_model_without_probabilities(foldboard):
    found = scores(foldboard(*save(table()), "models=svm", "metrics=[accuracy,log_loss]").folder)
    assert set(found[found.metric == "accuracy"].status) == {"ok"}
    lost = found[found.metric == "log_loss"]
    assert set(lost.status) == {"undefined"} and lost.value.isna().all()
    assert set(lost.reason) == {"the model gives no probabilities"}


def test_failed_models_are_unranked_and_a_lower_loss_wins(foldboard):
    frame = pd.DataFrame({"y": np.arange(20) / 3, "f": np.arange(20) % 2})
    frame = frame.assign(
        same=frame.y, one=frame.y + 1, two=frame.y + 2, gaps=frame.y.mask(frame.y > 5)
    )
    settings = {"two": "two", "one": "one", "half": "same,fail_on:0", "nan": "gaps"}
    models = [says(name, f"column:{column}", "regressor") for name, column in settings.items()]
    run = foldboard(
        *save(frame),
        "fold=f",
        "models=[]",
        *models,
        "metrics=neg_root_mean_squared_error",
        status=3,
    )
    found = leaderboard(run.folder).xs("rmse", level="metric")
    assert list(found["mean"][:2]) == pytest.approx([1, 2]) and list(found["rank"][:2]) == [1, 2]
    assert found[["mean", "rank"]][2:].isna().all(axis=None)
    assert "1 of 2" in run.out and "cannot do this fold" in run.out and "NaN" in run.out


def test_feature_selection_is_fitted_inside_the_fold(foldboard):
    best = "{_target_:sklearn.feature_selection.SelectKBest,k:20}"
    step = f"models.logistic.preprocess=[standard,{best}]"
    tables = (save(noise(60, 2000, seed)) for seed in range(4))
    runs = [foldboard(*words, "models=logistic", step, "metrics=accuracy") for words in tables]
    assert np.mean([mean(run, "logistic", "accuracy") for run in runs]) < 0.65


def test_patients_stay_on_one_side(foldboard):
    frame = noise(200, 3).loc[np.arange(200).repeat(5)].reset_index(names="patient")
    frame["x0"] += np.random.default_rng(1).normal(size=1000) / 1000
    words = [*save(frame), "models=knn", "models.knn.params.n_neighbors=1", "metrics=accuracy"]
    assert mean(foldboard(*words), "knn", "accuracy") > 0.99
    run = foldboard(*words, "group=patient")
    assert 0.38 < mean(run, "knn", "accuracy") < 0.62
    assert "3 features" in run.out and list(scores(run.folder).status) == ["ok"] * 10


def test_a_random_walk_is_predicted_from_the_past_only(foldboard):
    walk = np.random.default_rng(0).normal(size=600).cumsum()
    frame = pd.DataFrame({"day": np.arange(600) // 2, "x": np.arange(600) / 7, "y": walk})
    words = [*save(frame.sample(frac=1, random_state=0)), "models=knn", "metrics=r2"]
    assert mean(foldboard(*words), "knn", "r2") > 0.9
    run = foldboard(*words, "time=day")
    assert mean(run, "knn", "r2") < 0
    assert "approximate" in (run.folder / "leaderboard.md").read_text()


def test_iris_sorted_by_class(foldboard):
    run = foldboard("datasets=iris", "models=logistic", "split.folds=3", "split.stratify=false")
    assert mean(run, "logistic", "accuracy") > 0.9


def test_a_row_number_is_no_feature_unless_asked_for(foldboard):
    words = [
        *save(noise(100, 2).sort_values("y").assign(n=range(100))),
        "models=decision_tree",
        "metrics=accuracy",
    ]
    run = foldboard(*words)
    assert mean(run, "decision_tree", "accuracy") < 0.68 and "n (identifier" in run.out
    asked = foldboard(*words, "numeric=[n]")
    assert mean(asked, "decision_tree", "accuracy") > 0.95 and "giveaway-column" in codes(
        asked.folder
    )


def test_every_row_three_times(foldboard):
    words = [*save(pd.concat([noise(100, 3)] * 3)), "models=decision_tree", "metrics=accuracy"]
    leaky = foldboard(*words).folder
    finding = info(leaky)["findings"][0]
    assert "giveaway-column" not in codes(leaky)
    assert "% of the test rows" in finding["text"] and "group_duplicates=true" in finding["advice"]
    kept = foldboard(*words, "group_duplicates=true")
    assert mean(kept, "decision_tree", "accuracy") < 0.68 and not codes(kept.folder)


def test_texts_that_look_missing_or_numeric_are_kept(foldboard):
    frame = pd.DataFrame(
        {"land": ["NA", "None", ""] * 20, "code": ["01", "001"] * 30, "n": ["NA", *[1.5] * 59]}
    )
    frame["y"] = frame.land + "_" + frame.code
    run = foldboard(*save(frame), "models=decision_tree", "metrics=accuracy")
    assert mean(run, "decision_tree", "accuracy") == 1
    assert "| n | number | 1 missing |" in (run.folder / "leaderboard.md").read_text()


def test_blank_targets_are_left_out_and_counted(foldboard):
    run = foldboard(*save(table().assign(y=lambda f: f.y.mask(f.index < 7))), "models=baseline")
    assert "113 rows" in run.out and "missing target: 7 rows" in run.out


def test_a_stray_spelling_leaves_a_number_column_numbers(foldboard):
    clean = table().astype({"a": object})
    clean.loc[5, "a"] = None
    expected = scores(foldboard(*save(clean), "models=logistic").folder)
    clean.loc[5, "a"], clean.loc[9, "a"] = "n/a", str(clean.a[9]).replace(".", ",")
    assert scores(foldboard(*save(clean), "models=logistic").folder).equals(expected)


def test_booleans_dates_and_many_strings_have_a_role_and_a_bound(foldboard):
    frame = table(60_000).assign(
        flag=lambda f: f.a > 0, text=lambda f: "s" + (f.index % 50_000).astype(str)
    )
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.index % 900, "D")
    run = foldboard(*save(frame), "models=naive_bayes", "split=holdout", "memory=300MB")
    report = (run.folder / "leaderboard.md").read_text()
    assert all(row in report for row in ("| flag | number", "| day | date", "| text | category"))


def test_weights_reach_the_fit_and_the_score(foldboard):
    frame = table().assign(y=[1, 0, 0, 0] * 30, w=[9, 1, 1, 1] * 30)
    run = foldboard(*save(frame), "weight=w", "models=baseline", "metrics=accuracy")
    assert mean(run, "baseline", "accuracy") == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("metric", "folds", "reason"),
    [("adjusted_r2", 2, "more rows"), ("mape", 2, "is 0")],
)
def test_meaningless_scores_are_undefined(foldboard, metric, folds, reason):
    frame = noise(20, 12).assign(y=np.arange(20) % 3 / 2)
    found = scores(
        foldboard(*save(frame), "models=ridge", f"metrics={metric}", f"split.folds={folds}").folder
    )
    assert set(found.status) == {"undefined"} and found.reason.str.contains(reason).all()


def test_r2_on_one_row_is_undefined(foldboard):
    words = ["models=ridge", "metrics=r2", "split=holdout", "split.test_size=0.01"]
    found = scores(foldboard(*save(noise(20, 2).assign(y=np.arange(20) / 2)), *words).folder)
    assert found.status.item() == "undefined" and "one value" in found.reason.item()


def test_the_best_of_fifty_settings_on_noise(foldboard):
    words, values = (
        [*save(noise(80, 4)), "models=knn", "metrics=accuracy", "split.folds=5"],
        list(range(1, 51)),
    )
    grid = foldboard(*words, f"models.knn.grid.n_neighbors={values}")
    assert "best of 50 settings" in grid.out
    tuned = mean(foldboard(*words, f"models.knn.tune.n_neighbors={values}"), "knn", "accuracy")
    assert 0.35 < tuned < leaderboard(grid.folder)["mean"].max()


@pytest.mark.parametrize(
    ("word", "meant"),
    [
        ("split.fols=3", "folds"),
        ("metrics=acuracy", "accuracy"),
        ("models.knn.params.n_neighbours=3", "n_neighbors"),
        ("drop=[amuont]", "amount"),
    ],
)
def test_a_slip_is_refused_before_any_fit(foldboard, project, word, meant):
    run = foldboard(*save(table().rename(columns={"a": "amount"})), word, status=2)
    assert f"Did you mean '{meant}'?" in run.err and len(run.err.splitlines()) == 1
    assert not (project / "outputs").exists()


def values(run):
    return scores(run.folder).set_index(["model", "metric", "fold"]).value.sort_index()


@pytest.mark.parametrize("classes", [2, 3])
def test_names_order_and_jobs_change_no_score(foldboard, classes):
    frame, models = table(seed=classes, classes=classes), ["logistic", "knn", "extra_trees", "svm"]
    metrics, common = ["f1", "roc_auc", "mcc", "log_loss"], ["split.folds=3", "refit=true"]
    expected = values(foldboard(*save(frame), f"models={models}", f"metrics={metrics}", *common))
    renamed = frame.assign(y="é " + frame.y.str.upper())
    words = [f"models={models[::-1]}", f"metrics={metrics[::-1]}", "jobs=1", *common]
    assert values(foldboard(*save(renamed), *words)).equals(expected)


def test_shuffled_labels_score_at_chance(foldboard):
    frame = table(600)
    frame["y"] = np.random.default_rng(3).permutation(frame.y)
    run = foldboard(*save(frame), "models=[baseline,logistic,knn,decision_tree]", "metrics=roc_auc")
    assert leaderboard(run.folder)["mean"].between(0.42, 0.58).all() and "no-gain" in codes(
        run.folder
    )
