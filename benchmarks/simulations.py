"""How often equal models are called different, a real gap is found, and an interval covers.

Usage: python benchmarks/simulations.py [--trials N] [--seed N] [WORDS OF A DESIGN ...]

Model m sees the m-th of several equally noisy copies of one signal, and is really fitted on each
fold's training rows. So the models are equal in expectation, unless the first is given a cleaner
copy. A model's true score is what its fits score on many new rows from the same source.
"""

import argparse
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from scipy.special import expit

from runner.analysis.leaderboard import leaderboards
from runner.core.fit import Fit, FitInfo, Predicted
from runner.core.target import Target
from runner.data import splitters
from runner.metrics import registry
from runner.metrics.sample import Sample
from runner.specs import MetricSpec, SplitSpec
from runner.store.record import Board, ModelRecord

NEW_ROWS = 60_000


@dataclass
class Rows:
    signal: np.ndarray
    noise: np.ndarray
    y: np.ndarray
    groups: np.ndarray = None
    times: np.ndarray = None


def numbers(rows, errors=lambda random, size: random.normal(size=size) / 2):
    def draw(random, models, times=1):
        signal = random.normal(size=rows * times)
        y = signal + errors(random, len(signal))
        return Rows(signal, random.normal(size=(len(y), models)), y)

    return draw


def lognormal(sigma):
    return lambda random, size: random.lognormal(0, sigma, size)


def classes(rows, positives, apart=2.5):
    def draw(random, models, times=1):
        y = random.permutation(rows * times) < positives * times
        return Rows(apart * y, random.normal(size=(len(y), models)), y.astype(np.int16))

    return draw


def unequal_groups(count, two_classes=False):
    """Lognormal sizes. Half of the variance of every column is shared within a group."""

    def draw(random, models, times=1):
        sizes = np.ceil(random.lognormal(2.5, 1.1, count * times)).astype(int)
        groups = np.repeat(np.arange(len(sizes)), sizes)
        shared = random.normal(size=(len(sizes), models + 2))[groups]
        x = (shared + random.normal(size=shared.shape)) / 2**0.5
        y = x[:, 0] + x[:, 1] / 2
        return Rows(x[:, 0], x[:, 2:], (y > 0).astype(np.int16) if two_classes else y, groups)

    return draw


def panel(days, shops):
    def draw(random, models, times=1):
        day = np.repeat(np.arange(days * times), shops)
        shared = random.normal(size=(days * times, models + 2))[day]
        x = (shared + random.normal(size=shared.shape)) / 2**0.5
        return Rows(x[:, 0], x[:, 2:], x[:, 0] + x[:, 1] / 2, times=day)

    return draw


def series(rows, autocorrelation):
    def draw(random, models, times=1):
        shocks = random.normal(size=(rows * times + 200, models + 2))
        x = lfilter([(1 - autocorrelation**2) ** 0.5], [1, -autocorrelation], shocks, axis=0)[200:]
        return Rows(x[:, 0], x[:, 2:], x[:, 0] + x[:, 1] / 2, times=np.arange(len(x)))

    return draw


@dataclass
class Design:
    draw: Callable
    split: SplitSpec
    metric: str
    models: int = 2


HOLDOUT, TEN_FOLDS, THREE_FOLDS = SplitSpec("holdout"), SplitSpec("kfold"), SplitSpec("kfold", 3)
DESIGNS = {
    **{
        f"{name}, {models} models": Design(numbers(600), split, "mse", models)
        for name, split in [
            ("10 × 5 folds", SplitSpec("kfold", 5, 10)),
            ("10 folds", TEN_FOLDS),
            ("holdout", HOLDOUT),
        ]
        for models in (2, 6, 15)
    },
    "3 folds, 150 rows, accuracy": Design(classes(150, 75, 1.5), THREE_FOLDS, "accuracy"),
    **{
        f"{name}, 20 positives, {metric}": Design(
            classes(1000, 20, 1.0 if metric == "roc_auc" else 2.5), split, metric
        )
        for name, split in [("holdout", HOLDOUT), ("10 folds", TEN_FOLDS)]
        for metric in (
            "recall",
            "precision",
            "f1",
            "mcc",
            "roc_auc",
            "average_precision",
            "log_loss",
        )
    },
    **{
        f"{name}, 40 unequal groups, {metric}": Design(
            unequal_groups(40, metric != "rmse"), split, metric
        )
        for name, split in [("holdout", HOLDOUT), ("10 folds", TEN_FOLDS)]
        for metric in ("rmse", "accuracy", "roc_auc")
    },
    **{
        f"{name}, lognormal errors (σ = {sigma}), {metric}": Design(
            numbers(1000, lognormal(sigma)), split, metric
        )
        for name, split in [("holdout", HOLDOUT), ("10 folds", TEN_FOLDS)]
        for sigma, metric in [(0.75, "rmse"), (1, "rmse"), (1.5, "rmse"), (1.5, "mae")]
    },
    **{
        f"{name} by time, {source}": Design(draw, split, "rmse")
        for name, split in [("holdout", HOLDOUT), ("10 folds", TEN_FOLDS)]
        for source, draw in [
            ("60 days × 30 shops", panel(60, 30)),
            ("300 steps, autocorrelation 0.9", series(300, 0.9)),
            ("2,000 steps, autocorrelation 0.9", series(2000, 0.9)),
        ]
    },
    "60 folds of one row, rmse": Design(numbers(60), SplitSpec("kfold", 60), "rmse"),
}


