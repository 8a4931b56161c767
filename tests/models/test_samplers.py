"""imbalanced-learn's samplers. It holds scikit-learn back, so `.ci/run` installs it last."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import StandardScaler
from support import table

import runner

imblearn = pytest.importorskip("imblearn")
SMOTE, UNDER = imblearn.over_sampling.SMOTE, imblearn.under_sampling.RandomUnderSampler


@pytest.mark.parametrize("sampler", [SMOTE, UNDER])
def test_a_sampler_changes_the_training_rows_alone(project, sampler):
    frame = table(200, classes=4).replace({"k1": "k0", "k2": "k0"})
    models = {"logistic": {"preprocess": ["standard", sampler()]}}
    result = runner.run(data=frame, target="y", models=models, metrics="log_loss", split=3)
    x, oracle = (
        frame[list("abc")],
        imblearn.pipeline.make_pipeline(
            StandardScaler(), sampler(random_state=7), LogisticRegression()
        ),
    )
    expected = cross_val_score(
        oracle,
        x,
        frame.y,
        cv=StratifiedKFold(3, shuffle=True, random_state=7),
        scoring="neg_log_loss",
    )
    assert list(result.scores.value) == pytest.approx(-expected)
    np.testing.assert_allclose(
        result.refit().predict_proba(x), oracle.fit(x, frame.y).predict_proba(x)
    )
    weighted = runner.run(data=frame.assign(w=2), target="y", weight="w", models=models, split=3)
    assert ("weights-ignored" in list(weighted.findings.code)) == (sampler is SMOTE)


def test_a_pipeline_with_a_sampler_runs_with_weights(project):
    model = imblearn.pipeline.make_pipeline(SMOTE(), LogisticRegression())
    result = runner.run(
        data=table(300).assign(w=2.0),
        target="y",
        weight="w",
        models={"m": model},
        metrics="roc_auc",
        split=3,
    )
    assert result.scores.value.mean() > 0.85
