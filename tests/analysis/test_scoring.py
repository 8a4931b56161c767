"""Scores that a plain mean over folds would get wrong."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from support import codes, info, leaderboard, save, scores, table

from runner.analysis.summary import analyse
from runner.store import runs

COST = "{name:cost,fp:1,fn:5}"


@pytest.mark.parametrize("folds", [60, 20])
def test_tiny_folds_are_pooled_for_what_is_no_mean_over_rows(foldboard, folds):
    frame = table(60, classes=0)
    oracles = {
        "rmse": metrics.root_mean_squared_error,
        "max_error": metrics.max_error,
        "median_ae": metrics.median_absolute_error,
        "r2": metrics.r2_score,
        "d2_absolute_error_score": metrics.d2_absolute_error_score,
        "mae": metrics.mean_absolute_error,
    }
    run = foldboard(
        *save(frame), "models=linear", f"split.folds={folds}", f"metrics=[{','.join(oracles)}]"
    )
    cv = KFold(folds, shuffle=True, random_state=7)
    predicted = cross_val_predict(LinearRegression(), frame[list("abc")], frame.y, cv=cv)
    for name, oracle in oracles.items():
        assert leaderboard(run.folder).loc[("linear", name), "mean"] == pytest.approx(
            oracle(frame.y, predicted)
        )
    assert scores(run.folder).groupby("metric").size().to_dict() == dict.fromkeys(oracles, 1) | {
        "mae": folds
    }
    assert "too few rows each" in run.out


def test_tiny_repeated_holdouts_are_pooled_together(foldboard):
    words = [
        "models=linear",
        "split=holdout",
        "split.test_size=0.01",
        "split.repeats=30",
        "metrics=[rmse,mse]",
    ]
    means = leaderboard(foldboard(*save(table(60, classes=0)), *words).folder)["mean"]["linear"]
    assert means.rmse == pytest.approx(means.mse**0.5)


@pytest.mark.parametrize("order", [f"{COST},accuracy", f"accuracy,{COST}"])
def test_the_baselines_cost_is_the_cheapest_constant_and_its_other_scores_stay(foldboard, order):
    frame = table(300).assign(y=np.where(np.arange(300) % 10 < 3, "yes", "no"))
    run = foldboard(*save(frame), "models=[baseline,logistic]", f"metrics=[{order}]")
    means = leaderboard(run.folder)["mean"]
    assert means["baseline"].to_dict() == pytest.approx({"cost": 0.7, "accuracy": 0.7})
    assert "beats the baseline (" not in info(run.folder)["verdict"]
    assert ("default-threshold" in codes(run.folder)) == order.startswith(COST)


def test_a_threshold_ends_the_finding_that_asks_for_one(foldboard):
    words = [*save(table()), "models=[baseline,logistic]", f"metrics=[{COST}]"]
    assert "models.logistic.threshold=tune" in foldboard(*words).out
    assert "default-threshold" not in codes(
        foldboard(*words, "models.logistic.threshold=tune").folder
    )


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [
        ("positive", "negative", 0),
        ("POS", "neg", 0),
        ("T", "F", 0),
        ("Pos", "other", 0),
        ("tested_positive", "clear", 0),
        ("not positive", "ill", 1),
        ("deposit", "none", 1),
    ],
)
def test_a_class_that_is_called_positive_is(foldboard, common, rare, positive):
    frame = table().assign(y=np.where(np.arange(120) % 4, common, rare))
    assert (
        f"the positive class is {(common, rare)[positive]}." in foldboard("check", *save(frame)).out
    )


def test_a_prediction_outside_a_metrics_domain_is_undefined_on_its_fold_alone(foldboard):
    frame = pd.DataFrame(
        {"a": np.r_[np.linspace(1, 9, 99), -30], "y": np.r_[np.linspace(1, 9, 99), 1]}
    )
    names = "metrics=[mean_squared_log_error,mean_poisson_deviance]"
    run = foldboard(*save(frame), "models=[baseline,linear]", "split.folds=5", names)
    for _, folds in scores(run.folder).query("model == 'linear'").groupby("metric"):
        assert sorted(folds.status) == ["ok"] * 4 + ["undefined"]
        assert "a prediction is" in folds.reason.dropna().item()


def test_a_metric_that_raises_has_a_traceback_and_leaves_the_ranking_alone(foldboard, project):
    (project / "mine.py").write_text("def broken(y, predicted):\n    return 1 / 0\n")
    names = "metrics=[roc_auc,{function:mine.broken,needs:labels,better:higher}]"
    run = foldboard(*save(table()), "models=[baseline,lda]", names, status=3)
    for page in ("leaderboard.html", "leaderboard.md"):
        text = (run.folder / page).read_text("utf-8")
        assert (
            "return 1 / 0" in text
            and "not ranked" not in text
            and "values of broken are missing" in text
        )


def test_analysis_leaves_the_run_as_it_found_it(foldboard):
    names = "metrics=[jaccard,roc_auc]"
    run = runs.load(foldboard(*save(table()), "models=[baseline,lda]", names).folder)
    run.info.verdict, run.info.standings = "", []
    for model in run.boards[0].models:
        model.record.own_scores = {}
    before = repr(run)
    saved = analyse(run).as_run()
    assert repr(run) == before
    assert saved.info.verdict and len(saved.boards[0].models[1].record.own_scores["jaccard"]) == 10
