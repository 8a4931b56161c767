"""The synthetic tables that ship with Foldboard.

They use NumPy's RandomState, whose streams are frozen, so the rows are the same in every release.
"""

import numpy as np
import pandas as pd

# Published mean and standard deviation in class 0 and in class 1; then the range and decimals.
_PIMA = {
    "preg": ((3.3, 3.0), (4.9, 3.7), 0, 17, 0),
    "plas": ((110, 26), (141, 32), 44, 199, 0),
    "pres": ((68, 18), (71, 21), 24, 122, 0),
    "skin": ((20, 15), (22, 18), 0, 99, 0),
    "test": ((69, 99), (100, 139), 0, 846, 0),
    "mass": ((30.3, 7.7), (35.1, 7.3), 15, 67, 1),
    "pedi": ((0.43, 0.30), (0.55, 0.37), 0.07, 2.4, 3),
    "age": ((31, 12), (37, 11), 21, 81, 0),
}
_PIMA_SKEWED = ("preg", "skin", "test", "pedi", "age")
_PIMA_CORRELATIONS = {
    ("age", "preg"): 0.52,
    ("age", "pres"): 0.23,
    ("mass", "pres"): 0.28,
    ("mass", "skin"): 0.39,
    ("plas", "test"): 0.31,
    ("pres", "skin"): 0.20,
    ("skin", "test"): 0.43,
}
_ASTHMA = {
    "FeNO": ((15, 20), (35, 20), (65, 20)),
    "FEV1": ((4.5, 1), (3.75, 1.2), (2.35, 1.2)),
    "BD": ((150, 49), (250, 50), (350, 50)),
}


def pima(seed: int = 7) -> pd.DataFrame:
    """500 + 268 rows drawn from the real table's summary figures, and from none of its rows."""
    from scipy.special import gammaincinv, ndtr

    random, names = np.random.RandomState(seed), list(_PIMA)
    correlation = np.eye(len(names))
    for (a, b), value in _PIMA_CORRELATIONS.items():
        correlation[names.index(a), names.index(b)] = value
        correlation[names.index(b), names.index(a)] = value
    label = random.permutation(np.repeat([0, 1], [500, 268]))
    normal = random.standard_normal((len(label), len(names))) @ np.linalg.cholesky(correlation).T
    table = {}
    for z, (name, (*moments, low, high, decimals)) in zip(normal.T, _PIMA.items(), strict=True):
        mean, sd = np.array(moments)[label].T
        values = mean + sd * z
        if name in _PIMA_SKEWED:
            # A gamma above the lower bound keeps the mean and spread, which clipping would move.
            above = mean - low
            values = low + gammaincinv((above / sd) ** 2, ndtr(z)) * sd**2 / above
        table[name] = np.clip(values, low, high).round(decimals)
    return pd.DataFrame(table | {"class": label})


def asthma(classes: int = 2, seed: int = 7) -> pd.DataFrame:
    """Three blocks of 1,000 rows. The label is the block or, for two classes, the half."""
    if classes not in (2, 3):
        raise ValueError(f"classes must be 2 or 3, not {classes!r}")
    random = np.random.RandomState(seed)
    table = {
        name: np.concatenate([random.normal(mean, sd, 1000) for mean, sd in blocks])
        for name, blocks in _ASTHMA.items()
    }
    return pd.DataFrame(table | {"label": np.arange(3000) * classes // 3000})
