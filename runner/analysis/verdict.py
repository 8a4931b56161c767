"""The answer in a few sentences: who wins, by how much, whether to believe it, and what to use."""

from collections.abc import Sequence

from runner.analysis.across import Overall
from runner.analysis.leaderboard import Leaderboard
from runner.analysis.scoring import ScoredModel
from runner.analysis.wording import decimals, joined, number, p_value
from runner.core.errors import counted

_FEW_DATASETS = 3
"""Up to so many, the verdict names the winner of each."""


def of_board(leaderboard: Leaderboard) -> str:
    return " ".join(filter(None, [*sentences_of(leaderboard), what_to_use(leaderboard)]))


def sentences_of(leaderboard: Leaderboard) -> list[str]:
    if leaderboard.leader is None:
        reason = leaderboard.models[0].scores[leaderboard.metric.name].reason
        return [f"No model could be ranked on {leaderboard.title}: {reason}."]
    if leaderboard.control:
        return _of_control(leaderboard, leaderboard.control)
    leader = leaderboard.leader
    if len(leaderboard.ranked) == 1:
        score = f"On {leaderboard.title}, {leader.title} scores {_score(leaderboard, leader)}."
        return [score, "No other model is ranked to compare it with.", _stopped(leaderboard)]
    foreign = f"{leader.title} was made elsewhere, and may have been trained on these rows."
    return [
        f"On {leaderboard.title}, {leader.title} leads with {_score(leaderboard, leader)}"
        f"{_lead(leaderboard)}.",
        _stopped(leaderboard),
        _picked(leaderboard),
        _against_baseline(leaderboard),
        foreign * bool(leader.model.record.made_elsewhere),
    ]


def _places(leaderboard: Leaderboard) -> int:
    return decimals(leaderboard.mean(model) for model in leaderboard.ranked)


def _titles(models: Sequence[ScoredModel], word: str = "or") -> str:
    return joined([model.title for model in models], word=word)


def _score(leaderboard: Leaderboard, model: ScoredModel) -> str:
    name, places = leaderboard.metric.name, _places(leaderboard)
    score, text = model.scores[name], f"{name} {number(leaderboard.mean(model), places)}"
    if score.low is not None and score.high is not None:
        return f"{text} (95% interval {number(score.low, places)} to {number(score.high, places)})"
    return f"{text} (no interval: {score.withheld})" if score.withheld else text


def _lead(leaderboard: Leaderboard) -> str:
    """By how much it leads, and which of the others the tests tell from it."""
    name, (leader, second, *rest) = leaderboard.metric.name, leaderboard.ranked
    is_level = second.scores[name].rank == 1
    lead = number(abs(leaderboard.mean(leader) - leaderboard.mean(second)), _places(leaderboard))
    text = f", {lead if lead.strip('0.') else 'just'} ahead of {second.title}"
    text = f", level with {second.title}" if is_level else text
    unclear = [model for model in (second, *rest) if leaderboard.is_behind(model) is False]
    untested = [model for model in (second, *rest) if leaderboard.is_behind(model) is None]
    why = next(filter(None, (model.scores[name].untested for model in (leader, *untested))), "")
    if len(untested) > len(rest):
        return f"{text}; that is not tested, as {why}"
    if is_level and unclear[1:]:
        text += f", and cannot be told apart from {_titles(unclear[1:])} either"
    elif unclear and not is_level:
        text += (
            f", but cannot be told apart from {'it' if unclear == [second] else _titles(unclear)}"
        )
    if untested:
        return f"{text}; it is not tested against {_titles(untested)}, as {why}"
    unranked = [m.title for m in leaderboard.models[len(leaderboard.ranked) :] if not m.skipped]
    return text if unclear else text + _best_of(unranked, bool(leaderboard.stopped))


def _of_control(leaderboard: Leaderboard, control: ScoredModel) -> list[str]:
    metric, score = leaderboard.metric, control.scores[leaderboard.metric.name]
    if score.rank is None:
        return [
            f"On {leaderboard.title}, the control {control.title} is not ranked: {score.reason}."
        ]
    changes = {m: change for m in leaderboard.ranked if (change := m.scores[metric.name].change)}
    tested = {model: change for model, change in changes.items() if change.p is not None}
    clear = {
        m: metric.sign * change.estimate.value for m, change in tested.items() if change.is_clear
    }
    why = next(filter(None, (m.scores[metric.name].untested for m in (control, *changes))), "")
    return [
        f"On {leaderboard.title}, the control {control.title} scores "
        f"{_score(leaderboard, control)}, "
        f"in place {score.rank} of {len(leaderboard.ranked)}.",
        _outcomes(
            better=[model.title for model, gain in clear.items() if gain < 0],
            worse=[model.title for model, gain in clear.items() if gain > 0],
            unclear=[model.title for model in tested if model not in clear],
        ),
        f"It is not tested against {_titles([m for m in changes if m not in tested])}, as {why}."
        if len(tested) < len(changes)
        else "",
        _stopped(leaderboard),
    ]


def _outcomes(*, better: list[str], worse: list[str], unclear: list[str]) -> str:
    parts = [
        f"is clearly better than {joined(better, 5)}" if better else "",
        f"is clearly worse than {joined(worse, 5)}" if worse else "",
        f"cannot be told apart from {joined(unclear, 5, 'or')}" if unclear else "",
    ]
    return f"It {'; it '.join(filter(None, parts))}." if any(parts) else ""


def what_to_use(leaderboard: Leaderboard) -> str:
    """Empty unless a far quicker model may do as well."""
    if leaderboard.bargain is None or leaderboard.control:
        return ""
    (model, times), name = leaderboard.bargain, leaderboard.metric.name
    gap = model.scores[name].gap
    worst = number((gap.high if gap else None) or 0, _places(leaderboard))
    rounded = float(f"{times:.2g}")
    return f"{model.title} is {rounded:,.0f} times quicker, and at worst {worst} of {name} behind."


