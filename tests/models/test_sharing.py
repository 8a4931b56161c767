import numpy as np
import pytest
from sklearn import ensemble
from sklearn.base import clone
from support import needs_catboost, save, scores, table
from threadpoolctl import threadpool_limits

from runner.core.fold import Fold
from runner.core.target import Target
from runner.data.table import Column, Dataset
from runner.models.fit_spec import FitSpec
from runner.models.learner import Learner
from runner.models.sharing import FirstTrees
from runner.models.training import PreparedFold, train
from runner.models.traits import TABLE, traits_of
from runner.store import runs

VARIANTS = {
    "RandomForest": [{"max_samples": 0.5}, {"bootstrap": False, "max_features": 1}],
    "ExtraTrees": [{"bootstrap": True}],
    "GradientBoosting": [
        {"subsample": 0.6, "max_features": 2},
        {"n_iter_no_change": 1, "learning_rate": 0.9},
    ],
    "HistGradientBoosting": [
        {"max_features": 0.5},
        {"early_stopping": True, "n_iter_no_change": 2, "learning_rate": 0.9},
        {
            "early_stopping": True,
            "scoring": lambda model, x, y, sample_weight=None: model.score(x, y),
        },
    ],
}
FAMILIES = {
    "random_forest": "n_estimators",
    "extra_trees": "n_estimators",
    "gradient_boosting": "n_estimators",
    "hist_gradient_boosting": "max_iter",
}


def fits(folder):
    return {model.record.label: model.fits() for model in runs.load(folder).boards[0].models}


@pytest.fixture(autouse=True)
def one_thread():
    """As in a worker. On a busy machine, idle OpenMP threads slow small fits tenfold."""
    with threadpool_limits(1):
        yield


@pytest.mark.parametrize(
    "name",
    [
        family + task
        for (_, family), traits in TABLE.items()
        if isinstance(traits.sharing, FirstTrees)
        for task in ("Classifier", "Regressor")
    ],
)
def test_a_cut_model_equals_a_separate_fit_to_the_bit(name):
    classifies = name.endswith("Classifier")
    family = name.removesuffix("Classifier").removesuffix("Regressor")
    sharing = traits_of(getattr(ensemble, name)).sharing
    size = sharing.parameter
    for classes, weighted in [(2, False), (3, True)]:
        frame = table(rows=150, classes=classes if classifies else 0)
        features, y = frame[list("abc")].to_numpy(), frame.y
        weights = np.random.default_rng(0).uniform(0.1, 3, 150) if weighted else None
        for params in [{}, *VARIANTS[family]]:
            model = getattr(ensemble, name)(random_state=7, **params)
            largest = clone(model).set_params(**{size: 12}).fit(features, y, sample_weight=weights)
            for count in (1, 4, 11):
                alone = clone(model).set_params(**{size: count})
                alone.fit(features, y, sample_weight=weights)
                for method in ["predict", "predict_proba"][: 1 + classifies]:
                    np.testing.assert_array_equal(
                        getattr(next(sharing.at_sizes(largest, [count])), method)(features + 0.1),
                        getattr(alone, method)(features + 0.1),
                    )


@pytest.mark.parametrize("classes", [3, 0])
def test_a_grid_shares_fits_and_scores_as_separate_runs_do(foldboard, classes):
    words = [*save(table(classes=classes)), f"models=[{','.join(FAMILIES)}]", "split.folds=2"]
    grid = foldboard(*words, *(f"models.{m}.grid={{{p}:[3,8]}}" for m, p in FAMILIES.items()))
    alone = foldboard(
        *words, "refit=true", *(f"models.{m}.params.{p}=3" for m, p in FAMILIES.items())
    )
    shared, separate = fits(grid.folder), fits(alone.folder)
    for model, parameter in FAMILIES.items():
        assert not any(fit.info.shared for fit in shared[f"{model}[{parameter}=8]"])
        for cut, whole in zip(shared[f"{model}[{parameter}=3]"], separate[model], strict=True):
            assert cut.info.shared and not whole.info.shared
            np.testing.assert_array_equal(cut.test.values, whole.test.values)
            np.testing.assert_array_equal(cut.test.probabilities, whole.test.probabilities)
    assert "Shared fit" in grid.out and "Shared fit" not in alone.out


