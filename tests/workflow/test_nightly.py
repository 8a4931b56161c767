"""Gates and findings on a table that changes from night to night."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from nights import BREAKS, growing
from scipy import stats
from sklearn.metrics import roc_auc_score
from support import codes, info, save, table

from runner.store import runs

TABLE = growing(1400, seed=0)
DROP = "gates=[{metric:roc_auc,max_drop:0.01}]"


@pytest.fixture
def night(foldboard):
    def run(frame, *words, status=0):
        return foldboard(
            *save(frame),
            "models=[logistic]",
            "split.folds=5",
            "metrics=[roc_auc]",
            *words,
            status=status,
        )

    return run


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("blanked", "column-blank"),
        ("shuffled", "column-unrelated"),
        ("unit in new rows", "column-scale"),
    ],
)
def test_a_break_fails_until_it_is_mended_and_its_column_is_named(night, name, code):
    first = night(TABLE[:1000], DROP)
    for rows in (1100, 1200):
        broken = night(BREAKS[name](TABLE[:rows], 1000), DROP, status=4)
        finding = info(broken.folder)["findings"][0]
        assert (finding["code"], finding["text"].split()[0]) == (code, "income")
        [gate] = info(broken.folder)["gates"]
        assert (gate["reference"], gate["model"], gate["limit"]) == (
            first.folder.name,
            "logistic",
            0.01,
        )
    assert not codes(night(TABLE[:1300], DROP).folder)


def test_a_break_in_a_few_new_rows_is_caught_though_the_mean_hardly_moves(night):
    frame = growing(6060, seed=1)
    night(frame[:6000], DROP)
    frame.loc[6000:, "y"] = frame.y[6000:].to_numpy()[::-1]
    ended = night(frame, DROP, status=4)
    [gate] = info(ended.folder)["gates"]
    assert gate["reference_value"] - gate["value"] < 0.01 and "On the 60 new rows" in gate["text"]


@pytest.mark.parametrize(
    ("ids", "words"),
    [([f"n{at}" for at in range(1400)], []), (range(1400), ["features=[income,age]"])],
)
def test_rows_are_paired_by_their_identifier_in_a_window_that_slides(night, ids, words):
    frame = TABLE.assign(id=ids)
    night(frame[:1000], DROP, *words)
    later = frame[300:1300].sample(frac=1, random_state=0)
    night(later, DROP, "output=other/run", *words)
    broken = night(later.assign(income=0), DROP, *words, status=4)
    assert "On the 700 rows that both tested" in broken.out


def test_a_run_gives_no_way_to_try_identifiers(night):
    frame = TABLE[:100].assign(id=range(100))
    one, other = (runs.load(night(frame, f"store={name}").folder).boards[0] for name in "ab")
    assert len({*one.row_ids, *other.row_ids}) == 200


def test_a_run_by_hand_without_the_gates_silences_none(night):
    gate, broken = "gates=[{finding:column-lost}]", TABLE[:300].drop(columns="age")
    night(TABLE[:300], gate)
    night(broken)
    night(broken, gate, status=4)
    night(broken, gate, "accept=true")
    night(broken, gate)


def test_a_frozen_test_file_is_paired_whatever_the_training_rows(night, foldboard):
    TABLE[1000:].to_csv("test.csv", index=False)
    words, rows = (
        ["test_path=test.csv", "models=[logistic]", "metrics=[roc_auc]", "against=previous"],
        [],
    )
    for frame in (TABLE[:1000], TABLE[:30]):
        run = foldboard(*save(frame), *words)
        foldboard("export", run.folder)
        rows.append(pd.read_csv(run.folder / "predictions.csv"))
    [change] = info(run.folder)["comparison"]["changes"]

    def gap(y, old, new):
        return roc_auc_score(y, old) - roc_auc_score(y, new)

    columns = rows[0].actual, rows[0].probability_1, rows[1].probability_1
    error = stats.bootstrap(
        columns, gap, paired=True, n_resamples=300, method="basic", rng=0
    ).standard_error
    assert change["paired"]
    assert stats.norm.isf(change["p"] / 2) == pytest.approx(gap(*columns) / error, rel=0.15)


def test_small_drops_add_up_on_changing_data_until_one_is_accepted(night):
    noise, gate = (
        np.random.default_rng(1).normal(size=1400),
        "gates=[{metric:roc_auc,max_drop:0.03}]",
    )

    def blurred(step, *words, status=0):
        frame = TABLE.assign(income=TABLE.income + 400 * step**0.5 * noise)
        return night(frame[: 1000 + 10 * step], gate, *words, status=status)

    ended = [blurred(step, status=None) for step in range(5)]
    scores = [info(one.folder)["gates"][0]["value"] for one in ended]
    assert np.diff(scores).min() > -0.03 and [ended[1].status, ended[4].status] == [0, 4]
    assert "Accepted: roc_auc" in blurred(4, "accept=true").out
    blurred(5)


def test_a_trial_under_the_same_name_is_no_reference(night):
    frame = table(600).assign(y=lambda rows: rows.a * rows.b > 0)
    night(frame[:400], DROP)
    night(frame[:400], "models=[knn]")
    night(
        frame[:400],
        "models.logistic.preprocess=[standard,sklearn.preprocessing.PolynomialFeatures]",
    )
    assert info(night(frame[:450], DROP).folder)["gates"][0]["status"] == "passed"


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (lambda t: t.drop(columns="age"), "column-lost", "age is gone"),
        (
            lambda t: t.assign(age=t.age.mask(t.index >= 1000)),
            "column-blank",
            "100 of the 100 added rows",
        ),
        (
            lambda t: t.assign(age=np.where(t.age > 40, "old", "young")),
            "column-type",
            "now holds categories",
        ),
        (lambda t: t.assign(age=t.age * 12), "column-scale", "age has the mean"),
        (lambda t: t.assign(age=(t.age - 40) * 3 + 40), "column-spread", "standard deviation"),
        (
            lambda t: t.assign(region=t.region.mask(t.index > 1090, "mars")),
            "column-levels",
            "1 new level, in 9 rows",
        ),
        (lambda t: t[(t.y == 1) | (t.index % 2 == 0)], "target-shift", "y is '"),
    ],
)
def test_each_change_of_a_column_is_a_finding_and_a_gate(night, foldboard, change, code, words):
    gate = f"gates=[{{finding:{code}}}]"
    old = night(TABLE[:1000], gate)
    new = night(change(TABLE[:1100]), gate, status=4)
    assert codes(new.folder) == {code} and words in (new.folder / "summary.md").read_text("utf-8")
    assert words in foldboard("compare", old.folder, new.folder).out


def test_what_is_no_change_of_the_data_and_what_is_refused(night):
    night(TABLE)
    ended = night(TABLE, "drop=[age]", "against=previous")
    assert "data changed" not in ended.out and not codes(ended.folder)
    assert (
        "every cell of 'age' is missing"
        in night(TABLE.assign(age=None), "numeric=[age]", status=2).err
    )
    assert (
        "Did you mean 'column-lost'" in night(TABLE, "gates=[{finding:column-los}]", status=2).err
    )


def test_history_keeps_the_model_that_fell_and_every_metric(night):
    grid = "models.logistic.grid.C=range(1,25)"
    night(TABLE[:400], "+models=knn", grid, "metrics=[roc_auc,accuracy]", "against=previous")
    night(
        TABLE[:400],
        "+models=knn",
        grid,
        "metrics=[accuracy]",
        "models.knn.params.n_neighbors=320",
        "against=previous",
    )
    page, rows = (
        Path("outputs/t/history.html").read_text("utf-8"),
        pd.read_csv("outputs/t/history.csv"),
    )
    assert rows[rows.fell][["model", "metric"]].values.tolist() == [["knn", "accuracy"]]
    assert "In run 2, accuracy of knn went from" in page and "knn: n_neighbors 5 → 320" in page
    assert all(">knn<" in figure for figure in page.split("<svg")[1:3])
    assert f"{rows[rows.metric == 'roc_auc'].value.max():.3f}" in page


def test_the_summary_stays_short_and_junit_has_a_case_for_each_gate_and_model(night, foldboard):
    gates = ",".join(f"{{metric:roc_auc,min:0.{at:02}}}" for at in range(50, 100))
    models = ["+models=knn", "models.knn.grid.n_neighbors=[1,2,3,4,5,6,7,8,9,9000]"]
    run = night(TABLE[:200], f"gates=[{gates}]", *models, status=4)
    lines = (run.folder / "summary.md").read_text("utf-8").splitlines()
    assert len(lines) <= 40 and "status 4" in lines[0] and lines[2].startswith("- **Gate failed")
    foldboard("export", run.folder, "format=junit")
    root = ElementTree.parse(run.folder / "junit.xml").getroot()
    failed = sum(gate["status"] == "failed" for gate in info(run.folder)["gates"])
    assert len(root.findall(".//testcase")) == int(root.get("tests")) == 61
    assert len(root.findall(".//failure")) == int(root.get("failures")) == failed + 1


@pytest.mark.parametrize(("file", "labels"), [("monday.csv", "ab"), ("t.csv", "AB")])
def test_another_file_name_or_spelling_of_the_labels_is_still_judged(foldboard, file, labels):
    def night(frame, name, labels, status):
        data = save(frame.assign(y=np.array(list(labels))[frame.y]), name)
        foldboard(*data, "name=x", "models=[logistic]", "split.folds=3", DROP, status=status)

    night(TABLE[:400], "t.csv", "ab", 0)
    night(TABLE[:400].assign(income=0), file, labels, 4)


def test_a_night_that_flatters_is_no_reference(night):
    night(TABLE[:500], DROP)
    assert "giveaway-column" in codes(night(TABLE[:550].assign(leak=TABLE.y), DROP).folder)
    assert info(night(TABLE[:600], DROP).folder)["gates"][0]["status"] == "passed"


def test_a_failed_gate_names_the_cause_since_its_own_reference(night):
    broken = TABLE[:400].assign(income=np.nan)
    night(TABLE[:400])
    night(broken)
    assert "column-blank" in codes(night(broken, DROP, status=4).folder)
    both = "gates=[{metric:roc_auc,max_drop:0.01},{metric:roc_auc,min:1}]"
    accepted = night(broken, both, "accept=true", status=4)
    assert info(night(broken, DROP).folder)["gates"][0]["reference"] == accepted.folder.name
