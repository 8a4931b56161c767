import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from support import leaderboard, save, table

from runner.analysis.diagnostics import GRID, Diagnostics
from runner.analysis.summary import analyse
from runner.store import runs


def figures(run):
    return {file.stem.split("-", 2)[2] for file in run.folder.glob("figures/*.svg")}


def first_table(html):
    body = html[html.index("<tbody>") : html.index("</tbody>")]
    return re.sub(r"<[^>]*>", " ", body).split()


def test_html_and_markdown_show_the_numbers_of_the_csv(foldboard):
    run = foldboard(*save(table()), "models=[baseline,logistic,knn]")
    html = first_table((run.folder / "leaderboard.html").read_text())
    markdown = (run.folder / "leaderboard.md").read_text()
    assert html == first_table(MarkdownIt("commonmark").enable("table").render(markdown))
    assert {f"{value:.3f}" for value in leaderboard(run.folder)["mean"]} <= set(html)
    assert figures(run) == {"scores", "time", "roc", "precision-recall", "calibration"}
    for place in (run.folder, run.folder.parent):
        links = re.findall(r"\]\((\S+\.svg)\)", next(place.glob("l*.md")).read_text())
        assert len(links) == 5 and all((place / link).is_file() for link in links)


def test_regression_and_sweep_figures(foldboard):
    run = foldboard(
        *save(table(classes=0)), "models=ridge", "models.ridge.grid.alpha=[0.1,1,10,100]"
    )
    assert figures(run) == {"scores", "time", "sweep", "predicted", "residuals"}


def test_sections_come_in_order(foldboard):
    words = ["datasets=[iris,wine]", "models=[baseline,lda,knn]", "split.folds=3"]
    run = foldboard(*words, "models.knn.params.n_neighbors=9999", status=3)
    page = (run.folder / "leaderboard.html").read_text()
    marks = [
        "verdict",
        "findings",
        "overall-1",
        "dataset-1",
        "dataset-2",
        "failures",
        "method",
        "provenance",
    ]
    places = [page.index(f'id="{mark}"') for mark in marks]
    assert places == sorted(places) and "too few datasets" in page and "n_neighbors=9999" in page
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))


def test_curves_agree_with_the_table(foldboard):
    run = foldboard(*save(table(400)), "models=[baseline,logistic,knn]", "split.stratify=false")
    (board,) = analyse(runs.load(run.folder)).leaderboards
    for model in board.models:
        curves, score = Diagnostics(board.board, model).curves(1), model.scores
        assert np.trapezoid(curves.tpr, GRID) == pytest.approx(score["roc_auc"].mean, abs=0.01)
        assert curves.precision[1:].mean() == pytest.approx(
            score["average_precision"].mean, abs=0.01
        )
        assert curves.own[1:] == pytest.approx([score["recall"].mean, score["precision"].mean])


def test_a_hundred_models_of_thirty_classes_stay_small(foldboard):
    grid = f"models.naive_bayes.grid.var_smoothing={[at / 100 for at in range(1, 101)]}"
    run = foldboard(*save(table(900, classes=30)), "models=naive_bayes", grid, "split.folds=3")
    page = (run.folder / "leaderboard.html").read_text()
    assert len(page) < 1e6 and "of 100 models are shown" in page and "hardest classes" in page
    assert len(pd.read_csv(run.folder / "leaderboard.csv").model.unique()) == 100


def test_any_template_can_be_replaced_or_extended(foldboard):
    words = [*save(table()), "models=baseline", "templates=mine"]
    Path("mine").mkdir()
    Path("mine/style.css").write_text("body { color: teal }")
    Path("mine/leaderboard.md.j2").write_text(
        'Ours: {{ report.info.name }}\n{% include "shipped/leaderboard.md.j2" %}'
    )
    run = foldboard(*words)
    assert "color: teal" in (run.folder / "leaderboard.html").read_text()
    assert (run.folder / "leaderboard.md").read_text().startswith("Ours: t\n# t")
    Path("mine/leaderboard.md.j2").write_text("{% if %}")
    assert "leaderboard.md.j2, line 1" in foldboard(*words, status=2).err
