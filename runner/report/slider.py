"""The counts behind the threshold slider."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from runner.analysis.diagnostics import Diagnostics
from runner.analysis.leaderboard import Leaderboard
from runner.core.errors import counted


def slider(leaderboard: Leaderboard, leaders: Sequence[Diagnostics]) -> dict[str, Any] | None:
    target, models = leaderboard.board.target, []
    for leader in leaders:
        if found := leader.by_threshold():
            cuts, tp, fp = found
            start = int(np.searchsorted(cuts, leader.threshold))
            models.append(
                {
                    "label": leader.scored.label,
                    "start": start,
                    "cuts": [float(f"{cut:.10g}") for cut in cuts],
                    "tp": tp.round(2).tolist(),
                    "fp": fp.round(2).tolist(),
                }
            )
    if not models or target.positive is None:
        return None
    totals = leaders[0].confusion.sum(axis=1)
    rows = len(leaderboard.design.clusters.rows)
    offered = sum(not model.model.record.baseline for model in leaderboard.ranked)
    prices = next(
        (m.options for m in leaderboard.metrics if m.options.keys() == {"fp", "fn"}),
        {"fp": 1, "fn": 1},
    )
    return {
        "classes": target.classes,
        "positive": target.positive,
        "negatives": round(float(totals[1 - target.positive]), 2),
        "positives": round(float(totals[target.positive]), 2),
        "prices": prices,
        "about": f"The counts are of {counted(rows, 'held-out row')}"
        + (", by their weights" if target.weights is not None else "")
        + ", pooled over folds."
        + (
            f" It offers the best {len(models)} of {offered} models."
            if len(models) < offered
            else ""
        ),
        "models": models,
    }
