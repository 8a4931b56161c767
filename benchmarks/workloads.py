"""The tables and models that the benchmarks time."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

METRICS = [
    *("roc_auc", "accuracy", "balanced_accuracy", "precision", "recall"),
    *("f1", "mcc", "average_precision", "log_loss", "brier"),
]
CLASSES = {
    "logistic": ("sklearn.linear_model.LogisticRegression", {"max_iter": 1000}),
    "lda": ("sklearn.discriminant_analysis.LinearDiscriminantAnalysis", {}),
    "naive_bayes": ("sklearn.naive_bayes.GaussianNB", {}),
    "knn": ("sklearn.neighbors.KNeighborsClassifier", {}),
    "decision_tree": ("sklearn.tree.DecisionTreeClassifier", {}),
    "random_forest": ("sklearn.ensemble.RandomForestClassifier", {}),
    "gradient_boosting": ("sklearn.ensemble.GradientBoostingClassifier", {}),
    "hist_gradient_boosting": ("sklearn.ensemble.HistGradientBoostingClassifier", {}),
}


def table(rows, numbers, texts=0, seed=0):
    """A two-class table. One with text columns also has blanks."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, numbers))
    signal = x @ random.normal(size=numbers) / numbers**0.5 * 1.5 + x[:, 0] * x[:, 1] / 2
    frame = pd.DataFrame(x.round(4), columns=[f"n{at}" for at in range(numbers)])
    for at in range(texts):
        codes = random.integers(3 + at, size=rows)
        signal += random.normal(size=3 + at)[codes] / 2
        frame[f"t{at}"] = np.array([f"level_{n}" for n in range(3 + at)])[codes]
    for name in ("n0", "n2", "t0") if texts else ():
        frame[name] = frame[name].mask(random.random(rows) < 0.05)
    noisy = signal + random.logistic(size=rows)
    return frame.assign(y=(noisy > np.quantile(noisy, 0.65)).astype(int))


@dataclass(frozen=True)
class Workload:
    shape: tuple
    models: list
    folds: int
    repeats: int = 1
    params: dict = field(default_factory=dict)
    sizes: tuple = ()
    one_more_metric: bool = False

    def write(self, folder: Path, seed=0):
        """Write the data and the baseline's input, and return Foldboard's words for the same."""
        table(*self.shape, seed=seed).to_csv(folder / "table.csv", index=False)
        metrics = METRICS + ["kappa"] * self.one_more_metric
        words = ["data=table.csv", "target=y", f"models=[{','.join(self.models)}]", "jobs=2"]
        words += [f"split.folds={self.folds}", f"split.repeats={self.repeats}"]
        rows = {}
        for name in self.models:
            path, params = CLASSES[name]
            own = self.params.get(name, {})
            words += [f"models.{name}.params.{key}={value}" for key, value in own.items()]
            if self.sizes:
                words.append(f"models.{name}.grid.n_estimators={list(self.sizes)}")
            sized = {f"{name}[n_estimators={n}]": (path, {"n_estimators": n}) for n in self.sizes}
            rows |= sized or {name: (path, params | own)}
        folds = {"n_splits": self.folds, "n_repeats": self.repeats}
        content = {"file": "table.csv", "rows": rows, "metrics": metrics, "folds": folds}
        (folder / "workload.json").write_text(json.dumps(content))
        return [*words, f"metrics=[{','.join(metrics)}]"]


_QUICK = ["logistic", "lda", "naive_bayes", "knn", "decision_tree"]
_REPEATED = Workload((1300, 6, 3), _QUICK, folds=10, repeats=10)
_LARGE = Workload(
    (100_000, 15, 5),
    ["logistic", "lda", "naive_bayes", "decision_tree", "hist_gradient_boosting"],
    folds=5,
    params={"decision_tree": {"max_depth": 8}},
)
WORKLOADS = {
    "first": Workload((768, 8), [*_QUICK, "random_forest"], folds=10),
    "repeated": _REPEATED,
    "large": _LARGE,
    "sweep": Workload(
        (2000, 12), ["random_forest", "gradient_boosting"], 5, sizes=(25, 50, 75, 100, 150, 200)
    ),
    "rerun": replace(_REPEATED, one_more_metric=True),
    "million": replace(_LARGE, shape=(1_000_000, 15, 5)),
}
