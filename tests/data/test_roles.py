import numpy as np
import pandas as pd
import pytest
from data.tables import load, load_column, load_file, role, sample, with_column

from runner.core.errors import InputError
from runner.data.target import find_class


@pytest.mark.parametrize(
    ("name", "cells", "keys", "expected"),
    [
        ("v", [f"p{n}" for n in range(40)], {}, "identifier"),
        ("v", range(100, 140), {}, "identifier"),
        ("CustomerID", range(0, 4000, 100), {}, "identifier"),
        ("paid", range(0, 4000, 100), {}, "number"),
        ("id", np.arange(40) + 0.5, {}, "number"),
        ("v", [""], {}, "dropped"),
        ("v", range(40), {"numeric": ("v",)}, "number"),
        ("v", range(40), {"categorical": ("V",)}, "category"),
        ("v", [2020, 2021], {"dates": ("v",)}, "date"),
        ("v", [1, 2], {"identifiers": ("v",)}, "identifier"),
        ("v", ["01/02/2020"], {"drop": ("v",)}, "dropped"),
        *(("v", [1, 2], {key: "v"}, key) for key in ("group", "time", "weight", "fold")),
    ],
)
def test_every_column_has_a_role(tmp_path, name, cells, keys, expected):
    loaded = load_column(tmp_path, cells, name, **keys)
    assert [each[:2] for each in loaded.roles] == [
        ("x", "number"),
        ("y", "target"),
        (name, expected),
    ]
    is_feature = name in [column.name for column in loaded.dataset.features]
    assert is_feature == (expected in ("number", "category", "date"))


@pytest.mark.parametrize(
    ("cells", "keys", "message"),
    [
        ([1], {"target": None}, "name the column to predict"),
        ([1], {"drop": ("vv",)}, r"datasets\.d\.drop: .* Did you mean 'v'"),
        ([1], {"target": "c3"}, "header=0"),
        ([1], {"drop": ("y",)}, "is the target"),
        ([1], {"group": "y"}, "is the target"),
        ([1], {"drop": ("x", "v")}, "no column is left"),
        ([1], {"numeric": ("v",), "categorical": ("v",)}, "in both"),
        ([1], {"group": "v", "group_duplicates": True}, "not both"),
        ([1], {"fold": "v", "test_path": "test.csv"}, "not both"),
        (["a", ""], {"group": "v"}, "row 3, column 'v': the group is missing"),
        (["early", "late"], {"time": "v"}, "neither a date nor a number"),
        ([1, -1], {"weight": "v"}, "row 3, column 'v': weights must be 0 or more"),
    ],
)
def test_a_role_that_cannot_hold_is_refused(tmp_path, cells, keys, message):
    with pytest.raises(InputError, match=message):
        load_column(tmp_path, cells, **keys)


def test_rows_without_a_target_are_left_out_of_everything(tmp_path):
    frame = with_column(["a", "", "b", "b"], "y").assign(w=np.arange(40))
    loaded = load_file(tmp_path, frame.to_csv(index=False), weight="w")
    assert (loaded.left_out, loaded.dataset.target.classes) == (10, ("a", "b"))
    assert list(loaded.dataset.target.weights[:4]) == list(loaded.rows[:4]) == [0, 2, 3, 4]


def test_a_row_of_totals_without_a_label_is_refused(tmp_path):
    frame = sample()[["age", "income"]]
    content = frame.to_csv(index=False) + f"{frame.age.sum()},{frame.income.sum()}\n"
    with pytest.raises(InputError, match=r"skip_rows=\[42\]"):
        load_file(tmp_path, content, target="income")


def test_a_frames_index_is_no_feature_but_can_be_a_group():
    frame = with_column("pq").set_index("v")
    assert role(load(frame=frame)) == "dropped"
    assert list(load(frame=frame, group="v").dataset.target.groups[:3]) == [0, 1, 0]


@pytest.mark.parametrize(
    ("cells", "keys", "classes", "positive"),
    [
        ([1, 1, 0], {}, ("0", "1"), "1"),
        ([1, 1, -1], {}, ("-1", "1"), "1"),
        (["TRUE", "TRUE", "FALSE"], {}, ("FALSE", "TRUE"), "TRUE"),
        (["Yes", "Yes", "No"], {}, ("No", "Yes"), "Yes"),
        (["ill", "well", "well"], {}, ("ill", "well"), "ill"),
        (["b", "a"], {}, ("a", "b"), "b"),
        (["ill", "well", "well"], {"positive": "Well"}, ("ill", "well"), "well"),
        ([2, 10, 9], {"task": "classification"}, ("2", "9", "10"), None),
        (["EU", "NA", "ASIA"], {}, ("ASIA", "EU", "NA"), None),
        ([0, 1], {"task": "regression"}, (), None),
        ([0.5, 1, 2], {}, (), None),
        (range(21), {}, (), None),
    ],
)
def test_task_and_positive_class(tmp_path, cells, keys, classes, positive):
    target = load_column(tmp_path, cells, "y", **keys).dataset.target
    assert target.classes == classes
    assert target.positive == (positive and classes.index(positive))


@pytest.mark.parametrize(
    ("cells", "keys", "message"),
    [
        (range(3), {}, "task=classification or task=regression"),
        (range(20), {}, "task=classification or task=regression"),
        (["a"], {}, "single value 'a'"),
        ([""], {}, "every cell of 'y' is missing"),
        (["2020-01-01", "2020-01-02"], {}, "holds dates"),
        (["yes", "no", "yes", "Yes"], {}, "row 5, column 'y': 'Yes' differs only in spelling"),
        (["yes", "no", "NA"], {}, "row 4, column 'y': 'NA' could be a class or a missing label"),
        (["ill", "well"], {"positive": "il"}, "Did you mean 'ill'"),
        ("abc", {"positive": "a"}, "only a target of two classes"),
        ([0.5, 1, 2], {"positive": "1"}, "regression target"),
        ("ab", {"task": "regression"}, "row 2, column 'y': 'a' is not a number"),
        (range(40), {"task": "classification"}, "40 classes in 40 rows"),
    ],
)
def test_an_unusable_target_is_refused(tmp_path, cells, keys, message):
    with pytest.raises(InputError, match=message):
        load_column(tmp_path, cells, "y", **keys)


def test_a_thousand_classes_are_the_limit():
    def classes(count):
        frame = pd.DataFrame({"x": 0.5, "y": np.arange(5000) % count})
        return load(frame=frame, task="classification").dataset.target.classes

    assert len(classes(1000)) == 1000
    with pytest.raises(InputError, match="limit is 1,000"):
        classes(1001)


def test_a_label_from_config_finds_its_class():
    assert [find_class(label, ("0", "1")) for label in (1, 1.0, "2")] == [1, 1, None]
    assert [find_class(label, ("Ab", "aB")) for label in ("aB", "ab")] == [1, None]
