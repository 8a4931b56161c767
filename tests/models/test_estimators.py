import pkgutil

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    StratifiedKFold,
    TunedThresholdClassifierCV,
    cross_val_predict,
)
from sklearn.tree import DecisionTreeClassifier
from support import ROOT, codes, leaderboard, needs_catboost, save, standard, table
from threadpoolctl import threadpool_limits

from runner.core.target import Target
from runner.models.build import build
from runner.models.fit_spec import FitSpec
from runner.models.learner import Learner
from runner.store import runs

SHIPPED = {
    name: model
    for file in sorted((ROOT / "conf/models").glob("*.yaml"))
    for name, model in yaml.safe_load(file.read_text()).items()
}


def held_out(folder):
    """Each model's answers in the order of the table's rows, and the warnings that it gave."""
    (board,) = runs.load(folder).boards
    order = np.argsort(np.concatenate([fold.test for fold in board.folds]))
    found = {}
    for model in board.models:
        fits = model.fits()
        answers = type(fits[0].test).joined([fit.test for fit in fits]).taken(order)
        found[model.record.label] = answers, [text for fit in fits for text in fit.info.warnings]
    return found


def oracle(frame, estimator, y, method="predict", folds=StratifiedKFold, **params):
    features = frame.drop(columns="y")
    cv = folds(2, shuffle=True, random_state=7)
    pipeline = standard(features, estimator)
    with threadpool_limits(1):
        return cross_val_predict(pipeline, features, y, cv=cv, method=method, params=params)


