"""A sample table, and short ways to load files and frames."""

from pathlib import Path

import numpy as np
import pandas as pd

from runner.data import roles
from runner.specs import DatasetSpec

ROWS = 40


def sample():
    random = np.random.default_rng(0)
    days = pd.to_timedelta(random.integers(0, 900, ROWS), "D")
    return pd.DataFrame(
        {
            "age": random.integers(18, 60, ROWS),
            "income": random.uniform(-900, 90_000, ROWS).round(2),
            "score": np.where(np.arange(ROWS) % 9 == 4, np.nan, random.normal(size=ROWS).round(2)),
            "city": random.choice(["Zürich", "São Paulo", "Paris, TX"], ROWS),
            "joined": pd.Timestamp("2021-01-01") + days,
            "y": random.choice(["yes", "no"], ROWS),
        }
    )


def load(**keys):
    cache = keys.pop("cache", Path("unused"))
    return roles.load(DatasetSpec(**{"name": "d", "target": "y", **keys}), cache)


def load_file(folder, content, name="t.csv", **keys):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load(path=str(folder / name), **keys)


def with_column(cells, name="v"):
    """A frame whose column `name` repeats `cells`, beside a plain feature and a target."""
    cells = list(cells)
    plain = {"x": np.arange(ROWS) % 7, "y": ["a", "b"] * (ROWS // 2)}
    return pd.DataFrame(plain | {name: (cells * ROWS)[:ROWS]})


def load_column(folder, cells, name="v", **keys):
    return load_file(folder, with_column(cells, name).to_csv(index=False), **keys)


def feature(loaded, name="v"):
    return next(column for column in loaded.dataset.features if column.name == name)


def role(loaded, name="v"):
    return next(role for each, role, _ in loaded.roles if each == name)
