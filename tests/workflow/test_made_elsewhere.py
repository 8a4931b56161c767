"""Predictions that were made elsewhere, as models of the leaderboard."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import StratifiedKFold
from support import info, leaderboard, save, scores, table

import runner


def by_fold(score, frame, answers):
    folds = StratifiedKFold(4, shuffle=True, random_state=7).split(frame, frame.y)
    return pytest.approx([score(frame.y[test], np.asarray(answers)[test]) for _, test in folds])


def values(result, model, metric):
    return list(result.scores.query("model == @model and metric == @metric").value)


def test_labels_probabilities_and_scores_in_the_table_itself(project):
    frame = table(200)
    share = 1 / (1 + np.exp(-frame.a))
    columns = {
        "rule": np.where(frame.a > 0.3, "Yes", "No"),
        "p": share,
        "p_no": 1 - share,
        "points": 600 + 50 * frame.a,
    }
    models = {name: {"column": name} for name in columns} | {"logistic": {}}
    models["cut"] = {"column": "points", "threshold": 615}
    keys = {"target": "y", "split": 4, "metrics": ["roc_auc", "accuracy", "log_loss"]}
    result = runner.run(data=frame.assign(**columns), models=models, train_scores=True, **keys)
    accuracy = by_fold(metrics.accuracy_score, frame, np.char.lower(columns["rule"]))
    assert values(result, "rule", "accuracy") == accuracy == values(result, "cut", "accuracy")
    for name in ("p", "p_no"):
        assert values(result, name, "log_loss") == by_fold(metrics.log_loss, frame, share)
    assert values(result, "points", "roc_auc") == by_fold(metrics.roc_auc_score, frame, share)
    assert np.isnan(values(result, "points", "accuracy")).all()
    assert result.predictions.query("model == 'points'").predicted.isna().all()
    alone = runner.run(data=frame, models=["logistic"], **keys)
    assert values(result, "logistic", "log_loss") == values(alone, "logistic", "log_loss")
    assert list(result.refit().feature_names_in_) == list("abc")
    assert "made elsewhere" in result.report.read_text("utf-8")
    with pytest.raises(runner.InputError, match="made elsewhere"):
        result.refit("p")


def test_a_column_for_each_class(project):
    frame = table(classes=3)
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], 120)
    frame[[".pred_k0", ".pred_k1", ".pred_k2"]] = frame[["u", "v", "w"]] = shares
    models = {
        "named": {"column": [".pred_k2", ".pred_k0", ".pred_k1"]},
        "mapped": {"column": {"k1": "v", "k0": "u", "k2": "w"}},
    }
    result = runner.run(data=frame, target="y", models=models, metrics="log_loss", split=4)
    for name in models:
        assert values(result, name, "log_loss") == by_fold(metrics.log_loss, frame, shares)
    with pytest.raises(runner.InputError, match="which column is which class"):
        runner.run(data=frame, target="y", models={"m": {"column": list("uvw")}})


@pytest.mark.parametrize("match", ["id", "row", "line"])
def test_a_colleague_who_uses_the_exported_folds_gets_our_scores(foldboard, match):
    frame = table(classes=0).assign(id=np.arange(120) * 1000 + 7)
    frame.loc[5, "y"] = np.nan
    words = [*save(frame), "models=[linear]", "split.folds=3", "split.repeats=2"]
    run = foldboard(*words)
    foldboard("export", run.folder, "format=folds")
    parts = []
    for _, fold in (
        pd.read_csv(run.folder / "folds.csv").join(frame, on="row").groupby(["repeat", "fold"])
    ):
        train, test = (fold[fold["set"] == side] for side in ("train", "test"))
        model = LinearRegression().fit(train[list("abc")], train.y)
        parts.append(test[["repeat", match]].assign(**{".pred": model.predict(test[list("abc")])}))
    pd.concat(parts).sample(frac=1, random_state=0).to_csv("r.csv", index=False)
    run = foldboard(*words, f"+models.colleague={{predictions:r.csv,column:.pred,match:{match}}}")
    found = scores(run.folder).groupby("model").value.apply(list)
    assert found["colleague"] == pytest.approx(found["linear"])


def test_files_of_predictions_alone_are_scored_and_tested(foldboard):
    frame = table(200, classes=0)
    frame[["y"]].to_csv("truth.csv", index=False)
    for name, noise in (("good", 0.2), ("poor", 2)):
        (frame.y + noise * frame.c).rename("p").to_csv(f"{name}.csv", index=False)
    models = [f"+models.{name}={{predictions:{name}.csv,column:p}}" for name in ("good", "poor")]
    run = foldboard("data=truth.csv", "target=y", "metrics=[mae]", "explain=true", *models)
    found = leaderboard(run.folder).xs("mae", level="metric")
    assert set(found.index) == {"good", "poor", "baseline"} and found.p_vs_best["poor"] < 0.001
    assert found["mean"]["good"] == pytest.approx(0.2 * frame.c.abs().mean())
    assert "good was made elsewhere" in info(run.folder)["verdict"]


@pytest.mark.parametrize(
    ("change", "match", "message"),
    [
        (lambda rows: rows[:-1], "", "has 119 rows, and t.csv has 120"),
        (lambda rows: rows.drop([3, 9]), ",match:id", "lacks id n3, n9"),
        (lambda rows: pd.concat([rows, rows[4:5]]), ",match:id", "has id n4 more than once"),
        (lambda rows: rows.assign(p=rows.p.mask(rows.index == 7)), "", "no value of 'p' in row 9"),
        (lambda rows: rows.assign(p="maybe"), "", "'maybe' is none of the classes"),
    ],
)
def test_rows_that_do_not_pair_are_refused_by_name(foldboard, change, match, message):
    frame = table().assign(id=[f"n{at}" for at in range(120)])
    change(frame[["id"]].assign(p=frame.a)).to_csv("r.csv", index=False)
    model = f"+models.m={{predictions:r.csv,column:p{match}}}"
    assert message in foldboard(*save(frame), model, status=2).err


@pytest.mark.parametrize("witness", ["id", "y", "row"])
def test_a_file_that_shows_another_order_is_not_paired_by_position(foldboard, witness):
    frame = table().assign(id=[f"n{at}" for at in range(120)])
    theirs = frame.assign(row=range(120), p=frame.y)[[witness, "p"]]
    words = [*save(frame), "models=[baseline]", "+models.r={predictions:r.csv,column:p}"]
    theirs.to_csv("r.csv", index=False)
    run = foldboard(*words)
    assert "all but the baseline" in foldboard("predict", run.folder, "data=t.csv", status=2).err
    theirs[::-1].to_csv("r.csv", index=False)
    assert f"another order than t.csv, as '{witness}' shows" in foldboard(*words, status=2).err
