"""What a report says of its own metrics and tests."""

from collections.abc import Iterator, Sequence

from runner.analysis.design import MIN_FOLDS
from runner.analysis.leaderboard import Leaderboard
from runner.analysis.pairs import MOST_FOR_HOLM
from runner.analysis.summary import Analysis
from runner.report.view import (
    Cell,
    Heading,
    Table,
)


def meanings(leaderboards: Sequence[Leaderboard]) -> Table:
    metrics = {
        metric.name: metric for leaderboard in leaderboards for metric in leaderboard.metrics
    }
    rows = [
        [Cell(m.name), Cell("higher" if m.higher else "lower"), Cell(m.meaning)]
        for m in metrics.values()
    ]
    return Table(
        "Metrics",
        [Heading(text, False, wraps=text == "meaning") for text in ("metric", "better", "meaning")],
        rows,
        sortable=False,
    )


def paragraphs(analysis: Analysis) -> Iterator[str]:
    if analysis.leaderboards:
        yield from _within_a_dataset(analysis.leaderboards)
    if analysis.overalls:
        yield (
            "Across datasets, models are ranked on each dataset and raw scores are never averaged. "
            "A model that failed takes the last place there. "
            + (
                "The control differs from a model if their Wilcoxon signed-rank test, adjusted by "
                "Holm's method over the control's pairs, gives p < 0.05."
                if any(overall.control is not None for overall in analysis.overalls)
                else "Two differ if both Friedman's test and their Wilcoxon signed-rank test, "
                "adjusted by Holm's method, give p < 0.05."
            )
        )


def _within_a_dataset(leaderboards: Sequence[Leaderboard]) -> Iterator[str]:
    yield (
        "Every model is scored on the same folds, with preprocessing and tuning fitted on each "
        "fold's training rows alone. A score is the mean over folds, unless it is marked as pooled."
    )
    if any(leaderboard.design.method == "folds" for leaderboard in leaderboards):
        yield (
            "Over folds, intervals and p-values come from the corrected resampled t-test (Nadeau "
            "and Bengio, 2003), which allows for the overlap of the training rows. It needs "
            f"{MIN_FOLDS} folds or more. A variance is never taken to be less than the test rows "
            "themselves imply."
        )
    if any(leaderboard.design.method == "resampling" for leaderboard in leaderboards):
        yield (
            "On a single holdout they come from a paired bootstrap of the test rows, or of their "
            "groups; on a very large one, from the spread over disjoint parts of it; and on one "
            "split by time, from leaving out one stretch of time after another. This covers the "
            "luck of the test rows, but not that of the training rows."
        )
    yield (
        "Where a score rests on few rows, its interval reaches further on the worse side, as "
        "Wilson's does for a share."
    )
    yield (
        "P-values are two-sided, and adjusted by Holm's method over all pairs of models, because "
        "the leader was picked from the same scores. The baseline is fixed beforehand, so its "
        "p-value is adjusted only over the pairs that include it. “Worse” means p < 0.05. “Not "
        "told apart” does not mean equal: the data may be too few to show a difference."
    )
    if any(leaderboard.control for leaderboard in leaderboards):
        yield (
            "The control was named beforehand, so each change from it, and its interval, is "
            "adjusted over the control's pairs alone."
        )
    if any(len(leaderboard.ranked) > MOST_FOR_HOLM for leaderboard in leaderboards):
        yield f"With over {MOST_FOR_HOLM} models, Bonferroni's bound on all pairs replaces Holm's."
    if any(leaderboard.board.record.by_time for leaderboard in leaderboards):
        yield "Folds in time are not interchangeable, so their intervals and tests are approximate."
    if any(len(leaderboard.board.target.classes) > 2 for leaderboard in leaderboards):
        yield (
            "With more than two classes, precision, recall and f1 are macro averages, and roc_auc "
            "and average_precision are macro averages of each class against the rest."
        )
