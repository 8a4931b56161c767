"""Runs beside each other: compare, against, history and the latest report."""

import html
import json
import re
import shutil
import subprocess
import urllib.parse
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import COMMAND, info, save, scores, table

WORDS = ["data=t.csv", "target=y", "split.folds=5", "metrics=[roc_auc,log_loss]"]
ONE = "models.knn.params.n_neighbors=1"


@pytest.fixture
def run(foldboard):
    save(table(300))
    return lambda *more, **keys: foldboard(*WORDS, "models=[logistic,knn]", *more, **keys)


def folds(ended, model="knn"):
    return scores(ended.folder).query("model == @model and metric == 'roc_auc'").value.to_numpy()


def changes(ended):
    return {(c["model"], c["metric"]): c for c in info(ended.folder)["comparison"]["changes"]}


def set_version(folder, name, version):
    content = info(folder)
    content["versions"][name] = version
    (folder / "run.json").write_text(json.dumps(content))


def test_on_the_same_folds_the_test_is_paired(run, foldboard):
    old = run("against=previous")
    assert "no earlier run" in old.out
    new = run(ONE, "against=previous")
    losses = []
    for ended in (old, new):
        foldboard("export", ended.folder)
        rows = pd.read_csv(ended.folder / "predictions.csv").query("model == 'knn'")
        given = rows.probability_yes.where(rows.actual == "yes", rows.probability_no)
        losses.append(
            -np.log(given.clip(lower=np.finfo(float).eps)).groupby([rows.fold, rows.row]).sum()
        )
    gaps = losses[1] - losses[0]
    over_folds = (1 / 5 + 1 / 4) * gaps.groupby("fold").mean().var()
    t = gaps.mean() / max(over_folds, gaps.var() / len(gaps)) ** 0.5
    assert stats.t.isf(changes(new)["knn", "log_loss"]["p"] / 2, 4) == pytest.approx(t, rel=0.25)
    change = changes(new)["knn", "roc_auc"]
    assert change["paired"] and change["p"] < 0.05
    assert (change["old"], change["new"]) == pytest.approx((folds(old).mean(), folds(new).mean()))
    loss = changes(new)["knn", "log_loss"]
    assert loss["new"] > loss["old"]
    assert change["direction"] == loss["direction"] == "worse"
    assert changes(new)["logistic", "roc_auc"]["direction"] == "same"
    for name in ("comparison.html", "comparison.md", "leaderboard.html", "leaderboard.md"):
        assert "went from 5 to 1" in (new.folder / name).read_text("utf-8")


def test_on_other_folds_it_is_not_paired(run):
    old = run("models=[knn]")
    new = run("models=[knn]", "seed=1", f"against={old.folder}")
    variance = (1 / 5 + 1 / 4) * (folds(old).var(ddof=1) + folds(new).var(ddof=1))
    t = (folds(new).mean() - folds(old).mean()) / variance**0.5
    change = changes(new)["knn", "roc_auc"]
    assert not change["paired"]
    assert change["p"] == pytest.approx(2 * stats.t.sf(abs(t), 4))
    assert "the seed went from 7 to 1" in new.out


def test_compare_says_what_else_differs(run, foldboard):
    old = run().folder
    set_version(old, "numpy", "0.1")
    save(table(200).assign(d=lambda frame: frame.a * frame.b))
    new = run("models=[knn,lda]", ONE, "metrics=[mcc]").folder
    shutil.rmtree("outputs/.store")
    foldboard("compare", old, new, "output=diff")
    for name in ("comparison.html", "comparison.md"):
        text = html.unescape(Path("diff", name).read_text("utf-8")).replace("\\", "")
        for fact in (
            "numpy went from 0.1 to",
            "the data changed, from 300 rows to 200 rows",
            "the column d went from absent",
            "the folds or their targets differ",
            "new models: lda",
            "models that are gone: logistic",
            "n_neighbors went from 5 to 1",
            "ranked by roc_auc, and is now ranked by mcc",
            "log_loss",
        ):
            assert fact in text


def test_the_verdict_does_not_hide_a_model_that_now_fails(run, foldboard):
    old = run().folder
    new = run("models.knn.params.n_neighbors=999", status=3).folder
    assert "No longer scored: t: knn." in foldboard("compare", old, new).out.splitlines()[0]
    assert "knn no longer fails" in foldboard("compare", new, old).out
    assert "not the folder" in foldboard("compare", old, "nowhere", status=2).err


