import bz2
import csv
import gzip
import io
import lzma
import zipfile
from compression import zstd

import numpy as np
import pandas as pd
import pytest
from data.tables import feature, load, load_file, sample, with_column
from sklearn.datasets import load_iris

from runner.core import memory
from runner.core.errors import InputError
from runner.data import layout

FRAME = sample()


def text(frame=FRAME, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **options})


def zipped(*names):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name in names:
            archive.writestr(name, CSV)
    return out.getvalue()


def workbook(sheets, **options):
    out = io.BytesIO()
    with pd.ExcelWriter(out, engine="openpyxl") as writer:
        for title, frame in sheets.items():
            frame.to_excel(writer, sheet_name=title, index=False, **options)
    return out.getvalue()


CSV = text()
HEADER, BODY = CSV.split("\n", 1)
LINES = CSV.splitlines(keepends=True)
ARFF = (
    "% a comment\n@relation r\n@attribute age integer\n@attribute income real\n"
    "@attribute score numeric\n@attribute city string\n@attribute joined date 'yyyy-MM-dd'\n"
    "@attribute y {yes,no}\n@data\n"
    + text(header=False, na_rep="?").replace("São Paulo", "'São Paulo'")
)
SAME = {
    "plain.csv": CSV,
    "tabs.tsv": text(sep="\t"),
    "semicolons.csv": text(sep=";"),
    "pipes.txt": text(sep="|"),
    "spaces.data": text(sep=" ", na_rep="?").replace(" no", "    no"),
    "decimal commas.csv": text(sep=";", decimal=","),
    "quoted decimal commas.csv": text(decimal=","),
    "thousands.csv": text(FRAME.assign(income=FRAME.income.map("{:,.2f}".format))),
    "all quoted.csv": text(quoting=csv.QUOTE_ALL),
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "cp1252.csv": CSV.encode("cp1252"),
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "cr.csv": CSV.replace("\n", "\r"),
    "blank rows.csv": "\n" + CSV.replace("\n", "\n\n", 5) + ",,,,,\n",
    "title.csv": "Customers\nExported,2024-05-01\n\n" + CSV,
    "padded title.csv": "Customers,,,,,\n,,,,,\n" + CSV,
    "comment.csv": "".join([*LINES[:9], "# checked\n", *LINES[9:]]),
    "header again.csv": "".join([*LINES[:9], LINES[0], *LINES[9:]]),
    "total.csv": CSV + "1,2,3,Total,,\n",
    "spaces around.csv": text(sep=";").replace(";", " ; "),
    "space before quote.csv": text(sep=";").replace(";", ", ").replace("Paris, TX", '"Paris, TX"'),
    "trailing commas.csv": CSV.replace("\n", ",\n"),
    "upper target.csv": text(FRAME.rename(columns={"y": "Y"})),
    "question marks.csv": text(na_rep="?"),
    "NA.csv": text(na_rep="NA"),
    "day first.csv": text(date_format="%d.%m.%Y"),
    "month first.csv": text(date_format="%m/%d/%y"),
    "month names.csv": text(date_format="%b %d, %Y"),
    "index.csv": text(index=True),
    "row names.tsv": text(sep="\t", index=True, index_label=False),
    "t.csv.gz": gzip.compress(CSV.encode()),
    "t.csv.bz2": bz2.compress(CSV.encode()),
    "t.csv.xz": lzma.compress(CSV.encode()),
    "t.csv.zst": zstd.compress(CSV.encode()),
    "t.zip": zipped("folder/t.csv"),
    "t.xlsx": workbook({"empty": pd.DataFrame(), "data": FRAME}, startrow=2, startcol=1),
    "t.parquet": FRAME.to_parquet(),
    "t.jsonl": FRAME.to_json(orient="records", lines=True, date_format="iso"),
    "t.json": FRAME.to_json(orient="records", indent=1, date_format="iso"),
    "t.arff": ARFF,
}


@pytest.mark.parametrize("name", SAME)
def test_a_table_saved_another_way_is_the_same_data(tmp_path, name):
    assert load_file(tmp_path, SAME[name], name).dataset.digest == load(frame=FRAME).dataset.digest


@pytest.mark.parametrize("word", ["−2 °C", "€€€", "№ 5 ㎡", "Tokyo 東京", "é"])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, word):
    assert feature(load_file(tmp_path, text(with_column([word])))).levels == (word,)


def test_the_values_are_those_of_the_file(tmp_path):
    loaded = load_file(tmp_path, "Title\n" + CSV)
    np.testing.assert_array_equal(feature(loaded, "score").values, FRAME.score)
    assert [feature(loaded, "city").text(row) for row in range(40)] == list(FRAME.city)
    assert list(loaded.dataset.target.y) == list(FRAME.y == "yes")
    assert (loaded.rows[0], loaded.lines[0]) == (0, 3)
    assert loaded.notes == ["Left out above the table: row 1."]


