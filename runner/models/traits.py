"""What Foldboard knows of particular estimators, in one table.

This module imports no estimator, so that a run can be planned without scikit-learn.
"""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

from runner.models.sharing import (
    CatBoostRounds,
    FirstRounds,
    FirstTrees,
    LightGbmRounds,
    NearestNeighbours,
    Sharing,
)

POSITIVE_WEIGHT = "scale_pos_weight"
"""The boosters' weight for the class that they know as 1."""


@dataclass(frozen=True)
class Traits:
    """How one kind of estimator differs from a plain scikit-learn one."""

    library: str = ""
    """Empty for the user's own code, which may know classes by name or write to its input."""
    cost: tuple[float, float] = (0.02, 2)
    """Seconds a fit, and seconds a million cells. It orders fits until one has been timed."""
    sharing: Sharing | None = None
    """How one fit can stand for several. tests/models/test_sharing.py proves each exact."""
    predicts_likeliest: Literal["always", "unless tied", "unknown"] = "unknown"
    """Whether `predict` is the class of highest probability, and so need not be called too."""

    seed: tuple[str, ...] = ()
    """The names of its seed, if `get_params` does not list an unset `random_state`."""
    threads: tuple[str, ...] = ()
    """The names of its thread count, if it takes every core whatever OpenMP is told."""
    spare_cores: Literal["n_jobs", "openmp", ""] = ""
    """How to give it more threads, where that cannot change a result."""
    quiet: dict[tuple[str, ...], Any] = field(default_factory=dict)
    """Values that keep it from printing and writing files, each under the names that set it."""

    wraps: str = ""
    """The parameter that holds the estimator, or list of them, to which it hands its weights."""
    frozen: bool = False
    """It holds a fitted estimator, which is neither cloned nor fitted again."""
    searches: bool = False
    """It only scores its own folds, which therefore need not test every row."""

    needs_codes: bool = False
    """Its classes must be 0, 1, 2 and so on."""
    names_classes: tuple[str, ...] = ()
    """Parameters that refer to the user's own labels."""
    categories: Literal["switch", "list", ""] = ""
    """How it is told of categories: by `enable_categorical`, or by a list in `category_list`."""
    category_list: str = ""
    plain_names: bool = False
    """It refuses column names that hold brackets, colons and the like."""
    keywords: Literal["listed", "aliases", "any", "signature"] = "signature"
    """Which parameters it takes beyond those that `get_params` lists."""
    compact_text: bool = False
    """It takes a sparse table, but does badly on thousands of words."""
    inverse: tuple[str, str] | None = None
    """A parameter that all supported releases take, and its reciprocal, which later ones prefer."""
    copies_parameters: bool = False
    """`get_params` gives copies, which scikit-learn's `clone` refuses."""


_SKLEARN = Traits("sklearn", cost=(0.003, 0.1))
_SMOOTH = replace(_SKLEARN, predicts_likeliest="unless tied")
_VOTES = replace(_SKLEARN, predicts_likeliest="always")
_TREES = FirstTrees("n_estimators", 100, "estimators_")
_SEARCH = replace(_SKLEARN, cost=(0.1, 5), wraps="estimator", searches=True)
_XGBOOST = Traits(
    "xgboost", needs_codes=True, categories="switch", plain_names=True, keywords="any"
)
_LIGHTGBM = Traits("lightgbm", threads=("n_jobs",), plain_names=True, keywords="aliases")
_LIGHTGBM_ROUNDS = (
    *(
        "boosting_type",
        "boosting",
        "boost",
        "num_iterations",
        "num_iteration",
        "n_iter",
        "num_tree",
    ),
    *("num_trees", "num_round", "num_rounds", "nrounds", "num_boost_round", "max_iter"),
)
_CATBOOST_ROUNDS = (
    *("n_estimators", "num_boost_round", "num_trees", "model_shrink_rate", "langevin"),
    *(
        "posterior_sampling",
        "monotone_constraints",
        "eval_fraction",
        "od_type",
        "early_stopping_rounds",
    ),
)

