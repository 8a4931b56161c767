"""`explain`: which models it means, the further fits, and what is recorded of them."""

from collections.abc import Callable, Sequence

import numpy as np

from runner.analysis import importance, inference
from runner.analysis.leaderboard import Leaderboard
from runner.analysis.pooling import by_repeat
from runner.analysis.scoring import Score, ScoredModel, fold_results, held_out, only_tested
from runner.analysis.tested import Tested
from runner.analysis.weak_spots import weak_spots
from runner.core.errors import InputError, hint
from runner.core.fit import Failure
from runner.data.table import Dataset
from runner.execution.results import Results
from runner.planning.plan import Plan
from runner.planning.requests import Request, Strategy
from runner.planning.strategies.explain import MOST_COLUMNS, Explain
from runner.planning.strategies.made_elsewhere import MadeElsewhere
from runner.specs import Experiment
from runner.store.explanation import Estimate, Explanation


def check_names(experiment: Experiment) -> None:
    wanted = experiment.settings.explain
    candidates = [candidate for board in experiment.boards for candidate in board.candidates]
    valid = dict.fromkeys(name for one in candidates for name in (one.label, one.model.name))
    for name in () if isinstance(wanted, bool) else wanted:
        if name not in valid:
            raise InputError(f"explain: this run has no {name!r}. {hint(name, valid)}")


def explain(
    plan: Plan,
    leaderboards: Sequence[Leaderboard],
    results: Results,
    carry_out: Callable[[Sequence[Strategy]], None],
) -> list[str]:
    """Put an explanation into the record of each model that is to have one.

    Returns the keys of the fits that they rest on.
    """
    work = []
    for planned, leaderboard in zip(plan.boards, leaderboards, strict=True):
        sources = {candidate.spec.label: candidate.source for candidate in planned.candidates}
        dataset = planned.loaded.dataset
        for model in _chosen(leaderboard, plan.experiment.settings.explain):
            source = sources[model.label]
            fits = (
                None
                if isinstance(source, MadeElsewhere)
                else Explain(source, planned.folds, dataset)
            )
            work.append((leaderboard, model, dataset, fits))
    strategies = [fits for *_, fits in work if fits]
    carry_out([fits for fits in strategies if not all(map(results.load_if_stored, fits.requests))])
    for leaderboard, model, dataset, fits in work:
        model.model.record.explanation = _explanation(leaderboard, model, dataset, fits, results)
    return [request.key for fits in strategies for request in fits.requests]


def _chosen(leaderboard: Leaderboard, wanted: bool | Sequence[str]) -> list[ScoredModel]:
    """A name with several settings means the best of them."""
    if isinstance(wanted, bool):
        records = ((model, model.model.record) for model in leaderboard.ranked)
        ours = [
            model for model, record in records if not (record.baseline or record.made_elsewhere)
        ]
        return (ours or leaderboard.ranked)[:wanted]
    best = (
        next((m for m in leaderboard.ranked if name in (m.label, m.model.record.name)), None)
        for name in wanted
    )
    return list(dict.fromkeys(filter(None, best)))


def _explanation(
    leaderboard: Leaderboard,
    model: ScoredModel,
    dataset: Dataset,
    fits: Explain | None,
    results: Results,
) -> Explanation:
    board, metric, notes = leaderboard.board, leaderboard.metric, []
    intact = only_tested(fold_results(board, model.model, model.model.fits()))

    def tested(requests: Sequence[Request], output: str, what: str) -> list[Tested]:
        found = [results.read(request.key) for request in requests]
        for failure in (result for result in found if isinstance(result, Failure)):
            notes.append(f"{what} is missing, as a fit failed: {failure.message}")
            return []
        return only_tested(fold_results(board, model.model, found, output))

    by_column, scores = {}, {}
    if fits is None:
        notes.append("It was made elsewhere, so it has no importance and no learning curve.")
    elif not fits.shuffled:
        notes.append(f"Importance is measured for 1 to {MOST_COLUMNS:,} columns.")
    elif shuffled := tested(fits.shuffled, "shuffled", "Importance"):
        names = [column.name for column in dataset.inputs]
        by_column = importance.importance(board, metric, names, intact=intact, shuffled=shuffled)
    for rows, requests in fits.on_fewer.items() if fits else ():
        if folds := tested(requests, "test", f"The score on {rows:,} rows"):
            scores[rows] = held_out(leaderboard.design, model.model, folds, [metric])[metric.name]
    if fits:
        scores[round(np.mean([fold.train_size for fold in board.folds]))] = model.scores[
            metric.name
        ]
    scores = {rows: score for rows, score in scores.items() if score.mean is not None}
    return Explanation(
        metric=metric.name,
        higher=metric.higher,
        importance=by_column,
        correlated=importance.correlated(dataset.inputs) if by_column else [],
        curve={rows: Estimate(s.mean or 0, s.low, s.high) for rows, s in scores.items()},
        last_gain=_gain(list(scores.values())[-2:], metric.sign),
        weak_spots=weak_spots(board, by_repeat(board.folds, intact), dataset.inputs),
        notes=notes,
    )


def _gain(scores: list[Score], sign: int) -> Estimate | None:
    means, spreads = [score.mean or 0 for score in scores], [s.spread for s in scores if s.spread]
    if len(spreads) < 2:
        return None
    gain, margin = sign * (means[1] - means[0]), inference.margins_of_gaps(means, spreads).item()
    return Estimate(gain, gain - margin, gain + margin)
