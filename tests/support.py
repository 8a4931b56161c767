"""Small tables, readers of a run's folder, and the plain scikit-learn that serves as the oracle."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

ROOT = Path(__file__).resolve().parent.parent
COMMAND = [sys.executable, "-m", "runner"]


def needs_catboost():
    """It has no build for Python 3.15."""
    return pytest.importorskip("catboost")


def table(rows=120, seed=0, signal=2.0, classes=2):
    """Columns a, b, c and a target y that follows a and b. With classes=0, y is a number."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)).round(4), columns=list("abc"))
    amount = signal * (frame.a - frame.b / 2) + random.normal(size=rows)
    names = ["no", "yes"] if classes == 2 else [f"k{at}" for at in range(classes)]
    frame["y"] = pd.qcut(amount, classes, labels=names).astype(str) if classes else amount.round(4)
    return frame


def save(frame, name="t.csv"):
    """Write the table into the working folder, and return the words that run it."""
    frame.to_csv(name, index=False)
    return [f"data={name}", "target=y"]


def scores(folder):
    return pd.read_csv(Path(folder, "scores.csv"), keep_default_na=False, na_values=[""])


def leaderboard(folder):
    return pd.read_csv(Path(folder, "leaderboard.csv")).set_index(["model", "metric"])


def info(folder):
    return json.loads(Path(folder, "run.json").read_text("utf-8"))


def codes(folder):
    return {finding["code"] for finding in info(folder)["findings"]}


def standard(features, estimator):
    """`preprocess: standard` and then the estimator, in scikit-learn's own parts."""
    numbers = list(features.select_dtypes("number"))
    encoder = OneHotEncoder(handle_unknown="ignore", max_categories=50, sparse_output=False)
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (encoder, [name for name in features if name not in numbers]),
    )
    return make_pipeline(columns, estimator)
