"""Metrics of predicted classes, scores and probabilities."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from runner.core.arrays import Array
from runner.metrics.metric import LOSS, UNIT, Metric, Undefined, mean_loss
from runner.metrics.sample import Counts, Ranking, Sample

_EPSILON = np.finfo(float).eps
_BINS = 10


def ratio(top: Array, bottom: Array) -> Array:
    """A quotient that is 0 where the model left nothing to divide by, as in scikit-learn."""
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom != 0)


def precision(counts: Counts) -> Array:
    return ratio(counts.right, counts.predicted)


def recall(counts: Counts) -> Array:
    return ratio(counts.right, counts.actual)


def fbeta(counts: Counts, beta: float = 1) -> Array:
    return ratio((1 + beta**2) * counts.right, beta**2 * counts.actual + counts.predicted)


def averaged(per_class: Callable[..., Array], how: str, sample: Sample, **options: float) -> Array:
    counts, positive = sample.counts, sample.target.positive
    values = per_class(counts, **options)
    if how == "plain" and positive is not None:
        return values[:, positive]
    shares = counts.actual if how == "weighted" else counts.actual > 0
    return (values * shares).sum(axis=1) / shares.sum(axis=1)


def _positive(sample: Sample) -> int:
    assert sample.target.positive is not None
    return sample.target.positive


def _accuracy(sample: Sample) -> Array:
    return sample.counts.right.sum(axis=1) / sample.total


def _specificity(sample: Sample) -> Array:
    return recall(sample.counts)[:, 1 - _positive(sample)]


def _cost(sample: Sample, fp: float, fn: float) -> Array:
    missed = sample.counts.actual - sample.counts.right
    return (
        fn * missed[:, _positive(sample)] + fp * missed[:, 1 - _positive(sample)]
    ) / sample.total


def _shares(sample: Sample) -> tuple[Array, Array, Array]:
    """Actual and predicted class shares, and the accuracy that they give by chance."""
    actual, predicted = (counts / counts.sum(axis=1, keepdims=True) for counts in sample.counts[1:])
    return actual, predicted, (actual * predicted).sum(axis=1)


def _mcc(sample: Sample) -> Array:
    actual, predicted, chance = _shares(sample)
    spread = (1 - (actual**2).sum(axis=1)) * (1 - (predicted**2).sum(axis=1))
    return ratio(_accuracy(sample) - chance, np.sqrt(spread))


def _kappa(sample: Sample, weights: str | None = None) -> Array:
    actual, predicted, chance = _shares(sample)
    if weights is None:
        return (_accuracy(sample) - chance) / (1 - chance)
    power, places = {"linear": 1, "quadratic": 2}[weights], np.arange(actual.shape[1])
    by_chance = (actual @ np.abs(places[:, None] - places) ** power * predicted).sum(axis=1)
    return 1 - sample.mean(np.abs(sample.y.astype(int) - sample.values) ** power) / by_chance


def roc_area(ranking: Ranking) -> Array:
    tp, fp = ranking
    return np.trapezoid(tp, fp, axis=1) / (tp[:, -1] * fp[:, -1])


def _precision_area(ranking: Ranking) -> Array:
    tp, fp = ranking
    return (np.diff(tp, axis=1) * ratio(tp, tp + fp)[:, 1:]).sum(axis=1) / tp[:, -1]


def _one_against_rest(area: Callable[[Ranking], Array], sample: Sample) -> Array:
    target = sample.target
    classes = range(len(target.classes)) if target.positive is None else [target.positive]
    return np.mean([area(sample.ranking(name)) for name in classes], axis=0)


def _surprises(sample: Sample) -> Array:
    return -np.log(np.clip(sample.given_to_actual, _EPSILON, 1 - _EPSILON))


def _squared_errors(sample: Sample) -> Array:
    assert sample.scores is not None
    if (positive := sample.target.positive) is not None:
        return (sample.scores[:, :, positive] - (sample.y == positive)) ** 2
    return (sample.scores**2).sum(axis=2) - 2 * sample.given_to_actual + 1


def _prices(sample: Sample, fp: float, fn: float) -> Array:
    return (sample.y != sample.values) * np.where(sample.y == _positive(sample), fn, fp)


def _calibration_error(sample: Sample) -> Array:
    """Naeini and others (2015). With more classes, it is of the likeliest class's probability."""
    assert sample.scores is not None
    if (positive := sample.target.positive) is not None:
        stated, happened = sample.scores[:, :, positive], sample.y == positive
    else:
        stated, happened = sample.scores.max(axis=2), sample.scores.argmax(axis=2) == sample.y
    batch = len(sample.weights)
    bins = (
        np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], stated)
        + _BINS * np.arange(batch)[:, None]
    )
    gaps = np.bincount(bins.ravel(), (sample.weights * (happened - stated)).ravel(), batch * _BINS)
    return np.abs(gaps).reshape(batch, _BINS).sum(axis=1) / sample.total


def _lacks_positive(sample: Sample) -> Array:
    if sample.target.positive is None:
        return ONE_CLASS.where(sample)
    return sample.counts.actual[:, sample.target.positive] == 0


