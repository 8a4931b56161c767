"""A model's own columns and target transform, and scikit-learn's scorers."""

import warnings

import numpy as np
import pytest
from sklearn import metrics
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from support import save, scores, standard, table

import runner
from runner.models.build import build
from runner.models.fit_spec import FitSpec

FOLDS = {"n_splits": 3, "shuffle": True, "random_state": 7}


def values(frame, model, metric):
    return list(frame.query("model == @model and metric == @metric").value)


def test_sets_of_features_are_ranked_on_the_same_folds(foldboard):
    frame = table()
    words = [*save(frame), "models=[logistic]", "split.folds=3"]
    run = foldboard(
        *words, "+models.no_a={base:logistic,drop:A}", "+models.b={base:logistic,features:[b]}"
    )
    for model, columns in {"logistic": "abc", "no_a": "bc", "b": "b"}.items():
        x = frame[list(columns)]
        expected = cross_val_score(
            standard(x, LogisticRegression()),
            x,
            frame.y,
            cv=StratifiedKFold(**FOLDS),
            scoring="neg_log_loss",
        )
        assert values(scores(run.folder), model, "log_loss") == pytest.approx(-expected)
    assert "no column 'q'" in foldboard(*words, "models.logistic.drop=[q]", status=2).err
    assert "is left for it" in foldboard(*words, "models.logistic.drop=[a,b,c]", status=2).err


@pytest.mark.parametrize(("zeros", "there", "back"), [(0, np.log, np.exp), (1, np.log1p, np.expm1)])
def test_a_log_target_is_scored_in_its_own_unit(foldboard, zeros, there, back):
    frame = table(classes=0, signal=0.5)
    frame["y"] = np.exp(frame.y + 3) * (frame.index >= zeros)
    words = ["models=[baseline,linear]", "split.folds=3", "metrics=[mae,rmsle]"]
    found = scores(foldboard(*save(frame), *words, "target_transform=log").folder)
    oracle = TransformedTargetRegressor(LinearRegression(), func=there, inverse_func=back)
    for name, scoring in (("mae", "mean_absolute_error"), ("rmsle", "root_mean_squared_log_error")):
        expected = cross_val_score(
            oracle, frame[list("abc")], frame.y, cv=KFold(**FOLDS), scoring=f"neg_{scoring}"
        )
        assert values(found, "linear", name) == pytest.approx(-expected)
    one = scores(foldboard(*save(frame), *words, "models.linear.target_transform=log").folder)
    assert list(one.value) == list(found.value)
    refused = foldboard(*save(table(classes=0)), *words, "target_transform=log", status=2)
    assert "log needs a target of 0 or more, and row" in refused.err


def largest_miss(y, predicted, power=1):
    return np.max(np.abs(y - predicted)) ** power


def mean_stated(y, probability):
    return np.mean(probability)


SCORERS = {
    2: {
        "f2": metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="no"),
        "ap": metrics.make_scorer(
            metrics.average_precision_score, response_method="predict_proba", pos_label="no"
        ),
        "auc": metrics.get_scorer("roc_auc"),
        "stated": metrics.make_scorer(mean_stated, response_method="predict_proba"),
        "hits": metrics.make_scorer(lambda y, predicted: np.mean(y == predicted)),
    },
    4: {
        "linear": metrics.make_scorer(metrics.cohen_kappa_score, weights="linear"),
        "f1": "f1_weighted",
    },
    0: {
        "miss": metrics.make_scorer(largest_miss, greater_is_better=False, power=2),
        "mae": metrics.get_scorer("neg_mean_absolute_error"),
    },
}


@pytest.mark.parametrize("classes", SCORERS)
def test_scorers_give_what_cross_val_score_gives(project, classes):
    frame, scoring = table(classes=classes), SCORERS[classes]
    estimator, x = LogisticRegression() if classes else LinearRegression(), frame[list("abc")]
    folds = (StratifiedKFold if classes else KFold)(**FOLDS)
    result = runner.run(data=frame, target="y", models={"m": estimator}, metrics=scoring, split=3)
    for name, scorer in scoring.items():
        expected = cross_val_score(standard(x, estimator), x, frame.y, cv=folds, scoring=scorer)
        assert values(result.scores, "m", name) == pytest.approx(np.abs(expected))


@pytest.mark.parametrize("weights", ["linear", "quadratic"])
def test_weighted_kappa(project, weights):
    metric = {"name": "kappa", "weights": weights}
    result = runner.run(
        data=table(classes=4), target="y", models=["knn"], metrics=[metric], split=3
    )
    expected = [
        metrics.cohen_kappa_score(fold.actual, fold.predicted, weights=weights)
        for _, fold in result.predictions.groupby("fold")
    ]
    assert list(result.scores.value) == pytest.approx(expected)


def test_logistic_takes_its_c_on_every_release_of_scikit_learn(project):
    frame = table()
    x, models = frame[list("abc")], {"logistic": {"params": {"C": 0.05}}}
    result = runner.run(data=frame, target="y", models=models, metrics="log_loss", split=3)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        oracle = standard(x, LogisticRegression(C=0.05))
        expected = cross_val_score(
            oracle, x, frame.y, cv=StratifiedKFold(**FOLDS), scoring="neg_log_loss"
        )
    assert list(result.scores.value) == pytest.approx(-expected, rel=1e-12)
    assert "FutureWarning" not in result.report.read_text("utf-8")


def test_a_subclass_of_logistic_keeps_its_own_alpha():
    class Smoothed(LogisticRegression):
        def __init__(self, C=1.0, alpha=0.1):
            self.C, self.alpha = C, alpha

    built = build(FitSpec("m", Smoothed, {"C": 0.5}, ()), 0)
    assert (built.C, built.alpha) == (0.5, 0.1)