def test_a_sweep_shares_only_between_rows_that_differ_in_size_alone(foldboard):
    words = [*save(table()), "models=random_forest", "split.folds=2"]
    size, depth = (
        "models.random_forest.params.n_estimators",
        "models.random_forest.params.max_depth",
    )
    swept = fits(foldboard("-m", *words, f"{size}=3,8", f"{depth}=1,4").folder)
    assert [label for label, each in swept.items() if each[0].info.shared] == [
        f"random_forest[n_estimators=3,max_depth={value}]" for value in (1, 4)
    ]
    for value in (1, 4):
        alone = fits(foldboard(*words, f"{size}=3", f"{depth}={value}", "refit=true").folder)
        np.testing.assert_array_equal(
            swept[f"random_forest[n_estimators=3,max_depth={value}]"][0].test.probabilities,
            alone["random_forest"][0].test.probabilities,
        )


def test_tuning_chooses_as_it_would_with_separate_fits(foldboard, project):
    # A subclass is not known to nest, so each of its sizes is fitted.
    (project / "mine.py").write_text(
        "from sklearn.ensemble import GradientBoostingClassifier as Base\nclass Apart(Base): pass\n"
    )
    tune = "tune:{n_estimators:[2,6,15],learning_rate:[0.1,0.9]},search:{folds:2}"
    run = foldboard(
        *save(table()),
        *("models=baseline", "split.folds=3", "metrics=[log_loss]"),
        f"+models.shared={{classifier:sklearn.ensemble.GradientBoostingClassifier,{tune}}}",
        f"+models.apart={{classifier:mine.Apart,{tune}}}",
    )
    found = fits(run.folder)
    for shared, apart in zip(found["shared"], found["apart"], strict=True):
        assert shared.info.chosen == apart.info.chosen
        np.testing.assert_array_equal(shared.test.probabilities, apart.test.probabilities)


def test_smaller_models_are_fitted_when_the_largest_fails(foldboard):
    grid = "models.gradient_boosting.grid={n_estimators:[2,4,5000000]}"
    words = ["models=gradient_boosting", grid, "split=holdout", "timeout=2"]
    found = scores(foldboard(*save(table()), *words, status=3).folder)
    assert found.groupby("model").status.unique().map(list).to_dict() == {
        "gradient_boosting[n_estimators=2]": ["ok"],
        "gradient_boosting[n_estimators=4]": ["ok"],
        "gradient_boosting[n_estimators=5000000]": ["failed"],
    }


def test_out_of_bag_scoring_is_not_shared():
    forest = FitSpec("m", "sklearn.ensemble.RandomForestClassifier", {}, ())
    assert (forest.size, forest.with_params({"oob_score": True}).size) == (100, None)


@pytest.mark.parametrize("model", ["random_forest", "hist_gradient_boosting"])
def test_spare_cores_change_no_score(foldboard, model):
    words = [*save(table(rows=600, classes=0)), f"models={model}", "split=holdout", "refit=true"]
    words.append(f"models.{model}.params.{FAMILIES[model]}=8")
    one, many = (fits(foldboard(*words, f"jobs={jobs}").folder)[model][0] for jobs in (1, 2))
    np.testing.assert_array_equal(one.test.values, many.test.values)


def test_spare_cores_go_to_a_forest_for_its_fit_alone(monkeypatch):
    forest, used = ensemble.RandomForestRegressor(), []
    monkeypatch.setattr(forest, "fit", lambda *_: used.append(forest.n_jobs))
    Learner(forest, Target(np.zeros(2)), "m").fit(np.zeros((2, 1)), np.zeros(2), None, threads=3)
    assert (used, forest.n_jobs) == ([3], None)


