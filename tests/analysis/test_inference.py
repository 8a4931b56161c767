"""moons_svc_auc.csv holds 10 × 10-fold AUCs in the set-up of scikit-learn's example on comparing
models. demsar2006.csv holds the AUCs of table 6 in Demšar, JMLR 7, 2006."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from runner.analysis import across, inference
from runner.analysis.contests import Contest, ContestScore
from runner.analysis.wording import p_value
from runner.metrics.registry import BUILT_IN

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    ("other", "t"), [("linear", 0.750313), ("3_poly", 1.657116), ("2_poly", 4.565493)]
)
def test_corrected_t_test_has_the_known_values(other, t):
    table = pd.read_csv(HERE / "moons_svc_auc.csv")[["rbf", other]]
    spreads = [inference.corrected(table[name].to_numpy(), 10 / 90) for name in table]
    (p,) = inference.paired(list(table.mean()), spreads)
    assert stats.t.isf(p / 2, 99) == pytest.approx(t, abs=1e-6)
    assert other != "linear" or p == pytest.approx(0.454846, abs=1e-6)


def test_holm_by_hand():
    adjusted = inference.holm(np.array([0.01, 0.04, 0.03, 0.005, 0.9]))
    assert adjusted == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def test_ranks_equal_scipy():
    random = np.random.default_rng(0)
    for _ in range(50):
        values = random.integers(5, size=8) / 10
        first, average = inference.ranks(values)
        assert list(first) == list(stats.rankdata(-values, "min"))
        assert list(average) == list(stats.rankdata(-values))


def test_rounding_makes_no_difference():
    scores = np.array([0.1, 0.2, 0.3])
    spreads = [inference.corrected(scores, 0.5)] * 2
    assert inference.paired([0.1 + 0.2, 0.3], spreads)[0] == 1
    assert list(inference.ranks(np.array([0.1 + 0.2, 0.3]))[0]) == [1, 1]


def test_wilcoxon_equals_scipy_with_ties_and_zeros():
    random = np.random.default_rng(1)
    for size in (3, 6, 9):
        tied = random.integers(-3, 6, size=size).astype(float)
        every_sign = stats.PermutationMethod(n_resamples=np.inf)
        assert across.wilcoxon(tied) == pytest.approx(
            stats.wilcoxon(tied, method=every_sign).pvalue
        )
    distinct = random.normal(0.3, size=40)
    assert across.wilcoxon(distinct) == pytest.approx(
        stats.wilcoxon(distinct, method="exact").pvalue
    )


def overall(table, metric="roc_auc"):
    def contest(name, row):
        entries = {label: ContestScore(label, value) for label, value in row.dropna().items()}
        return Contest(name, name, BUILT_IN[metric], entries)

    return across.overall([contest(name, row) for name, row in table.iterrows()])


def test_demsar_table():
    table = pd.read_csv(HERE / "demsar2006.csv", index_col=0)
    found = overall(table)
    ranks = dict(zip(found.models, found.mean_ranks, strict=True))
    assert [ranks[name] for name in table] == pytest.approx(
        [3.142857, 2, 2.928571, 1.928571], abs=1e-6
    )
    assert found.friedman[0] == pytest.approx(10.952381, abs=1e-6)
    assert found.friedman[1] == pytest.approx(stats.friedmanchisquare(*table.to_numpy().T).pvalue)
    gaps = [(table[a] - table[b]).round(6) for a, b in combinations(found.models, 2)]
    every_sign = stats.PermutationMethod(n_resamples=np.inf)
    smallest = min(stats.wilcoxon(gap, method=every_sign).pvalue for gap in gaps[2::2])
    assert found.p.min() == pytest.approx(6 * smallest)


def test_bars_join_just_the_models_that_the_tests_cannot_tell_apart():
    wobble = np.resize([0.02, -0.021], 12) * np.linspace(1, 1.1, 12)
    found = overall(
        pd.DataFrame({"a": 0.9 + wobble, "b": 0.9, "c": 0.7 + wobble, "d": 0.7, "e": 0.5})
    )
    assert found.cliques() == [[0, 1], [2, 3]]


def test_bars_join_every_pair_that_does_not_differ_and_no_other():
    random, gaps_in_bars = np.random.default_rng(0), 0
    for _ in range(10):
        noise = random.normal(size=(18, 12)) * random.uniform(0.001, 0.05, 12)
        found = overall(pd.DataFrame(np.linspace(0.8, 0.7, 12) + noise))
        joined = {pair for clique in found.cliques() for pair in combinations(clique, 2)}
        assert joined == {pair for pair in combinations(range(12), 2) if not found.differ(*pair)}
        gaps_in_bars += sum(clique[-1] - clique[0] >= len(clique) for clique in found.cliques())
    assert gaps_in_bars


@pytest.mark.parametrize(
    ("p", "text"),
    [(0.0129, "0.013"), (0.0649, "0.065"), (0.0497, "0.0497"), (0.0504, "0.050"), (0.0996, "0.10")],
)
def test_p_values_are_rounded_but_never_across_the_limit(p, text):
    assert p_value(p) == f"p = {text}"


def test_a_loss_ranks_low_first_and_its_unit_does_not_matter():
    random = np.random.default_rng(2)
    table = pd.DataFrame(random.uniform(1, 2, (12, 3)) * [1.3, 1, 2], columns=["b", "a", "c"])
    found, rescaled = (
        overall(table, "rmse"),
        overall(table.mul(10.0 ** np.arange(12), axis=0), "rmse"),
    )
    assert found.models == rescaled.models == ["a", "b", "c"]
    assert found.p == pytest.approx(rescaled.p)
    assert found.gaps == pytest.approx(
        list((1 - table.rdiv(table.min(axis=1), axis=0)).mean()[found.models])
    )


def test_only_models_present_throughout_are_ranked_and_few_datasets_are_not_tested():
    found = overall(pd.DataFrame({"a": [0.9] * 5, "b": [0.8] * 5, "gone": [1, 1, 1, 1, np.nan]}))
    assert (found.models, found.left_out, list(found.win_rates)) == (["a", "b"], ["gone"], [1, 0])
    assert found.p is None  # Five wins of five have the chance 2/32.
    assert overall(pd.DataFrame({"a": [0.9] * 6, "b": [0.8] * 6})).p[0, 1] == 2 / 64
