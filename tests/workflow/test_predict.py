"""`predict`, and an exported model among scikit-learn's own tools."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import inspection
from sklearn.linear_model import LogisticRegression
from support import save, standard, table

import runner


def customers(seed=0):
    frame = table(200, seed).assign(id=[f"{at:04}" for at in range(200)])
    return frame.assign(plan=np.where(frame.b > 0, "yes", "no")).drop(columns="b")


FEATURES = ["a", "c", "plan"]
ORACLE = standard(customers()[FEATURES], LogisticRegression()).fit(
    customers()[FEATURES], customers().y
)


@pytest.fixture
def run(foldboard):
    words = ["models=[baseline,logistic]", "models.logistic.threshold=0.3", "split.folds=3"]
    return foldboard(*save(customers()), *words).folder


def test_new_rows_get_the_leaders_answers_whatever_their_spelling(foldboard, run):
    new = customers(1).drop(columns="y")
    new.assign(plan=new.plan.str.title()).iloc[:, ::-1].to_csv("new.csv", index=False, sep=";")
    said = foldboard("predict", run, "data=new.csv", "keep=[id]").out
    assert "200 rows with logistic, which predicts 'yes' from a threshold of 0.3" in said
    assert "Warning" not in said
    found, expected = pd.read_csv("new_predicted.csv", dtype={"id": str}), ORACLE.predict_proba(new)
    assert list(found) == ["id", "predicted", "probability_no", "probability_yes"]
    np.testing.assert_allclose(found.iloc[:, 2:], expected)
    assert list(found.predicted == "yes") == list(expected[:, 1] >= 0.3)
    assert list(found.id) == list(new.id)
    assert "threshold of 0.3" in foldboard("export", run, "output=best.pkl").out
    foldboard("predict", "best.pkl", "data=new.csv", "keep=id", "output=again.csv")
    assert Path("again.csv").read_bytes() == Path("new_predicted.csv").read_bytes()


def test_what_differs_from_training_is_counted(foldboard, run):
    new = customers(1).assign(a=lambda rows: rows.a * 100 + 500, id="=cmd")
    new.loc[:6, "plan"], new.loc[:11, "c"] = "gold", None
    new.to_csv("new.csv", index=False)
    said = foldboard("predict", run, "data=new.csv", "keep=[id]").out
    assert "plan: 7 rows with a level not seen in training: 'gold' (7)" in said
    assert "c: 12 blank cells of 200" in said and "a: its scale has shifted" in said
    assert set(pd.read_csv("new_predicted.csv").id) == {"'=cmd"}


def test_refusals_lose_nothing(foldboard, run):
    customers().rename(columns={"plan": "plans"}).to_csv("new.csv", index=False)
    before = Path("new.csv").read_bytes()
    for words, message in [
        (
            ["predict", run, "data=new.csv"],
            "no column 'plan', which the model was fitted on. Is it",
        ),
        (["predict", run, "data=new.csv", "output=new.csv"], "is the data"),
        (["predict", run, "data=t.csv", "output=new.csv"], "written by another program"),
        (["predict", run, "data=t.csv", "output=x.pkl"], "writes CSV"),
        (["predict", run, "data=t.csv", "keep=[idd]"], "Did you mean 'id'"),
        (["predict", "x.pkl", "data=t.csv"], "no model that Foldboard exported"),
        (["export", run, "format=csv", "output=x.pkl"], "is a model's name"),
    ]:
        assert message in foldboard(*words, status=2).err
    assert Path("new.csv").read_bytes() == before and not list(Path().glob("x.*"))


def test_a_file_of_one_column_keeps_its_blank_rows(foldboard):
    run = foldboard(*save(table(classes=0)), "features=[a]", "models=[linear]")
    Path("new.csv").write_text("a\n1\n\n2\n\n")
    foldboard("predict", run.folder, "data=new.csv")
    assert len(pd.read_csv("new_predicted.csv")) == 3


def test_an_exported_model_takes_polars_and_works_in_inspection(foldboard, run):
    foldboard("export", run, "model=logistic")
    model, new = pickle.loads((run / "logistic.pkl").read_bytes()), customers(1)
    x = new[FEATURES]
    np.testing.assert_allclose(model.predict_proba(pl.from_pandas(new)), ORACLE.predict_proba(x))
    assert list(model.get_feature_names_out()) == ["a", "c", "plan_no", "plan_yes"]
    for inspect in (
        lambda m: (
            inspection.permutation_importance(
                m, x, new.y, scoring="roc_auc", random_state=0
            ).importances
        ),
        lambda m: inspection.partial_dependence(m, x, ["a"], grid_resolution=5).average,
    ):
        np.testing.assert_allclose(inspect(model), inspect(ORACLE))
    with pytest.warns(UserWarning, match="200 rows with a level not seen"):
        model.predict(x.assign(plan="gold"))


def test_a_model_without_probabilities_says_so_as_scikit_learn_asks(project):
    frame = table()
    model = runner.run(data=frame, target="y", models=["svm"], split=3).refit()
    assert not hasattr(model, "predict_proba")
    assert list(model.decision_function(frame) > 0) == list(model.predict(frame) == "yes")
    assert list(model.predict(frame[list("abc")].to_numpy())) == list(model.predict(frame))


def test_a_few_new_rows_are_read_by_the_conventions_of_training(foldboard):
    days = pd.date_range("2020-01-01", periods=200)
    frame = pd.DataFrame({"day": days, "amount": np.random.default_rng(0).uniform(0, 900, 200)})
    frame = frame.assign(y=frame.amount + np.arange(200))
    frame.to_csv("t.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    run = foldboard(
        "data=t.csv", "target=y", "models=[linear]", "date_parts=false", "split.folds=2"
    )
    foldboard("export", run.folder, "output=best.pkl")
    for row, words, expected in [
        ("03/02/2020;1.200", [], 33 + 1200),
        ("03/02/2020;1,200", [], 33 + 1.2),
        ("03/13/2020;1.5", [], 72 + 1.5),
        ("03/02/2020;1.200", ["dayfirst=false", "decimal=."], 61 + 1.2),
    ]:
        Path("new.csv").write_text(f"day;amount\n{row}\n")
        foldboard("predict", "best.pkl", "data=new.csv", *words)
        assert list(pd.read_csv("new_predicted.csv").predicted) == pytest.approx([expected])


@pytest.mark.parametrize(("between", "blanks"), [(",,\n", 1), ('"","",""\r\n', 1), ("\n", 0)])
def test_a_row_of_blanks_keeps_its_place_and_an_empty_line_is_no_row(
    foldboard, run, between, blanks
):
    Path("new.csv").write_text(f"a,c,plan\n1,2,yes\n{between}-1,0,no\n\n")
    foldboard("predict", run, "data=new.csv", "keep=[plan]")
    plans = pd.read_csv("new_predicted.csv", keep_default_na=False).plan
    assert list(plans) == ["yes", *[""] * blanks, "no"]


def test_only_its_own_unedited_output_is_written_over(foldboard, run):
    Path("jan").mkdir()
    customers(1).to_csv("jan/new.csv", index=False)
    for _ in range(2):
        foldboard("predict", run, "data=jan/new.csv")
    file = Path("jan/new_predicted.csv")
    file.write_text(edited := file.read_text().replace("0.", "1.", 1))
    assert "was edited" in foldboard("predict", run, "data=jan/new.csv", status=2).err
    assert file.read_text() == edited


def test_other_units_are_refused_and_shifts_are_seen_in_few_rows(project):
    numbers = np.random.default_rng(0).integers(10, 90, (300, 2))
    frame = pd.DataFrame({"price": numbers[:, 0], "share": numbers[:, 1], "y": numbers.sum(axis=1)})
    frame["day"] = pd.date_range("2022-01-01", periods=300)
    written = frame.assign(
        price=[f"${n}" for n in frame.price], share=[f"{n}%" for n in frame.share]
    )
    model = runner.run(data=written, target="y", models=["linear"], split=2).refit()
    with warnings.catch_warnings(action="error"):
        assert model.predict(frame[:50]) == pytest.approx(frame.y[:50])
    for change, message in [({"price": "€5"}, "is in €"), ({"share": 0.52}, "holds fractions")]:
        with pytest.raises(runner.InputError, match=message):
            model.predict(frame.assign(**change))
    for rows, message in [
        (frame[:5].assign(price=frame.price / 1000), "5 of 5 rows outside"),
        (frame.assign(price=frame.price.mask(frame.index < 90, 0.05)), "of 300 rows outside"),
        (frame.assign(day="2090-01-01"), "far outside training's 2022-01-01 to 2022-10-27"),
    ]:
        with pytest.warns(UserWarning, match=message):
            model.predict(rows)