def test_the_verdict_names_a_clear_loss_on_another_metric(run, foldboard):
    old = run("metrics=[accuracy,log_loss]", "models=[baseline]").folder
    new = run(
        "metrics=[accuracy,log_loss]",
        "models=[baseline]",
        "models.baseline.params.strategy=most_frequent",
    ).folder
    verdict = foldboard("compare", old, new).out.splitlines()[0]
    assert "No ranking score changed" in verdict
    assert "Clearly worse on other metrics: baseline on t (log_loss +" in verdict


def test_history_marks_changes_and_links_each_report(run, foldboard):
    first = run()
    set_version(first.folder, "numpy", "0.1")
    second = run("output=outputs/t/night #2")
    save(table(200))
    third = run("gates=[{metric:roc_auc,min:1}]", status=4)
    foldboard("report", first.folder, "rank_by=mcc")  # Not a night of its own.
    foldboard("history", "outputs", "output=site/index.html")
    page = Path("site/index.html").read_text("utf-8")
    page, _, other_metrics = page.partition("Other metrics")
    assert "log_loss (lower is better)" in other_metrics
    rows = re.findall(r"<tr>.*?href=\"(.*?)\"(.*?)</tr>", page, re.DOTALL)[::-1]
    for (link, cells), ended in zip(rows, (first, second, third), strict=True):
        assert Path("site", urllib.parse.unquote(link)).samefile(ended.folder / "leaderboard.html")
        assert "#" not in link
        assert f"{folds(ended, 'logistic').mean():.3f}" in cells
    assert ["numpy 0.1 →" in cells for _, cells in rows] == [False, True, False]
    assert ["data changed; a gate failed" in cells for _, cells in rows] == [False, False, True]
    assert page.count("<svg") == 2
    assert "no finished run" in foldboard("history", "site", status=2).err


def test_latest_is_the_last_report_and_finds_its_figures(run):
    run()
    last = run(ONE).folder
    assert Path("outputs/t/latest.html").read_bytes() == (last / "leaderboard.html").read_bytes()
    figures = re.findall(r"\]\((\S+\.svg)\)", Path("outputs/t/latest.md").read_text("utf-8"))
    assert {Path("outputs/t", each).absolute() for each in figures} == set(last.glob("figures/*"))


def test_overlapping_runs_do_not_harm_each_other(run):
    # No fit ends until both runs are fitting.
    Path("meeting.py").write_text(
        "import os, pathlib, time\n"
        "from sklearn.neighbors import KNeighborsClassifier\n"
        "class Meets(KNeighborsClassifier):\n"
        "    def fit(self, X, y):\n"
        "        pathlib.Path(f'{os.getppid()}.here').touch()\n"
        "        while len(list(pathlib.Path().glob('*.here'))) < 2:\n"
        "            time.sleep(0.02)\n"
        "        return super().fit(X, y)\n"
    )
    alone = run()
    words = ["models=[logistic,knn]", "models.knn.classifier=meeting.Meets", "timeout=100"]
    words += ["against=previous", "gates=[{metric:roc_auc,max_drop:0}]"]
    both = [subprocess.Popen([*COMMAND, *WORDS, *words]) for _ in range(2)]
    assert [each.wait(200) for each in both] == [0, 0]
    folders = [each.parent for each in Path("outputs/t").glob("*/run.json")]
    assert len(folders) == 3
    assert all(scores(each).equals(scores(alone.folder)) for each in folders)
    pages = [(each / "leaderboard.html").read_bytes() for each in folders]
    latest = Path("outputs/t/latest.html").read_bytes()  # Its links start one folder higher.
    assert any(latest.replace(f'"{each.name}/'.encode(), b'"') in pages for each in folders)


def test_history_marks_what_changes_a_scores_meaning(run, foldboard):
    run("metrics=[recall,{name:cost,fp:1,fn:1}]")
    run("metrics=[{name:cost,fp:1,fn:9}]")
    run("metrics=[{name:cost,fp:1,fn:9}]", "positive=no")
    foldboard("history", "outputs/t")
    page = Path("outputs/t/history.html").read_text("utf-8")
    third, second, first = re.findall(r"<tr>.*?href=(.*?)</tr>", page, re.DOTALL)[:3]
    assert "rank 1" not in first and "rank 1" in second  # The first was ranked by recall.
    assert "cost redefined" in second and "redefined" not in third
    assert "positive class changed" in third and "folds changed" not in third
