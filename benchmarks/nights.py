"""Do the gates stay quiet on a healthy table that grows, and fail on a broken one?

    python benchmarks/nights.py [SERIES]

Each series is 30 nights of 100 more rows, through `runner.run`, under `max_drop: 0.01`. On the
11th night each break is tried for three nights, in a copy of the history, and then mended.
"""

import os
import shutil
import sys
import tempfile
from collections import defaultdict

import numpy as np
import pandas as pd

import runner
from runner.analysis.drift import CODES
from runner.store import runs

DESIGNS = {
    "1,000 rows, AUC": (1000, {}),
    "300 rows, AUC": (300, {}),
    "1,000 rows, holdout": (1000, {"split": "holdout"}),
    "1,000 rows by time": (1000, {"time": "day"}),
    "1,000 rows, R² with skewed errors": (1000, {"task": "regression"}),
}


def growing(rows, seed, task="classification"):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, rows))
    frame = pd.DataFrame(
        {
            "income": (3000 + 1000 * a).round(),
            "age": (40 + 10 * b).round(),
            "spent": random.lognormal(3, 1.2, rows).round(2),
            "region": random.choice(list("nsew"), rows),
        }
    )
    if task == "regression":
        return frame.assign(y=1.6 * a + b + random.lognormal(0, 0.6, rows))
    return frame.assign(y=(1.6 * a + b + random.normal(size=rows) > 0).astype(int))


BREAKS = {
    "blanked": lambda frame, since: frame.assign(income=np.nan),
    "shuffled": lambda frame, since: frame.assign(income=frame.income.to_numpy()[::-1]),
    "unit in new rows": lambda frame, since: frame.assign(
        income=frame.income.mask(frame.index >= since, frame.income * 100)
    ),
}


def play(start, keys, seed, counts):
    frame = growing(start + 3000, seed, keys.get("task"))
    frame = frame.assign(day=frame.index // 100) if "time" in keys else frame
    metric = "r2" if "task" in keys else "roc_auc"
    keys = {"split": 5, "gates": [{"metric": metric, "max_drop": 0.01}]} | keys

    def night(table, name):
        models = ["logistic", "linear", "knn"]
        return runner.run(
            data=table,
            target="y",
            models=models,
            metrics=metric,
            output=f"{name}/{len(table)}",
            against="previous",
            **keys,
        )

    for number in range(31):
        rows = start + 100 * number
        for name, broken in BREAKS.items() if number == 10 else ():
            shutil.copytree("healthy", name)
            for more in (0, 100, 200):
                result = night(broken(frame[: rows + more], rows - 100), name)
                gate = result.gates.iloc[0]
                if gate.reference_value - gate.value >= 0.03:
                    counts[name].append(result.status == 4)
                    counts["named"].append("income" in " ".join(result.findings.text))
            counts["mended"].append(night(frame[: rows + 300], name).status == 4)
        result = night(frame[:rows], "healthy")
        if number:
            counts["healthy"].append(result.status == 4)
            counts["false finding"].append(result.findings.code.isin(CODES).any())
            changes = runs.read_info(result.folder).comparison.changes
            counts["false change"].append(any(c.p is not None and c.p < 0.05 for c in changes))


if __name__ == "__main__":
    series = int(sys.argv[1]) if sys.argv[1:] else 10
    for design, (start, keys) in DESIGNS.items():
        counts = defaultdict(list)
        for seed in range(series):
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                play(start, keys, seed, counts)
                os.chdir(os.path.dirname(folder))
        found = ", ".join(f"{name} {sum(hits)} of {len(hits)}" for name, hits in counts.items())
        print(f"{design}: {found}", flush=True)
