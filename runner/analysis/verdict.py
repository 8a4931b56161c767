"""The answer in a sentence or two: who wins, by how much, and whether to believe it."""

from collections.abc import Sequence

from runner.analysis.across import Overall
from runner.analysis.leaderboard import Leaderboard
from runner.analysis.wording import decimals, joined, number, p_value
from runner.core.errors import counted


def of_board(leaderboard: Leaderboard) -> str:
    leader, name = leaderboard.leader, leaderboard.metric.name
    if leader is None:
        return (
            f"No model could be ranked on {leaderboard.title}: "
            f"{leaderboard.models[0].scores[name].reason}."
        )
    score, others = leader.scores[name], leaderboard.ranked[1:]
    places = decimals(leaderboard.mean(model) for model in leaderboard.ranked)
    value = f"{name} {number(leaderboard.mean(leader), places)}"
    if score.low is not None and score.high is not None:
        value += f" (95% interval {number(score.low, places)} to {number(score.high, places)})"
    elif score.withheld:
        value += f" (no interval: {score.withheld})"
    if not others:
        return (
            f"On {leaderboard.title}, {leader.label} scores {value}. No other model is ranked to "
            f"compare it with. {_stopped(leaderboard)}"
        ).rstrip()
    lead = number(abs(leaderboard.mean(leader) - leaderboard.mean(others[0])), places)
    text = f"On {leaderboard.title}, {leader.label} leads with {value}, "
    if others[0].scores[name].rank == 1:
        text += f"level with {others[0].label}"
    else:
        text += f"{lead if lead.strip('0.') else 'just'} ahead of {others[0].label}"
    unclear = [model.label for model in others if leaderboard.is_behind(model) is False]
    untested = [model for model in others if leaderboard.is_behind(model) is None]
    why = next(filter(None, (model.scores[name].untested for model in (leader, *untested))), "")
    if len(untested) == len(others):
        text += f"; that is not tested, as {why}"
    elif untested:
        text += f", but cannot be told apart from {joined(unclear, word='or')}" if unclear else ""
        text += (
            "; it is not tested against "
            f"{joined([model.label for model in untested], word='or')}, as {why}"
        )
    elif unclear:
        text += f", but cannot be told apart from {joined(unclear, word='or')}"
    else:
        text += _best_of(
            [
                model.label
                for model in leaderboard.models[len(leaderboard.ranked) :]
                if not model.skipped
            ],
            bool(leaderboard.stopped),
        )
    sentences = [
        f"{text}.",
        _stopped(leaderboard),
        _picked(leaderboard, places),
        _against_baseline(leaderboard, places),
        _made_elsewhere(leaderboard),
        _bargain(leaderboard, places),
    ]
    return " ".join(filter(None, sentences))


def _made_elsewhere(leaderboard: Leaderboard) -> str:
    leader = leaderboard.ranked[0]
    is_foreign = bool(leader.model.record.made_elsewhere)
    return (
        f"{leader.label} was made elsewhere, and may have been trained on these rows." * is_foreign
    )


def _bargain(leaderboard: Leaderboard, places: int) -> str:
    if leaderboard.bargain is None:
        return ""
    (model, times), name = leaderboard.bargain, leaderboard.metric.name
    gap = model.scores[name].gap
    worst = number((gap.high if gap else None) or 0, places)
    return (
        f"{model.label} is {float(f'{times:.2g}'):,.0f} times quicker, and at worst {worst} of "
        f"{name} behind."
    )


def _stopped(leaderboard: Leaderboard) -> str:
    count = len(leaderboard.stopped)
    return f"The race stopped {counted(count, 'model')} early, for falling behind." if count else ""


def _picked(leaderboard: Leaderboard, places: int) -> str:
    """The corrected score, if it differs by half a standard error or more."""
    leader, corrected = leaderboard.ranked[0], leaderboard.corrected
    spread = leader.scores[leaderboard.metric.name].spread
    if (
        corrected is None
        or spread is None
        or abs(corrected - leaderboard.mean(leader)) <= spread.variance**0.5 / 2
    ):
        return ""
    count = len(leaderboard.ranked) + len(leaderboard.stopped)
    return (
        f"Corrected for its having been picked from {count}, its score is "
        f"{number(corrected, places)}."
    )


def _best_of(unranked: list[str], stopped: bool = False) -> str:
    if not unranked:
        return f", and is clearly better than every other{' ranked' * stopped} model"
    return f", and is clearly better than every other ranked model (unranked: {joined(unranked)})"


def _against_baseline(leaderboard: Leaderboard, places: int) -> str:
    baseline = leaderboard.baseline
    if baseline is None:
        return "No baseline was ranked, so whether it beats guessing is not tested."
    if baseline is leaderboard.leader:
        return "No model beats the baseline."
    value, p = (
        number(leaderboard.mean(baseline), places),
        baseline.scores[leaderboard.metric.name].p,
    )
    if leaderboard.better_constant:
        answer, mean = leaderboard.better_constant
        return f"It does not beat always answering {answer} ({number(mean, places)})."
    if p is None:
        return f"The baseline scores {value}."
    verb = "beats" if leaderboard.beats_baseline else "does not clearly beat"
    return f"It {verb} the baseline ({value}, {p_value(p)})."


def of_overall(overall: Overall) -> str:
    count, (first, second, *_) = len(overall.boards), overall.models
    ranks = [number(rank, 2) for rank in overall.mean_ranks[:2]]
    text = f"Across {count} datasets ({overall.title}), {first} has the best mean rank, {ranks[0]}"
    text += f", level with {second}" if ranks[0] == ranks[1] else f" against {second}'s {ranks[1]}"
    unclear = [
        label
        for index, label in enumerate(overall.models)
        if index and not overall.differ(0, index)
    ]
    if overall.p is None:
        text += "; that is too few datasets to tell any two models apart"
    elif unclear:
        text += f", but cannot be told apart from {joined(unclear, word='or')}"
    else:
        ranked = set(overall.models)
        labels = dict.fromkeys(model.label for board in overall.boards for model in board.models)
        text += _best_of([label for label in labels if label not in ranked])
    baselines = {board.baseline.label for board in overall.boards if board.baseline}
    judged = [first in board.above_baseline for board in overall.boards if board.baseline]
    if not judged:
        return f"{text}. No baseline was ranked."
    if first in baselines:
        return f"{text}. No model beats the baseline overall."
    return f"{text}. It clearly beats the baseline on {sum(judged)} of {len(judged)}."


def of_run(leaderboards: Sequence[Leaderboard], overalls: Sequence[Overall]) -> list[str]:
    """A paragraph for each overall ranking, and for the boards that none of them covers."""
    covered = {id(leaderboard) for overall in overalls for leaderboard in overall.boards}
    rest = [leaderboard for leaderboard in leaderboards if id(leaderboard) not in covered]
    verdicts = [*map(of_overall, overalls), *map(of_board, rest)]
    if len(verdicts) <= 3:
        return verdicts
    return [*verdicts[:2], f"{len(verdicts) - 2} more verdicts stand with their tables."]
