import numpy as np
import pytest
from data.tables import load, load_file, sample, with_column
from sklearn import model_selection as sk

from runner.core.errors import InputError
from runner.core.target import Target
from runner.data import folds, splitters
from runner.specs import SplitSpec

Y = np.random.default_rng(0).choice(3, 100, p=[0.6, 0.3, 0.1])
CLASSES, NUMBERS = Target(Y, ("a", "b", "c")), Target(Y.astype(float))
GIVEN = SplitSpec("given")


def draw(split, target=CLASSES, times=None, seed=7):
    return splitters.draw(split, seed, target, times, None)


def rows(drawn):
    return [(list(fold.train), list(fold.test)) for fold in drawn]


def checked(loaded, split):
    data = loaded.dataset
    drawn = splitters.draw(split, 7, data.target, data.times, data.given)
    folds.check(drawn, data, split, loaded.lines)
    return drawn


@pytest.mark.parametrize(
    ("keys", "target", "splitter"),
    [
        ({}, CLASSES, sk.StratifiedKFold(5, shuffle=True, random_state=7)),
        ({}, NUMBERS, sk.KFold(5, shuffle=True, random_state=7)),
        ({"stratify": False}, CLASSES, sk.KFold(5, shuffle=True, random_state=7)),
        (
            {"repeats": 3},
            CLASSES,
            sk.RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=7),
        ),
        ({"repeats": 3}, NUMBERS, sk.RepeatedKFold(n_splits=5, n_repeats=3, random_state=7)),
    ],
)
def test_kfold_has_scikit_learns_rows(keys, target, splitter):
    drawn = draw(SplitSpec("kfold", 5, **keys), target)
    assert rows(drawn) == [(list(train), list(test)) for train, test in splitter.split(Y, Y)]
    assert (drawn[-1].repeat, drawn[-1].number) == (keys.get("repeats", 1) - 1, 4)


@pytest.mark.parametrize(("target", "stratify"), [(CLASSES, Y), (NUMBERS, None)])
def test_holdout_has_the_rows_of_train_test_split(target, stratify):
    parts = sk.train_test_split(np.arange(100), test_size=0.33, random_state=7, stratify=stratify)
    assert rows(draw(SplitSpec("holdout"), target)) == [tuple(map(list, parts))]


@pytest.mark.parametrize("kind", ["kfold", "holdout"])
@pytest.mark.parametrize("count", [200, 2500])
def test_groups_stay_together_and_classes_balanced(kind, count):
    groups = np.random.default_rng(0).permutation(np.arange(3 * count) // 3)
    y = (groups % 4 == 0).astype(int)
    drawn = draw(SplitSpec(kind, 5, repeats=2), Target(y, ("a", "b"), groups=groups))
    for fold in drawn:
        assert not set(groups[fold.train]) & set(groups[fold.test])
        assert y[fold.test].mean() == pytest.approx(0.25, abs=0.03)
    assert set(drawn[0].test) != set(drawn[len(drawn) // 2].test)
    if kind == "kfold":
        assert sorted(np.concatenate([fold.test for fold in drawn[:5]])) == list(range(len(y)))


@pytest.mark.parametrize("gap", [0, 3])
def test_time_is_split_as_scikit_learn_splits_sorted_rows(gap):
    times = np.random.default_rng(0).permutation(100)
    drawn = draw(SplitSpec("kfold", 4, gap=gap), NUMBERS, times)
    expected = sk.TimeSeriesSplit(4, gap=gap).split(times)
    assert [(list(times[f.train]), list(times[f.test])) for f in drawn] == [
        (list(train), list(test)) for train, test in expected
    ]


@pytest.mark.parametrize("kind", ["kfold", "holdout"])
def test_equal_times_stay_on_one_side_of_the_gap(kind):
    times = np.random.default_rng(0).permutation(100) // 7
    drawn = draw(SplitSpec(kind, 3, gap=2), CLASSES, times)
    assert {times[fold.test].min() - times[fold.train].max() for fold in drawn} == {3}


@pytest.mark.parametrize(
    ("split", "target", "times", "message"),
    [
        (SplitSpec("kfold", 101), NUMBERS, None, "101 folds need as many rows"),
        (SplitSpec("kfold", 90), CLASSES, None, "stratified folds need a class"),
        (SplitSpec("kfold"), Target(Y, groups=Y), None, "as many groups, and there are 3"),
        (SplitSpec("kfold"), NUMBERS, Y, "3 distinct times are too few"),
        (SplitSpec("holdout", test_size=0.01), CLASSES, None, "stratify=false"),
        (GIVEN, CLASSES, None, "needs a `test_path`"),
    ],
)
def test_a_split_that_cannot_be_drawn_is_refused(split, target, times, message):
    with pytest.raises(InputError, match=message):
        draw(split, target, times)


def test_a_fold_column_gives_the_folds():
    drawn = checked(load(frame=with_column([2, 2, 10, 10, -1]), fold="v"), GIVEN)
    assert [list(fold.test[:3]) for fold in drawn] == [[0, 1, 5], [2, 3, 7]]
    assert all(4 in fold.train for fold in drawn)


def test_a_test_file_is_typed_with_the_training_file(tmp_path):
    frame = sample()
    frame.iloc[30:, ::-1].to_parquet(tmp_path / "test.parquet")
    test_path = str(tmp_path / "test.parquet")
    loaded = load_file(tmp_path, frame[:30].to_csv(index=False), test_path=test_path)
    assert loaded.dataset.digest == load(frame=frame).dataset.digest
    assert rows(checked(loaded, GIVEN)) == [(list(range(30)), list(range(30, 40)))]
    with pytest.raises(InputError, match="only one of the two files has: age"):
        load_file(tmp_path, frame.drop(columns="age").to_csv(index=False), test_path=test_path)


@pytest.mark.parametrize(
    ("key", "message"),
    [("group", "group of its test row 33"), ("time", "test row 33 is not later")],
)
def test_given_folds_that_leak_are_refused(key, message):
    frame = with_column(["train"] * 30 + ["test"] * 10).assign(k=np.arange(40) // 2)
    assert len(checked(load(frame=frame, fold="v", **{key: "k"}), GIVEN)) == 1
    frame.loc[32, "k"] = 14
    with pytest.raises(InputError, match=message):
        checked(load(frame=frame, fold="v", **{key: "k"}), GIVEN)


@pytest.mark.parametrize(
    ("cells", "keys", "message"),
    [
        (["test"], {}, "no row for training"),
        (["train", "test"], {}, "only the class 'a'"),
        (["train"] * 3 + ["test"], {"weight": "w"}, "weight 0"),
    ],
)
def test_a_fold_that_no_model_could_use_is_refused(cells, keys, message):
    frame = with_column(cells).assign(w=[1, 1, 1, 0] * 10)
    with pytest.raises(InputError, match=message):
        checked(load(frame=frame, fold="v", **keys), GIVEN)


@pytest.mark.parametrize(
    ("split", "keys", "text"),
    [
        (SplitSpec("kfold", 5, 2), {}, "5 folds, stratified, repeated 2 times"),
        (SplitSpec("holdout"), {"group": "v"}, "a 33% holdout, stratified, by group"),
        (SplitSpec("kfold", 2, gap=1), {"time": "v"}, "2 folds, forward in time with a gap of 1"),
        (GIVEN, {"fold": "v"}, "10 given folds"),
    ],
)
def test_a_split_is_described(split, keys, text):
    loaded = load(frame=with_column(np.arange(40) // 4), **keys)
    assert folds.describe(split, loaded.dataset, checked(loaded, split)) == text
