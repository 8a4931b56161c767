"""Files that once gave wrong cells with no message."""

import datetime
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from data.tables import feature, load, load_file
from pyarrow import parquet
from sklearn.metrics import cohen_kappa_score

import runner
from runner.core.errors import InputError

Y = ["p", "q"] * 30
STEPS = np.random.default_rng(0).permutation(60) * 23


def csv(cells, sep=","):
    return pd.DataFrame({"v": cells, "y": Y}).to_csv(index=False, sep=sep)


@pytest.mark.parametrize("sep", ["\t", ",", ";"])
@pytest.mark.parametrize("last", [11, 40])
def test_two_stray_quotes_are_refused(tmp_path, sep, last):
    notes = ["red"] * 60
    notes[10], notes[last] = '"red', 'pipe 12"'
    rows = [
        sep.join(map(str, row)) for row in [("a", "v", "y"), *zip(STEPS, notes, Y, strict=True)]
    ]
    with pytest.raises(InputError, match="row 12: a stray quote"):
        load_file(tmp_path, "\n".join(rows))


def test_an_address_of_several_lines_is_one_cell(tmp_path):
    address = "12 Main St, Apt 4\nSpringfield, IL\nUSA"
    assert feature(load_file(tmp_path, csv([address, "none"] * 30))).levels == (address, "none")


def test_points_among_whole_numbers_in_a_semicolon_file(tmp_path):
    file = csv([f"{value:,}".replace(",", ".") for value in STEPS], ";")
    with pytest.raises(InputError, match="decimal="):
        load_file(tmp_path, file)
    np.testing.assert_array_equal(feature(load_file(tmp_path, file, decimal=",")).values, STEPS)
    assert feature(load_file(tmp_path, csv(["1.125", "2", "0.5"] * 20, ";"))).values[0] == 1.125


def test_large_whole_numbers_beside_a_null_stay_apart(tmp_path):
    codes = [None] + [1_700_000_000_000_000_000 + at % 7 for at in range(59)]
    lines = "\n".join(json.dumps({"v": x, "y": y}) for x, y in zip(codes, Y, strict=True))
    parquet.write_table(pa.table({"v": codes, "y": Y}), tmp_path / "saved")
    for content, name in ((lines, "t.jsonl"), ((tmp_path / "saved").read_bytes(), "t.parquet")):
        assert feature(load_file(tmp_path, content, name)).levels == tuple(map(str, codes[1:8]))


def test_parquet_keeps_categories_of_numbers_and_a_targets_order(tmp_path):
    order = ["low", "medium", "high"]
    y = pd.Categorical(order[::-1] * 20, order, ordered=True)
    frame = pd.DataFrame({"v": pd.Categorical([10, 20] * 30), "y": y})
    for loaded in (load(frame=frame), load_file(tmp_path, frame.to_parquet(), "t.parquet")):
        assert feature(loaded).levels == ("10", "20")
        assert list(loaded.dataset.target.classes) == order
        assert list(loaded.dataset.target.y) == list(y.codes)


@pytest.mark.parametrize(
    "written",
    [
        lambda time: f"{time:%H:%M}",
        lambda time: f"{time:%H:%M:%S}",
        lambda time: f"{time:%H.%M.%S}",
        lambda time: f"{time:%I:%M %p}",
    ],
)
def test_times_of_day_are_seconds(tmp_path, written):
    times = pd.Timestamp("2020") + pd.to_timedelta(STEPS, unit="min")
    loaded = load_file(tmp_path, csv(list(map(written, times))))
    np.testing.assert_array_equal(feature(loaded).values, STEPS * 60)


def test_a_workbooks_durations_are_seconds_and_a_hidden_sheet_is_no_rival(tmp_path):
    book = openpyxl.Workbook()
    book.create_sheet("lookup").sheet_state = "hidden"
    for row in [("v", "y"), *zip(STEPS * datetime.timedelta(minutes=9), Y, strict=True)]:
        book.active.append(row)
        book["lookup"].append(["u", "v"])
    book.save(tmp_path / "saved.xlsx")
    loaded = load_file(tmp_path, (tmp_path / "saved.xlsx").read_bytes(), "t.xlsx")
    np.testing.assert_allclose(feature(loaded).values, STEPS * 540, atol=0.01)


def test_amounts_are_numbers_only_with_one_unit(tmp_path):
    cells = [f"{value / 10} kg" for value in STEPS]
    np.testing.assert_array_equal(feature(load_file(tmp_path, csv(cells))).values, STEPS / 10)
    assert feature(load_file(tmp_path, csv(["3 lb", "3 lb", *cells[2:]]))).kind == "category"


def test_an_exported_model_refuses_another_unit(project):
    frame = pd.DataFrame({"x": [f"{value} kg" for value in STEPS], "y": STEPS * 0.5})
    model = runner.run(data=frame, target="y", models=["linear"], split="holdout").refit()
    assert model.predict(pd.DataFrame({"x": ["10 kg"]})) == pytest.approx([5])
    with pytest.raises(InputError, match="is in lb, and the model was fitted on kg"):
        model.predict(pd.DataFrame({"x": ["10 lb"]}))


def test_a_year_is_no_identifier(tmp_path):
    assert feature(load_file(tmp_path, csv(range(1950, 2010)))).kind == "number"


@pytest.mark.parametrize(
    ("attribute", "row", "expected"),
    [
        ("x {" + ",".join(f"v{at}" for at in range(30)) + "} % a comment", "v1,Y", "v1"),
        ("'x' { 'u', 'v' }", "u,Y", "u"),
        ("x string", r"'it\'s 5%, {a}' , Y", "it's 5%, {a}"),
        ("x REAL [0,9]", "1.5,Y,", 1.5),
        ("x integer", "1.5\tY % a comment", 1.5),
        ("x numeric", "{0 2, 1 Y}", 2),
        ("x numeric", "{1 Y}", 0),
        ('x date "yy-MM-dd"', "15-01-02,Y", pd.Timestamp("2015-01-02").timestamp()),
        (
            "x date \"dd/MM/yyyy'T'HH\"",
            "01/02/2015T03,Y",
            pd.Timestamp("2015-02-01 03:00").timestamp(),
        ),
    ],
)
def test_forms_of_arff(tmp_path, attribute, row, expected):
    rows = "\n".join(row.replace("Y", y) for y in Y)
    file = f"@relation r\n@attribute {attribute}\n@attribute y {{p,q}}\n@data\n{rows}\n"
    column = feature(load_file(tmp_path, file, "t.arff"), "x")
    assert len(column.values) == 60 and set(column.levels or column.values) == {expected}


def test_a_weighted_kappa_follows_an_ordered_target(project):
    order = ["low", "medium", "high"]
    y = pd.Categorical.from_codes(STEPS // 460, order, ordered=True)
    frame = pd.DataFrame({"x": STEPS + np.random.default_rng(1).normal(0, 300, 60), "y": y})
    kappa = {"name": "cohen_kappa_score", "weights": "quadratic"}
    result = runner.run(data=frame, target="y", models=["lda"], metrics=[kappa], split="holdout")
    actual, predicted = (
        list(map(order.index, result.predictions[name])) for name in ("actual", "predicted")
    )
    expected = cohen_kappa_score(actual, predicted, weights="quadratic")
    assert result.leaderboard["mean"].item() == pytest.approx(expected)
