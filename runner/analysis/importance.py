"""Permutation importance: by how much a score worsens when one column is shuffled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from runner.analysis import inference
from runner.analysis.design import Design
from runner.analysis.inference import Spread
from runner.analysis.pooling import by_repeat
from runner.analysis.resampling import Resampler
from runner.analysis.scoring import plain_scores
from runner.analysis.tested import Tested
from runner.core.shuffling import Shuffling
from runner.data.table import Column
from runner.metrics.metric import Metric
from runner.store.explanation import Estimate
from runner.store.record import Board

STRONG_CORRELATION = 0.8
_ROWS_FOR_CORRELATION = 5000


def importance(
    board: Board,
    metric: Metric,
    names: Sequence[str],
    *,
    intact: Sequence[Tested],
    shuffled: Sequence[Tested],
) -> dict[str, Estimate]:
    """From each fold's outputs `test` and `shuffled`. The largest comes first."""
    plans = [
        Shuffling.of(fold, len(names), board.target.groups is not None) for fold in board.folds
    ]
    folds = [
        replace(fold, test=plan.rows, listed_train=fold.train)
        if len(plan.rows) < len(fold.test)
        else fold
        for fold, plan in zip(board.folds, plans, strict=True)
    ]
    design = Design(board.target, folds, board.times)
    resampler = Resampler(design.clusters, quick=True)

    def scored(tested: list[Tested]) -> tuple[float | None, Spread | None]:
        score = plain_scores(design, tested, [metric])[metric.name]
        spread = None if score.pooled else design.over_folds(score.values)
        if spread is None and score.mean is not None and metric.resamples != 0:
            [spread] = resampler.spreads([metric], by_repeat(folds, tested))
        return score.mean, None if board.record.untestable else spread

    def copy(column: int, shuffle: int) -> list[Tested]:
        starts = ((column * len(plan.donors) + shuffle) * len(plan.rows) for plan in plans)
        return [
            Tested(
                plan.rows, fold.predicted.taken(start + np.arange(len(plan.rows))), fold.features
            )
            for plan, fold, start in zip(plans, shuffled, starts, strict=True)
        ]

    usual, usual_spread = scored(
        [fold.taken(plan.positions) for fold, plan in zip(intact, plans, strict=True)]
    )
    found = {}
    for column, name in enumerate(names):
        shuffles = range(min(len(plan.donors) for plan in plans))
        means, spreads = zip(*(scored(copy(column, shuffle)) for shuffle in shuffles), strict=True)
        if usual is None or None in means:
            continue
        mean = float(np.mean(means))
        loss = metric.sign * float(inference.difference(usual, mean)) + 0.0
        found[name] = Estimate(loss)
        if usual_spread and all(spreads):
            spread = replace(spreads[0], draws=np.mean([one.draws for one in spreads], axis=0))
            margin = inference.margins_of_gaps([usual, mean], [usual_spread, spread]).item()
            found[name] = Estimate(loss, loss - margin, loss + margin)
    return dict(sorted(found.items(), key=lambda pair: -pair[1].value))


def correlated(columns: Sequence[Column]) -> list[list[str]]:
    """Sets of columns of numbers or dates that are linked by a strong rank correlation."""
    import pandas as pd

    numbers = {column.name: column.values for column in columns if not column.is_coded}
    if len(numbers) < 2:
        return []
    step = 1 + len(columns[0].values) // _ROWS_FOR_CORRELATION
    ranks = pd.DataFrame({name: values[::step] for name, values in numbers.items()}).rank(pct=True)
    with np.errstate(all="ignore"):
        strong = np.abs(np.corrcoef(ranks.fillna(0.5).to_numpy().T)) >= STRONG_CORRELATION
    member_of = np.arange(len(numbers))
    for column, partners in enumerate(strong):
        member_of[np.isin(member_of, member_of[partners])] = member_of[column]
    sets = [ranks.columns[member_of == one].tolist() for one in dict.fromkeys(member_of.tolist())]
    return [names for names in sets if len(names) > 1]
