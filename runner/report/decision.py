"""The few facts to decide by, for the top of a report on one dataset."""

from runner.analysis.leaderboard import Leaderboard
from runner.analysis.scoring import ScoredModel
from runner.analysis.wording import decimals, number
from runner.report.view import Fact


def facts(leaderboard: Leaderboard) -> list[Fact]:
    """None where a control is the subject, or there is nothing to choose from."""
    if leaderboard.control or len(leaderboard.ranked) < 2:
        return []
    (leader, *others), name = leaderboard.ranked, leaderboard.metric.name
    places = decimals(map(leaderboard.mean, leaderboard.ranked))

    def behind(model: ScoredModel) -> str:
        gap = model.scores[name].gap
        text = f"{number(gap.value if gap else 0, places)} behind"
        if gap is None or gap.high is None:
            return text
        return f"{text}, at most {number(gap.high, places)}"

    score = f"{name} {number(leaderboard.mean(leader), places)}"
    if leaderboard.beats_baseline is False and not leaderboard.above_baseline:
        return [Fact("Use", "None of these yet", "None clearly beats guessing.")]
    found = [Fact("Use", leader.title, score)]
    second = next((model for model in others if model is not leaderboard.baseline), None)
    if leaderboard.bargain:
        model, times = leaderboard.bargain
        found.append(
            Fact(f"Or, {float(f'{times:.2g}'):,.0f} times quicker", model.title, behind(model))
        )
    elif second:
        words = {
            True: "Clearly ahead of",
            False: "Or, about as good",
            None: "Runner-up, not tested",
        }
        found.append(Fact(words[leaderboard.is_behind(second)], second.title, behind(second)))
    if baseline := leaderboard.baseline:
        found.append(
            Fact(
                "Guessing would score",
                number(leaderboard.mean(baseline), places),
                f"{name} of the baseline",
            )
        )
    return found
