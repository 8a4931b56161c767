import numpy as np
import pytest
from scipy.stats import loguniform
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, recall_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    RandomizedSearchCV,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from support import info, leaderboard, save, scores, standard, table

from runner.store import runs

MINE = """
import numpy as np

class Labels:
    def fit(self, X, y):
        self.label = y[0]
    def predict(self, X):
        return np.full(len(X), self.label)

class Spy:
    def __init__(self, k=0):
        self.k = k
    def fit(self, X, y):
        self.seen = X.tag.to_numpy()
    def predict(self, X):
        with open("folds.txt", "a") as log:
            print([self.seen.tolist(), X.tag.tolist()], file=log)
        return np.zeros(len(X))
"""


def fits(folder):
    return runs.load(folder).boards[0].models[0].fits()


def shuffled(kind, folds):
    return kind(folds, shuffle=True, random_state=7)


def outer(frame, kind=StratifiedKFold):
    features = frame.drop(columns="y")
    for train, test in shuffled(kind, 3).split(features, frame.y):
        yield features.iloc[train], frame.y.iloc[train], features.iloc[test], frame.y.iloc[test]


@pytest.mark.parametrize("metric", ["roc_auc", "accuracy"])
def test_a_grid_search_equals_scikit_learns(foldboard, metric):
    frame = table(signal=1)
    run = foldboard(
        *(*save(frame), "models=knn", "split.folds=3", "metrics=[roc_auc]"),
        "models.knn.tune={n_neighbors:[1,5,15],p:[1,2]}",
        "models.knn.search={folds:3" + ("}" if metric == "roc_auc" else ",metric:accuracy}"),
    )
    space = {"kneighborsclassifier__n_neighbors": [1, 5, 15], "kneighborsclassifier__p": [1, 2]}
    for fit, (train, y, test, _) in zip(fits(run.folder), outer(frame), strict=True):
        pipeline = standard(train, KNeighborsClassifier())
        search = GridSearchCV(pipeline, space, scoring=metric, cv=shuffled(StratifiedKFold, 3))
        search.fit(train, y)
        assert fit.info.chosen == {k.split("__")[1]: str(v) for k, v in search.best_params_.items()}
        np.testing.assert_array_equal(fit.test.probabilities, search.predict_proba(test))
    assert "n_neighbors=" in run.out


def test_a_random_search_equals_scikit_learns_and_takes_the_lowest_loss(foldboard):
    frame = table(classes=0, signal=0.3)
    run = foldboard(
        *(*save(frame), "models=ridge", "split.folds=3", "metrics=[rmse]"),
        "models.ridge.tune={alpha:{low:0.1,high:1000,log:true}}",
        "models.ridge.search={folds:3,trials:5}",
    )
    for fit, (train, y, test, _) in zip(fits(run.folder), outer(frame, KFold), strict=True):
        search = RandomizedSearchCV(
            standard(train, Ridge()),
            {"ridge__alpha": loguniform(0.1, 1000)},
            n_iter=5,
            scoring="neg_root_mean_squared_error",
            cv=shuffled(KFold, 3),
            random_state=7,
        )
        np.testing.assert_allclose(fit.test.values, search.fit(train, y).predict(test), rtol=1e-9)


@pytest.mark.parametrize("role", ["group", "time"])
def test_inner_folds_respect_groups_and_times(foldboard, project, role):
    (project / "mine.py").write_text(MINE)
    frame = table(classes=0)
    frame["unit"] = np.random.default_rng(0).permutation(120) // 4
    frame["tag"] = frame.unit + 0.5
    model = "+models.spy={regressor:mine.Spy,preprocess:none,tune:{k:[0,1]},search:{folds:3}}"
    foldboard(*save(frame), "models=baseline", model, f"{role}=unit", "split=holdout")
    lines = (project / "folds.txt").read_text().splitlines()
    *inner, (_, held_out) = pairs = [eval(line) for line in lines]
    assert len(inner) == 2 * 3
    for train, test in pairs:
        assert max(train) < min(test) if role == "time" else not set(train) & set(test)
    assert not {tag for train, test in inner for tag in train + test} & set(held_out)


def test_tuning_on_noise_scores_at_chance(foldboard):
    tune = f"models.knn.tune={{n_neighbors:{list(range(1, 21))}}}".replace(" ", "")
    words = ["models=knn", tune, "models.knn.search.folds=2", "metrics=[accuracy]", "split.folds=4"]
    run = foldboard(*save(table(rows=400, signal=0)), *words)
    assert leaderboard(run.folder)["mean"].item() == pytest.approx(0.5, abs=0.07)


