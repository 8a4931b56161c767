"""Gates, on models whose scores are known without running them."""

import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from support import info, save, table

# The target is the column x, so the mean absolute error is exactly `by`.
MODULE = """
from sklearn.base import BaseEstimator

class Off(BaseEstimator):
    def __init__(self, by=0):
        self.by = by
    def fit(self, X, y):
        if self.by < 0:
            raise RuntimeError("broken")
        return self
    def predict(self, X):
        return X["x"].to_numpy() + self.by

def scaled(y, guess, times):
    return times * abs(y - guess).mean()
"""
DROP = "gates=[{metric:mae,max_drop:0.25}]"


@pytest.fixture
def night(foldboard):
    Path("off.py").write_text(MODULE)
    x = [at * 7 % 30 + 0.5 for at in range(30)]
    data = save(pd.DataFrame({"x": x, "y": x}))

    def run(*words, status=0, **errors):
        models = [
            f"+models.{name}={{regressor:off.Off,preprocess:none,params:{{by:{by}}}}}"
            for name, by in errors.items()
        ]
        common = ["split.folds=3", "metrics=[mae]", "models=[baseline]"]
        return foldboard(*data, *common, *models, *words, status=status)

    return run


def states(ended):
    return [gate["status"] for gate in info(ended.folder)["gates"]]


def test_limits_hold_for_the_leader_or_for_what_is_named(night):
    gates = {
        "{metric:mae,max:1}": "passed",
        "{metric:mae,max:0.99}": "failed",
        "{metric:mae,max:1.5,model:b}": "failed",
        "{metric:mse,min:4,model:b,dataset:t}": "passed",
        "{metric:r2,min:0.999}": "failed",
        "{metric:mae,max:9,model:absent}": "failed",
        "{metric:mae,max:9,dataset:absent}": "failed",
        "{metric:roc_auc,min:0}": "failed",
    }
    ended = night(f"gates=[{','.join(gates)}]", a=1, b=2, status=4)
    assert states(ended) == list(gates.values())
    assert "mae of b on t is 2, above the maximum of 1.5" in ended.out
    assert "above the maximum of 1.5" in (ended.folder / "leaderboard.md").read_text("utf-8")


def test_a_missing_score_fails_its_gate_and_4_wins_over_3(night):
    night("gates=[{metric:mae,max:5}]", a=1, b=-1, status=3)
    ended = night("gates=[{metric:mae,max_drop:5,model:b}]", a=1, b=-1, status=4)
    assert "mae of b on t has no score: RuntimeError: broken" in ended.out


@pytest.mark.parametrize("against", ["against=previous", "against=outputs/t"])
def test_small_drops_cannot_add_up(night, against):
    first = night(DROP, a=1.2)
    assert states(first) == ["skipped"]
    assert "Gate skipped" in first.out
    best = night(DROP, against, a=1)
    night(DROP, against, a=1.2)
    assert (
        f"worse than 1 in the run {best.folder.name}" in night(DROP, against, a=1.4, status=4).out
    )


def test_the_reference_passed_and_may_have_other_folds(night):
    night("gates=[{metric:r2,min:2}]", a=0.1, status=4)
    assert states(night(DROP, a=1)) == ["skipped"]
    night(DROP, "seed=1", a=0.1)
    assert "On the 30 rows that both tested" in night(DROP, a=1, status=4).out


def test_the_earlier_leader_is_followed_by_name_in_the_metrics_direction(night):
    gate = "gates=[{metric:r2,max_drop:0.01}]"
    night(a=1, b=2)  # It did not report r2.
    assert "r2 of a on t" in night(gate, a=3, b=0.5, status=4).out
    assert "r2 of b on t" in night(gate, b=3, status=4).out  # The best of those that it still has.
    assert states(night(gate, a=0.5)) == ["passed"]


def test_a_named_run_is_the_reference_though_a_better_one_exists(night):
    pinned = night(a=2).folder
    night(a=1)
    night(DROP, f"against={pinned}", a=2.2)
    night(DROP, f"against={pinned}", a=2.3, status=4)
    gate = "gates=[{metric:mae,max_drop:1,model:b}]"
    assert "has no score in the run" in night(gate, f"against={pinned}", b=1, status=4).out


def test_a_redefined_metric_is_no_drop(night):
    metric = "metrics=[{name:cost,function:off.scaled,needs:numbers,better:lower,times:%d}]"
    night(metric % 1, a=1)
    ended = night(metric % 5, "gates=[{metric:cost,max_drop:0.1}]", "against=previous", a=1)
    assert "worse than 5 in the run" in ended.out
    assert "The definition of cost changed" in ended.out


def test_a_reference_is_never_written_over(night):
    night(DROP, "output=nightly", a=1)
    for more in ([], ["against=nightly"]):
        assert "would be written over" in night(DROP, "output=nightly", *more, a=2, status=2).err


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("gates=[{metric:mae}]", "needs a min, a max or a max_drop"),
        ("gates=[{metric:mae,max:.nan}]", "no number"),
        ("gates=[{metric:neg_mean_squared_error,min:-5}]", "reported as mse"),
        ("gates=[{metric:mae,max:1,model:baselin}]", "Did you mean 'baseline'"),
        ("against=nowhere", "against:"),
    ],
)
def test_a_slip_is_refused_before_any_fit(night, word, message):
    assert message in night(word, a=1, status=2).err
    assert not Path("outputs/t").exists()


def test_a_drop_is_measured_by_the_metrics_code_of_today(night):
    own = "metrics=[{name:own,function:own.error,needs:numbers,better:lower}]"
    gate = "gates=[{metric:own,max_drop:0.25}]"
    Path("own.py").write_text("def error(y, guess): return 100 * abs(y - guess).mean()")
    night(own, gate, a=1)
    Path("own.py").write_text("def error(y, guess): return abs(y - guess).mean()")
    del sys.modules["own"]
    ended = night(own, gate, "against=previous", a=2, status=4)
    assert "is 2, more than 0.25 worse than 1 in" in ended.out
    assert "The definition of own changed" in ended.out


def test_dropping_a_column_of_the_same_table_does_not_skip_the_gate(foldboard):
    words = [*save(table(200)), "models=logistic", "gates=[{metric:roc_auc,max_drop:0.01}]"]
    foldboard(*words)
    assert states(foldboard(*words, "drop=[a]", status=4)) == ["failed"]
    save(table(200).assign(a=0))
    assert states(foldboard(*words, status=4)) == ["failed"]


def test_damaged_predictions_of_the_previous_run_do_not_cost_this_one(night):
    first = night(a=1).folder
    with zipfile.ZipFile(first / "predictions.zip") as archive:
        inside = archive.getinfo("0/1").header_offset + 100
    content = bytearray((first / "predictions.zip").read_bytes())
    content[inside] ^= 1
    (first / "predictions.zip").write_bytes(content)
    assert "damaged" in night(f"against={first}", a=1, status=2).err
    assert "Nothing to compare with" in night("against=previous", a=1).out
    assert info(night("against=previous", a=1).folder)["comparison"]
