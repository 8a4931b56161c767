"""How often do subgroups and weak spots raise an alarm on noise, and do the intervals cover?

    python benchmarks/false_alarms.py [TRIALS]

The models' errors have nothing to do with the columns, so every alarm is false.
"""

import sys
from dataclasses import replace

import numpy as np
from simulations import ranked as leaderboard_of

from runner.analysis.subgroups import disparities, subgroups_of
from runner.analysis.tested import Tested
from runner.analysis.weak_spots import weak_spots
from runner.core.fit import Predicted
from runner.core.fold import Fold
from runner.core.target import Target
from runner.data import bands
from runner.data.table import Column

DESIGNS = ("two classes", "rare class", "skewed errors", "groups", "lasting errors")


def drawn(design, random, rows=600):
    """A target, two equally good models, the columns, the times, and a group's true score."""
    units = np.arange(rows) // 15 if design == "groups" else np.arange(rows)
    numbers = random.normal(size=(4, rows))[:, units]
    noise = random.normal(size=(2, rows))
    if design == "groups":
        noise = (noise[:, units] + random.normal(size=(2, rows))) / 2**0.5
    if design == "lasting errors":
        numbers[0] = np.arange(rows)
        for at in range(1, rows):
            noise[:, at] = 0.9 * noise[:, at - 1] + 0.19**0.5 * noise[:, at]
    columns = [Column(f"x{at}", "number", values) for at, values in enumerate(numbers)]
    levels = random.geometric(0.4, rows).clip(1, 6)[units] - 1
    columns.append(Column("kind", "category", levels, tuple("abcdef")))
    groups = units if design == "groups" else None
    times = np.arange(rows) if design == "lasting errors" else None
    if "class" in design:
        y = (random.random(rows) < (0.06 if design == "rare class" else 0.5)).astype(int)
        answers = [Predicted(y ^ (errors > 1.2816)) for errors in noise]
        return Target(y, ("no", "yes"), 1), answers, columns, times, 0.9
    errors = np.exp(noise) if design == "skewed errors" else noise
    true = np.exp(0.5) if design == "skewed errors" else (2 / np.pi) ** 0.5
    y = random.normal(size=rows)
    return Target(y, groups=groups), [Predicted(y + one) for one in errors], columns, times, true


def simulate(design, trials):
    """The shares of trials with a false alarm, and of intervals that cover."""
    random, found = np.random.default_rng(0), []
    for _ in range(trials):
        target, answers, columns, times, true = drawn(design, random)
        rows = np.arange(len(target.y))
        folds = [Fold(0, at, 0, len(rows), test) for at, test in enumerate(np.split(rows, 5))]
        by_fold = {
            str(at): [one.taken(fold.test) for fold in folds] for at, one in enumerate(answers)
        }
        metric = "accuracy" if target.classes else "mae"
        ranked = leaderboard_of(target, folds, metric, by_fold, times=times)
        board = replace(ranked.board, groupings=[bands.grouping(c) for c in columns[::4]])
        groups = subgroups_of(board, [m for m in ranked.models if m.label == "0"], ranked.metrics)
        ends = [group.scores[metric].estimate for group in groups]
        gap = ranked.ranked[1].scores[metric].gap
        found.append(
            [
                bool(disparities(groups, target)),
                bool(weak_spots(board, [Tested(rows, answers[0], 0)], columns)),
                np.mean([one.low <= true <= one.high for one in ends if one.low is not None]),
                gap.low <= 0 <= gap.high,
            ]
        )
    names = ("disparity", "weak spot", "subgroup covered", "gap covered")
    return dict(zip(names, np.mean(found, axis=0), strict=True))


if __name__ == "__main__":
    for design in DESIGNS:
        shares = simulate(design, int(sys.argv[1]) if sys.argv[1:] else 300)
        print(f"{design}: " + ", ".join(f"{name} {share:.1%}" for name, share in shares.items()))
