"""Formats with types of their own, code pages, and files that other programs quote otherwise."""

import sqlite3

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from data.tables import feature, load, load_file, sample, with_column
from scipy import sparse

from runner import InputError

PLAIN = sample().drop(columns="joined").replace({"Zürich": "Bern", "São Paulo": "Rio"})
WRITERS = {
    "t.feather": lambda file: PLAIN.to_feather(file),
    "t.dta": lambda file: PLAIN.to_stata(file, write_index=False),
    "t.sav": lambda file: pyreadstat.write_sav(PLAIN, file),
    "t.xpt": lambda file: pyreadstat.write_xport(PLAIN, file, file_format_version=5),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_statistics_package_file_gives_the_frame_that_was_saved(tmp_path, name):
    WRITERS[name](tmp_path / name)
    found, saved = load(path=str(tmp_path / name)).dataset, load(frame=PLAIN).dataset
    assert found.target_digest == saved.target_digest
    for column, original in zip(found.features, saved.features, strict=True):
        assert (column.name, column.levels) == (original.name, original.levels)
        np.testing.assert_allclose(column.values, original.values, rtol=1e-13, atol=1e-70)


@pytest.mark.parametrize("name", [*WRITERS, "t.sas7bdat"])
def test_a_damaged_file_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read as"):
        load_file(tmp_path, b"a,y\n1,2\n" * 99, name)


def test_a_folder_of_parquet_parts_with_a_partition_column(tmp_path):
    PLAIN.to_parquet(tmp_path / "parts", partition_cols=["city"])
    (tmp_path / "parts/_SUCCESS").touch()
    loaded = load(path=str(tmp_path / "parts"))
    assert sorted(feature(loaded, "income").values) == sorted(PLAIN.income)
    assert feature(loaded, "city").levels == ("Bern", "Paris, TX", "Rio")
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="holds no Parquet parts"):
        load(path=str(tmp_path / "empty"))


def test_polars_and_sparse_tables_equal_pandas():
    frame, expected = pl.from_pandas(sample()), load(frame=sample()).dataset.digest
    for given in (frame, frame.lazy(), (frame.drop("y"), frame["y"])):
        assert load(frame=given).dataset.digest == expected
    numbers, y = PLAIN[["age", "income"]].to_numpy(), PLAIN.y
    dense = load(frame=(numbers, y)).dataset.digest
    assert load(frame=(sparse.csr_array(numbers), y)).dataset.digest == dense


def test_a_query_through_a_loader(tmp_path):
    with sqlite3.connect(tmp_path / "t.db") as database:
        PLAIN.to_sql("t", database, index=False)
        loaded = load(loader="pandas.read_sql", args={"sql": "select * from t", "con": database})
    assert loaded.dataset.digest == load(frame=PLAIN).dataset.digest
    with pytest.raises(InputError, match="is a database, which Foldboard does not read"):
        load(path=str(tmp_path / "t.db"))


@pytest.mark.parametrize(
    ("encoding", "levels"),
    [
        ("cp1252", ("Genève", "Zürich")),
        ("cp1252", ("Malmö", "Århus")),
        ("cp1252", ("España", "Perú")),
        ("cp1250", ("mały", "średni")),
        ("cp1251", ("да", "нет")),
        ("cp1253", ("ναι", "όχι")),
        ("cp1254", ("doğru", "hayır")),
        ("gbk", ("否", "是")),
        ("cp932", ("いいえ", "はい")),
        ("cp949", ("아니오", "예")),
    ],
)
def test_code_pages_are_read_and_named(tmp_path, encoding, levels):
    loaded = load_file(tmp_path, with_column(levels).to_csv(index=False).encode(encoding))
    assert feature(loaded).levels == levels
    assert "name the `encoding`" in loaded.notes[-1]


def test_quotes_after_a_backslash_and_a_path_that_ends_in_one(tmp_path):
    def levels(cell):
        rows = "".join(f"{at % 7},{cell},{at % 2}\n" for at in range(20))
        return feature(load_file(tmp_path, "x,v,y\n" + rows)).levels

    assert levels(r'"the \"big\", red one"') == ('the "big", red one',)
    assert levels('"C:\\data\\"') == ("C:\\data\\",)


def test_aligned_numbers_and_then_a_tab(tmp_path):
    rows = "".join(
        f'{at % 7:5.1f}   {at % 5:6.2f}   {at % 2}\t"car {at % 3}"\n' for at in range(30)
    )
    loaded = load_file(tmp_path, rows, "t.data", target="c3")
    assert feature(loaded, "c4").levels == ("car 0", "car 1", "car 2")


def test_cells_that_are_merged_down_a_column_of_an_ods_file(tmp_path):
    frame = with_column(["north"] * 20 + ["south"] * 20).set_index(["v", "x"])
    frame.to_excel(tmp_path / "t.ods", merge_cells=True)
    assert list(feature(load(path=str(tmp_path / "t.ods"))).values) == [0] * 20 + [1] * 20


def test_features_names_the_only_columns():
    loaded = load(frame=sample().assign(id=range(40)), features=("ID", "city"))
    assert [column.name for column in loaded.dataset.features] == ["city", "id"]
    with pytest.raises(InputError, match="Did you mean 'city'"):
        load(frame=pd.DataFrame(sample()), features=("citty",))


def test_a_spreadsheets_serial_dates_are_pointed_out_and_can_be_named(tmp_path):
    days = (sample().joined - pd.Timestamp("1899-12-30")).dt.days
    text = sample().assign(joined=days).to_csv(index=False)
    assert "add 'dates=[joined]'" in load_file(tmp_path, text).notes[-1]
    assert (
        load_file(tmp_path, text, dates=("joined",)).dataset.digest
        == load(frame=sample()).dataset.digest
    )
