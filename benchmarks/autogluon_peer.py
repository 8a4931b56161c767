"""AutoGluon's default preset, less its neural networks, on the folds of a Foldboard run.

It needs an environment of its own, with autogluon.tabular[lightgbm,catboost,xgboost].
Usage: python autogluon_peer.py TABLE.csv METRIC
"""

import json
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor
from sklearn import metrics
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

PROBLEMS = {"roc_auc": "binary", "log_loss": "multiclass", "rmse": "regression"}

if __name__ == "__main__":
    table, metric = pd.read_csv(sys.argv[1]), sys.argv[2]
    splitter = RepeatedKFold if metric == "rmse" else RepeatedStratifiedKFold
    errors, start = [], time.process_time()
    for train, test in splitter(n_splits=5, n_repeats=1, random_state=7).split(table, table.y):
        with tempfile.TemporaryDirectory() as folder:
            model = TabularPredictor(
                "y", PROBLEMS[metric], eval_metric=metric, path=folder, verbosity=0
            )
            model.fit(
                table.iloc[train],
                excluded_model_types=["NN_TORCH", "FASTAI"],
                time_limit=20,
                num_cpus=1,
            )
            rows = table.iloc[test]
            if metric == "rmse":
                errors.append(metrics.root_mean_squared_error(rows.y, model.predict(rows)))
                continue
            stated = model.predict_proba(rows).sort_index(axis=1)
            if metric == "roc_auc":
                errors.append(1 - metrics.roc_auc_score(rows.y, stated.iloc[:, 1]))
            else:
                errors.append(metrics.log_loss(rows.y, stated))
    print(json.dumps({"error": np.mean(errors), "seconds": time.process_time() - start}))
