import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import codes, info, leaderboard, save, scores, table

QUICK = ["models=[baseline,logistic]", "split.folds=5"]


def test_a_sound_experiment_has_no_finding_and_a_verdict_everywhere(foldboard):
    run = foldboard(
        *save(table(300)),
        "models=[baseline,logistic,lda,random_forest]",
        "train_scores=true",
        "split.folds=5",
    )
    verdict = info(run.folder)["verdict"]
    assert not codes(run.folder)
    assert "cannot be told apart from" in verdict and "It beats the baseline" in verdict
    assert "equal" not in verdict
    assert run.out.startswith(verdict)
    assert verdict in (run.folder / "leaderboard.md").read_text()[:600]


def test_leaderboard_csv_follows_from_scores_csv(foldboard):
    run = foldboard(
        *save(table(200)),
        "models=[logistic,knn,decision_tree]",
        "split.repeats=2",
        "metrics=log_loss",
    )
    folds = scores(run.folder).pivot(index=["repeat", "fold"], columns="model", values="value")
    found = leaderboard(run.folder).xs("log_loss", level="metric")

    def error(values):
        return np.sqrt(values.var() * (1 / 20 + 20 / 180))

    pairs = [("logistic", "knn"), ("logistic", "decision_tree"), ("knn", "decision_tree")]
    gaps = [folds[a] - folds[b] for a, b in pairs]
    p = pd.Series([2 * stats.t.sf(abs(d.mean()) / error(d), 19) for d in gaps]).sort_values()
    holm = (p * [3, 2, 1]).cummax().clip(upper=1).sort_index()
    assert list(found["rank"]) == list(folds.mean().rank()[found.index])
    assert list(found.p_vs_best[["knn", "decision_tree"]]) == pytest.approx(list(holm[:2]))
    assert found.high["knn"] == pytest.approx(
        folds.knn.mean() + stats.t.ppf(0.975, 19) * error(folds.knn)
    )
    assert found["std"]["knn"] == pytest.approx(np.std(folds.knn))


def test_too_few_folds_are_not_tested_and_a_lone_model_does_not_win(foldboard):
    words = save(table())
    run = foldboard(*words, "models=[baseline,logistic]", "split.folds=2")
    assert "too few folds" in run.out and leaderboard(run.folder).p_vs_best.isna().all()
    assert "leads" not in foldboard(*words, "models=logistic").out


def imbalanced():
    frame = table(300)
    return frame.assign(y=(frame.a + np.random.default_rng(1).normal(size=300) > 1.8) * 1)


def drifting():
    frame = table(300).assign(part=["train"] * 200 + ["test"] * 100)
    return frame.assign(a=frame.a.where(frame.part == "train", -frame.a), b=0)


@pytest.mark.parametrize(
    ("code", "frame", "words"),
    [
        ("imbalanced-accuracy", imbalanced(), ["metrics=accuracy"]),
        ("perfect-score", table().assign(y=lambda f: f.a > 0, a=lambda f: f.a + 3 * (f.a > 0)), []),
        ("giveaway-column", table().assign(copy=lambda f: f.y.str.upper()), []),
        ("giveaway-column", table(classes=0).assign(copy=lambda f: f.y * 3), ["models=linear"]),
        ("overfit", table(300, signal=0), ["models=[baseline,decision_tree]", "train_scores=true"]),
        ("no-gain", table(signal=0), []),
        ("not-converged", table(), ["models.logistic.params.max_iter=1"]),
        ("rare-class", table().assign(y=["rare"] * 3 + ["a", "b", "c"] * 39), []),
        ("duplicate-rows", pd.concat([table(60)] * 3), []),
        ("many-settings", table(), ["models=knn", "models.knn.grid.n_neighbors=[1,3,5,7,9]"]),
        ("weights-ignored", table().assign(w=[1, 2] * 60), ["models=knn", "weight=w"]),
        ("groups-cross", table().assign(t=range(120), g=list("pqrs") * 30), ["time=t", "group=g"]),
    ],
)
def test_each_finding_is_raised(foldboard, code, frame, words):
    run = foldboard(*save(frame), *QUICK, *words)
    (finding,) = [each for each in info(run.folder)["findings"] if each["code"] == code]
    assert finding["advice"] and f"[{code}]" in run.out
    assert code in (run.folder / "leaderboard.html").read_text()


def test_a_reversed_auc_is_a_finding(foldboard):
    assert "reversed-auc" in codes(
        foldboard(*save(drifting()), "models=logistic", "fold=part").folder
    )


def test_imbalance_is_no_finding_under_a_metric_that_suits_it(foldboard):
    assert not codes(foldboard(*save(imbalanced()), *QUICK).folder)


def test_the_baseline_is_adjusted_only_over_the_pairs_that_include_it(foldboard):
    grid = "models.logistic.grid.C=[0.5,1,2,3,4,5,6,7]"
    run = foldboard(*save(table(150, signal=0.8)), *QUICK, "metrics=roc_auc", grid)
    folds = scores(run.folder).pivot(index="fold", columns="model", values="value")
    gaps = folds.drop(columns="baseline") - 0.5
    raw = 2 * stats.t.sf(gaps.mean() / ((1 / 5 + 1 / 4) * gaps.var()) ** 0.5, 4)
    holm = np.maximum.accumulate(np.sort(raw) * np.arange(8, 0, -1))
    board = leaderboard(run.folder).xs("roc_auc", level="metric")
    # The rows' own variance is a little above the folds' here. All 36 pairs would make it 4.5
    # times.
    of_leader = raw[list(gaps).index(board.index[0])]
    assert board.p_vs_best["baseline"] == pytest.approx(
        holm[np.sort(raw) == of_leader][0], rel=0.05
    )


def test_a_verdict_names_the_models_that_it_leaves_out(foldboard):
    words = ["models=[baseline,logistic,knn]", "models.knn.params.n_neighbors=999"]
    run = foldboard(*save(table(200)), *words, status=3)
    assert "every other ranked model (unranked: knn)" in info(run.folder)["verdict"]


@pytest.mark.parametrize("metric", ["accuracy_score", "{name:accuracy,label:acc}"])
def test_a_metrics_spelling_changes_no_interval_or_finding(foldboard, metric):
    frame = table(150).assign(y=lambda rows: rows.a > 1.1)
    plain, other = (
        foldboard(*save(frame), *QUICK, f"metrics=[{each}]").folder for each in ("accuracy", metric)
    )
    assert codes(other) == codes(plain) and "imbalanced-accuracy" in codes(plain)
    assert leaderboard(plain).high.max() == 1
    assert leaderboard(other).high.tolist() == pytest.approx(leaderboard(plain).high.tolist())
