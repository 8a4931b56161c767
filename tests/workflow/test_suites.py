"""Many datasets: patterns, failures, a control, published scores, and tables for a paper."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import ROOT, info, save, scores, table

import runner
from runner.analysis import across
from runner.analysis.contests import Contest, ContestScore
from runner.metrics.registry import BUILT_IN

WORDS = ["data=sets/*.csv", "target=-1", "split.folds=3", "metrics=[log_loss]"]
MODELS = "models=[baseline,logistic,knn,decision_tree]"


@pytest.fixture
def sets(project):
    Path("sets").mkdir()
    for number in range(8):
        frame = table(60 + 9 * number, seed=number).rename(columns={"y": f"y{number}"})
        frame.to_csv(f"sets/s_{number}.csv", index=False)


def holm(p):
    order = np.argsort(p)
    return np.minimum(1, np.maximum.accumulate(np.sort(p) * np.arange(len(p), 0, -1)))[
        np.argsort(order)
    ]


def test_a_bad_file_is_listed_and_the_rest_can_be_chosen_from(sets, foldboard):
    Path("sets/bad.csv").write_text("a,y\n1,2\n3\n4,5\n")
    assert "bad.csv, row 3" in foldboard(*WORDS, status=2).err
    run = foldboard(*WORDS, MODELS, "skip_bad_data=true", "datasets.s_1.drop=[c]", status=3)
    assert run.folder.parent.name == "sets" and len(info(run.folder)["standings"]) == 8
    assert "bad.csv, row 3" in (run.folder / "leaderboard.html").read_text("utf-8")
    assert "s_1: 69 rows, 2 features" in run.out
    fewer = foldboard("report", run.folder, "~datasets=[bad,s_0]")
    assert "Across 7 datasets" in fewer.out
    two = foldboard("report", run.folder, "datasets=[s_2,s_3]")
    assert set(scores(two.folder).dataset) == {"s_2", "s_3"}
    assert len(re.findall(r"On s_\d, \w+ leads", info(two.folder)["verdict"])) == 2
    assert "no file matches" in foldboard("data=set/*.csv", "target=y", status=2).err


def test_a_failed_model_takes_the_last_place_and_stays(sets, foldboard):
    run = foldboard(*WORDS, MODELS, "models.knn.params.n_neighbors=50", status=3)
    means = scores(run.folder).groupby(["dataset", "model"]).value.mean().unstack()
    expected = means.rank(axis=1, na_option="bottom").mean()
    overall = pd.read_csv(run.folder / "overall.csv").set_index("model")
    assert dict(overall.mean_rank) == pytest.approx(dict(expected))
    assert overall.failed["knn"] == 2 and "failed on 2 of 8" in run.out
    assert ((overall.rank_high > overall.mean_rank) & (overall.win_low < overall.win_rate)).all()
    pairs = pd.read_csv(run.folder / "pairs.csv")
    assert len(pairs) == 6 + 6 * 6 + 2 * 3
    own = pairs[pairs.dataset.isna()]
    assert list(own.p_adjusted) == pytest.approx(holm(own.p.to_numpy()))


def test_a_control_is_tested_over_its_own_pairs_alone(sets):
    models = {"logistic": {"title": "Ours"}, "no_a": {"base": "logistic", "drop": ["a"]}, "knn": {}}
    result = runner.run(overrides=WORDS, models=models, control="logistic")
    assert set(result.pairs.other) == {"logistic"} and len(result.pairs) == 2 * 9
    means = result.scores.groupby(["dataset", "model"]).value.mean().unstack()
    for name, pairs in result.pairs.fillna({"dataset": ""}).groupby("dataset"):
        assert list(pairs.p_adjusted) == pytest.approx(holm(pairs.p.to_numpy()))
        for model, difference, p in zip(pairs.model, pairs.difference, pairs.p, strict=True):
            if name:
                assert difference == pytest.approx(means[model][name] - means.logistic[name])
            else:
                ratios = (means[model] - means.logistic) / (means[model] + means.logistic)
                assert p == pytest.approx(stats.wilcoxon(ratios).pvalue)
    assert re.match(
        r"Across 8 datasets .* the control Ours .* clearly better than .*no_a", repr(result)
    )
    assert result.verdict.text[0].startswith("On s_0, the control Ours scores")
    with pytest.raises(runner.InputError, match="Did you mean 'logistic'"):
        runner.run(overrides=WORDS, models=models, control="logistik")


def test_demsars_table_as_published_scores(foldboard):
    wide = pd.read_csv(ROOT / "tests/analysis/demsar2006.csv")
    wide.melt("dataset", var_name="model").assign(metric="AUC").to_csv("theirs.csv", index=False)
    run = foldboard("report", "scores=theirs.csv")
    overall = pd.read_csv(run.folder / "overall.csv").set_index("model")
    assert list(overall.mean_rank[wide.columns[1:]]) == pytest.approx(
        [3.142857, 2, 2.928571, 1.928571]
    )
    assert "χ² = 10.95" in run.out and "(published)" in run.out
    assert len(list(run.folder.glob("figures/*ranks.svg"))) == 1
    again = foldboard("report", run.folder, "control=C4.5")
    assert "It is clearly worse than C4.5+m+cf and C4.5+m" in again.out
    foldboard("export", run.folder, "format=latex")
    wide.to_csv("wide.csv", index=False)
    assert "needs the columns" in foldboard("report", "scores=wide.csv", status=2).err


def test_published_scores_join_a_run(sets, foldboard):
    run = foldboard(*WORDS, MODELS)
    theirs = pd.DataFrame(
        {"dataset": [f"s_{at}" for at in range(9)], "model": "knn", "value": 0.01}
    )
    theirs.assign(metric="log_loss").to_csv("theirs.csv", index=False)
    joined = foldboard("report", run.folder, "scores=theirs.csv")
    assert (
        "knn (published) has the best mean rank, 1.00" in joined.out
        and "left out: s_8" in joined.out
    )
    theirs.assign(metric="accuracy").to_csv("theirs.csv", index=False)
    assert "rank_by=" in foldboard("report", run.folder, "scores=theirs.csv", status=2).err


def test_equal_fits_under_two_names_are_merged_once(foldboard):
    words = [*save(table()), "models=[baseline]"]
    runs = [foldboard(*words, f"+models.{name}={{base:knn}}").folder for name in ("one", "two")]
    assert set(scores(foldboard("report", *runs).folder).model) == {"baseline", "one"}


def test_the_tables_compile_and_the_figures_embed_their_fonts(sets, foldboard):
    run = foldboard(*WORDS, MODELS, "models.knn.title=50% of $k$ & α_1")
    foldboard("export", run.folder, "format=latex", "output=tables.tex")
    foldboard("export", run.folder, "format=pdf", "output=figures")
    text = Path("tables.tex").read_text("utf-8")
    folds = scores(run.folder).query("dataset == 's_7' and model == 'logistic'").value
    assert rf"\textbf{{{folds.mean():.3f}}} {{\scriptsize $\pm$ {folds.std(ddof=0):.3f}}}" in text
    assert len(set(re.findall(r"\\label\{(.*)\}", text))) == text.count(r"\caption") == 10
    figure = Path("figures/ranks.pdf").read_bytes()
    assert b"/FontFile2" in figure and b"/Type3" not in figure and b"/MediaBox [ 0 0 234 " in figure
    foldboard("export", run.folder, "format=pdf", "output=figures")
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on PATH")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        r"\ref{tab:matrix:classification}\includegraphics{figures/ranks}\input{tables}\end{document}"
    )
    for _ in range(2):
        log = subprocess.run(
            ["pdflatex", "-halt-on-error", "paper"],
            capture_output=True,
            check=True,
            stdin=subprocess.DEVNULL,
        ).stdout
    assert b"Overfull" not in log and b"undefined" not in log


def ranking(means):
    contests = [
        Contest(
            "d",
            "d",
            BUILT_IN["r2"],
            {str(at): ContestScore("", mean) for at, mean in enumerate(row)},
        )
        for row in means
    ]
    return across.overall(contests)


@pytest.mark.parametrize(("datasets", "step"), [(4, 1), (10, 0), (10, 2.5), (30, 1)])
def test_the_interval_of_a_mean_rank_covers_the_true_one(datasets, step):
    random, skills = np.random.default_rng(0), step * np.arange(4)
    true = stats.rankdata(-skills - random.normal(size=(50_000, 4)), axis=1).mean(axis=0)
    covered = []
    for _ in range(200):
        found = ranking(skills + random.normal(size=(datasets, 4)))
        own = true[list(map(int, found.models))]
        covered.append((found.rank_intervals[:, 0] <= own) & (own <= found.rank_intervals[:, 1]))
    assert np.mean(covered) > 0.94


def test_many_datasets_get_scipys_approximation():
    differences = np.random.default_rng(0).normal(0.1, 1, 300).round(1)
    assert across.wilcoxon(differences) == pytest.approx(stats.wilcoxon(differences).pvalue)
