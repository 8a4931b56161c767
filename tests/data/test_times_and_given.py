"""Columns and files that decide which rows are tested."""

import numpy as np
import pandas as pd
import pytest
from data.tables import ROWS, load_column, load_file, sample, with_column

from runner.core.errors import InputError

MONTHS = pd.date_range("2019-11-01", periods=ROWS, freq="MS")
DAYS = pd.date_range("2022-12-20", periods=ROWS, freq="3D")


@pytest.mark.parametrize(
    "cells",
    [
        DAYS.strftime("%d%m%Y"),
        DAYS.strftime("%m%d%Y").astype(int),
        DAYS.strftime("%d%m%y"),
        MONTHS.strftime("%d%m%y").astype(int),
        MONTHS.strftime("%m%Y"),
        MONTHS.strftime("%m.%Y"),
        MONTHS.strftime("%m.%Y").astype(float),
        [f"{each.year}.{each.month}" for each in MONTHS],
    ],
    ids=lambda cells: str(cells[0]),
)
def test_dates_whose_numbers_are_out_of_order_are_refused_as_time(tmp_path, cells):
    assert not (np.diff(np.array(cells, dtype=float)) > 0).all()
    with pytest.raises(InputError, match=r"row 2, column 'v'.* order of time"):
        load_column(tmp_path, cells, time="v")
    loaded = load_column(tmp_path, cells, time="v", numeric=("v",))
    assert loaded.dataset.times.tolist() == [float(each) for each in cells]


@pytest.mark.parametrize(
    "cells",
    [
        DAYS.strftime("%Y%m%d"),
        MONTHS.strftime("%Y%m"),
        MONTHS.strftime("%Y.%m"),
        MONTHS.strftime("%Y.%m").astype(float),
        MONTHS.strftime("%Y-%m"),
        [f"{2010 + at // 4}.{at % 4 + 1}" for at in range(ROWS)],
        2010 + np.arange(ROWS) / 4,
        np.arange(ROWS) / 4,
        41_000 + np.arange(ROWS),
        1_700_000_000 + 86_400 * np.arange(ROWS),
        range(1990, 1990 + ROWS),
    ],
    ids=lambda cells: str(cells[1]),
)
def test_numbers_in_the_order_of_time_are_kept(tmp_path, cells):
    assert (np.diff(load_column(tmp_path, cells, time="v").dataset.times) > 0).all()


def test_the_time_columns_range_is_shown(tmp_path):
    roles = load_column(tmp_path, DAYS.strftime("%d.%m.%Y"), time="v").roles
    assert ("v", "time", "dates, 2022-12-20 to 2023-04-16; gives weekday") in roles


@pytest.mark.parametrize(
    ("name", "cells", "folds"),
    [
        ("part", ["train", "Valid", "test"], [-1, -1, 0]),
        ("part", ["train", "valid"], [-1, 0]),
        ("is_test", [0, 1], [-1, 0]),
        ("inTraining", [False, True], [0, -1]),
        ("half", [0, 1], [0, 1]),
        ("test_fold", [-1, 0, 1], [-1, 0, 1]),
    ],
)
def test_no_model_trains_on_rows_that_are_marked_as_the_test_set(tmp_path, name, cells, folds):
    given = load_column(tmp_path, cells, name, fold=name).dataset.given
    assert given.tolist() == (folds * ROWS)[:ROWS]


def with_test_file(folder, train, test, **written):
    test.to_csv(folder / "test.csv", index=False, **written)
    return load_file(folder, train.to_csv(index=False), test_path=str(folder / "test.csv"))


def test_each_file_has_its_own_decimal_mark(tmp_path):
    frame = sample().assign(score=np.random.default_rng(0).normal(size=ROWS).round(3) * 2)
    frame["score"] = frame.score.round(3)
    plain = with_test_file(tmp_path, frame[:25], frame[25:])
    commas = with_test_file(tmp_path, frame[:25], frame[25:], sep=";", decimal=",")
    assert commas.dataset.digest == plain.dataset.digest


def test_a_cell_that_shows_the_decimal_mark_outweighs_the_option(tmp_path):
    loaded = load_column(tmp_path, ["-2.295", "0.105", "1.45"], decimal=",")
    assert loaded.dataset.features[-1].values[:3].tolist() == [-2.295, 0.105, 1.45]
    with pytest.raises(InputError, match="both decimal points and decimal commas"):
        load_column(tmp_path, ["2.295", "0,1", "1.45"], decimal=",")


def test_a_test_file_that_spells_values_otherwise(tmp_path):
    train = with_column([1, 2, 3])
    with pytest.raises(InputError, match=r"its classes \(0, 1\) are none of those trained on"):
        with_test_file(tmp_path, train, train.assign(y=(train.y == "a").astype(int)))
    padded = with_test_file(tmp_path, train, with_column(["01", "02", "03"]))
    assert "No test value of v occurs in training" in padded.notes[-1]
    assert not with_test_file(tmp_path, train, train).notes


def test_class_codes_that_are_equal_as_numbers_stay_apart(tmp_path):
    loaded = load_column(tmp_path, ["1.1", "1.10", "1.2"], target="v", task="classification")
    assert loaded.dataset.target.classes == ("1.1", "1.10", "1.2")
