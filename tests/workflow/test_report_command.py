"""`report RUN…`: rendering again, adding metrics and merging, none of which fits anything."""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import info, leaderboard, save, scores, table

import runner

OWN = "metrics=[roc_auc,{name:hits,function:own_metric.hits,needs:labels,better:higher}]"
HITS = "def hits(y, guess):\n    return (y == guess).sum()\n"


@pytest.fixture
def run(foldboard):
    words = [*save(table()), "split.folds=4", "metrics=[roc_auc]", "models=[baseline,logistic]"]
    return lambda *more, **keys: foldboard(*words, *more, **keys).folder


def ordered(folder):
    return scores(folder).sort_values(["model", "metric", "fold"], ignore_index=True)


def test_a_copy_needs_no_store_or_data_and_an_added_metric_equals_a_fresh_run(run, foldboard):
    shutil.copytree(run(), "sent/copy")
    fresh = ordered(run("metrics=[roc_auc,mcc,{name:cost,fp:1,fn:5}]", "store=other"))
    for folder in ("outputs", "other"):
        shutil.rmtree(folder)
    Path("t.csv").unlink()
    Path("sent/copy/leaderboard.html").unlink()
    again = foldboard("report", "sent/copy", "metrics=[mcc,{name:cost,fp:1,fn:5}]")
    assert again.folder == Path("sent/copy").absolute()
    assert "mcc" in (again.folder / "leaderboard.html").read_text("utf-8")
    pd.testing.assert_frame_equal(ordered(again.folder), fresh)


def test_runs_on_the_same_folds_merge_into_what_one_run_gives(run, foldboard):
    first, second = run(), run("models=[logistic,knn]")
    before = (first / "run.json").read_bytes()
    merged = foldboard("report", first, second).folder
    whole = run("models=[baseline,logistic,knn]")
    pd.testing.assert_frame_equal(leaderboard(merged), leaderboard(whole))
    assert info(merged)["fits"] == {"done": 0, "reused": 12, "failed": 0}
    assert (first / "run.json").read_bytes() == before


def test_runs_on_other_folds_are_ranked_apart(run, foldboard):
    merged = foldboard("report", run(), run("seed=1", "models=[knn]"))
    board = leaderboard(merged.folder)
    assert board.split.nunique() == 2
    assert board.loc[("knn", "roc_auc"), "rank"] == board.loc[("logistic", "roc_auc"), "rank"] == 1
    assert "ranked apart" in merged.out


def test_namesakes_stay_apart_even_from_folders_of_one_name(run, foldboard):
    runs = [
        run("models=[knn]", f"models.knn.params.n_neighbors={k}", f"output={k}/run")
        for k in (1, 3, 9)
    ]
    board = leaderboard(foldboard("report", *runs).folder)
    assert board.index.is_unique
    assert sorted(board["mean"]) == sorted(leaderboard(each)["mean"].item() for each in runs)


def test_ranking_anew_keeps_two_datasets_of_equal_content(foldboard):
    save(table())
    both = [f"+datasets.{name}={{path:t.csv,target:y}}" for name in ("one", "two")]
    first = foldboard(*both, "models=[logistic]", "split.folds=3").folder
    ranked = foldboard("report", first, "rank_by=mcc").folder
    assert ranked != first
    assert [(s["dataset"], s["metric"]) for s in info(ranked)["standings"]] == [
        ("one", "mcc"),
        ("two", "mcc"),
    ]


def test_a_run_can_be_ranked_by_a_metric_of_its_own(run, foldboard):
    folder = run("metrics=[roc_auc,{name:cost,label:f1,fp:1,fn:5}]")
    [standing] = info(foldboard("report", folder, "rank_by=f1").folder)["standings"]
    assert (standing["metric"], standing["higher"]) == ("f1", False)


def test_own_scores_outlive_their_module(run, foldboard):
    Path("own_metric.py").write_text(HITS)
    folder = run(OWN)
    before = ordered(folder)
    Path("own_metric.py").unlink()
    del sys.modules["own_metric"]
    foldboard("report", folder, "metrics=[mcc]")
    after = ordered(folder)
    assert before.query("model == 'baseline' and metric == 'hits'").value.tolist() == [15] * 4
    pd.testing.assert_frame_equal(after.query("metric != 'mcc'").reset_index(drop=True), before)


def test_what_is_refused_leaves_the_run_as_it_was(run, foldboard):
    Path("own_metric.py").write_text(HITS + "def broken(y, guess):\n    return 1 / 0\n")
    folder = run(OWN)
    before = (folder / "run.json").read_bytes()
    broken = "function:own_metric.broken,needs:labels,better:higher"
    for word, message in {
        f"metrics=[{{name:bad,{broken}}}]": "ZeroDivisionError",
        f"metrics=[{{name:hits,{broken}}}]": "Add a label",
        "metrics=[rmse]": "suits no dataset",
        "models=[logistc]": "Did you mean 'logistic'",
        "nowhere": "not the folder of a finished run",
    }.items():
        assert message in foldboard("report", folder, word, status=2).err
    assert (
        "would be lost"
        in foldboard("report", folder, "models=logistic", f"output={folder}", status=2).err
    )
    assert (folder / "run.json").read_bytes() == before


def with_gain(scale, output, **keys):
    def gain(y, guess):
        return scale * (y == guess).mean()

    metric = {"name": "gain", "function": gain, "needs": "labels", "better": "higher"}
    return runner.run(data=table(), target="y", metrics=[metric], output=output, **keys)


def test_runs_that_define_a_metric_differently_are_not_merged(foldboard):
    with_gain(1, "share", models=["logistic"])
    with_gain(1, "same", models=["baseline"])
    with_gain(100, "percent", models=["baseline"])
    assert "logistic leads with gain" in foldboard("report", "share", "same").out
    assert "gain has other options or code" in foldboard("report", "share", "percent", status=2).err


def test_a_run_is_kept_as_it_is_if_its_metric_is_out_of_reach(foldboard):
    folder = with_gain(1, "run", models=["baseline", "logistic"], split="holdout").folder
    before = {file: file.read_bytes() for file in folder.glob("*.*")}
    again = foldboard("report", "run")
    assert "gain cannot be computed on resampled rows" in again.out
    assert {file: file.read_bytes() for file in folder.glob("*.*")} == before
