"""Gaps to the leader, and scores within subgroups."""

import time

import false_alarms
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from support import codes, info, leaderboard, save, table

import runner


def test_the_gap_has_nadeau_and_bengios_interval(project):
    frame = table(300, classes=0)
    result = runner.run(data=frame, target="y", models=["linear", "knn"], metrics="mae")
    by_fold = result.scores.pivot(index="fold", columns="model", values="value")
    gaps = by_fold.knn - by_fold.linear
    margin = stats.t.ppf(0.975, 9) * np.sqrt((1 / 10 + 1 / 9) * gaps.var())
    found = result.leaderboard.set_index("model")[["gap", "gap_low", "gap_high"]]
    assert list(found.loc["linear"]) == [0, 0, 0]
    assert list(found.loc["knn"]) == pytest.approx(gaps.mean() + np.array([0, -margin, margin]))
    assert list(result.leaderboard)[-3:] == list(found)
    mean_times = result.times.groupby("model").fit_seconds.mean()
    assert dict(result.leaderboard.set_index("model").fit_seconds) == pytest.approx(
        dict(mean_times)
    )


@pytest.mark.parametrize("split", ["kfold", "holdout"])
def test_a_gap_is_above_zero_just_where_the_model_is_called_worse(foldboard, split):
    models = "models=[baseline,logistic,lda,knn,decision_tree,naive_bayes]"
    found = leaderboard(foldboard(*save(table(400)), models, f"split={split}").folder)
    found = found.dropna(subset="p_vs_best")
    assert list(found.gap_low > 0) == list(found.p_vs_best < 0.05)
    assert 0 < (found.gap_low > 0).mean() < 1 and (found.gap_high >= found.gap).all()


def test_the_verdict_names_a_far_quicker_model_that_is_not_told_apart(project):
    class Slow(LogisticRegression):
        def fit(self, X, y):
            time.sleep(0.3)
            return LogisticRegression.fit(self, X, y)

    models = {"slow": Slow(), "quick": {"classifier": LogisticRegression, "params": {"C": 0.9}}}
    result = runner.run(data=table(), target="y", models=models, metrics="log_loss", split=4)
    worst = result.leaderboard.set_index("model").gap_high["quick"]
    assert f"times quicker, and at worst {worst:.3f} of log_loss behind" in result.verdict.text[0]


def test_subgroups_equal_scikit_learn_on_the_pooled_predictions(foldboard):
    frame = table(400).assign(age=np.arange(400) % 60 + 18, sex=["f", "m", "m", None] * 100)
    words = [
        *save(frame),
        "models=[logistic,knn]",
        "drop=[sex]",
        "split.folds=4",
        "split.repeats=2",
    ]
    foldboard(*words)
    run = foldboard(*words, "by=[Sex,{age:[25,50]},c]")
    assert info(run.folder)["fits"]["done"] == 0
    foldboard("export", run.folder)
    rows = pd.read_csv(run.folder / "predictions.csv").query("model == 'knn'").join(frame, on="row")
    found = pd.read_csv(run.folder / "subgroups.csv")
    assert ",".join(found) == "dataset,split,model,column,group,rows,metric,value,low,high"
    assert found.query("column == 'c'").group.nunique() == 4
    groups = {"25 or under": rows.age <= 25, "over 50": rows.age > 50, "(missing)": rows.sex.isna()}
    for group, members in groups.items():
        own = found[(found.model == "knn") & (found.group == group)].set_index("metric")
        expected = pd.DataFrame(
            {
                "roc_auc": metrics.roc_auc_score(one.actual, one.probability_yes),
                "flagged": (one.predicted == "yes").mean(),
                "fpr": 1 - metrics.recall_score(one.actual, one.predicted, pos_label="no"),
                "fnr": 1 - metrics.recall_score(one.actual, one.predicted, pos_label="yes"),
            }
            for _, one in rows[members].groupby("repeat")
        ).mean()
        assert dict(own.value[expected.index]) == pytest.approx(dict(expected))
        assert set(own.rows) == {members.sum() / 2}
        assert ((own.low <= own.value) & (own.value <= own.high)).all()
    again = foldboard("report", run.folder, "output=again")
    assert (again.folder / "subgroups.csv").read_text() == (
        run.folder / "subgroups.csv"
    ).read_text()


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_clear_disparity_is_a_finding_and_noise_is_not(foldboard, classes):
    frame = table(600, signal=6, classes=classes).assign(g=list("pqr") * 200, h=list("uv") * 300)
    frame.loc[frame.g == "r", "y"] = frame.y[frame.g == "r"].to_numpy()[::-1]
    words = [*save(frame), "models=[logistic,linear]", "split.folds=4"]
    assert "disparity" not in codes(foldboard(*words, "by=h").folder)
    assert "Where g is r, l" in foldboard(*words, "by=[g,h]").out


def test_a_wrong_column_or_cut_is_refused(foldboard):
    words = save(table())
    assert "has no column 'q'" in foldboard(*words, "by=[q]", status=2).err
    assert "holds no numbers to cut" in foldboard(*words, "by={y:[1]}", status=2).err


@pytest.mark.parametrize("design", false_alarms.DESIGNS)
def test_noise_raises_few_alarms_and_the_intervals_cover(design):
    shares = false_alarms.simulate(design, 40)
    assert max(shares["disparity"], shares["weak spot"]) <= 0.1
    assert min(shares["subgroup covered"], shares["gap covered"]) >= 0.92


def test_the_baseline_gives_its_cheapest_answer_in_subgroups_too(foldboard):
    frame = table(200).assign(
        y=lambda rows: rows.a > 0.5, side=lambda rows: np.where(rows.b > 0, "l", "r")
    )
    run = foldboard(
        *save(frame), "models=[baseline]", "metrics=[{name:cost,fp:1,fn:9}]", "by=[side]"
    )
    found = pd.read_csv(run.folder / "subgroups.csv").query("metric == 'cost'")
    assert list(found.value) == pytest.approx(list(1 - frame.groupby("side").y.mean()))
