"""Reasons to distrust a leaderboard. The codes are stable; docs/report.md lists them."""

from collections.abc import Iterator

import numpy as np

from runner.analysis import drift
from runner.analysis.design import Design
from runner.analysis.leaderboard import Leaderboard
from runner.analysis.scoring import ScoredModel, break_even
from runner.analysis.subgroups import disparities
from runner.analysis.wording import joined, number
from runner.core.errors import counted
from runner.specs import TUNED
from runner.store.record import BoardRecord, Finding

CODES = (
    *("giveaway-column", "duplicate-rows", "groups-cross", "rare-class", "imbalanced-accuracy"),
    *("perfect-score", "no-gain", "many-settings", "default-threshold", "overfit", "reversed-auc"),
    *("not-converged", "weights-ignored", "disparity", *drift.CODES),
)
_MANY_SETTINGS = 5
Found = tuple[str, str, str]


def before_fitting(record: BoardRecord, design: Design, title: str) -> list[Finding]:
    return [Finding(code, title, text, advice) for code, text, advice in _of_data(record, design)]


def of_board(leaderboard: Leaderboard) -> list[Finding]:
    found = (
        *_of_ranking(leaderboard),
        *_of_thresholds(leaderboard),
        *_of_models(leaderboard),
        *_of_subgroups(leaderboard),
    )
    after = [Finding(code, leaderboard.title, text, advice) for code, text, advice in found]
    return [
        *before_fitting(leaderboard.board.record, leaderboard.design, leaderboard.title),
        *after,
    ]


def _is_drawn(record: BoardRecord) -> bool:
    """Whether the folds follow `split.repeats` and `group`."""
    return not record.by_time and record.split_spec["kind"] in ("kfold", "holdout")


def _of_data(record: BoardRecord, design: Design) -> Iterator[Found]:
    target, kind = design.target, record.split_spec["kind"]
    if record.giveaways:
        measure = "balanced accuracy" if target.classes else "R²"
        columns = [f"{name} ({measure} {score:.3f})" for name, score in record.giveaways]
        yield (
            "giveaway-column",
            f"A single column predicts the target almost perfectly: {joined(columns)}.",
            f"If it is known only after the outcome, add 'drop=[{record.giveaways[0][0]}]'.",
        )
    if record.duplicate_share:
        yield (
            "duplicate-rows",
            (
                f"{record.duplicate_share:.0%} of the test rows also stand, cell for "
                "cell, in training."
            ),
            "If they are copies, models that memorise score too well. "
            + (
                "Keep them on one side with group_duplicates=true, or with group=COLUMN if a "
                "column tells them apart."
                if _is_drawn(record) or kind == "leave_one_out"
                else "Remove the copies from the table."
            ),
        )
    if record.crossing_groups:
        yield (
            "groups-cross",
            f"The split is by time, and {record.crossing_groups:.0%} of the test rows belong to a "
            "group that is also in training.",
            "The scores are for the future of known groups. For new groups, remove `time`.",
        )
    if design.lacks_a_class and design.fold_size > 1:
        sizes = np.bincount(target.y, minlength=len(target.classes))
        yield (
            "rare-class",
            f"A test fold lacks a class; the rarest, {target.classes[sizes.argmin()]!r}, has "
            f"{counted(int(sizes.min()), 'row')}.",
            "Metrics that need every class rest on fewer folds, or on counts pooled over them. "
            + {"kfold": "Lower split.folds, merge", "holdout": "Raise split.test_size, merge"}.get(
                kind, "Merge"
            )
            + " rare classes, or gather more rows.",
        )


def _of_ranking(leaderboard: Leaderboard) -> Iterator[Found]:
    target, metric, leader = leaderboard.board.target, leaderboard.metric, leaderboard.leader
    if metric.kind == "accuracy":
        shares = np.bincount(target.y, target.weights) / np.bincount(target.y, target.weights).sum()
        if shares.min() <= 0.5 / len(shares):
            yield (
                "imbalanced-accuracy",
                "Accuracy ranks the models, but always answering "
                f"{target.classes[shares.argmax()]!r} "
                f"scores {shares.max():.3f}, and {target.classes[shares.argmin()]!r} is only "
                f"{shares.min():.1%} of the rows.",
                "Put balanced_accuracy, average_precision or mcc first in `metrics`.",
            )
    if leader is None:
        return
    perfect = [model.label for model in leaderboard.ranked if _is_perfect(leaderboard, model)]
    if perfect:
        yield (
            "perfect-score",
            f"A perfect score, which is rare on real data: {joined(perfect)}.",
            "Look for a column derived from the target, and for rows that repeat across folds.",
        )
    if leaderboard.better_constant and leaderboard.baseline:
        answer, mean = leaderboard.better_constant
        yield (
            "no-gain",
            f"No model beats always answering {answer}, whose {metric.name} is {number(mean)}.",
            "Set `threshold: tune` on the models, so that they aim at this metric."
            if target.classes
            else "Give the models a loss that aims at this metric, such as absolute_error.",
        )
    elif (
        leaderboard.beats_baseline is False
        and len(leaderboard.ranked) > 1
        and not leaderboard.above_baseline
    ):
        board = leaderboard.board.record
        can_repeat = _is_drawn(board) and board.split_spec.get("shuffle", True)
        yield (
            "no-gain",
            f"No model clearly beats the baseline on {metric.name}.",
            "The features may say little about the target, or the rows and folds are too few to "
            f"show it for this many models. Add {'split.repeats' if can_repeat else 'rows'} or "
            "try fewer models before choosing.",
        )
    tried = sum(model.model.record.name == leader.model.record.name for model in leaderboard.models)
    if tried >= _MANY_SETTINGS:
        yield (
            "many-settings",
            f"The leader is the best of {tried} settings of {leader.model.record.name}, picked on "
            "the test folds, so its score is too kind.",
            (
                "For an honest estimate, move the values into `tune`, which chooses inside "
                "each training fold."
            ),
        )