@pytest.mark.parametrize("classes", [2, 3, 0])
def test_every_shipped_model_equals_scikit_learn_and_gives_no_warning(foldboard, classes):
    needs_catboost()
    frame = table(rows=90, classes=classes).assign(town=["p", "q", None] * 30)
    frame.loc[::9, "c"] = np.nan
    kind = "classifier" if classes else "regressor"
    # The network takes longer than the rest together, so it is spared one of the three targets.
    chosen = [name for name in SHIPPED if (name, classes) != ("mlp", 3) and name != "ensemble"]
    names = [name for name in chosen if kind in SHIPPED[name]]
    words = [f"models=[{','.join(chosen)}]", "models.catboost.params.iterations=9"]
    run = foldboard(*save(frame), *words, "split.folds=2")
    found = held_out(run.folder)
    assert sorted(found) == sorted(names)
    y = pd.factorize(frame.y, sort=True)[0] if classes else frame.y
    for name, (answers, warned) in found.items():
        own = SHIPPED[name][kind]
        own = {"_target_": own} if isinstance(own, str) else dict(own)
        own |= SHIPPED[name].get("params", {})
        if name == "catboost":
            own |= {"iterations": 9, "random_seed": 7, "verbose": 0, "allow_writing_files": False}
        estimator = pkgutil.resolve_name(own.pop("_target_"))(**own)
        wanted = {"random_state": 7} | ({"n_jobs": 1} if name in ("xgboost", "lightgbm") else {})
        estimator.set_params(**{k: v for k, v in wanted.items() if k in estimator.get_params()})
        expected = oracle(frame, estimator, y, folds=StratifiedKFold if classes else KFold)
        assert not warned, name
        expected = expected.ravel()  # CatBoost gives a column.
        np.testing.assert_allclose(answers.values, expected, rtol=1e-9, atol=1e-12, err_msg=name)
        if classes and name != "mlp" and hasattr(estimator, "predict_proba"):
            expected = oracle(frame, estimator, y, "predict_proba")
            np.testing.assert_allclose(answers.probabilities, expected, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("labels", [("no", "yes"), (2, 10), (False, True), ("01", "02")])
def test_class_weight_names_the_users_labels(foldboard, labels):
    frame = table()
    y = (frame.y == "yes").astype(int)
    frame["y"] = [labels[each] for each in y]
    weights = f"models.logistic.params.class_weight={{{labels[0]}:1,{labels[1]}:9}}"
    run = foldboard(*save(frame), "models=logistic", weights, "split.folds=2")
    expected = oracle(frame, LogisticRegression(class_weight={0: 1, 1: 9}), y, "predict_proba")
    np.testing.assert_allclose(held_out(run.folder)["logistic"][0].probabilities, expected)


def test_a_scorer_inside_a_model_sees_the_users_labels():
    scorer = make_scorer(f1_score, pos_label="yes")
    model = TunedThresholdClassifierCV(LogisticRegression(), scoring=scorer, thresholds=9, cv=2)
    frame = table()
    features, y = frame[["a", "b"]].to_numpy(), (frame.y == "yes").to_numpy(int)
    learner = Learner(clone(model), Target(y, ("no", "yes")), "m")
    learner.fit(features, y, None)
    expected = model.fit(features, frame.y).predict(features) == "yes"
    np.testing.assert_array_equal(learner.predict(features).values, expected)


def test_a_search_inside_a_model_weighs_the_users_labels():
    model = GridSearchCV(LogisticRegression(), {"class_weight": [{1: 9}]}, cv=2)
    frame = table()
    features, y = frame[["a", "b"]].to_numpy(), (frame.y == "yes").to_numpy(int)
    learner = Learner(clone(model), Target(y, ("1", "2")), "m")
    learner.fit(features, y, None)
    expected = model.fit(features, y + 1).predict_proba(features)
    np.testing.assert_allclose(learner.predict(features).probabilities, expected)


def test_weights_reach_the_fit_or_the_report_says_not(foldboard):
    frame = table(rows=80).assign(y=["yes", "no", "no", "no"] * 20, w=[9, 1, 1, 1] * 20)
    words = ["weight=w", "metrics=[accuracy]", "split.folds=2"]
    weighted = foldboard(*save(frame), "models=baseline", *words)
    assert leaderboard(weighted.folder)["mean"].item() == 0.75
    ignored = foldboard(*save(frame), "models=[baseline,knn]", *words)
    assert any("weight" in code for code in codes(ignored.folder) - codes(weighted.folder))


def test_nested_targets_are_built_and_seeded(foldboard):
    frame = table()
    tree = "{_target_:sklearn.tree.DecisionTreeClassifier,max_features:1}"
    model = f"{{classifier:sklearn.ensemble.BaggingClassifier,params:{{estimator:{tree}}}}}"
    run = foldboard(*save(frame), "models=baseline", f"+models.bag={model}", "split.folds=2")
    bag = BaggingClassifier(DecisionTreeClassifier(max_features=1), random_state=7)
    expected = oracle(frame, bag, frame.y, "predict_proba")
    np.testing.assert_array_equal(held_out(run.folder)["bag"][0].probabilities, expected)


def test_the_seed_goes_only_where_there_is_none():
    steps = [
        ["pca", {"_target_": "sklearn.decomposition.PCA", "random_state": 0}],
        ["tree", {"_target_": "sklearn.tree.DecisionTreeClassifier"}],
    ]
    built = build(FitSpec("m", "sklearn.pipeline.Pipeline", {"steps": steps}, ()), 11)
    assert [step.random_state for _, step in built.steps] == [0, 11]


def test_xgboost_takes_text_labels_behind_a_step_of_the_users(foldboard, project):
    (project / "mine.py").write_text(
        "from sklearn.preprocessing import StandardScaler\nclass Step(StandardScaler): pass\n"
    )
    steps = "[[s,{_target_:mine.Step}],[x,{_target_:xgboost.XGBClassifier,n_estimators:5}]]"
    model = f"+models.x={{classifier:sklearn.pipeline.Pipeline,params:{{steps:{steps}}}}}"
    run = foldboard(*save(table()), "models=baseline", model, "split.folds=2")
    assert leaderboard(run.folder).loc[("x", "roc_auc"), "mean"] > 0.8


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("models.knn.params.n_neighbours=3", "Did you mean 'n_neighbors'?"),
        ("models.knn.params.n_neighbors=0", "n_neighbors"),
        ("models.knn.params.weights=distant", "'distance'"),
        ("models.knn.grid={n_neighbors:[3,-1]}", "Got -1"),
        ("models.knn.tune={n_neighbors:[3,-1]}", "Got -1"),
        ("models.knn.tune={neighbors:[3,5]}", "Did you mean 'n_neighbors'?"),
        ("models.knn.tune={n_neighbors:{low:1.5,high:9}}", "Got 1.5"),
        ("models.knn.classifier=sklearn.neighbors.KNeighborsRegressor", "not made for"),
        ("models.knn.classifier=sklearn.neighbors.KNeighbours", "Did you mean"),
        ("models.knn.classifier=absent.Model", "cannot import"),
        ("models.knn.preprocess=[{_target_:sklearn.decomposition.PCA,n_component:2}]", "Did you"),
        ("models.knn.preprocess=[sklearn.svm.SVC]", "no fit and transform"),
        ("models.logistic.params.class_weight={yess:3}", "Did you mean 'yes'?"),
        ("+models.x={classifier:xgboost.XGBClassifier,params:{max_dept:2}}", "'max_depth'"),
        ("+models.x={classifier:lightgbm.LGBMClassifier,params:{num_leafs:2}}", "'num_lea"),
        ("+models.x={classifier:mine.Forgetful}", "models.x: AttributeError"),
    ],
)
def test_a_bad_model_is_refused_before_any_fit(foldboard, project, word, message):
    (project / "mine.py").write_text(
        "from sklearn.dummy import DummyClassifier\n"
        "class Forgetful(DummyClassifier):\n    def __init__(self, depth=1): pass\n"
    )
    run = foldboard(*save(table()), "models=[logistic,knn]", word, status=2)
    assert message in run.err
    assert not (project / "outputs").exists()


@pytest.mark.parametrize("model", ["lightgbm", "xgboost"])
def test_scale_pos_weight_weighs_the_positive_class(foldboard, model):
    frame = table(200, signal=0.7)
    words = [f"models={model}", "metrics=[recall,log_loss]", "split.folds=3"]
    words += [f"models.{model}.params.scale_pos_weight=10"]
    foldboard(*save(frame), *words)  # Its fits must not serve the other positive class.
    named = leaderboard(foldboard(*save(frame), *words, "positive=no").folder)
    coded = leaderboard(foldboard(*save(frame.assign(y=frame.y.eq("no") * 1)), *words).folder)
    assert named["mean"].tolist() == pytest.approx(coded["mean"].tolist(), abs=1e-9)


def test_weights_reach_the_estimator_inside_a_search():
    frame = table()
    x, y, weights = frame[["a", "b"]].to_numpy(), frame.y.eq("yes").to_numpy() * 1, frame.c**2
    search = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]})
    learner = Learner(clone(search), Target(y, ("no", "yes"), 1), "m")
    learner.fit(x, y, weights.to_numpy())
    expected = search.fit(x, y, sample_weight=weights).predict_proba(x)
    assert not learner.unweighted and learner.predict(x).probabilities == pytest.approx(expected)