def _stopped(leaderboard: Leaderboard) -> str:
    count = len(leaderboard.stopped)
    return f"The race stopped {counted(count, 'model')} early, for falling behind." if count else ""


def _picked(leaderboard: Leaderboard) -> str:
    """The corrected score, if it differs by half a standard error or more."""
    leader, corrected = leaderboard.ranked[0], leaderboard.corrected
    spread = leader.scores[leaderboard.metric.name].spread
    if corrected is None or spread is None:
        return ""
    if abs(corrected - leaderboard.mean(leader)) <= spread.variance**0.5 / 2:
        return ""
    count = len(leaderboard.ranked) + len(leaderboard.stopped)
    score = number(corrected, _places(leaderboard))
    return f"Corrected for its having been picked from {count}, its score is {score}."


def _best_of(unranked: list[str], stopped: bool = False) -> str:
    if not unranked:
        return f", and is clearly better than every other {'ranked model' if stopped else 'model'}"
    return f", and is clearly better than every other ranked model (unranked: {joined(unranked)})"


def _against_baseline(leaderboard: Leaderboard) -> str:
    baseline, places = leaderboard.baseline, _places(leaderboard)
    if baseline is None:
        return "No baseline was ranked, so whether it beats guessing is not tested."
    if baseline is leaderboard.leader:
        return "No model beats the baseline."
    if leaderboard.better_constant:
        answer, mean = leaderboard.better_constant
        return f"It does not beat always answering {answer} ({number(mean, places)})."
    value, p = (
        number(leaderboard.mean(baseline), places),
        baseline.scores[leaderboard.metric.name].p,
    )
    if p is None:
        return f"The baseline scores {value}."
    verb = "beats" if leaderboard.beats_baseline else "does not clearly beat"
    return f"It {verb} the baseline ({value}, {p_value(p)})."


def of_overall(overall: Overall) -> str:
    subject, failures = overall.subject, overall.failures[overall.subject]
    sentences = [
        _overall_lead(overall) if overall.control is None else _overall_control(overall),
        f"It failed on {counted(failures, 'dataset')}." if failures else "",
        _overall_baseline(overall, overall.models[subject]) if overall.control is None else "",
    ]
    if len(overall.contests) <= _FEW_DATASETS:
        sentences += [
            f"On {board.title}, {board.leader.title} leads with {_score(board, board.leader)}."
            for board in overall.boards
            if board.leader
        ]
    return " ".join(filter(None, sentences))


def _across(overall: Overall) -> str:
    return f"Across {len(overall.contests)} datasets ({overall.title}),"


def _overall_lead(overall: Overall) -> str:
    first, second, *_ = overall.titles
    ranks = [number(rank, 2) for rank in overall.mean_ranks[:2]]
    is_level = ranks[0] == ranks[1]
    text = f"{_across(overall)} {first} has the best mean rank, {ranks[0]}"
    text += f", level with {second}" if is_level else f" against {second}'s {ranks[1]}"
    others = list(enumerate(overall.titles))[1:]
    unclear = [
        title for at, title in others if not (overall.differ(0, at) and overall.is_ahead(0, at))
    ]
    if overall.p is None:
        return f"{text}; that is too few datasets to tell any two models apart."
    if not unclear:
        return f"{text}{_best_of([overall.entries[label].title for label in overall.left_out])}."
    if not is_level:
        return f"{text}, but cannot be told apart from {joined(unclear, word='or')}."
    unclear = [title for title in unclear if title != second]
    return (
        text
        + (
            f", and cannot be told apart from {joined(unclear, word='or')} either"
            if unclear
            else ""
        )
        + "."
    )


def _overall_control(overall: Overall) -> str:
    control = overall.subject
    text = (
        f"{_across(overall)} the control {overall.titles[control]} has the mean rank "
        f"{number(overall.mean_ranks[control], 2)}, in place {control + 1} of {len(overall.models)}"
    )
    if overall.p is None:
        return f"{text}; that is too few datasets to tell it from any other model."
    others = [(at, title) for at, title in enumerate(overall.titles) if at != control]
    clear = [
        (overall.is_ahead(control, at), title)
        for at, title in others
        if overall.differ(control, at)
    ]
    return f"{text}. " + _outcomes(
        better=[title for is_ahead, title in clear if is_ahead],
        worse=[title for is_ahead, title in clear if not is_ahead],
        unclear=[title for at, title in others if not overall.differ(control, at)],
    )


def _overall_baseline(overall: Overall, label: str) -> str:
    if overall.entries[label].source:
        return f"Its scores are as published in {overall.entries[label].source}."
    baselines = {board.baseline.label for board in overall.boards if board.baseline}
    judged = [label in board.above_baseline for board in overall.boards if board.baseline]
    if not judged:
        return "No baseline was ranked."
    if label in baselines:
        return "No model beats the baseline overall."
    return f"It clearly beats the baseline on {sum(judged)} of {len(judged)}."


def of_run(leaderboards: Sequence[Leaderboard], overalls: Sequence[Overall]) -> list[str]:
    """A paragraph for each overall ranking, and for the boards that none of them covers."""
    covered = {id(leaderboard) for overall in overalls for leaderboard in overall.boards}
    rest = [leaderboard for leaderboard in leaderboards if id(leaderboard) not in covered]
    verdicts = [*map(of_overall, overalls), *map(of_board, rest)]
    if len(verdicts) <= 3:
        return verdicts
    return [*verdicts[:2], f"{len(verdicts) - 2} more verdicts stand with their tables."]
