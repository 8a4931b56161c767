"""`explain=true` against scikit-learn's `permutation_importance` and `learning_curve`.

Both are whole commands on the same 20 columns, folds, shuffles and training sizes, on two cores.
Foldboard is timed after a run without `explain`, and then with an empty store.

Usage: python benchmarks/explain.py [RUNS]
"""

import importlib
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import pandas as pd
from workloads import CLASSES, table

FOLDS = 5
# Rows, the model, and how often Foldboard shuffles a fold of that size.
CASES = [
    (1_000, "logistic", 3),
    (1_000, "random_forest", 3),
    (10_000, "hist_gradient_boosting", 1),
    (10_000, "random_forest", 1),
    (100_000, "logistic", 1),
]


def plain_scikit_learn(model, shuffles):
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.inspection import permutation_importance
    from sklearn.model_selection import StratifiedKFold, cross_validate, learning_curve
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    x = pd.read_csv("t.csv")
    y, (path, params) = x.pop("y"), CLASSES[model]
    module, _, name = path.rpartition(".")
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    pipeline = make_pipeline(columns, getattr(importlib.import_module(module), name)(**params))
    folds = list(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(x, y))
    alike = {"scoring": "roc_auc", "n_jobs": 2}
    fitted = cross_validate(pipeline, x, y, cv=folds, return_estimator=True, **alike)["estimator"]
    for one, (_, test) in zip(fitted, folds, strict=True):
        rows = test[:5000]
        permutation_importance(one, x.iloc[rows], y.iloc[rows], n_repeats=shuffles, **alike)
    learning_curve(pipeline, x, y, cv=folds, train_sizes=[0.1, 0.25, 0.5, 1], **alike)


def compare(folder, rows, model, shuffles, runs):
    from measure import FOLDBOARD, seconds

    table(rows, 16, 4, seed=21).to_csv(folder / "t.csv", index=False)
    ours = [
        *FOLDBOARD,
        "data=t.csv",
        "target=y",
        f"models={model}",
        f"split.folds={FOLDS}",
        "jobs=2",
    ]
    peer = [sys.executable, Path(__file__).resolve(), "--peer", model, str(shuffles)]
    explained, times = [*ours, "explain=true"], []
    for _ in range(runs):
        shutil.rmtree(folder / "outputs", ignore_errors=True)
        theirs, cold = seconds(peer, folder), seconds(explained, folder)
        shutil.rmtree(folder / "outputs")
        seconds(ours, folder)
        times.append([theirs, seconds(explained, folder), cold])
    theirs, *own = map(statistics.median, zip(*times, strict=True))
    cells = [f"{theirs:.1f} s", *(f"{mine:.1f} s, {theirs / mine:.1f}×" for mine in own)]
    print(f"| {model}, {rows:,} rows | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        plain_scikit_learn(sys.argv[2], int(sys.argv[3]))
    else:
        from measure import compile_bytecode

        compile_bytecode()
        for case in CASES:
            with tempfile.TemporaryDirectory() as place:
                compare(Path(place), *case, runs=int(sys.argv[1]) if sys.argv[1:] else 3)
