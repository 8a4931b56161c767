"""The scikit-learn scripts that searches.py times. Each prints its mean AUC for every row, as JSON.

Usage: python search_peers.py random|halving|paths
"""

import json
import sys

import pandas as pd
from scipy.stats import loguniform, randint
from sklearn import model_selection
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

NEIGHBOURS, ROUNDS = list(range(5, 105, 5)), list(range(20, 220, 20))


def scaled(model):
    return Pipeline([("scale", StandardScaler()), ("model", model)])


def folds(count):
    return model_selection.StratifiedKFold(count, shuffle=True, random_state=7)


def nested(x, y, halving):
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.experimental import enable_halving_search_cv  # noqa: F401
    from sklearn.svm import SVC

    spaces = {
        "svm": (SVC(), {"C": loguniform(0.1, 100), "gamma": loguniform(0.001, 1)}),
        "hist_gradient_boosting": (
            HistGradientBoostingClassifier(random_state=7),
            {
                "learning_rate": loguniform(0.01, 0.3),
                "max_leaf_nodes": randint(4, 33),
                "min_samples_leaf": randint(5, 51),
            },
        ),
    }
    for name, (model, space) in spaces.items():
        given = scaled(model), {f"model__{key}": value for key, value in space.items()}
        shared = {"cv": 5, "scoring": "roc_auc", "random_state": 7}
        if halving:
            search = model_selection.HalvingRandomSearchCV(
                *given, n_candidates=20, min_resources="exhaust", **shared
            )
        else:
            search = model_selection.RandomizedSearchCV(*given, n_iter=20, **shared)
        scores = model_selection.cross_val_score(
            search, x, y, cv=folds(10), scoring="roc_auc", n_jobs=2
        )
        yield name, scores.mean()


def paths(x, y):
    from lightgbm import LGBMClassifier
    from sklearn.neighbors import KNeighborsClassifier

    for name, model, size, sizes in (
        ("knn", KNeighborsClassifier(), "n_neighbors", NEIGHBOURS),
        ("lightgbm", LGBMClassifier(verbose=-1, random_state=7, n_jobs=1), "n_estimators", ROUNDS),
    ):
        search = model_selection.GridSearchCV(
            scaled(model),
            {f"model__{size}": sizes},
            cv=folds(5),
            scoring="roc_auc",
            refit=False,
            n_jobs=2,
        ).fit(x, y)
        for value, score in zip(sizes, search.cv_results_["mean_test_score"], strict=True):
            yield f"{name}[{size}={value}]", score


if __name__ == "__main__":
    table = pd.read_csv("table.csv")
    y, x = table.pop("y").to_numpy(), table.to_numpy()
    found = paths(x, y) if sys.argv[1] == "paths" else nested(x, y, sys.argv[1] == "halving")
    print(json.dumps(dict(found)))
