"""Weights, groups, seeds, threads and categories reach the estimator, however deep it lies."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFECV
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Bunch
from support import needs_catboost, table
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import runner
from runner.core.target import Target
from runner.models.build import build
from runner.models.fit_spec import FitSpec
from runner.models.learner import Learner
from runner.models.own_folds import Dependence

FRAME = table(300, signal=1)
X, Y = FRAME[["a", "b"]].to_numpy(), (FRAME.y == "yes").to_numpy(int)
BOOSTERS = {
    "lightgbm": lambda **more: LGBMClassifier(n_estimators=10, verbose=-1, **more),
    "xgboost": lambda **more: XGBClassifier(n_estimators=10, **more),
    "catboost": lambda **more: needs_catboost().CatBoostClassifier(iterations=10, **more),
}


@pytest.fixture(autouse=True)
def as_in_a_worker(project):
    with threadpool_limits(1):
        yield


def fitted(model, x=X, y=Y, classes=("no", "yes"), positive=1, weights=None, **keys):
    learner = Learner(build(FitSpec("m", model, {}, ()), 7), Target(y, classes, positive), "m")
    learner.fit(x, y, weights, **keys)
    return learner


def means(data, models, metric="roc_auc", **keys):
    result = runner.run(
        data=data, target="y", models=models, metrics=[metric], split={"folds": 3}, **keys
    )
    assert result.status == 0, result
    return result.leaderboard.set_index("model")["mean"]


@pytest.mark.parametrize("booster", BOOSTERS)
@pytest.mark.parametrize("place", ["bare", "pipeline", "search", "space", "own scorer"])
def test_scale_pos_weight_weighs_the_positive_class_where_that_sorts_first(booster, place):
    if (booster, place) == ("xgboost", "own scorer"):
        scorer = make_scorer(recall_score)  # XGBoost takes no labels but 0 and 1.
    else:
        scorer = make_scorer(recall_score, pos_label="churn")
    weighted = BOOSTERS[booster](scale_pos_weight=9)
    model = {
        "bare": weighted,
        "pipeline": make_pipeline(SimpleImputer(), weighted),
        "search": GridSearchCV(weighted, {"max_depth": [3]}, cv=2, scoring="f1"),
        "space": GridSearchCV(BOOSTERS[booster](), {"scale_pos_weight": [9]}, cv=2),
        "own scorer": GridSearchCV(weighted, {"max_depth": [3]}, cv=2, scoring=scorer),
    }[place]

    def churn(estimator):
        return (
            fitted(estimator, classes=("churn", "stay"), positive=0)
            .predict(X)
            .probabilities[:, 0]
            .mean()
        )

    assert churn(model) > churn(BOOSTERS[booster]()) + 0.05


WRAPPERS = {
    "search": lambda inner, cv=None: GridSearchCV(inner, {"unused": [0, 1]}, cv=cv),
    "stack": lambda inner, cv=None: StackingClassifier([("inner", inner)], cv=cv),
    "calibration": lambda inner, cv=None: CalibratedClassifierCV(inner, cv=cv),
    "threshold": lambda inner, cv=None: TunedThresholdClassifierCV(inner, cv=cv),
    "pipeline": lambda inner, cv=None: make_pipeline(
        SimpleImputer(), WRAPPERS["search"](inner, cv)
    ),
    "bagged search": lambda inner, cv=None: BaggingClassifier(
        WRAPPERS["search"](inner, cv), n_estimators=2
    ),
    "search in a stack": lambda inner, cv=None: WRAPPERS["stack"](
        WRAPPERS["search"](inner, cv), cv
    ),
}


class Spy(ClassifierMixin, BaseEstimator):
    """Notes the groups, which are its first column, that it is trained and tested on."""

    pairs = []

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, x, y):
        self.classes_, self.seen_ = np.unique(y), set(x[:, 0])
        return self

    def predict_proba(self, x):
        self.pairs.append((self.seen_, set(x[:, 0])))
        chance = 1 / (1 + np.exp(-x[:, 1]))
        return np.column_stack([1 - chance, chance])

    def predict(self, x):
        return self.classes_[self.predict_proba(x).argmax(axis=1)]


@pytest.mark.parametrize("cv", [None, 3, KFold(3, shuffle=True), GroupKFold(3)])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_an_estimators_own_folds_keep_groups_whole(wrapper, cv):
    groups = np.random.default_rng(0).permutation(300) // 5
    Spy.pairs.clear()
    learner = fitted(
        WRAPPERS[wrapper](Spy(), cv), np.c_[groups, X], dependence=Dependence(groups, None, True, 7)
    )
    assert Spy.pairs and not any(train & test for train, test in Spy.pairs)
    assert X[:, 0].tobytes()[:8] not in pickle.dumps(learner)


def test_a_searchs_own_folds_go_forward_in_time():
    times = np.arange(300) // 5
    Spy.pairs.clear()
    fitted(WRAPPERS["search"](Spy()), np.c_[times, X], dependence=Dependence(None, times, True, 7))
    assert len(Spy.pairs) == 10 and all(max(train) < min(test) for train, test in Spy.pairs)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: inner,
        lambda inner: VotingClassifier([("inner", inner)], voting="soft"),
        lambda inner: VotingClassifier(
            [("inner", make_pipeline(SimpleImputer(), inner))], voting="soft"
        ),
        lambda inner: make_pipeline(
            SimpleImputer(), VotingClassifier([("inner", inner)], voting="soft")
        ),
        lambda inner: GridSearchCV(
            make_pipeline(SimpleImputer(), inner), {}, scoring="neg_log_loss"
        ),
        OneVsRestClassifier,
    ],
)
def test_weights_reach_a_model_inside_another(wrap, routing):
    weights = 1.0 + 7 * Y
    with sklearn.config_context(enable_metadata_routing=routing):
        learner = fitted(wrap(LogisticRegression()), weights=weights)
    expected = LogisticRegression().fit(X, Y, sample_weight=weights).predict_proba(X)
    assert not learner.unweighted
    np.testing.assert_allclose(learner.predict(X).probabilities, expected)


def test_weights_reach_a_stack_and_those_of_its_models_that_take_them():
    weights, stack = 1.0 + 7 * Y, StackingClassifier([("a", LogisticRegression())])
    expected = clone(stack).fit(X, Y, sample_weight=weights).predict_proba(X)
    np.testing.assert_allclose(fitted(stack, weights=weights).predict(X).probabilities, expected)
    mixed = VotingClassifier(
        [("a", LogisticRegression()), ("b", KNeighborsClassifier())], voting="soft"
    )
    learner = fitted(mixed, weights=weights)
    assert learner.unweighted
    assert (
        learner.predict(X).probabilities[:, 1].mean()
        > fitted(mixed).predict(X).probabilities[:, 1].mean() + 0.1
    )


def test_weights_reach_catboost_in_a_pipeline_among_voters():
    weights, voters = 1.0 + 7 * Y, [("cat", make_pipeline(SimpleImputer(), BOOSTERS["catboost"]()))]
    among, alone = (
        fitted(model, weights=weights).predict(X)
        for model in (VotingClassifier(voters, voting="soft"), BOOSTERS["catboost"]())
    )
    np.testing.assert_allclose(among.probabilities, alone.probabilities)


def test_valid_models_run(project):
    frame = table(300).assign(w=2.0)
    models = {
        "stack": StackingClassifier([("a", LogisticRegression())]),
        "stack in a pipeline": make_pipeline(
            StandardScaler(), StackingClassifier([("a", LogisticRegression())])
        ),
        "selector": RFECV(LogisticRegression(), cv=2),
        "catboost": {"estimator": BOOSTERS["catboost"](), "grid": {"depth": [2]}},
        "lightgbm": {"estimator": BOOSTERS["lightgbm"](), "grid": {"max_bin": [15]}},
    }
    assert (means(frame, models, weight="w") > 0.85).all()
    assert not (project / "catboost_info").exists()
    with pytest.raises(runner.InputError, match="Did you mean 'depth'"):
        means(frame, {"cat": {"estimator": BOOSTERS["catboost"](), "grid": {"detph": [2]}}})


def test_boosters_take_the_table_as_read():
    random = np.random.default_rng(0)
    kind = pd.Series(random.choice(["u", "v"], 300)).mask(random.random(300) < 0.1)
    frame = pd.DataFrame(
        {
            "size [cm]": X[:, 0],
            "size {cm}": X[:, 1],
            "a:b": kind,
            "code": random.integers(3, size=300),
        }
    )
    frame["y"] = np.where(kind == "u", "yes", "no")
    models = {name: {"estimator": make(), "preprocess": "none"} for name, make in BOOSTERS.items()}
    models["named"] = BOOSTERS["catboost"](cat_features=["a:b", "code"])
    models["searched"] = GridSearchCV(
        BOOSTERS["catboost"](cat_features=["a:b"]), {"depth": [2]}, cv=2
    )
    voters = VotingClassifier([(name, make()) for name, make in BOOSTERS.items()], voting="soft")
    models["voting"] = {"estimator": voters, "preprocess": "none"}
    result = runner.run(
        data=frame, target="y", models=models, split={"folds": 2}, metrics=["accuracy"]
    )
    assert list(result.leaderboard["mean"]) == [1] * 6
    for name in models:
        assert list(result.refit(name).predict(frame)) == list(frame.y)


def test_the_seed_and_one_thread_reach_boosters_wherever_they_lie():
    search = GridSearchCV(
        make_pipeline(BOOSTERS["lightgbm"]()), {"lgbmclassifier": [BOOSTERS["catboost"]()]}
    )
    built = build(FitSpec("m", search, {}, ()), 11)
    assert (built.estimator[0].n_jobs, built.estimator[0].random_state) == (1, 11)
    params = built.param_grid["lgbmclassifier"][0].get_params()
    assert (params["thread_count"], params["random_seed"]) == (1, 11)
    own = build(
        FitSpec("m", BOOSTERS["catboost"](random_state=3, thread_count=2), {}, ()), 11
    ).get_params()
    assert (own["random_state"], own["thread_count"], "random_seed" in own) == (3, 2, False)


def test_the_callers_sklearn_config_holds_in_workers_keys_and_refits():
    pipeline = make_pipeline(
        SimpleImputer(),
        make_column_transformer((StandardScaler(), ["a", "b"])),
        LogisticRegression(),
    )
    keys = {"data": FRAME, "target": "y", "models": {"m": pipeline}, "split": {"folds": 2}}
    with sklearn.config_context(transform_output="pandas"):
        result = runner.run(**keys)
    assert result.status == 0 and (result.refit().predict(FRAME) == FRAME.y).mean() > 0.7
    assert runner.run(**keys).status == 3


@pytest.mark.parametrize("form", [pd.Categorical, lambda y: y.astype(str).astype(object)])
@pytest.mark.parametrize("matrix", [np.asarray, sparse.csr_matrix])
def test_a_bunch_keeps_its_nominal_target(form, matrix):
    y = np.arange(260) % 26
    bunch = Bunch(data=matrix(np.eye(26)[y]), target=pd.Series(form(y)), target_names=["class"])
    result = runner.run(data=bunch, models=["knn"], split={"folds": 2})
    assert result.verdict.loc[0, ["metric", "score"]].tolist() == ["f1_macro", 1]
    pair = runner.run(data=(bunch.data, pd.Categorical(y)), models=["knn"], split={"folds": 2})
    assert pair.verdict.metric[0] == "f1_macro"


def test_a_refit_leaves_scikit_learns_classes_alone():
    runner.run(
        data=FRAME, target="y", models={"random_forest": {"params": {"n_estimators": 3}}}
    ).refit()
    assert not hasattr(sklearn.tree.DecisionTreeClassifier.__init__, "__signature__")
