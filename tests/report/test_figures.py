"""What the figures hold and leave out, and the report's words."""

import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from support import leaderboard, table

import runner
from runner.report import faults
from runner.report.escaping import markdown, with_code


def charts(result, kind):
    return [figure for figure in result._view.figures if figure.name.endswith(kind)]


def swept(grid, model="decision_tree"):
    return runner.run(
        data=table(), target="y", models={model: {"grid": grid}}, metrics="brier", split=3
    )


def test_residuals_keep_the_largest_errors(project):
    result = runner.run(data=table(5000, classes=0), target="y", models=["linear"], split=3)
    [figure], rows = charts(result, "residuals"), result.predictions
    drawn = np.sort(np.abs(figure.chart.series[0].y))
    assert len(drawn) == 400
    assert drawn[-40:] == pytest.approx(
        np.sort(np.abs(rows.actual - rows.predicted))[-40:], rel=1e-6
    )


def test_a_sweep_draws_every_parameter_in_order_and_says_what_it_leaves_out(project):
    grid = {
        "max_depth": [None, 10, 2],
        "ccp_alpha": [0.1, 0, 0.001],
        "min_samples_leaf": [1, 5],
        "splitter": ["random", "best"],
    }
    result = swept(grid)
    figures = {figure.chart.x_label: figure for figure in charts(result, "sweep")}
    assert list(figures) == list(grid)
    assert figures["max_depth"].chart.x_names == ["2", "10", "null"]
    assert [figures[name].chart.log_x for name in ("ccp_alpha", "min_samples_leaf")] == [
        True,
        False,
    ]
    assert "best 6 of 12 lines" in figures["max_depth"].caption
    for figure in figures.values():
        ringed = [line.y[at] for line in figure.chart.series for at in line.rings]
        assert ringed == pytest.approx([result.leaderboard["mean"].min()])


def test_a_ranges_rounding_errors_stay_out_of_names(project):
    names = swept({"C": [0.48000000000000004, 1e-9]}, "logistic").leaderboard.model
    assert set(names) == {"logistic[C=0.48]", "logistic[C=1e-09]"}


def test_a_tie_is_said_once(project):
    models = {"one": {"base": "knn"}, "two": {"base": "knn"}}
    text = runner.run(data=table(), target="y", models=models, split=3).verdict.text[0]
    assert text.count("two") == 1 and "level with two." in text


def test_errors_that_differ_in_a_number_are_one_and_a_warning_is_whole(project):
    models = {"knn": {"grid": {"n_neighbors": [500, 600]}}, "logistic": {"params": {"max_iter": 1}}}
    result = runner.run(data=table(121), target="y", models=models, split=3)
    assert list(result.failures.folds) == [6]
    page = result.report.read_text("utf-8")
    assert f'href="#{faults.anchor(result.failures.message[0].partition(" (and")[0])}"' in page
    assert "ITERATIONS REACHED LIMIT" in page and "`" not in page.partition("<script>")[0]


def test_only_plain_keys_become_code():
    assert with_code("Set `a.b: 1`, `<i>`", markdown, ("`", "`")) == r"Set `a.b: 1`, \`&lt;i&gt;\`"


def test_a_wild_model_spoils_neither_the_figures_nor_the_corrected_score(project):
    grid = {"regressor": "sklearn.linear_model.Ridge", "grid": {"alpha": [1, 2, 3, 4, 5]}}
    wild = TransformedTargetRegressor(
        LinearRegression(), func=np.copy, inverse_func=lambda y: y * 1e15, check_inverse=False
    )
    result = runner.run(
        data=table(classes=0), target="y", models={"r": grid, "wild": wild}, split=3
    )
    rmse = leaderboard(result.folder).xs("rmse", level="metric").iloc[0]
    assert rmse["mean"] <= rmse.corrected < 1.1 * rmse["mean"]
    assert "Off the scale: wild." in (result.folder / "leaderboard.md").read_text("utf-8")