# By package, and by class name less its Classifier or Regressor. "" stands for any other class.
TABLE: dict[tuple[str, str], Traits] = {
    ("sklearn", ""): _SKLEARN,
    ("sklearn", "Dummy"): replace(_SKLEARN, cost=(0.001, 0)),
    ("sklearn", "LogisticRegression"): replace(_SMOOTH, inverse=("C", "alpha")),
    ("sklearn", "LinearDiscriminantAnalysis"): _SMOOTH,
    ("sklearn", "LinearRegression"): replace(_SKLEARN, compact_text=True),
    ("sklearn", "GaussianNB"): _SMOOTH,
    ("sklearn", "MLP"): replace(_SMOOTH, cost=(0.5, 30)),
    ("sklearn", "SVC"): replace(_SKLEARN, cost=(0.01, 50)),
    ("sklearn", "SVR"): replace(_SKLEARN, cost=(0.01, 50)),
    ("sklearn", "KNeighbors"): replace(
        _VOTES, cost=(0.003, 2), sharing=NearestNeighbours("n_neighbors", 5), compact_text=True
    ),
    ("sklearn", "DecisionTree"): replace(_VOTES, cost=(0.002, 0.5)),
    ("sklearn", "RandomForest"): replace(
        _VOTES, cost=(0.1, 10), sharing=_TREES, spare_cores="n_jobs"
    ),
    ("sklearn", "ExtraTrees"): replace(
        _VOTES, cost=(0.08, 5), sharing=_TREES, spare_cores="n_jobs"
    ),
    ("sklearn", "GradientBoosting"): replace(_SMOOTH, cost=(0.08, 12), sharing=_TREES),
    ("sklearn", "HistGradientBoosting"): replace(
        _SMOOTH,
        cost=(0.05, 0.8),
        sharing=FirstTrees("max_iter", 100, "_predictors"),
        spare_cores="openmp",
        category_list="categorical_features",
    ),
    ("sklearn", "GridSearchCV"): _SEARCH,
    ("sklearn", "RandomizedSearchCV"): _SEARCH,
    ("sklearn", "HalvingGridSearchCV"): _SEARCH,
    ("sklearn", "HalvingRandomSearchCV"): _SEARCH,
    ("sklearn", "FrozenEstimator"): replace(_SKLEARN, frozen=True),
    ("sklearn", "RFE"): replace(_SKLEARN, wraps="estimator"),
    ("sklearn", "TransformedTarget"): replace(_SKLEARN, wraps="regressor"),
    ("sklearn", "Voting"): replace(_SKLEARN, cost=(0.1, 5), wraps="estimators"),
    ("sklearn", "Stacking"): replace(_SKLEARN, cost=(0.5, 25), wraps="estimators"),
    ("xgboost", ""): _XGBOOST,
    ("xgboost", "XGB"): replace(
        _XGBOOST,
        sharing=FirstRounds(
            "n_estimators",
            100,
            "iteration_range",
            unless=("booster", "early_stopping_rounds", "callbacks"),
            as_range=True,
        ),
    ),
    ("lightgbm", ""): _LIGHTGBM,
    ("lightgbm", "LGBM"): replace(
        _LIGHTGBM,
        sharing=LightGbmRounds("n_estimators", 100, "num_iteration", unless=_LIGHTGBM_ROUNDS),
    ),
    ("catboost", ""): Traits(
        "catboost",
        cost=(0.1, 2),
        sharing=CatBoostRounds("iterations", 1000, "ntree_end", unless=_CATBOOST_ROUNDS),
        seed=("random_seed", "random_state"),
        threads=("thread_count",),
        quiet={
            ("silent", "verbose", "logging_level", "verbose_eval"): True,
            ("allow_writing_files", "train_dir"): False,
        },
        names_classes=("class_weights", "class_names"),
        categories="list",
        category_list="cat_features",
        keywords="listed",
        copies_parameters=True,
    ),
}


def traits_of(estimator: Any) -> Traits:
    """Of an estimator, its class, or its import path."""
    if isinstance(estimator, str):
        return _by_name(estimator, estimator.replace(":", ".").rpartition(".")[2]) or Traits()
    return _by_class(estimator if isinstance(estimator, type) else type(estimator))


def _by_name(module: str, name: str) -> Traits | None:
    package = module.partition(".")[0]
    family = name.removesuffix("Classifier").removesuffix("Regressor")
    return TABLE.get((package, family)) or TABLE.get((package, ""))


@cache
def _by_class(kind: type) -> Traits:
    if found := _by_name(kind.__module__, kind.__name__):
        return found
    for base in kind.__mro__[1:]:
        if found := _by_name(base.__module__, base.__name__):
            # A subclass takes the same inputs, but what it does with them is its own affair.
            return replace(
                found,
                library="",
                cost=Traits.cost,
                sharing=None,
                predicts_likeliest="unknown",
                spare_cores="",
                inverse=None,
            )
    return Traits()


def is_baseline(estimator: Any) -> bool:
    """Whether it ignores the features."""
    return traits_of(estimator) is TABLE["sklearn", "Dummy"]