def _of_thresholds(leaderboard: Leaderboard) -> Iterator[Found]:
    if leaderboard.metric.kind != "cost" or break_even(leaderboard.metric) == 0.5:
        return
    models = [
        model.model.record
        for model in leaderboard.ranked
        if model.threshold is None
        and not (model.model.record.baseline or model.model.record.made_elsewhere)
    ]
    if models:
        yield (
            "default-threshold",
            f"Cost ranks the models, but the threshold is left at 0.5 for "
            f"{joined([model.label for model in models], 5)}, as if both errors had one price.",
            f"Add models.{models[0].name.removesuffix(TUNED)}.threshold=tune, and likewise "
            "for the others. For "
            f"calibrated probabilities, threshold={break_even(leaderboard.metric):.3g} is "
            "the cheapest.",
        )


def _of_subgroups(leaderboard: Leaderboard) -> Iterator[Found]:
    target, leader = leaderboard.board.target, leaderboard.leader
    own = [group for group in leaderboard.subgroups if leader and group.model == leader.label]
    for metric, worse, better in disparities(own, target):
        values = [group.scores[metric].estimate.value for group in (worse, better)]
        high, low = (f"{value:.0%}" if target.classes else number(value) for value in values)
        fact = (
            f"is right on {high} of the rows" if target.classes else f"is off by {high} on average"
        )
        if target.positive is not None:
            actual = target.positive if metric == "fnr" else 1 - target.positive
            fact = (
                f"takes {high} of the {target.classes[actual]!r} rows for "
                f"{target.classes[1 - actual]!r}"
            )
        yield (
            "disparity",
            f"Where {worse.column} is {worse.group}, {worse.model} {fact}, against {low} where it "
            f"is {better.group}.",
            "Decide whether that is acceptable before the model is used. Dropping the column need "
            "not end it, as others can stand in for it.",
        )


def _is_perfect(leaderboard: Leaderboard, model: ScoredModel) -> bool:
    metric, target = leaderboard.metric, leaderboard.board.target
    if metric.is_one_sided(target):
        return False
    tolerance = 1e-9 * (1 if target.classes or metric.higher else float(np.std(target.y)))
    return abs(leaderboard.mean(model) - metric.bounds[metric.higher]) <= tolerance


def _of_models(leaderboard: Leaderboard) -> Iterator[Found]:
    overfit, reversed_, stopped, unweighted = [], [], [], []
    unscaled = False
    auc_name = next((metric.name for metric in leaderboard.metrics if metric.kind == "roc_auc"), "")
    for model in leaderboard.models:
        # A forest always fits its training rows; that matters only if it costs on new ones.
        train, test = model.skills or (0, 0)
        if train - test > 0.3 and (
            test < 0.25 * train or (test < 0.6 * train and leaderboard.is_behind(model))
        ):
            overfit.append(model.label)
        auc = model.scores.get(auc_name)
        if auc and auc.mean is not None and auc.mean < 0.4 and (auc.high or auc.mean + 0.2) < 0.5:
            reversed_.append(f"{model.label} ({number(auc.mean)})")
        if folds := max(
            (n for text, n in model.warnings.items() if text.startswith("Convergence")), default=0
        ):
            unscaled |= "standard" not in model.model.record.spec.get("preprocess", ["standard"])
            stopped.append(
                f"{model.label} ({folds} of {counted(len(leaderboard.board.folds), 'fold')})"
            )
        if any(info.unweighted for info in model.infos):
            unweighted.append(model.label)
    for code, models, text, advice in (
        (
            "overfit",
            overfit,
            "Training scores are far above test scores for",
            "Regularise it, limit its depth, or give it more rows.",
        ),
        (
            "reversed-auc",
            reversed_,
            "AUC is well below 0.5, so the ranking is reversed, for",
            "Check the order of its probability columns, and whether the relation turns round "
            "between training and test rows.",
        ),
        (
            "not-converged",
            stopped,
            "The fit did not converge for",
            "Raise max_iter"
            + (", or scale the columns with `preprocess: standard`" if unscaled else "")
            + ".",
        ),
        (
            "weights-ignored",
            unweighted,
            "The scores are weighted, but the fit cannot take weights for",
            "Its place may be lower than it deserves; prefer a model whose fit has sample_weight.",
        ),
    ):
        if models:
            yield code, f"{text} {joined(models, 5)}.", advice
