"""Shipped spaces, and the search whose outer folds share their inner fits."""

import shlex

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, RandomizedSearchCV
from support import ROOT, leaderboard, needs_catboost, save, standard, table

import runner
from runner.config.experiment import load
from runner.store import runs

WITH_SPACES = [
    file.stem
    for file in sorted((ROOT / "conf/models").glob("*.yaml"))
    if "space" in yaml.safe_load(file.read_text())[file.stem]
]
SPY = """
import numpy as np

class Spy:
    def __init__(self, k=0):
        self.k = k
    def fit(self, X, y):
        self.seen = X.tag.to_numpy()
    def predict(self, X):
        with open("fits.txt", "a") as log:
            print([self.k, self.seen.tolist(), X.tag.tolist()], file=log)
        return np.full(len(X), float(self.k))
"""


def spied(foldboard, project, *words, rows=200):
    (project / "mine.py").write_text(SPY)
    frame = table(rows, classes=0, signal=0.1)
    frame["unit"] = np.random.default_rng(0).permutation(rows) // 4
    frame["tag"] = frame.unit + 0.5
    space = f"space:{{k:{list(range(9))}}},tune:auto"
    model = f"+models.spy={{regressor:mine.Spy,preprocess:none,params:{{k:9}},{space}}}"
    run = foldboard(*save(frame), "models=[]", model, "jobs=1", *words)
    return run, [eval(line) for line in (project / "fits.txt").read_text().splitlines()]


def test_ten_outer_folds_share_ten_inner_folds_and_losers_stop_early(foldboard, project):
    run, fits = spied(foldboard, project)
    inner = [(k, tuple(test)) for k, _, test in fits if len(test) > 20]
    assert len({test for _, test in inner}) == 10 and len(set(inner)) == len(inner)
    counts = pd.Series([k for k, _ in inner]).value_counts()
    assert (counts[0], counts[9], len(counts)) == (10, 3, 10)  # The untuned 9 takes part too.
    assert "k=0 (10 folds)" in run.out
    most = int(foldboard("check", *run_words(run)).out.partition("at most ")[2].split()[0])
    assert len(inner) <= most <= 100


def run_words(run):
    return shlex.split(runs.read_info(run.folder).command)[3:]


@pytest.mark.parametrize(
    "words",
    [["group=unit"], ["time=unit", "split.gap=2", "split.folds=4"], ["time=unit", "split=holdout"]],
)
def test_groups_and_time_hold_in_inner_folds(foldboard, project, words):
    for _, train, test in spied(foldboard, project, *words, rows=600)[1]:
        assert max(train) < min(test) if "time=unit" in words else not set(train) & set(test)


def test_inner_fits_on_a_large_table_take_a_sample(foldboard, project):
    fits = spied(foldboard, project, "models.spy.search.max_rows=50")[1]
    assert {len(train) for _, train, _ in fits} == {50, 180}


MODELS = {
    "knn": {"tune": "auto", "threshold": "tune", "search": {"trials": 3}},
    "svm": {"tune": "auto", "calibrate": "isotonic", "search": {"trials": 4}},
    "lda": {"tune": {"shrinkage": [0.1, 0.9], "solver": ["lsqr"]}},
    "ridge": {},
    "ensemble": {"threshold": "tune", "calibrate": "sigmoid"},
}


@pytest.mark.parametrize(
    "keys", [{"fold": "part"}, {"fold": "few"}, {"time": "day", "split": {"folds": 4, "gap": 3}}]
)
def test_changing_a_folds_labels_changes_none_of_its_predictions(project, keys):
    frame = table(280, signal=1).assign(
        part=np.arange(280) % 7, few=np.arange(280) % 3, day=np.arange(280)
    )
    unused = [name for name in ("part", "few", "day") if name not in keys.values()]

    def predictions(rows):
        result = runner.run(data=rows, target="y", models=MODELS, drop=unused, **keys)
        assert result.status == 0
        return result.predictions.drop(columns="actual")

    before = predictions(frame)
    for fold in (0, 2):
        rows = before.row[before.fold == fold].unique()
        changed = frame.copy()
        changed.loc[rows, "y"] = np.where(frame.y[rows] == "yes", "no", "yes")
        after = predictions(changed)
        pd.testing.assert_frame_equal(
            after[after.fold == fold], before[before.fold == fold], check_exact=True
        )
        assert not after.equals(before)


