"""race=true, and the correction for the leader's having been picked."""

import numpy as np
import pandas as pd
import pytest
from simulations import corrected_on_noise
from support import info, leaderboard, save, scores, table

from runner.planning.strategies.race import clearly_behind

GRID = "models.decision_tree.grid={max_depth:[1,2,3,4,6,9],min_samples_leaf:[1,10,90]}"
WORDS = ["models=[baseline,logistic,decision_tree]", GRID, "metrics=[roc_auc,f1]"]
STUMP = "decision_tree[max_depth=1,min_samples_leaf=1]"


def test_a_race_stops_the_losers_and_a_later_run_fits_only_their_folds(foldboard):
    words = [*save(table(400)), *WORDS]
    raced = foldboard(*words, "race=true")
    found = scores(raced.folder).query("metric == 'roc_auc'")
    stopped = found[found.status == "stopped"]
    assert len(stopped) > 100 and not {"baseline", "logistic"} & set(stopped.model)
    assert info(raced.folder)["fits"] == {"done": 200 - len(stopped), "reused": 0, "failed": 0}
    line = leaderboard(raced.folder).loc[(STUMP, "roc_auc")]
    assert line["mean"] == pytest.approx(found.query("model == @STUMP").value.mean())
    assert (
        line.folds == 3 and pd.isna(line["rank"]) and "stopped (after 3 of 10 folds)" in raced.out
    )
    assert scores(foldboard("report", raced.folder, "output=again").folder).equals(
        scores(raced.folder)
    )

    whole = foldboard(*words)
    assert info(whole.folder)["fits"]["done"] == len(stopped)
    assert (
        info(whole.folder)["standings"][0]["leader"] == info(raced.folder)["standings"][0]["leader"]
    )
    assert scores(foldboard(*words, "race=true", "jobs=1").folder).equals(scores(raced.folder))
    foldboard("compare", raced.folder, whole.folder)
    foldboard("export", raced.folder)


def test_gated_models_run_to_the_end_and_tests_count_all_that_entered(foldboard):
    words = [*save(table(400)), *WORDS, f"gates=[{{metric:roc_auc,min:0.6,model:'{STUMP}'}}]"]
    raced = leaderboard(foldboard(*words, "race=true").folder).xs("roc_auc", level="metric")
    whole = leaderboard(foldboard(*words).folder).xs("roc_auc", level="metric")
    assert raced.folds[STUMP] == 10
    for label in (STUMP, "baseline"):
        assert whole.p_vs_best[label] <= raced.p_vs_best[label] < 1.5 * whole.p_vs_best[label]


def test_the_best_is_seldom_stopped_and_equal_gaps_stop_no_one():
    random = np.random.default_rng(0)
    tables = (
        random.normal(size=(300, 20, 3))
        + np.r_[1, np.zeros(19)][:, None]
        + 5 * random.normal(size=(300, 1, 3))
    )
    assert np.mean([clearly_behind(merits)[0] for merits in tables]) < 0.08
    assert not clearly_behind(np.array([[1.0, 2, 3], [0, 1, 2]])).any()


@pytest.mark.parametrize("split", ["10 folds", "holdout"])
def test_on_noise_the_corrected_score_is_at_chance(split):
    leader, corrected = corrected_on_noise(split, trials=25)
    assert leader > 0.54 and corrected == pytest.approx(0.5, abs=0.03)


def test_the_correction_is_given_from_five_lines_on_and_said_where_it_matters(foldboard):
    words = [*save(table(150, signal=0)), "models=knn", "metrics=roc_auc"]
    few = foldboard(*words, "models.knn.grid={n_neighbors:[1,3,5,7]}").folder
    assert leaderboard(few).corrected.isna().all()
    many = foldboard(*words, "models.knn.grid.n_neighbors=range(1,60)").folder
    lines = leaderboard(many)
    assert lines.corrected.notna().tolist() == [True] + [False] * 58
    assert lines.corrected.iloc[0] < lines["mean"].iloc[0]
    assert f"picked from 59, its score is {lines.corrected.iloc[0]:.3f}" in info(many)["verdict"]
    assert "Corrected" not in info(foldboard(*save(table(400)), *WORDS).folder)["verdict"]
