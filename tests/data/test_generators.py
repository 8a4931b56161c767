import numpy as np
import pandas as pd
import pytest

from runner.data import generators

# The published mean and standard deviation in class 0, then in class 1.
PIMA = {
    "preg": (3.3, 3.0, 4.9, 3.7),
    "plas": (110, 26, 141, 32),
    "pres": (68, 18, 71, 21),
    "skin": (20, 15, 22, 18),
    "test": (69, 99, 100, 139),
    "mass": (30.3, 7.7, 35.1, 7.3),
    "pedi": (0.43, 0.30, 0.55, 0.37),
    "age": (31, 12, 37, 11),
}
ASTHMA = {
    "FeNO": (15, 20, 35, 20, 65, 20),
    "FEV1": (4.5, 1, 3.75, 1.2, 2.35, 1.2),
    "BD": (150, 49, 250, 50, 350, 50),
}


def assert_moments(frame, label, figures):
    assert list(frame) == [*figures, label]
    for name, moments in figures.items():
        for at, (mean, sd) in enumerate(np.reshape(moments, (-1, 2))):
            values = frame[name][frame[label] == at]
            assert values.mean() == pytest.approx(mean, abs=0.1 * sd)
            assert values.std() == pytest.approx(sd, rel=0.1)


def test_pima_follows_the_published_figures():
    assert list(np.bincount(generators.pima()["class"])) == [500, 268]
    pooled = pd.concat(map(generators.pima, range(10)))
    assert_moments(pooled, "class", PIMA)
    assert pooled.min().min() >= 0
    correlation = pooled[pooled["class"] == 0].corr()
    for a, b, value in [("age", "preg", 0.52), ("mass", "skin", 0.39), ("mass", "pedi", 0)]:
        assert correlation[a][b] == pytest.approx(value, abs=0.08)


def test_asthma_follows_the_published_figures():
    two, three = generators.asthma(2), generators.asthma(3)
    assert_moments(three, "label", ASTHMA)
    assert list(three.label) == [0] * 1000 + [1] * 1000 + [2] * 1000
    assert list(two.label) == [0] * 1500 + [1] * 1500


@pytest.mark.parametrize("generate", [generators.pima, generators.asthma])
def test_the_seed_decides_the_rows(generate):
    assert generate(seed=1).equals(generate(seed=1))
    assert not generate(seed=1).equals(generate(seed=2))