@pytest.mark.parametrize("classes", [2, 0])
def test_every_shipped_space_runs_and_adds_a_line(foldboard, classes):
    needs_catboost()
    frame = table(250, classes=classes).assign(kind=list("uvwxy") * 50)
    words = [f"models=[baseline,{','.join(WITH_SPACES)}]", "tune=auto", "split=holdout"]
    words += [f"models.{name}.search={{trials:1,folds:2}}" for name in WITH_SPACES]
    words += ["models.catboost.params.iterations=20", "models.mlp.params.max_iter=50"]
    run = foldboard(*save(frame), *words)
    lines = set(leaderboard(run.folder).index.get_level_values("model")) - {"baseline"}
    assert {name for name in lines if "[" in name} == {
        f"{name}[tuned]" for name in lines if "[" not in name
    }
    assert len(lines) >= 2 * 13 and "tune left out" not in run.out
    assert "FutureWarning" not in (run.folder / "leaderboard.md").read_text("utf-8")


def test_a_tuned_svm_copes_with_a_target_in_the_millions(foldboard):
    frame = table(200, classes=0).assign(y=lambda rows: rows.y * 1e6 + 1e7)
    means = leaderboard(foldboard(*save(frame), "models=svm", "tune=auto", "metrics=r2").folder)[
        "mean"
    ]
    assert means["svm", "r2"] < 0.1 and means["svm[tuned]", "r2"] > 0.75


def test_a_model_can_start_from_another(project):
    words = [
        "datasets=heart",
        "models=lda",
        "+models.far={base:knn,params:{p:1}}",
        "+models.farther={base:far,tune:auto}",
    ]
    _, far, farther = (candidate.model for candidate in load(words).boards[0].candidates)
    assert far.params == farther.params == {"n_neighbors": 5, "p": 1} and not far.tune
    assert farther.search.method == "race" and "n_neighbors" in farther.tune


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["+models.a={base:kn}"], "Did you mean 'knn'"),
        (["+models.a={base:b}", "+models.b={base:a}"], "circle"),
        (["models=baseline", "models.baseline.tune=auto"], "has none"),
        (["tune=all"], "expected auto"),
        (["models=[lda,ensemble]", "models.ensemble.members=[lad]"], "Did you mean 'lda'"),
        (["models=[baseline,ensemble]"], "no model of this run"),
        (["models=svm", "models.svm.max_rows=10"], "too slow"),
    ],
)
def test_slips_are_refused(foldboard, words, message):
    assert message in foldboard("check", "datasets=heart", *words, status=2).err


def test_scipys_distributions_draw_as_in_scikit_learn(project):
    frame, space = (
        table(classes=0, signal=0.3),
        {"alpha": stats.expon(scale=50), "max_iter": stats.randint(50, 99)},
    )
    keys = {"models": {"ridge": {"tune": space, "search": {"trials": 5}}}, "split": {"folds": 2}}
    result = runner.run(data=frame, target="y", **keys)
    x, cv = frame[list("abc")], KFold(5, shuffle=True, random_state=7)
    search = RandomizedSearchCV(
        standard(x, Ridge()),
        {f"ridge__{k}": v for k, v in space.items()},
        n_iter=5,
        scoring="neg_root_mean_squared_error",
        cv=cv,
        random_state=7,
    )
    np.testing.assert_allclose(result.refit().predict(frame), search.fit(x, frame.y).predict(x))
    space["alpha"].rvs()
    assert runner.run(data=frame, target="y", **keys).fits["done"] == 0


def test_a_grid_may_be_a_list_of_grids(project):
    grids = [{"kernel": ["linear"]}, {"kernel": ["rbf"], "gamma": [0.1, 1]}]
    result = runner.run(
        data=table(), target="y", models={"svm": {"grid": grids}}, metrics=["roc_auc"]
    )
    assert set(result.leaderboard.model) == {
        "svm[kernel=linear,gamma=default]",
        "svm[kernel=rbf,gamma=0.1]",
        "svm[kernel=rbf,gamma=1]",
    }