ONE_CLASS = Undefined(
    "the rows hold only one class", lambda s: (s.counts.actual > 0).sum(axis=1) < 2
)
ABSENT = Undefined("the fold lacks a class", lambda s: (s.counts.actual == 0).any(axis=1))
NO_POSITIVE = Undefined("the rows lack the class to be found", _lacks_positive)
_NO_NEGATIVE = Undefined(
    "there is no negative row", lambda s: s.counts.actual[:, 1 - _positive(s)] == 0
)


def _by_class(
    name: str,
    meaning: str,
    formula: Callable[..., Array],
    condition: Undefined = ONE_CLASS,
    bounds: tuple[float, float] = UNIT,
) -> Metric:
    return Metric(
        name, "labels", True, meaning, formula, bounds, (condition,), needs_each_class=True
    )


def _averages(
    name: str, word: str, meaning: str, per_class: Callable[..., Array]
) -> Iterator[Metric]:
    yield _by_class(name, meaning, partial(averaged, per_class, "plain"), NO_POSITIVE)
    for how, shares in (("macro", "each counting alike"), ("weighted", "weighted by their size")):
        text = f"{word} averaged over the classes, {shares}."
        yield _by_class(f"{name}_{how}", text, partial(averaged, per_class, how))
    text = f"{word} over all rows at once, which equals accuracy."
    yield Metric(f"{name}_micro", "labels", True, text, _accuracy, UNIT, is_row_mean=True)


METRICS = [
    Metric(
        "accuracy",
        "labels",
        True,
        "Share of rows given the right class.",
        _accuracy,
        UNIT,
        is_row_mean=True,
    ),
    _by_class(
        "balanced_accuracy",
        "Mean recall of the classes, so that a rare class counts as much as a common one.",
        partial(averaged, recall, "macro"),
    ),
    *_averages("precision", "Precision", "Share of predicted positives that are right.", precision),
    *_averages("recall", "Recall", "Share of actual positives that are found.", recall),
    *_averages("f1", "F1", "Harmonic mean of precision and recall.", fbeta),
    replace(
        _by_class(
            "fbeta",
            "Harmonic mean of precision and recall, in which recall counts beta times as much.",
            partial(averaged, fbeta, "plain"),
            NO_POSITIVE,
        ),
        options={"beta": None},
    ),
    replace(
        _by_class(
            "specificity", "Share of actual negatives left alone.", _specificity, _NO_NEGATIVE
        ),
        two_classes=True,
    ),
    replace(
        _by_class(
            "fpr",
            "Share of actual negatives that raise a false alarm.",
            lambda sample: 1 - _specificity(sample),
            _NO_NEGATIVE,
        ),
        two_classes=True,
        higher=False,
    ),
    replace(
        _by_class(
            "fnr",
            "Share of actual positives that are missed.",
            lambda sample: 1 - averaged(recall, "plain", sample),
            NO_POSITIVE,
        ),
        two_classes=True,
        higher=False,
    ),
    replace(
        _by_class(
            "positive_likelihood_ratio",
            "Recall over the false positive rate: how much a positive answer raises the odds.",
            lambda s: averaged(recall, "plain", s) / (1 - _specificity(s)),
            bounds=LOSS,
        ),
        two_classes=True,
    ),
    replace(
        _by_class(
            "negative_likelihood_ratio",
            "Miss rate over specificity: what a negative answer leaves of the odds.",
            lambda s: (1 - averaged(recall, "plain", s)) / _specificity(s),
            bounds=LOSS,
        ),
        two_classes=True,
        higher=False,
    ),
    _by_class(
        "mcc", "Correlation of predicted and actual class; 0 is chance.", _mcc, bounds=(-1, 1)
    ),
    replace(
        _by_class("kappa", "Agreement beyond chance (Cohen); 0 is chance.", _kappa, bounds=(-1, 1)),
        choices={"weights": ("linear", "quadratic")},
    ),
    Metric(
        "cost",
        "labels",
        False,
        "Mean cost a row, at your prices for a false positive (fp) and a false negative (fn).",
        _cost,
        LOSS,
        two_classes=True,
        is_row_mean=True,
        losses=_prices,
        options={"fp": None, "fn": None},
    ),
    Metric(
        "roc_auc",
        "scores",
        True,
        "Chance that a positive row outscores a negative one; 0.5 is guessing.",
        partial(_one_against_rest, roc_area),
        UNIT,
        (ABSENT,),
    ),
    Metric(
        "average_precision",
        "scores",
        True,
        "Area under the precision-recall curve; guessing gives the share of positives.",
        partial(_one_against_rest, _precision_area),
        UNIT,
        (ABSENT,),
    ),
    mean_loss(
        "log_loss",
        "probabilities",
        "Mean surprise at the true class; confident mistakes cost most.",
        _surprises,
    ),
    mean_loss(
        "brier", "probabilities", "Mean squared error of the probabilities.", _squared_errors
    ),
    Metric(
        "ece",
        "probabilities",
        False,
        "Mean gap between stated probability and observed share, in ten bins of equal width.",
        _calibration_error,
        UNIT,
        rows_to_bin=50 * _BINS,
    ),
]

FLAGGED = Metric(
    "flagged",
    "labels",
    True,
    "Share of rows that are predicted to be positive.",
    lambda sample: sample.counts.predicted[:, _positive(sample)] / sample.total,
    UNIT,
    is_row_mean=True,
)
"""Neither more nor less is better, so it describes subgroups, and ranks nothing."""
