"""Leave-one-out, unshuffled folds, and the user's own splitters."""

import numpy as np
import pytest
from sklearn import model_selection as sk
from sklearn.datasets import load_iris
from sklearn.svm import SVC
from support import info, leaderboard, save, table

import runner


def rows_tested(result):
    return [list(fold.row) for _, fold in result.predictions.groupby(["repeat", "fold"])]


def baseline_on(frame, split, **keys):
    return runner.run(data=frame, target="y", models=["baseline"], split=split, **keys)


def test_leave_one_out_gives_the_closed_form_of_least_squares(foldboard):
    frame = table(40, classes=0)
    run = foldboard(*save(frame), "split=leave_one_out", "models=[linear]", "metrics=[mse]")
    x = np.column_stack([np.ones(40), frame[list("abc")]])
    hat = x @ np.linalg.pinv(x)
    expected = np.mean(((frame.y - hat @ frame.y) / (1 - hat.diagonal())) ** 2)
    assert leaderboard(run.folder)["mean"].item() == pytest.approx(expected)
    assert "40 folds of one row each" in run.out and "approximate" in run.out


def test_five_unshuffled_folds_of_iris(project):
    models = {"svm": {"estimator": SVC(kernel="linear"), "preprocess": "none"}}
    split = {"folds": 5, "shuffle": False}
    result = runner.run(data=load_iris(), models=models, metrics="accuracy", split=split)
    assert result.leaderboard["mean"].item() == pytest.approx(0.98)
    assert "not drawn at random" in result.report.read_text("utf-8")


@pytest.mark.parametrize(
    ("split", "oracle", "group"),
    [
        ("leave_one_out", sk.LeaveOneGroupOut(), "g"),
        ({"folds": 3, "shuffle": False}, sk.GroupKFold(3), "g"),
        ({"test_size": 17}, sk.ShuffleSplit(1, test_size=17, random_state=7), None),
        ({"test_size": 17, "shuffle": False}, sk.TimeSeriesSplit(2, test_size=17), None),
        (sk.GroupShuffleSplit(3), sk.GroupShuffleSplit(3, random_state=7), "g"),
        (
            sk.RepeatedKFold(n_splits=3, n_repeats=2),
            sk.RepeatedKFold(n_splits=3, n_repeats=2, random_state=7),
            None,
        ),
        (
            {"_target_": "sklearn.model_selection.TimeSeriesSplit", "test_size": 9, "gap": 2},
            sk.TimeSeriesSplit(test_size=9),
            None,
        ),
    ],
)
def test_the_rows_are_scikit_learns(project, split, oracle, group):
    frame = table(classes=0).assign(g=np.arange(120) % 8)
    found = rows_tested(baseline_on(frame, split, group=group))
    expected = [list(test) for _, test in oracle.split(frame, groups=frame.g if group else None)]
    assert found == (expected[-1:] if len(found) == 1 else expected)


def test_a_splitter_from_the_command_line_trains_on_its_own_rows(foldboard):
    frame = table(classes=0)
    words = ["split._target_=sklearn.model_selection.TimeSeriesSplit", "split.n_splits=3"]
    run = foldboard(*save(frame), *words, "models=[baseline]", "metrics=[mae]")
    splits = sk.TimeSeriesSplit(3).split(frame)
    errors = [np.abs(frame.y[test] - frame.y[train].mean()).mean() for train, test in splits]
    assert leaderboard(run.folder)["mean"].item() == pytest.approx(np.mean(errors))
    foldboard("export", run.folder, "model=baseline")


def test_index_pairs_are_positions_in_the_users_table(project):
    frame = table(classes=0)
    frame.loc[[3, 100], "y"] = np.nan
    result = baseline_on(frame, iter([(range(50), range(98, 103))]))
    assert rows_tested(result) == [[98, 99, 101, 102]]
    assert result.predictions.predicted[0] == pytest.approx(frame.y[:50].mean())


@pytest.mark.parametrize(
    ("split", "keys", "message"),
    [
        ([(range(60), range(59, 80))], {}, "none that it trains on"),
        ([(range(60), [120])], {}, "outside 0 to 119"),
        ([1, 2], {}, "pairs of training and test"),
        (sk.KFold(3), {"group": "g"}, "leaks"),
        (sk.GroupKFold(3), {}, "column in `group`"),
        ("leave_one_out", {"time": "g"}, "train on the future"),
        ({"shuffle": False, "repeats": 2}, {}, "every repeat would be the same"),
    ],
)
def test_unsound_folds_are_refused(project, split, keys, message):
    with pytest.raises(runner.InputError, match=message):
        baseline_on(table().assign(g=np.arange(120) % 8), split, **keys)


def test_folds_that_overlap_by_design_are_not_tested(project):
    pairs = [(range(start), range(start, 120)) for start in (40, 50, 60, 70)]
    result = runner.run(data=table(), target="y", models=["baseline", "logistic"], split=pairs)
    assert "not tested, as the folds test the same rows more than once" in result.verdict.text[0]
    assert result.leaderboard.p_vs_best.isna().all()


@pytest.mark.parametrize(
    ("words", "advice"),
    [([], "split.repeats"), (["time=t"], "rows"), (["split.shuffle=false"], "rows")],
)
def test_advice_fits_the_split(foldboard, words, advice):
    frame = table(signal=0).assign(t=range(120))
    run = foldboard(*save(frame), "models=[baseline,knn]", "split.folds=4", *words)
    [found] = [finding for finding in info(run.folder)["findings"] if finding["code"] == "no-gain"]
    assert f"Add {advice} or" in found["advice"]