def test_columns_are_numbered_or_named_where_there_is_no_header(tmp_path):
    numbered = load_file(tmp_path, BODY, target="c6")
    assert [name for name, *_ in numbered.roles] == [f"c{n}" for n in range(1, 7)]
    assert len(numbered.rows) == 40
    for content in (BODY, CSV.upper().split("\n")[0] + "\n" + BODY):
        named = load_file(tmp_path, content, columns=tuple(FRAME))
        assert named.dataset.digest == load(frame=FRAME).dataset.digest


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (text(with_column("yn"), index=True), {}),
        (text(with_column("yn"), header=False), {"columns": ("x", "y", "v")}),
        (text(with_column(["C2", "C5"]), header=False), {"target": "c2"}),
        (text(with_column(["a;b;c", "d;e;f"])), {}),
        (text(with_column(["one\ntwo, three, four", "five"])), {}),
        (text(with_column([1.5, 2.5], "2020")), {}),
        (",,a\n" + "1,2,b\n2,3,a\n3,5,b\n" * 13, {"target": "c3"}),
        ("# x z y\n" + "1 2 0\n2 3 1\n" * 20, {}),
        ("note\n" * 250 + CSV, {"header": 251}),
    ],
    ids=range(9),
)
def test_no_data_row_is_taken_for_a_header_or_a_title(tmp_path, content, keys):
    loaded = load_file(tmp_path, content, **keys)
    assert (len(loaded.rows), len(loaded.dataset.target.classes)) == (40, 2)


@pytest.mark.parametrize(
    ("content", "name", "keys"),
    [
        (text(sep=":"), "t.csv", {"sep": ":"}),
        (CSV.encode("mac_roman"), "t.csv", {"encoding": "mac_roman"}),
        (CSV + "Source: us\n", "t.csv", {"skip_rows": (42,)}),
        (text(na_rep="-999.0"), "t.csv", {"missing": ("-999",)}),
        (workbook({"a": FRAME[:9], "b": FRAME}), "t.xlsx", {"sheet": "b"}),
    ],
    ids=["sep", "encoding", "skip_rows", "missing", "sheet"],
)
def test_a_key_settles_how_a_file_is_read(tmp_path, content, name, keys):
    loaded = load_file(tmp_path, content, name, **keys)
    assert loaded.dataset.digest == load(frame=FRAME).dataset.digest


REFUSED = {
    "empty.csv": ("", "is empty"),
    "header only.csv": (HEADER, "no data rows"),
    "one column.csv": ("y\na\nb\n", "only one column"),
    "short row.csv": (CSV + "1,2\n", r"row 42: has 2 cells .* skip_rows=\[42\]"),
    "open quote.csv": ("x,y\n" + "1,a\n" * 9 + '2,"b\n' + "3,b\n" * 9, "row 11: a quote is not"),
    "bare commas.csv": ("x,z,y\n" + "1,5,2,5,a\n2,5,3,5,b\n" * 9, "3 names, but row 2 has 5"),
    "one bare comma.csv": ("id,x,y\n1,0,5,a\n2,1,5,b\n3,2,5,a\n", "3 names, but row 2 has 4"),
    "same name.csv": (CSV.replace("income", "age"), "more than one column is named 'age'"),
    "binary.csv": (bytes(range(256)) * 9, "encoding="),
    "t.csv.gz": (CSV, "cannot be unpacked"),
    "t.zip": (zipped("a.csv", "b.csv"), "must hold one file"),
    "t.xlsx": (CSV, "cannot be read as a workbook"),
    "sheets.xlsx": (workbook({"a": FRAME, "b": FRAME}), "sheet='a'"),
    "t.parquet": (CSV, "cannot be read as Parquet"),
    "t.arff": (CSV, "cannot be read as ARFF"),
    "t.jsonl": ('{"x": 1, "y": 0}\n{"x": \n', "row 2: not valid JSON"),
    "surrogate.jsonl": ('{"x": "\\ud800", "y": 0}\n{"x": "a", "y": 1}', "cannot be read"),
    "columns.json": (with_column([1]).to_json(), "one object"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name):
    content, message = REFUSED[name]
    with pytest.raises(InputError, match=message):
        load_file(tmp_path, content, name)


def test_a_misspelt_file_name_gets_the_nearest(tmp_path, monkeypatch):
    (tmp_path / "churn.csv").write_text("")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"Did you mean 'churn\.csv'"):
        load(path="chrun.csv")


def test_too_many_columns_are_refused(tmp_path):
    with pytest.raises(InputError, match="100,001 columns, and the limit is 100,000"):
        load_file(tmp_path, ("1," * layout.MAX_COLUMNS + "1\n") * 2)


def test_a_file_too_large_for_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "limit", lambda: len(CSV))
    with pytest.raises(InputError, match="the limit is a third"):
        load_file(tmp_path, CSV)


def test_a_loader_may_return_a_frame_a_pair_or_a_bunch():
    pair = load(loader=lambda: (FRAME.drop(columns="y"), FRAME.y), target=None)
    assert pair.dataset.digest == load(loader=sample).dataset.digest
    iris = load(loader=load_iris, target=None).dataset
    assert iris.target.classes == ("setosa", "versicolor", "virginica")


@pytest.mark.parametrize(
    ("loader", "message"),
    [
        (lambda: 1 / 0, "raised ZeroDivisionError"),
        (lambda: 5, "expected a DataFrame"),
        (lambda: (FRAME[["age"]], FRAME.y[::-1]), "different indexes"),
    ],
)
def test_a_faulty_loader_is_refused(loader, message):
    with pytest.raises(InputError, match=message):
        load(loader=loader)


def test_a_cell_merged_down_a_column_counts_for_each_row(tmp_path):
    frame = FRAME.sort_values("city", ignore_index=True)
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="openpyxl") as book:
        frame.to_excel(book, index=False, startrow=2, startcol=1)
        for rows in frame.groupby("city").groups.values():
            book.book.active.merge_cells(f"E{rows[0] + 4}:E{rows[-1] + 4}")
    assert pd.read_excel(tmp_path / "t.xlsx", header=2, engine="openpyxl").city.count() == 3
    assert load(path=str(tmp_path / "t.xlsx")).dataset.digest == (
        load_file(tmp_path, text(frame)).dataset.digest
    )
