"""The plain scikit-learn script to beat: one GridSearchCV over the same pipelines and folds.

Usage: python baseline.py WORKLOAD.json
"""

import json
import pkgutil
import sys

import pandas as pd
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def on_probabilities(function):
    return metrics.make_scorer(function, response_method="predict_proba")


SCORERS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced_accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "f1",
    "mcc": "matthews_corrcoef",
    "roc_auc": on_probabilities(metrics.roc_auc_score),
    "average_precision": on_probabilities(metrics.average_precision_score),
    "log_loss": on_probabilities(metrics.log_loss),
    "brier": on_probabilities(metrics.brier_score_loss),
    "kappa": metrics.make_scorer(metrics.cohen_kappa_score),
}

if __name__ == "__main__":
    with open(sys.argv[1]) as stream:
        workload = json.load(stream)
    features = pd.read_csv(workload["file"])
    y = features.pop("y")
    numbers = list(features.select_dtypes("number"))
    steps = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    if text := [name for name in features if name not in numbers]:
        encoder = OneHotEncoder(handle_unknown="ignore", max_categories=50, sparse_output=False)
        steps = make_column_transformer((steps, numbers), (encoder, text))
    else:
        features = features.to_numpy()  # Quicker than a DataFrame, where it will do.
    models = [pkgutil.resolve_name(path)(**params) for path, params in workload["rows"].values()]
    for model in models:
        if "random_state" in model.get_params():
            model.set_params(random_state=7)
    search = GridSearchCV(
        Pipeline([("prepare", steps), ("model", models[0])]),
        {"model": models},
        scoring={name: SCORERS[name] for name in workload["metrics"]},
        cv=RepeatedStratifiedKFold(**workload["folds"], random_state=7),
        refit=False,
        n_jobs=2,
    ).fit(features, y.to_numpy())
    pd.DataFrame(search.cv_results_, index=list(workload["rows"])).to_csv("baseline.csv")
