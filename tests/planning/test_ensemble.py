"""Ensembles and calibration, against plain scikit-learn."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC
from support import info, leaderboard, save, standard, table

import runner
from runner.analysis.tested import Tested as Answers
from runner.core.fit import Predicted
from runner.core.target import Target
from runner.metrics.registry import BUILT_IN
from runner.planning.judging import ensemble_weights
from runner.store import runs


def by_label(folder):
    return {model.record.label: model.fits() for model in runs.load(folder).boards[0].models}


@pytest.mark.parametrize("classes", [2, 3, 0])
def test_an_ensemble_is_the_weighted_mean_of_its_members_and_exports_as_one(foldboard, classes):
    frame = table(300, classes=classes)
    members = "logistic,linear,knn,decision_tree"
    words = [
        *save(frame),
        f"models=[baseline,{members},ensemble]",
        "models.knn.tune=auto",
        "train_scores=true",
    ]
    run = foldboard(*words, "split.folds=5")
    fits = by_label(run.folder)
    field = "probabilities" if classes else "values"
    for fold, fit in enumerate(fits["ensemble"]):
        weights = fit.info.weights
        assert sum(weights.values()) == pytest.approx(1) and "baseline" not in weights
        mean = sum(
            weight * getattr(fits[label][fold].test, field) for label, weight in weights.items()
        )
        np.testing.assert_allclose(getattr(fit.test, field), mean)
    assert "Weights of ensemble" in (run.folder / "leaderboard.html").read_text("utf-8")
    assert info(foldboard(*words, "split.folds=5").folder)["fits"]["done"] == 0

    def exported(label):
        foldboard("export", run.folder, f"model={label}", "output=m.pkl")
        return pickle.loads(Path("m.pkl").read_bytes())

    ensemble, method = exported("ensemble"), "predict_proba" if classes else "predict"
    mean = sum(
        weight * getattr(exported(label), method)(frame)
        for label, weight in ensemble.chosen_.items()
    )
    np.testing.assert_allclose(getattr(ensemble, method)(frame), mean)


def test_the_weights_are_near_the_best_ones():
    random = np.random.default_rng(0)
    y, rows = random.normal(size=5000), np.arange(5000)
    members = [Answers(rows, Predicted(y + random.normal(0, sd, 5000)), 1) for sd in (1, 2, 50)]
    # Independent errors are best weighed by their inverse variances.
    assert ensemble_weights(BUILT_IN["rmse"], Target(y), members) == pytest.approx(
        [0.8, 0.2, 0], abs=0.04
    )


def test_an_ensemble_of_tuned_models_makes_no_fit_of_its_own(project):
    models, totals = {"knn": {"tune": "auto"}, "svm": {"tune": "auto", "search": {"trials": 3}}}, []
    runner.run(data=table(200), target="y", models=models)
    models = {
        name: keys | {"calibrate": "sigmoid", "threshold": "tune"} for name, keys in models.items()
    }
    result = runner.run(
        data=table(200),
        target="y",
        models=models | {"ensemble": {}},
        progress=lambda ended, _: totals.append(ended),
    )
    assert result.status == 0 and result.fits["done"] == 30 and max(totals) == 0


def test_members_are_chosen_by_name_and_their_order_changes_nothing(project):
    def scores(names):
        models = {name: {} for name in names} | {"ensemble": {"members": ["svm", "lda"]}}
        result = runner.run(data=table(200), target="y", models=models, refit=True)
        assert set(result.refit("ensemble").chosen_) <= {"svm", "lda"}
        return result.scores.query("model == 'ensemble'").value.tolist()

    assert scores(["svm", "lda", "knn"]) == scores(["knn", "lda", "svm"])


def test_an_ensemble_goes_on_without_a_member_that_fails(foldboard):
    run = foldboard(
        *save(table()), "models=[lda,knn,ensemble]", "models.knn.params.n_neighbors=999", status=3
    )
    means = leaderboard(run.folder)["mean"]
    assert means["ensemble", "roc_auc"] == means["lda", "roc_auc"] and "left out knn" in run.out


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibration_equals_scikit_learns_on_the_same_inner_folds(project, method, classes):
    frame = table(400, classes=classes, signal=1)
    result = runner.run(
        data=frame,
        target="y",
        models={"svm": {"calibrate": method}},
        split="holdout",
        metrics=["log_loss"],
    )
    (fold,), (fit,) = runs.load(result.folder).boards[0].folds, by_label(result.folder)["svm"]
    x, cv = frame[list("abc")], StratifiedKFold(5, shuffle=True, random_state=7)
    model = CalibratedClassifierCV(standard(x, SVC()), method=method, cv=cv, ensemble=False)
    expected = model.fit(x.iloc[fold.train], frame.y.iloc[fold.train]).predict_proba(
        x.iloc[fold.test]
    )
    # Ours keeps an isotonic curve half a row away from 0 and 1.
    np.testing.assert_allclose(
        fit.test.probabilities, expected, atol=1e-4 if method == "sigmoid" else 0.01
    )
    np.testing.assert_allclose(
        result.refit().predict_proba(frame), model.fit(x, frame.y).predict_proba(x), atol=0.01
    )


def test_calibration_mends_an_overconfident_model(project):
    frame = table(3000, signal=1).assign(
        **{f"copy{n}": lambda rows, n=n: rows.a + n for n in range(5)}
    )
    models = {"naive_bayes": {}, "calibrated": {"base": "naive_bayes", "calibrate": "isotonic"}}
    ece = runner.run(data=frame, target="y", models=models, metrics=["ece"]).leaderboard.set_index(
        "model"
    )["mean"]
    assert ece.calibrated < 0.04 < 0.12 < ece.naive_bayes


def test_the_thorough_experiment_runs_on_a_file_and_leaves_out_what_cannot_scale(foldboard):
    words = ["+experiment=thorough", *save(table(150))]
    most = foldboard("check", *words).out.partition("at most ")[2].split()[0]
    run = foldboard(*words, "models.svm.max_rows=100")
    ended = run.err.splitlines()[-1].split()
    assert ended[0] == ended[2] and int(ended[0].replace(",", "")) < int(most.replace(",", ""))
    assert "too slow on over 100 rows (max_rows): svm" in run.out
    assert leaderboard(run.folder).loc[("ensemble", "roc_auc"), "mean"] > 0.85
