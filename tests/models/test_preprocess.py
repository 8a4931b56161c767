import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from support import leaderboard, save, scores, standard, table

from runner.core.fold import Fold
from runner.core.target import Target
from runner.data.table import Column, Dataset
from runner.models.fit_spec import FitSpec
from runner.models.preprocess import Standard
from runner.models.training import PreparedFold

SPY = """
from sklearn.dummy import DummyClassifier

class Step:
    def fit(self, X, y):
        with open("fitted.txt", "a") as log:
            print(len(X), *sorted(set(y)), file=log)
    def transform(self, X):
        return X

class Model(DummyClassifier):
    def fit(self, X, y):
        X.to_pickle("seen.pkl")
        return super().fit(X, y)

class Vandal(DummyClassifier):
    def fit(self, X, y):
        X[:] = 0
        return super().fit(X, y)
    def predict_proba(self, X):
        X[:] = 0
        return super().predict_proba(X)
"""


def awkward(rows, levels, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "plain": random.normal(size=rows),
            "gaps": np.where(random.random(rows) < 0.3, np.nan, random.lognormal(size=rows)),
            "constant": 0.1,
            "far": 1.7e9 + random.random(rows),
            "empty": np.nan,
            "late": np.r_[np.full(rows - 5, np.nan), np.ones(5)],
        }
    )
    if levels:
        codes = np.r_[np.arange(levels), random.zipf(1.3, rows - levels) % levels]
        frame["many"] = [f"v{code:03}" for code in codes]
        frame["blanks"] = pd.Series(random.choice(["x", "y", "z"], rows)).mask(frame.plain > 1)
        frame.loc[rows - 2 :, "many"] = ["unseen", np.nan]
    return frame


def column(series):
    if series.dtype == float:
        return Column(series.name, "number", series.to_numpy())
    codes, levels = pd.factorize(series, sort=True)
    return Column(series.name, "category", codes, tuple(levels))


@pytest.mark.filterwarnings("ignore:Skipping features", "ignore:Found unknown")
@pytest.mark.parametrize("levels", [0, 3, 49, 50, 51, 200])
@pytest.mark.parametrize("rows", [301, 20_000])
def test_standard_equals_scikit_learn_to_the_bit(rows, levels):
    frame = awkward(rows, levels, seed=levels)
    features = [column(frame[name]) for name in frame]
    train, test = np.arange(rows - 40), np.arange(rows - 40, rows)
    ours = Standard().fit(features, train)
    theirs = standard(frame, "passthrough")[0].fit(frame.iloc[train])
    for part in (train, test):
        np.testing.assert_array_equal(
            ours.transform(features, part), theirs.transform(frame.iloc[part])
        )


def test_a_step_is_fitted_once_a_fold_on_its_training_rows(foldboard, project):
    (project / "spy.py").write_text(SPY)
    steps = [f"models.{name}.preprocess=[standard,spy.Step]" for name in ("knn", "lda")]
    foldboard(*save(table()), "models=[knn,lda]", *steps, "split.folds=3", "jobs=1")
    assert (project / "fitted.txt").read_text().splitlines() == ["80 no yes"] * 3


def test_selecting_among_noise_scores_at_chance(foldboard):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 1000))).add_prefix("x")
    frame["y"] = ["no", "yes"] * 30
    select = "{_target_:sklearn.feature_selection.SelectKBest,k:20}"
    run = foldboard(
        *save(frame),
        *("models=logistic", f"models.logistic.preprocess=[standard,{select}]"),
        *("metrics=[accuracy]", "split.folds=5"),
    )
    assert leaderboard(run.folder)["mean"].item() < 0.68


def test_steps_follow_standard_as_in_a_pipeline(foldboard):
    frame = table()
    step = "{_target_:sklearn.decomposition.PCA,n_components:2,svd_solver:randomized}"
    run = foldboard(
        *save(frame),
        *("models=logistic", f"models.logistic.preprocess=[standard,{step}]"),
        *("metrics=[log_loss]", "split.folds=3"),
    )
    features = frame.drop(columns="y")
    rest = make_pipeline(PCA(2, svd_solver="randomized", random_state=7), LogisticRegression())
    folds = StratifiedKFold(3, shuffle=True, random_state=7)
    expected = cross_val_score(
        standard(features, rest), features, frame.y, cv=folds, scoring="neg_log_loss"
    )
    np.testing.assert_allclose(scores(run.folder).value, -expected, rtol=1e-9)


def test_none_hands_over_the_table_as_read(foldboard, project):
    (project / "spy.py").write_text(SPY)
    frame = table().assign(town=["p", "q", None] * 40)
    frame.loc[::7, "a"] = np.nan
    model = "+models.spy={classifier:spy.Model,preprocess:none}"
    foldboard(*save(frame), "models=baseline", model, "split=holdout")
    seen = pd.read_pickle("seen.pkl")
    assert list(seen) == ["a", "b", "c", "town"]
    assert seen.town.dtype == "category" and seen.town.isna().any() and seen.a.isna().any()
    assert set(seen.b) < set(frame.b)


def test_a_model_that_writes_to_its_input_harms_no_other(foldboard, project):
    (project / "spy.py").write_text(SPY)
    words = [*save(table()), "models=lda", "split.folds=3", "jobs=1", "refit=true"]
    alone = scores(foldboard(*words).folder)
    beside = scores(foldboard(*words, "+models.vandal={classifier:spy.Vandal}").folder)
    assert list(beside[beside.model == "lda"].value) == list(alone.value)


def test_a_step_given_as_an_object_starts_afresh_in_each_fold():
    class Remembers:
        def __init__(self):
            self.seen = []

        def fit(self, table, y):
            self.seen.append(len(table))

        def transform(self, table):
            return np.full((len(table), 1), len(self.seen))

    fit_spec = FitSpec("m", None, {}, (Remembers(),))
    dataset = Dataset((Column("a", "number", np.arange(6.0)),), Target(np.arange(6.0)))
    for _ in range(2):
        assert PreparedFold(dataset, Fold(0, 0, 0, 6, np.arange(4, 6)), fit_spec).test.max() == 1
