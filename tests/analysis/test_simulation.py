"""How often equally good models are called different, and a real difference is found.

Model m is least squares on the m-th of several equally noisy copies of one signal, so the models
are exactly equal in expectation, and are really fitted on each fold's training rows. One of them
is marked as the baseline, whose p-value is adjusted apart.
"""

import numpy as np
import pytest
from scipy import stats
from sklearn.model_selection import RepeatedKFold, ShuffleSplit

from runner.analysis import findings
from runner.analysis.leaderboard import leaderboards
from runner.core.fit import Fit, FitInfo, Predicted
from runner.core.fold import Fold
from runner.core.target import Target
from runner.specs import MetricSpec
from runner.store.record import Board, ModelRecord

INFO = FitInfo(0, 0, 1)


class Simulated:
    def __init__(self, label, fits, baseline=False):
        self.record = ModelRecord(label, label, {}, {}, [], baseline=baseline)
        self.fits = lambda: fits


def ranked(target, folds, metric, entries):
    record = type("Record", (), {"dataset": "d"})
    board = Board(record, target, folds, target.y, target.y, [MetricSpec(metric)], entries, False)
    return leaderboards([board])[0]


def trial(random, models, splitter, rows=200, advantage=0.0, copies=1):
    noise = np.r_[1 - advantage, np.ones(models - 1)]
    signal = random.normal(size=rows)
    x = (signal[:, None] + noise * random.normal(size=(rows, models))).repeat(copies, axis=0)
    y = (signal + random.normal(size=rows) / 2).repeat(copies)
    groups = np.arange(rows).repeat(copies)
    folds, fits = [], []
    for at, (_, tested) in enumerate(splitter.split(signal)):
        fold = Fold(0, at, 0, len(y), np.flatnonzero(np.isin(groups, tested)))
        slopes = y[fold.train] @ x[fold.train] / (x[fold.train] ** 2).sum(axis=0)
        folds.append(fold)
        fits.append([Fit(INFO, Predicted(each)) for each in (x[fold.test] * slopes).T])
    target = Target(y, groups=groups if copies > 1 else None)
    entries = [
        Simulated(str(at), each, baseline=at == 1)
        for at, each in enumerate(zip(*fits, strict=True))
    ]
    return ranked(target, folds, "mse", entries)


def share_called_different(trials, *arguments, **options):
    random = np.random.default_rng(0)
    boards = (trial(random, *arguments, **options) for _ in range(trials))
    return np.mean([any(board.is_behind(model) for model in board.ranked) for board in boards])


SPLITS = {
    "10 × 5 folds": RepeatedKFold(n_splits=5, n_repeats=10, random_state=0),
    "10 folds": RepeatedKFold(n_splits=10, n_repeats=1, random_state=0),
    "holdout": ShuffleSplit(1, test_size=0.33, random_state=0),
}


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("models", [2, 6, 15])
def test_equal_models_are_seldom_called_different(models, split):
    share = share_called_different(300, models, SPLITS[split])
    print(f"{models} models, {split}: {share:.1%}")
    assert share <= 0.075  # 5%, and two standard errors of 300 trials.


def test_the_bootstrap_draws_whole_groups():
    assert share_called_different(200, 2, SPLITS["holdout"], copies=8) <= 0.08


def test_disjoint_parts_of_a_large_holdout_give_the_textbook_standard_error():
    board = trial(np.random.default_rng(0), 2, SPLITS["holdout"], rows=70_000)
    assert board.design.parts == 100
    (fit,), (fold,) = board.leader.model.fits(), board.board.folds
    losses = (board.board.target.y[fold.test] - fit.test.values) ** 2
    error = board.leader.scores["mse"].spread.variance ** 0.5
    assert error == pytest.approx(losses.std() / len(losses) ** 0.5, rel=0.2)


@pytest.mark.parametrize("split", SPLITS)
def test_a_real_difference_is_found(split):
    random = np.random.default_rng(1)
    boards = [trial(random, 6, SPLITS[split], rows=600, advantage=0.6) for _ in range(50)]
    found = [b.leader.label == "0" and all(map(b.is_behind, b.ranked[1:])) for b in boards]
    print(f"{split}: {np.mean(found):.0%}")
    assert np.mean(found) >= 0.8


def guessing(random, sizes):
    """A holdout with classes of these sizes, scored by pure noise and by a constant."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    target = Target(np.r_[y, y], tuple("abc"[: len(sizes)]), 1 if len(sizes) == 2 else None)
    noise = random.dirichlet(np.ones(len(sizes)), len(y))
    entries = [
        Simulated(str(at), [Fit(INFO, Predicted(each.argmax(axis=1), each))], baseline=at == 1)
        for at, each in enumerate([noise, np.full_like(noise, 1 / len(sizes))])
    ]
    return ranked(target, [Fold(0, 0, 0, 2 * len(y), np.arange(len(y)))], "roc_auc", entries)


@pytest.mark.parametrize("sizes", [(60, 1), (60, 3), (60, 5), (60, 8), (30, 30, 2), (30, 30, 5)])
def test_a_rare_class_in_a_holdout_makes_no_false_winner(sizes):
    random = np.random.default_rng(0)
    boards = [guessing(random, sizes) for _ in range(120)]
    results = [board.is_behind(board.ranked[1]) for board in boards]
    assert results.count(True) / 120 <= 0.09  # 5%, and two standard errors.
    assert (None in results) == (min(sizes) < 5)


def test_a_model_that_beats_the_baseline_counts_though_the_leader_does_not():
    y = np.zeros(10)
    folds = [Fold(0, at, 0, 10, np.array([at])) for at in range(10)]
    errors = {"baseline": [10] * 10, "steady": [9] * 10, "erratic": [0, 0, 0, 0, 40] * 2}
    entries = [
        Simulated(name, [Fit(INFO, Predicted(np.array([e]))) for e in each], name == "baseline")
        for name, each in errors.items()
    ]
    board = ranked(Target(y), folds, "mae", entries)
    assert board.leader.label == "erratic" and not board.beats_baseline
    assert board.above_baseline == ["steady"]
    assert "no-gain" not in [code for code, *_ in findings._of_ranking(board)]


def test_a_huge_table_is_adjusted_by_bonferronis_bound():
    board = trial(np.random.default_rng(0), 501, SPLITS["10 folds"], rows=2000, advantage=0.9)
    last = board.ranked[-1].scores["mse"]
    gaps = last.values - board.leader.scores["mse"].values
    raw = 2 * stats.t.sf(gaps.mean() / ((1 / 10 + 1 / 9) * gaps.var(ddof=1)) ** 0.5, 9)
    assert last.p == pytest.approx(raw * 501 * 250) and last.p < 0.05
