import numpy as np
import pandas as pd
import pytest
from data.tables import feature, load, load_column, role, with_column

from runner.core.errors import InputError
from runner.data.table import frame_of

NAN = float("nan")


@pytest.mark.parametrize(
    ("cells", "keys", "values"),
    [
        (["1", "NA", "n/a", "?", "#DIV/0!", "2.5"], {}, [1, NAN, NAN, NAN, NAN, 2.5]),
        (["1,5", "2"], {}, [1.5, 2]),
        (["1,234", "1,234,567"], {}, [1234, 1234567]),
        (["1.234", "1.234,5"], {}, [1234, 1234.5]),
        (["1 234,5", "−2"], {}, [1234.5, -2]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["1.234"], {"decimal": ","}, [1234]),
        (["$1,200.50", "$3"], {}, [1200.5, 3]),
        (["5%", "7.5%"], {}, [5, 7.5]),
        (["(5)", "12.50-", "3"], {}, [-5, -12.5, 3]),
        (["TRUE", "false", ""], {}, [1, 0, NAN]),
        (["01", "002"], {"numeric": ("v",)}, [1, 2]),
        (["5", "inf"], {"missing": ("inf",)}, [5, NAN]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, cells, keys, values):
    column = feature(load_column(tmp_path, cells, **keys))
    assert column.kind == "number"
    np.testing.assert_array_equal(column.values[: len(values)], values)


@pytest.mark.parametrize(
    ("cells", "keys", "levels"),
    [
        (["NA", "None", "EU", "?", ""], {}, ("EU", "NA", "None")),
        (["01", "001", "1"], {}, ("001", "01", "1")),
        (["0", "1", "2", "3+"], {}, ("0", "1", "2", "3+")),
        (["1", "2-", "2"], {}, ("1", "2", "2-")),
        (["9007199254740992", "9007199254740993"], {}, ("9007199254740992", "9007199254740993")),
        (["10", "9", "9.0"], {"categorical": ("v",)}, ("9", "10")),
        (["1.100", "1.1", "1.10"], {"categorical": ("v",)}, ("1.1", "1.10", "1.100")),
        (["?", "a"], {"missing": ()}, ("?", "a")),
        (["Yes", "yes", "yes"], {"spelling": "merge"}, ("yes",)),
        (["Yes", "yes"], {"spelling": "keep"}, ("Yes", "yes")),
    ],
)
def test_categories_are_kept_as_written(tmp_path, cells, keys, levels):
    assert feature(load_column(tmp_path, cells, **keys)).levels == levels


@pytest.mark.parametrize(
    ("cells", "keys", "first"),
    [
        (["2020-01-02T03:00:00+02:00"], {}, "2020-01-02 01:00"),
        (["01/02/2020 1:05 PM", "13/02/2020 9:00 AM"], {}, "2020-02-01 13:05"),
        (["01/02/2020"], {"dayfirst": True}, "2020-02-01"),
        (["01/02/2020"], {"dayfirst": False}, "2020-01-02"),
        (["01-Feb-70", "Mar 3, 05"], {}, "1970-02-01"),
        (["9999-12-31", "1500-01-02"], {}, "9999-12-31"),
        (["20200305"], {"dates": ("v",)}, "2020-03-05"),
    ],
)
def test_dates_reach_a_model_as_dates(tmp_path, cells, keys, first):
    features = load_column(tmp_path, [*cells, ""], **keys).dataset.features
    dates = frame_of(features, np.array([0, len(cells)]), plain_types=False).v
    assert dates[0] == pd.Timestamp(first)
    assert dates[1] is pd.NaT


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2020", "01/02/2020"], "row 3, column 'v': .* dayfirst=true"),
        (["13/01/2020", "01/14/2020"], "row 3, column 'v': .* with the day first"),
        (["2020-01-02", "2020-02-30"], "row 3, column 'v': '2020-02-30' is not a date"),
        (["2020-01-02"] * 9 + ["now"], "row 11, column 'v': 'now' is not a date"),
        (["yes", "Yes", "yes"], "row 3, column 'v': 'Yes' .* spelling=merge"),
        (["12", "1,234"], "row 3, column 'v': .* decimals or thousands"),
        ([*range(39), "about 5"], r"row 41, column 'v': .*missing=\[about 5\].*categorical=\[v\]"),
        (["1", "inf"], "row 3, column 'v': holds infinity"),
        (["$1", "€2"], "row 2, column 'v': .* another unit"),
        (["0.5", "50%"], "row 3, column 'v': .* another unit"),
    ],
)
def test_an_ambiguous_cell_is_named_with_its_row_and_column(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        load_column(tmp_path, cells)


@pytest.mark.parametrize(
    ("cells", "example"),
    [([f"{n}.5 {'kg' if n < 29 else 'lb'}" for n in range(30)], "0.5 kg"), ("012x", "x")],
)
def test_numbers_that_are_read_as_text_get_a_note(tmp_path, cells, example):
    loaded = load_column(tmp_path, cells)
    assert role(loaded) == "category"
    assert repr(example) in loaded.notes[0]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (pd.array([1, None] * 20), "number"),
        (pd.array([True, None] * 20), "number"),
        (np.ones(40, dtype=">f8"), "number"),
        (np.array([1e20, 3e20] * 20, dtype=object), "number"),
        (pd.to_timedelta([1, 2] * 20, "D"), "number"),
        (pd.Categorical([1, 2] * 20), "category"),
        (pd.date_range("2020", periods=40, tz="UTC"), "date"),
        ([None] * 40, "dropped"),
    ],
)
def test_a_frames_own_types_are_understood(values, kind):
    assert role(load(frame=with_column([0]).assign(v=values))) == kind