def test_a_setting_that_fails_is_left_out_with_a_warning(foldboard):
    words = [*save(table()), "models=knn", "split.folds=2"]
    run = foldboard(*words, "models.knn.tune={n_neighbors:[500,5]}")
    assert "tune left out {'n_neighbors': 500}" in run.out
    assert [fit.info.chosen for fit in fits(run.folder)] == [{"n_neighbors": "5"}] * 2
    foldboard(*words, "models.knn.tune={n_neighbors:[500,600]}", status=3)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["models.svm.search.folds=100"], "Lower models.svm.search.folds"),
        (["group=unit"], "need as many groups"),
        (["time=unit"], "distinct times are too few"),
        (["target=rare", "drop=[y]"], "both train and test on two classes"),
        (["metrics=[log_loss]"], "log_loss needs probabilities"),
        (["models.svm.search.metric=rmse"], "does not suit"),
    ],
)
def test_impossible_tuning_is_refused_before_any_fit(foldboard, project, words, message):
    frame = table().assign(unit=np.arange(120) % 6, rare=["yes"] * 2 + ["no"] * 118)
    frame.to_csv("t.csv", index=False)
    target = [] if "target=rare" in words else ["target=y"]
    tuned = ["models=svm", "models.svm.tune={C:[1,2]}", "split.folds=2"]
    assert message in foldboard("data=t.csv", *target, *tuned, *words, status=2).err
    assert not (project / "outputs").exists()


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_a_fixed_threshold_cuts_the_positive_class_and_needs_no_new_fit(foldboard, positive):
    frame = table(signal=1)
    words = [*save(frame), "models=logistic", "split.folds=3", "metrics=[recall]"]
    foldboard(*words)
    run = foldboard(*words, "models.logistic.threshold=0.2", f"positive={positive}")
    expected = []
    for train, y, test, actual in outer(frame):
        model = standard(train, LogisticRegression()).fit(train, y)
        chance = model.predict_proba(test)[:, list(model.classes_).index(positive)]
        expected.append(recall_score(actual == positive, chance >= 0.2))
    np.testing.assert_allclose(scores(run.folder).value, expected)
    assert info(run.folder)["fits"]["done"] == 0


def test_a_tuned_threshold_is_the_best_on_the_inner_folds(foldboard):
    frame = table(rows=240, signal=1, classes=6)
    frame["y"] = np.where(frame.y == "k5", "yes", "no")
    words = ["models=logistic", "models.logistic.threshold=tune", "metrics=[balanced_accuracy]"]
    run = foldboard(*save(frame), *words, "split.folds=3")
    found = zip(fits(run.folder), scores(run.folder).value, outer(frame), strict=True)
    for fit, score, (train, y, test, actual) in found:
        model, cut = standard(train, LogisticRegression()), fit.info.threshold
        cv = shuffled(StratifiedKFold, 5)
        inner = cross_val_predict(model, train, y, cv=cv, method="predict_proba")[:, 1]
        ill = (y == "yes").to_numpy()
        merits = [(inner[ill] >= at).mean() + (inner[~ill] < at).mean() for at in [cut, *inner]]
        assert merits[0] == pytest.approx(max(merits))
        chance = model.fit(train, y).predict_proba(test)[:, 1]
        assert score == pytest.approx(balanced_accuracy_score(actual == "yes", chance >= cut))


@pytest.mark.parametrize("stored", [False, True])
def test_a_threshold_that_cannot_apply_is_refused(foldboard, project, stored):
    (project / "mine.py").write_text(MINE)
    words = [*save(table()), "models=[logistic,svm]", "+models.own={classifier:mine.Labels}"]
    words += ["split.folds=2", "metrics=[accuracy]"]
    if stored:
        foldboard(*words)
    for value in (1.5, 30, -0.1):
        assert "0 to 1" in foldboard(*words, f"models.logistic.threshold={value}", status=2).err
    for value in (0.3, "tune"):
        assert "neither" in foldboard(*words, f"models.own.threshold={value}", status=2).err
    foldboard("check", *words, "models.svm.threshold=-1.5")


def test_a_threshold_on_three_classes_is_said_to_be_unused(foldboard):
    run = foldboard("check", *save(table(classes=3)), "models=lda", "models.lda.threshold=0.3")
    assert "only to two classes" in run.out


def test_a_threshold_is_not_tuned_on_a_metric_that_any_model_can_max_out(foldboard):
    words = [*save(table(200)), "models=logistic", "models.logistic.threshold=tune"]
    by_default = scores(foldboard(*words, "metrics=[recall,precision]").folder)
    balanced = scores(foldboard(*words, "metrics=[balanced_accuracy,recall,precision]").folder)
    assert (
        by_default.value.tolist() == balanced.query("metric != 'balanced_accuracy'").value.tolist()
    )
    refused = foldboard(*words, "models.logistic.search.metric=recall", status=2)
    assert "flags every row or none" in refused.err


def test_each_setting_is_judged_at_its_own_tuned_threshold(foldboard):
    frame = table(rows=900, signal=1, classes=6)
    frame["y"] = np.where(frame.y == "k5", "yes", "no")
    words = ["models=decision_tree", "models.decision_tree.threshold=tune", "split.folds=3"]
    words += [
        "metrics=[{name:cost,fp:1,fn:5}]",
        "models.decision_tree.tune={min_samples_leaf:[1,60]}",
    ]
    found = fits(foldboard(*save(frame), *words).folder)
    for fit, (train, y, _, _) in zip(found, outer(frame), strict=True):
        ill, costs = (y == "yes").to_numpy(), {}
        for leaf in (1, 60):
            model = standard(train, DecisionTreeClassifier(min_samples_leaf=leaf, random_state=7))
            inner = cross_val_predict(
                model, train, y, cv=shuffled(StratifiedKFold, 5), method="predict_proba"
            )[:, 1]
            costs[leaf] = min(
                5 * (inner[ill] < cut).sum() + (inner[~ill] >= cut).sum() for cut in inner
            )
        assert (
            fit.info.chosen
            == {"min_samples_leaf": str(min(costs, key=costs.get))}
            == {"min_samples_leaf": "60"}
        )
