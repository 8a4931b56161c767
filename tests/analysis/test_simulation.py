"""Few false winners, real gaps found, and intervals that cover. The designs, and the long runs of
them, are in benchmarks/simulations.py."""

import numpy as np
import pytest
from scipy import stats
from simulations import (
    DESIGNS,
    HOLDOUT,
    TEN_FOLDS,
    Design,
    numbers,
    ranked,
    series,
    simulate,
    trial,
)
from sklearn.metrics import f1_score

from runner.analysis import findings
from runner.core.fit import Predicted
from runner.core.fold import Fold
from runner.core.target import Target

TRIALS = 150
# 5%, and 2.5 standard errors of that many trials.
MOST_CALLED_DIFFERENT = 0.095


@pytest.mark.parametrize(
    ("name", "least_found"),
    [
        ("10 × 5 folds, 2 models", 0.9),
        ("10 folds, 6 models", 0.9),
        ("holdout, 15 models", 0.9),
        ("3 folds, 150 rows, accuracy", 0.2),
        ("holdout, 20 positives, f1", 0.3),
        ("holdout, 20 positives, roc_auc", 0.2),
        ("holdout, 40 unequal groups, rmse", 0.5),
        ("holdout, lognormal errors (σ = 1.5), mae", 0.05),
        ("holdout by time, 60 days × 30 shops", 0.8),
        ("holdout by time, 300 steps, autocorrelation 0.9", 0.1),
        ("60 folds of one row, rmse", 0.9),
    ],
)
def test_verdicts_and_intervals_hold(name, least_found):
    shares = simulate(DESIGNS[name], TRIALS)
    assert shares.different <= MOST_CALLED_DIFFERENT
    assert shares.found >= least_found
    assert shares.given >= 0.7 and shares.covered >= 0.88


@pytest.mark.parametrize("split", ["holdout", "10 folds"])
def test_errors_with_a_heavy_tail_get_no_interval_and_a_reason(split):
    random, design = np.random.default_rng(0), DESIGNS[f"{split}, lognormal errors (σ = 1.5), rmse"]
    scores = [trial(design, random)[0].leader.scores["rmse"] for _ in range(40)]
    withheld = [score for score in scores if score.low is None]
    assert len(withheld) >= 36 and all("very large errors" in score.withheld for score in withheld)


def test_errors_that_outlast_the_test_period_are_not_tested():
    random, design = np.random.default_rng(0), Design(series(300, 0.995), HOLDOUT, "rmse")
    boards = [trial(design, random)[0] for _ in range(40)]
    untested = [board for board in boards if board.is_behind(board.ranked[1]) is None]
    assert len(untested) >= 30
    assert all(any("too short" in m.scores["rmse"].untested for m in b.ranked) for b in untested)


def test_disjoint_parts_of_a_large_holdout_give_the_textbook_standard_error():
    board, _ = trial(Design(numbers(70_000), HOLDOUT, "mse"), np.random.default_rng(0))
    assert board.design.resampler.disjoint_parts == 100
    (fit,), (fold,) = board.leader.model.fits(), board.board.folds
    losses = (board.board.target.y[fold.test] - fit.test.values) ** 2
    error = board.leader.scores["mse"].spread.variance ** 0.5
    assert error == pytest.approx(losses.std() / len(losses) ** 0.5, rel=0.2)


@pytest.mark.parametrize("rows", [300, 30_000])
def test_the_least_variance_is_the_textbook_one_of_the_rows(rows):
    random, ratios = np.random.default_rng(0), []
    for _ in range(20):
        board, _ = trial(Design(numbers(rows), TEN_FOLDS, "mse"), random)
        pairs = zip(board.board.folds, board.leader.model.fits(), strict=True)
        losses = np.concatenate(
            [(board.board.target.y[f.test] - fit.test.values) ** 2 for f, fit in pairs]
        )
        ratios.append(board.leader.scores["mse"].spread.row_variance / (losses.var() / rows))
    assert np.mean(ratios) == pytest.approx(1, abs=0.15)


def blocks(count, size):
    return [Fold(0, at, 0, count * size, np.arange(size) + at * size) for at in range(count)]


