"""Metrics against scikit-learn, worked values, and the cases that have no value."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

from runner.core.errors import InputError
from runner.core.fit import Predicted
from runner.core.target import Target
from runner.metrics import registry
from runner.metrics.external import MetricError
from runner.metrics.sample import Sample
from runner.specs import MetricSpec

pytestmark = pytest.mark.filterwarnings("ignore")
OPTIONS = {"fbeta": {"beta": 2}, "cost": {"fp": 1, "fn": 5}}
FEATURES = 2


# An oracle takes (truth, y, answers, weights), and gives NaN where the rows leave no value.
def plain(function):
    return lambda t, y, p, w: function(y, p, sample_weight=w)


def needs_two(oracle):
    return lambda t, y, p, w: oracle(t, y, p, w) if len(set(y)) > 1 else np.nan


def averaged(function, how=None):
    def oracle(t, y, p, w):
        one = how is None and t.positive is not None
        if (t.positive not in y) if one else len(set(y)) < 2:
            return np.nan
        labels = [t.positive] if one else np.unique(y)
        return function(y, p, labels=labels, average=how or "macro", sample_weight=w)

    return oracle


def area(function):
    def oracle(t, y, p, w):
        classes = range(len(t.classes)) if t.positive is None else [t.positive]
        if len(set(y)) < len(t.classes):
            return np.nan
        return np.mean([function(y == c, p[:, c], sample_weight=w) for c in classes])

    return oracle


def matrix(formula):
    def oracle(t, y, p, w):
        order = [1 - t.positive, t.positive]
        return formula(*sk.confusion_matrix(y, p, labels=order, sample_weight=w).ravel())

    return oracle


def likelihood(which):
    def oracle(t, y, p, w):
        return sk.class_likelihood_ratios(y == t.positive, p == t.positive, sample_weight=w)[which]

    return needs_two(oracle)


def calibration_error(t, y, p, w):
    w = np.ones(len(y)) if w is None else w
    if t.positive is None:
        stated, happened = p.max(axis=1), p.argmax(axis=1) == y
    else:
        stated, happened = p[:, t.positive], y == t.positive
    total, edges = 0, np.linspace(0, 1, 11)
    for low, high in zip([-1, *edges[1:-1]], [*edges[1:-1], 2], strict=True):
        inside = (low < stated) & (stated <= high)
        total += abs(w[inside] @ happened[inside] - w[inside] @ stated[inside])
    return total / w.sum()


def of_probabilities(function):
    return lambda t, y, p, w: function(y, p, sample_weight=w, labels=range(len(t.classes)))


BY_CLASS = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score}
ORACLES = {
    **{name: averaged(function) for name, function in BY_CLASS.items()},
    **{f"{n}_{h}": averaged(f, h) for n, f in BY_CLASS.items() for h in ("macro", "weighted")},
    **{f"{n}_micro": plain(partial(f, average="micro")) for n, f in BY_CLASS.items()},
    "accuracy": plain(sk.accuracy_score),
    "balanced_accuracy": needs_two(plain(sk.balanced_accuracy_score)),
    "fbeta": averaged(partial(sk.fbeta_score, beta=2)),
    "specificity": matrix(lambda tn, fp, fn, tp: tn / (tn + fp)),
    "fpr": matrix(lambda tn, fp, fn, tp: fp / (tn + fp)),
    "fnr": matrix(lambda tn, fp, fn, tp: fn / (fn + tp)),
    "cost": matrix(lambda tn, fp, fn, tp: (fp + 5 * fn) / (tn + fp + fn + tp)),
    "positive_likelihood_ratio": likelihood(0),
    "negative_likelihood_ratio": likelihood(1),
    "mcc": needs_two(plain(sk.matthews_corrcoef)),
    "kappa": needs_two(plain(sk.cohen_kappa_score)),
    "roc_auc": area(sk.roc_auc_score),
    "average_precision": area(sk.average_precision_score),
    "log_loss": of_probabilities(sk.log_loss),
    "brier": of_probabilities(sk.brier_score_loss),
    "ece": calibration_error,
    "mae": plain(sk.mean_absolute_error),
    "mse": plain(sk.mean_squared_error),
    "rmse": plain(sk.root_mean_squared_error),
    "r2": needs_two(plain(sk.r2_score)),
    "adjusted_r2": needs_two(plain(sk.r2_score)),
    "mape": plain(sk.mean_absolute_percentage_error),
    "rmsle": plain(sk.root_mean_squared_log_error),
    "median_ae": plain(sk.median_absolute_error),
    "max_error": lambda t, y, p, w: sk.max_error(y, p),
    "explained_variance": needs_two(plain(sk.explained_variance_score)),
}


def drawn(seed, numbers):
    """Sixty rows with many ties. The first six share a target, and so lack the other classes."""
    rng = np.random.default_rng(seed)
    weights = [None, rng.choice([0, 0.5, 1, 3], 60), rng.random(60)][seed % 3]
    classes, positive = [(2, 1), (2, 0), (4, None)][seed // 3]
    y = rng.integers(classes, size=60)
    y[:6] = seed % 2
    if numbers:
        return Target(y + 0.5, weights=weights), Predicted(rng.normal(1, 1, 60).round(1).clip(-0.9))
    odds = rng.integers(3, size=(60, classes)) + np.eye(classes)[rng.integers(classes, size=60)]
    predicted = Predicted(odds.argmax(axis=1), odds / odds.sum(axis=1, keepdims=True))
    return Target(y, tuple("abcd"[:classes]), positive, weights), predicted


def sample(target, predicted, folds):
    parts = (predicted.values, predicted.probabilities, predicted.decisions)
    each = [Predicted(*(None if p is None else p[rows] for p in parts)) for rows in folds]
    return Sample.of(target, folds, each, [FEATURES] * len(folds))


def score(name, target, predicted, **spec):
    whole = sample(target, predicted, [np.arange(len(target.y))])
    [value], [reason] = registry.resolve(MetricSpec(name, **spec)).score(whole)
    return reason or value


def test_every_built_in_metric_has_an_oracle():
    assert ORACLES.keys() == registry.BUILT_IN.keys()


@pytest.mark.parametrize("name", ORACLES)
def test_folds_and_resamples_equal_scikit_learn(name):
    metric = registry.resolve(MetricSpec(name, options=OPTIONS.get(name, {})))
    folds = np.split(np.arange(60), [6, 11, 30])
    for seed in range(6 if metric.two_classes else 9):
        target, predicted = drawn(seed, metric.needs == "numbers")
        copies = np.random.default_rng(seed).multinomial(60, np.full(60, 1 / 60), size=2)
        resamples = sample(target, predicted, [np.arange(60)]).resampled(copies)
        got = [*metric.score(sample(target, predicted, folds))[0], *metric.score(resamples)[0]]
        answers = predicted.values if metric.needs in ("labels", "numbers") else predicted.scores
        expected = []
        for rows in (*folds, *(np.repeat(np.arange(60), each) for each in copies)):
            kept = rows if target.weights is None else rows[target.weights[rows] > 0]
            weights = None if target.weights is None else target.weights[kept]
            value = ORACLES[name](target, target.y[kept], answers[kept], weights)
            if name == "adjusted_r2":
                value = 1 - (1 - value) * (len(rows) - 1) / (len(rows) - FEATURES - 1)
            expected.append(value)
        np.testing.assert_allclose(got, expected, rtol=0, atol=1e-9, err_msg=f"seed {seed}")


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_scorer_names_equal_scikit_learn_with_their_natural_sign(classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(90, 2))
    y = x[:, 0] + rng.normal(size=90) + 20
    if classes:
        y = y.argsort().argsort() * classes // 90
    # With no decision function, which scikit-learn would prefer to the probabilities.
    model = (GaussianNB() if classes else LinearRegression()).fit(x, y)
    target = Target(y, tuple("012"[:classes]), 1 if classes == 2 else None)
    predicted = Predicted(model.predict(x), model.predict_proba(x) if classes else None)
    for name in sk.get_scorer_names():
        if name.endswith("_samples"):
            continue
        metric = registry.resolve(MetricSpec(name))
        assert metric.higher != name.startswith("neg_"), name
        if metric.suits(target):
            registry.check(MetricSpec(name), target)
            two_only = name in ("precision", "recall", "f1", "jaccard")
            theirs = {"roc_auc": "roc_auc_ovr"}.get(name, name + "_macro" * two_only)
            expected = sk.get_scorer(theirs if classes == 3 else name)(model, x, y)
            assert score(name, target, predicted) == pytest.approx(
                metric.sign * expected, abs=1e-9
            ), name


def two(y, values, scores=None, weights=None):
    probabilities = None if scores is None else np.column_stack([1 - np.array(scores), scores])
    target = Target(np.array(y), ("no", "yes"), 1, weights and np.array(weights))
    return target, Predicted(np.array(values), probabilities)


def counts(tp, tn, fp, fn):
    return two(*(np.repeat(each, [tp, tn, fp, fn]) for each in ([1, 0, 0, 1], [1, 0, 1, 0])))


def numbers(y, values):
    return Target(np.array(y, float)), Predicted(np.array(values, float))


RANKED = two([0, 0, 1, 1], [0] * 4, [0.1, 0.2, 0.3, 0.4])
UNSEEN = Target(np.array([0, 1, 3]), tuple("abcd")), Predicted(np.arange(3), np.eye(3, 4))


@pytest.mark.parametrize(
    ("name", "case", "expected"),
    [
        ("accuracy", counts(400, 1000, 45, 25), 0.952381),
        ("precision", counts(10, 0, 20, 0), 0.333333),
        ("sensitivity", counts(0, 8, 0, 2), 0),
        ("precision", counts(0, 8, 0, 2), 0),
        ("auc", RANKED, 1),
        ("f1", RANKED, 0),
        ("r2", numbers([1, 2, 3], [11, 12, 13]), -149),
        ("neg_log_loss", UNSEEN, 12.014551),
        ("accuracy", two([1, 0, 0, 0], [1] * 4, weights=[9.0, 1, 1, 1]), 0.75),
    ],
)
def test_worked_values(name, case, expected):
    assert score(name, *case) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "case", "reason"),
    [
        ("log_loss", counts(1, 1, 1, 1), "no probabilities"),
        ("roc_auc", counts(1, 1, 1, 1), "nor a decision function"),
        ("f1", counts(0, 5, 2, 0), "lack the class"),
        ("jaccard", counts(0, 5, 2, 0), "lack the class"),
        ("average_precision_score", two([0, 0], [0, 0], [0.1, 0.2]), "lacks a class"),
        ("hinge_loss", RANKED, "not margins"),
        ("accuracy", two([0, 1], [0, 1], weights=[0.0, 0.0]), "weight 0"),
        ("adjusted_r2", numbers([1, 2, 3], [1, 2, 4]), "more rows"),
        ("mape", numbers([0, 2], [1, 2]), "is 0"),
        ("r2", numbers([1], [2]), "one value"),
        ("d2_absolute_error_score", numbers([1, 1], [1, 2]), "one value"),
    ],
)
def test_undefined_with_a_reason(name, case, reason):
    assert reason in score(name, *case)


def test_an_own_function_gets_the_users_labels_options_and_weights():
    def found(y, predicted, pos_label, sample_weight, price):
        assert (y.tolist(), pos_label) == (["no", "yes", "yes"], "yes")
        return price * sample_weight[(y == pos_label) & (predicted == y)].sum()

    case = two([0, 1, 1], [1, 1, 0], weights=[1.0, 2, 4])
    own = {"function": found, "needs": "labels", "better": "higher", "options": {"price": 10}}
    assert score("found", *case, **own) == 20


def test_an_own_function_that_cannot_work_is_named():
    own = {"function": lambda y, p: 1 / 0, "needs": "labels", "better": "lower"}
    with pytest.raises(MetricError, match="ZeroDivisionError"):
        score("mine", *RANKED, **own)
    with pytest.raises(InputError, match="no sample_weight"):
        registry.check(MetricSpec("mine", **own), two([0], [0], weights=[1.0])[0])
    with pytest.raises(InputError, match="unknown option 'k'"):
        registry.check(MetricSpec("mine", options={"k": 1}, **own), RANKED[0])