def fitted(x, y, two_classes):
    """Least squares or, for classes, linear discriminant analysis, on one column."""
    if not two_classes:
        slope = np.cov(x, y)[0, 1] / x.var(ddof=1)
        return lambda new: Predicted(y.mean() + slope * (new - x.mean()))
    low, high = x[y == 0].mean(), x[y == 1].mean()
    slope, prior = (
        (high - low) / np.var(x - np.where(y, high, low)),
        np.log(y.mean() / (1 - y.mean())),
    )

    def predict(new):
        chance = expit(prior + slope * (new - (low + high) / 2))
        return Predicted((chance > 0.5).astype(np.int16), np.column_stack([1 - chance, chance]))

    return predict


def ranked(target, folds, metric, predictions, times=None, baseline=None):
    """The leaderboard of models that are given as their predictions on each fold, by name."""
    models = [
        SimpleNamespace(
            record=ModelRecord(name, name, {}, {}, [], baseline=name == baseline),
            fits=lambda folds=by_fold: [Fit(FitInfo(0, 0, 1), {"test": fold}) for fold in folds],
        )
        for name, by_fold in predictions.items()
    ]
    record, metrics = SimpleNamespace(dataset="d", untestable="", spec={}), [MetricSpec(metric)]
    board = Board(record, target, folds, target.y, target.y, metrics, models, False, times)
    return leaderboards([board])[0]


def target_of(rows):
    two_classes = rows.y.dtype.kind == "i"
    return Target(rows.y, *((("no", "yes"), 1) if two_classes else ()), groups=rows.groups)


def trial(design, random, advantage=0.0):
    """A leaderboard, and the first model's fit on each fold."""
    rows = design.draw(random, design.models)
    x = rows.signal[:, None] + rows.noise * np.r_[1 - advantage, np.ones(design.models - 1)]
    target = target_of(rows)
    folds = splitters.draw(design.split, int(random.integers(1000)), target, rows.times, None)
    fits = [
        [fitted(column[fold.train], rows.y[fold.train], bool(target.classes)) for fold in folds]
        for column in x.T
    ]
    predictions = {
        str(model): [fit(x[fold.test, model]) for fit, fold in zip(fits[model], folds, strict=True)]
        for model in range(design.models)
    }
    return ranked(target, folds, design.metric, predictions, rows.times, baseline="1"), fits[0]


def true_score(design, fits, new):
    metric, x = registry.resolve(MetricSpec(design.metric)), new.signal + new.noise[:, 0]
    samples = (
        Sample.of(target_of(new), [np.arange(len(x))], [fit(x)], [1])
        for fit in fits[:: 1 + len(fits) // 4]
    )
    return np.mean([metric.score(sample)[0] for sample in samples])


def simulate(design, trials, seed=0):
    """Shares of the trials. `covered` is among those that gave an interval."""
    random = np.random.default_rng(seed)
    new = design.draw(random, 1, NEW_ROWS // len(design.draw(random, 1).y))
    different, tested, covered = [], [], []
    for _ in range(trials):
        board, fits = trial(design, random)
        different.append(any(map(board.is_behind, board.ranked)))
        tested.append(board.is_behind(board.ranked[-1]) is not None)
        score = next(model for model in board.models if model.label == "0").scores[design.metric]
        if score.low is not None:
            covered.append(score.low <= true_score(design, fits, new) <= score.high)
    gaps = [trial(design, random, advantage=0.8)[0] for _ in range(max(10, trials // 6))]
    found = [
        board.leader.label == "0" and all(map(board.is_behind, board.ranked[1:])) for board in gaps
    ]
    return SimpleNamespace(
        different=np.mean(different),
        tested=np.mean(tested),
        found=np.mean(found),
        given=len(covered) / trials,
        covered=np.mean(covered) if covered else np.nan,
    )


NOISE_SPLITS = {
    "10 folds": TEN_FOLDS,
    "5 × 3 folds": SplitSpec("kfold", 5, 3),
    "3 folds": THREE_FOLDS,
    "holdout": HOLDOUT,
}


def corrected_on_noise(split, trials, seed=0, rows=200):
    """The leader's mean AUC and its corrected one, among 100 settings of kNN on pure noise."""
    random, found = np.random.default_rng(seed), []
    for _ in range(trials):
        x, y = random.normal(size=(rows, 5)), (np.arange(rows) % 2).astype(np.int16)
        target, predictions = Target(y, ("no", "yes"), 1), {}
        folds = splitters.draw(NOISE_SPLITS[split], int(random.integers(1000)), target, None, None)
        for columns, fold in itertools.product(range(1, 6), folds):
            nearest = cdist(x[fold.test, :columns], x[fold.train, :columns]).argsort(axis=1)
            for size in range(1, 41, 2):
                share = y[fold.train][nearest[:, :size]].mean(axis=1)
                predictions.setdefault(f"{columns} {size}", []).append(
                    Predicted.likeliest(np.c_[1 - share, share])
                )
        board = ranked(target, folds, "roc_auc", predictions)
        found.append((board.mean(board.leader), board.corrected))
    return np.mean(found, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(
        "| Design | Tested | Equal models called different | Real gap found | Interval "
        "given | Interval covers |"
    )
    print("|---" * 6 + "|")
    for name, design in DESIGNS.items():
        if all(word in name for word in options.words):
            shares = simulate(design, options.trials, options.seed)
            covered = f"{shares.covered:.0%}" if shares.given >= 0.05 else "–"
            cells = (
                f"{shares.tested:.0%} | {shares.different:.1%} | {shares.found:.0%} | "
                f"{shares.given:.0%}"
            )
            print(f"| {name} | {cells} | {covered} |", flush=True)
    for name in NOISE_SPLITS if options.words in ([], ["noise"]) else ():
        leader, corrected = corrected_on_noise(name, options.trials // 3, options.seed)
        print(f"The best of 100 on noise, {name}: AUC {leader:.3f}, corrected {corrected:.3f}")
