"""The shipped experiments, against known values and plain scikit-learn."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from support import ROOT, codes, leaderboard, scores, standard

from runner.data.generators import pima

REAL_PIMA = ROOT / "pima-indians-diabetes.data.csv"
TUTORIAL = [
    "+experiment=pima",
    "models=logistic",
    "models.logistic.preprocess=none",
    "models.logistic.params.max_iter=100",
]


@pytest.mark.parametrize("name", ["pima", "titanic", "asthma", "suite"])
def test_it_runs_quietly(foldboard, name):
    fewer = ["models.random_forest.params.n_estimators=20"] if name == "suite" else []
    run = foldboard(f"+experiment={name}", *fewer)
    assert not codes(run.folder) and "Warning" not in run.out
    page = (run.folder / "leaderboard.html").read_text()
    assert len(page) < (2e6 if name == "suite" else 5e5)
    assert ("Synthetic data" in page) == ("Synthetic data" in run.out) == (name != "titanic")
    assert ("Critical-difference" in page) == (name == "suite")
    assert scores(run.folder).metric.str.startswith("train_").any() == (name == "asthma")


def test_housing_has_the_known_values(foldboard):
    found = (
        leaderboard(foldboard("+experiment=housing").folder)
        .loc["linear"]
        .loc[["mae", "mse", "rmse", "r2"]]
    )
    assert list(found["mean"].round(6)) == [3.387008, 23.746502, 4.734551, 0.718168]
    assert list(found["std"].round(6)) == [0.666698, 11.143430, 1.153487, 0.098666]


def heart():
    features = pd.read_csv(ROOT / "conf/data/heart.csv")
    return features, features.pop("disease")


def test_heart_equals_a_plain_script_fold_by_fold(foldboard):
    found = (
        scores(foldboard("+experiment=heart").folder).set_index(["model", "fold", "metric"]).value
    )
    features, y = heart()
    models = {
        "logistic": LogisticRegression(max_iter=1000),
        "naive_bayes": GaussianNB(),
        "knn": KNeighborsClassifier(),
        "decision_tree": DecisionTreeClassifier(random_state=7),
        "random_forest": RandomForestClassifier(random_state=7),
    }
    for fold, (train, test) in enumerate(
        StratifiedKFold(10, shuffle=True, random_state=7).split(features, y)
    ):
        for name, model in models.items():
            fitted = standard(features, model).fit(features.iloc[train], y[train])
            labels, chance = (
                fitted.predict(features.iloc[test]),
                fitted.predict_proba(features.iloc[test]),
            )
            expected = {
                "roc_auc": metrics.roc_auc_score(y[test], chance[:, 1]),
                "log_loss": metrics.log_loss(y[test], chance),
                "specificity": metrics.recall_score(y[test], labels, pos_label=0),
                **{
                    m: getattr(metrics, f"{m}_score")(y[test], labels)
                    for m in ("accuracy", "precision", "recall", "f1")
                },
            }
            assert {m: found[name, fold, m] for m in expected} == pytest.approx(expected, abs=1e-9)


def test_the_classic_report_and_matrix(foldboard):
    run = foldboard(
        "+experiment=heart", "models=random_forest", "split=holdout", "split.test_size=0.2"
    )
    features, y = heart()
    x_train, x_test, y_train, y_test = train_test_split(
        features, y, test_size=0.2, stratify=y, random_state=7
    )
    labels = (
        standard(features, RandomForestClassifier(random_state=7))
        .fit(x_train, y_train)
        .predict(x_test)
    )
    tn, fp, fn, tp = metrics.confusion_matrix(y_test, labels).ravel()
    report = (run.folder / "leaderboard.md").read_text()
    assert (
        f"| 0 | {tn} <sub>TN</sub> | {fp} <sub>FP</sub> |\n| 1 | {fn} <sub>FN</sub> | {tp} <sub>TP"
        in report
    )
    for name, row in metrics.classification_report(y_test, labels, output_dict=True).items():
        if name != "accuracy":
            cells = [
                name.replace("avg", "average"),
                *(f"{row[key]:.3f}" for key in ("precision", "recall", "f1-score")),
            ]
            assert f"| {' | '.join(cells)} | {row['support']:.0f} |" in report


def test_the_tutorials_protocol_on_the_synthetic_table(foldboard):
    run, features = foldboard(*TUTORIAL), pima()
    y = features.pop("class")
    with warnings.catch_warnings(record=True, action="always") as warned:
        folds = KFold(10, shuffle=True, random_state=7)
        expected = cross_val_score(LogisticRegression(), features, y, cv=folds)
    assert leaderboard(run.folder)["mean"]["logistic", "accuracy"] == pytest.approx(
        np.mean(expected), abs=0.005
    )
    assert ("not-converged" in codes(run.folder)) == bool(warned)


@pytest.mark.skipif(not REAL_PIMA.exists(), reason="the real Pima table is not ours to ship")
def test_the_tutorials_numbers_on_ones_own_copy(foldboard):
    run = foldboard(*TUTORIAL, "datasets=pima", f"datasets.pima.path={REAL_PIMA}")
    found = leaderboard(run.folder)["mean"]["logistic"]
    assert found["accuracy"] == pytest.approx(0.777, abs=0.005)
    assert (found["log_loss"], found["roc_auc"]) == pytest.approx((0.495, 0.824), abs=0.001)
    assert "not-converged" in codes(run.folder)


def test_ones_own_pima_file_with_or_without_a_header_and_never_a_silent_switch(foldboard):
    words = ["+experiment=pima", "models=lda", "datasets=pima"]
    assert "there is no file" in foldboard(*words, status=2).err
    expected = scores(foldboard(*words[:2]).folder).value
    kaggle = [
        "Pregnancies",
        "Glucose",
        "BloodPressure",
        "SkinThickness",
        "Insulin",
        "BMI",
        "DPF",
        "Age",
        "Outcome",
    ]
    for header in (False, kaggle):
        pima().to_csv(Path(REAL_PIMA.name), header=header, index=False)
        run = foldboard(*words)
        assert scores(run.folder).value.equals(expected) and "Synthetic" not in run.out
