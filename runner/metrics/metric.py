"""What a metric declares about itself, and the rules for when it has no value."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from runner.core.arrays import Array
from runner.core.target import Target
from runner.metrics.sample import Sample
from runner.specs import Needs

SMALL_FOLD = 10
"""On fewer rows than this, a metric that is no plain mean over rows measures something else: the
RMSE of one row is its absolute error."""
UNIT = (0.0, 1.0)
LOSS = (0.0, math.inf)
_ONE_SIDED = (
    *("recall", "precision", "specificity", "fpr", "fnr"),
    *("positive_likelihood_ratio", "negative_likelihood_ratio"),
)


class Undefined(NamedTuple):
    """A condition of the scored rows under which a metric means nothing."""

    reason: str
    where: Callable[[Sample], Array]


_WEIGHTLESS = Undefined("every row has weight 0", lambda sample: sample.total == 0)


@dataclass(frozen=True)
class Metric:
    """A formula, with what it needs, which way is better, and how it behaves on few rows."""

    name: str
    needs: Needs
    higher: bool
    meaning: str
    formula: Callable[..., Array]
    bounds: tuple[float, float] = (-math.inf, math.inf)
    undefined_if: tuple[Undefined, ...] = ()
    two_classes: bool = False
    needs_each_class: bool = False
    """It is scored on pooled counts where a fold lacks a class."""
    is_row_mean: bool = False
    """It is the mean of a value for each row, and so the same whether folds are pooled or not."""
    losses: Callable[..., Array] | None = None
    """Each row's loss, if the metric rises and falls with their mean."""
    rows_to_bin: int = 0
    """How many rows it needs, if it sorts them into bins."""
    is_function: bool = False
    """Its formula calls a function of the user's or of scikit-learn's, once for each fold."""
    resamples: int | None = None
    """The most bootstrap resamples worth scoring; 0 where a bootstrap would mislead."""
    options: dict[str, Any] = field(default_factory=dict)
    """Each option's value or, before a spec is applied, its default (None if required)."""

    choices: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The options that may be left out, each with the words that it takes."""
    kind: str = ""
    """What it measures, whatever its label or spelling; empty for a user's function."""

    def is_one_sided(self, target: Target) -> bool:
        """Whether any model can make it perfect, by being bold or shy enough."""
        return target.positive is not None and self.kind in _ONE_SIDED

    def counted_class(self, target: Target) -> int | None:
        """The class of whose rows it is a plain share, if there is one."""
        if target.positive is None or self.kind not in ("recall", "fnr", "specificity", "fpr"):
            return None
        return target.positive if self.kind in ("recall", "fnr") else 1 - target.positive

    @property
    def weighs_classes(self) -> bool:
        """Whether a row of a rare class may count for more than one of a common class."""
        return bool(self.undefined_if) or self.is_function

    @property
    def fewest_rows(self) -> int:
        """Smaller folds distort it, and are pooled. Ranks are not, as each fit has its own
        scale."""
        if self.is_row_mean or self.needs in ("scores", "probabilities"):
            return self.rows_to_bin
        return SMALL_FOLD

    @property
    def sign(self) -> int:
        return 1 if self.higher else -1

    def suits(self, target: Target) -> bool:
        if self.two_classes:
            return len(target.classes) == 2
        return (self.needs == "numbers") == (target.task == "regression")

    def lacks(self, sample: Sample) -> str | None:
        if self.needs == "labels" and not sample.has_labels:
            return "the scores have no `threshold`"
        if self.needs == "probabilities" and not sample.has_probabilities:
            return "the model gives no probabilities"
        if self.needs == "scores" and sample.scores is None:
            return "the model gives neither probabilities nor a decision function"
        return None

    def score(self, sample: Sample) -> tuple[Array, list[str]]:
        """A value for each of the batch, NaN where it is undefined, and the reason for each NaN."""
        batch = len(sample.copies)
        if lacking := self.lacks(sample):
            return np.full(batch, np.nan), [lacking] * batch
        reasons = [""] * batch
        with np.errstate(all="ignore"):
            values = np.array(self.formula(sample, **self.options), dtype=float)
            for condition in (_not_finite(values), *self.undefined_if, _WEIGHTLESS):
                for position in np.flatnonzero(condition.where(sample)):
                    values[position], reasons[position] = np.nan, condition.reason
        return values, reasons


def mean_loss(
    name: str,
    needs: Needs,
    meaning: str,
    losses: Callable[[Sample], Array],
    *undefined_if: Undefined,
) -> Metric:
    """The metric that is the mean of a loss for each row."""

    def formula(sample: Sample) -> Array:
        return sample.mean(losses(sample))

    return Metric(
        name, needs, False, meaning, formula, LOSS, undefined_if, is_row_mean=True, losses=losses
    )


def _not_finite(values: Array) -> Undefined:
    return Undefined("the metric has no finite value on these rows", lambda _: ~np.isfinite(values))
