"""The guard of FITTING_VERSION, which stands in every key for Foldboard's own fitting code.

If this fails because fits now come out otherwise on purpose, raise FITTING_VERSION, so that no
store serves the old ones, and enter the new values under the new version.
"""

import numpy as np
import pytest
from support import table

import runner
from runner.models.fingerprint import FITTING_VERSION

MODELS = {
    "ridge": {},
    "knn": {"tune": {"n_neighbors": [3, 9, 27]}, "threshold": "tune", "search": {"folds": 3}},
    "svm": {"tune": {"C": {"low": 0.1, "high": 10.0, "log": True}}, "search": {"trials": 3}},
    "decision_tree": {"params": {"max_features": 1, "max_depth": 3}},
    "gradient_boosting": {
        "grid": {"n_estimators": [2, 5]},
        "preprocess": ["standard", "sklearn.preprocessing.Normalizer"],
    },
}
KNOWN = {
    1: {
        2: [7.80964, 8.77313, 8.63021, 8.61704, 4.19226, 4.55113],
        0: [-2.07304, -1.56358, -1.60463, -1.49729, -1.47699, -0.30696],
    }
}
"""By version and by the number of classes: a value for each model, in the order of their names."""


@pytest.mark.parametrize("classes", [2, 0])
def test_known_predictions(project, classes):
    frame = table(150, classes=classes).assign(
        kind=list("uvw") * 50, w=[1, 2] * 75, g=np.arange(150) // 3
    )
    frame.loc[::7, ["a", "kind"]] = None
    result = runner.run(
        data=frame, target="y", weight="w", group="g", models=MODELS, split={"folds": 3}
    )
    answers = result.predictions.assign(
        predicted=lambda rows: rows.predicted == "yes" if classes else rows.predicted
    )
    numbers = answers.filter(regex="predicted|_yes").astype(float).sum(axis=1) * np.sqrt(
        answers.row + 1
    )
    found = numbers.groupby(answers.model).mean().tolist()
    assert found == pytest.approx(KNOWN[FITTING_VERSION][classes], abs=1e-3)