def answers(fit_specs, frame, classes):
    """Each spec's predictions, all from one fit."""
    y = frame.y.factorize(sort=True)[0] if classes else frame.y.to_numpy()
    columns = tuple(
        Column(name, "number", frame[name].to_numpy(float)) for name in frame.columns.drop("y")
    )
    dataset = Dataset(columns, Target(y, tuple(sorted(set(frame.y))) if classes else ()))
    prepared = PreparedFold(dataset, Fold(0, 0, 7, len(y), np.arange(60)), fit_specs[0])
    found = [model.predict(prepared.test) for model in train(fit_specs, prepared)]
    return [(answer.values, answer.probabilities) for answer in found]


@pytest.mark.parametrize("classes", [2, 3, 0])
@pytest.mark.parametrize(
    ("path", "sizes", "params"),
    [
        ("xgboost.XGB", [12, 5, 1], {}),
        (
            "xgboost.XGB",
            [12, 5],
            {"subsample": 0.6, "colsample_bynode": 0.5, "num_parallel_tree": 2},
        ),
        ("lightgbm.LGBM", [12, 5, 1], {"verbose": -1}),
        (
            "lightgbm.LGBM",
            [30, 12],
            {"verbose": -1, "subsample": 0.6, "subsample_freq": 2, "extra_trees": True},
        ),
        (
            "lightgbm.LGBM",
            [30, 12],
            {"verbose": -1, "data_sample_strategy": "goss", "min_child_samples": 3},
        ),
        ("catboost.CatBoost", [12, 5], {"learning_rate": 0.1}),
        ("catboost.CatBoost", [210, 200], {"learning_rate": 0.1, "depth": 2}),
        *(
            (
                "sklearn.neighbors.KNeighbors",
                [30, 8, 2, 1],
                {"weights": weights, "algorithm": how, "p": p},
            )
            for weights in ("uniform", "distance")
            for how, p in [("auto", 2), ("brute", 2), ("brute", 1)]
        ),
    ],
)
def test_rounds_and_neighbours_equal_separate_fits_to_the_bit(
    project, path, sizes, params, classes
):
    if path.startswith("catboost"):
        needs_catboost()
    base = FitSpec("m", path + ("Classifier" if classes else "Regressor"), params, ("standard",))
    fit_specs = [
        base.with_params({traits_of(base.estimator).sharing.parameter: size}) for size in sizes
    ]
    assert [fit_spec.size for fit_spec in fit_specs] == sizes
    frame = table(200, classes=classes)
    for rows in (frame, frame.round({"a": 0, "b": 0, "c": 0})):  # The second has many ties.
        for shared, fit_spec in zip(answers(fit_specs, rows, classes), fit_specs, strict=True):
            np.testing.assert_equal(shared, answers([fit_spec], rows, classes)[0])


@pytest.mark.parametrize(
    ("path", "params"),
    [
        ("xgboost.XGBRegressor", {"booster": "dart"}),
        ("xgboost.XGBRFRegressor", {}),
        ("lightgbm.LGBMRegressor", {"boosting_type": "dart"}),
        ("lightgbm.LGBMRegressor", {"num_iterations": 9}),
        ("catboost.CatBoostRegressor", {}),
    ],
)
def test_boosters_whose_early_rounds_depend_on_later_ones_are_not_shared(path, params):
    assert FitSpec("m", path, params, ()).size is None


def test_catboost_shares_only_on_one_side_of_200_rounds(foldboard):
    needs_catboost()
    words = [
        "models=catboost",
        "models.catboost.params={learning_rate:0.1,depth:1}",
        "split=holdout",
    ]
    found = fits(
        foldboard(*save(table()), *words, "models.catboost.grid={iterations:[5,9,200]}").folder
    )
    assert [folds[0].info.shared for folds in found.values()] == [True, False, False]