@pytest.mark.parametrize("wrong", [1, 2, 5])
def test_equal_gaps_on_every_fold_are_no_clearer_than_their_rows(wrong):
    y, folds = np.arange(150) % 2, blocks(3, 50)
    slips = np.where(np.arange(150) % 50 < wrong, 1 - y, y)
    answers = {
        name: [Predicted(values[f.test]) for f in folds]
        for name, values in [("a", y), ("b", slips)]
    }
    board = ranked(Target(y, ("no", "yes"), 1), folds, "accuracy", answers)
    mcnemar = stats.binomtest(0, 3 * wrong).pvalue
    assert board.ranked[1].scores["accuracy"].p >= min(mcnemar, 0.2)


@pytest.mark.parametrize("found", [7, 6])
def test_recall_on_seven_positives_has_at_least_wilsons_interval(found):
    y = (np.arange(600) % 300 < 7).astype(int)
    answers = {"a": [Predicted((np.arange(300) < found).astype(int))]}
    score = ranked(
        Target(y, ("no", "yes"), 1), blocks(2, 300)[:1], "recall", answers
    ).leader.scores["recall"]
    wilson = stats.binomtest(found, 7).proportion_ci(method="wilson")
    assert wilson.low - 0.15 < score.low <= wilson.low + 1e-6 and score.high >= wilson.high


def guessing(random, sizes):
    """A holdout with classes of these sizes, scored by pure noise and by a constant."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    target = Target(np.r_[y, y], tuple("abc"[: len(sizes)]), 1 if len(sizes) == 2 else None)
    noise = random.dirichlet(np.ones(len(sizes)), len(y))
    stated = {"noise": noise, "constant": np.full_like(noise, 1 / len(sizes))}
    answers = {name: [Predicted(shares.argmax(axis=1), shares)] for name, shares in stated.items()}
    return ranked(target, blocks(2, len(y))[:1], "roc_auc", answers, baseline="constant")


@pytest.mark.parametrize("sizes", [(60, 1), (60, 3), (60, 5), (60, 8), (30, 30, 2), (30, 30, 5)])
def test_a_rare_class_in_a_holdout_makes_no_false_winner(sizes):
    random = np.random.default_rng(0)
    boards = [guessing(random, sizes) for _ in range(120)]
    results = [board.is_behind(board.ranked[1]) for board in boards]
    assert results.count(True) / 120 <= 0.09  # 5%, and two standard errors.
    assert (None in results) == (min(sizes) < 5)


def test_a_model_that_beats_the_baseline_counts_though_the_leader_does_not():
    y = np.arange(10.0) * 100
    errors = {"baseline": [10] * 10, "steady": [9] * 10, "erratic": [0, 0, 0, 0, 40] * 2}
    answers = {
        name: [Predicted(np.array([value])) for value in y + own] for name, own in errors.items()
    }
    board = ranked(Target(y), blocks(10, 1), "mae", answers, baseline="baseline")
    assert board.leader.label == "erratic" and not board.beats_baseline
    assert board.above_baseline == ["steady"]
    assert "no-gain" not in [code for code, *_ in findings._of_ranking(board)]


def test_a_model_that_is_worse_than_flagging_every_row_does_not_beat_the_baseline():
    random, folds = np.random.default_rng(0), blocks(10, 100)
    y, guesses = (random.random((2, 1000)) < 0.4).astype(int)
    answers = {
        name: [Predicted(values[f.test]) for f in folds]
        for name, values in [("baseline", 0 * y), ("guess", guesses)]
    }
    board = ranked(Target(y, ("no", "yes"), 1), folds, "f1", answers, baseline="baseline")
    assert board.is_behind(board.baseline) and board.beats_baseline is False
    everyone = np.mean([f1_score(y[fold.test], np.ones(100)) for fold in folds])
    assert board.better_constant == ("'yes'", pytest.approx(everyone))
    assert "no-gain" in [code for code, *_ in findings._of_ranking(board)]


def test_a_huge_table_is_adjusted_by_bonferronis_bound():
    board, _ = trial(Design(numbers(2000), TEN_FOLDS, "mse", 501), np.random.default_rng(0), 0.9)
    last = board.ranked[-1].scores["mse"]
    gaps = last.values - board.leader.scores["mse"].values
    raw = 2 * stats.t.sf(gaps.mean() / ((1 / 10 + 1 / 9) * gaps.var(ddof=1)) ** 0.5, 9)
    assert last.p == pytest.approx(raw * 501 * 250) and last.p < 1
