import numpy as np
import pandas as pd
import pytest
from data.tables import load
from sklearn.datasets import load_iris

from runner.data import screening, splitters
from runner.specs import SplitSpec


def noise(rows=200):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
    return frame.assign(y=random.integers(0, 2, rows))


def duplicates(frame, **keys):
    dataset = load(frame=frame, **keys).dataset
    drawn = splitters.draw(SplitSpec("kfold", 5), 7, dataset.target, None, None)
    return screening.duplicate_share(dataset, drawn)


def giveaways(**keys):
    return [name for name, _ in screening.giveaways(load(**keys).dataset)]


def test_repeated_rows_are_measured_and_can_be_kept_together():
    thrice = pd.concat([noise()] * 3)
    assert duplicates(thrice) == pytest.approx(0.96, abs=0.03)
    assert duplicates(thrice, group_duplicates=True) == 0
    assert duplicates(noise()) == 0


def test_rows_that_repeat_by_chance_are_no_finding():
    assert duplicates(noise() > 0) == 0


def test_rows_differ_in_hash_when_they_differ_at_all():
    grid = np.indices((21, 21, 21)).reshape(3, -1) - 10
    assert len(set(screening.row_hashes(list(grid)))) == 21**3


def test_columns_that_give_a_class_away_are_found():
    frame = noise()
    frame = frame.assign(
        word=frame.y.map({0: "p", 1: "q"}),
        amount=frame.y * 20 + frame.a,
        blank=frame.b.where(frame.y == 1),
        many=[f"v{n // 2}" for n in range(200)],
    )
    assert giveaways(frame=frame) == ["word", "amount", "blank"]


def test_a_column_that_gives_an_amount_away_is_found():
    frame = noise(1000)
    assert giveaways(frame=frame.assign(y=3 * frame.b + 1)) == ["b"]


def test_a_merely_good_feature_is_no_finding():
    assert giveaways(loader=load_iris, target=None) == []
