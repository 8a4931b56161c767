"""A candidate is one line of a leaderboard: a model with one setting, or with one search."""

from collections.abc import Sequence
from dataclasses import dataclass

from runner.core.errors import InputError
from runner.core.fold import Fold
from runner.metrics import registry
from runner.models.fit_spec import Abilities, FitSpec
from runner.models.own_code import OwnCode
from runner.planning.requests import KeyedSpec, Request
from runner.planning.strategies.search import SearchSpace, Tuned
from runner.planning.tuning import Tuning
from runner.specs import CandidateSpec


@dataclass(frozen=True, eq=False)
class Candidate:
    """What it takes to get one candidate's result on any fold of its dataset."""

    spec: CandidateSpec
    source: KeyedSpec | SearchSpace
    outputs: tuple[str, ...]
    threshold: float | None
    """A fixed one. It is applied to stored scores, and so needs no new fit."""
    code: OwnCode

    @property
    def fit_spec(self) -> FitSpec:
        return self.source.fit_spec

    @property
    def tuning(self) -> Tuning | None:
        return self.source.tuning if isinstance(self.source, SearchSpace) else None

    @property
    def most_fits(self) -> int:
        """For one fold."""
        return 1 + (self.tuning.inner_fits if self.tuning else 0)

    def request(self, fold: Fold) -> Request:
        if isinstance(self.source, SearchSpace):
            return Tuned(self.source, fold, self.outputs)
        return self.source.request(fold, self.outputs)

    def claims(self, folds: Sequence[Fold]) -> list[str]:
        """What it uses of the store: keys, and folders that end in `/*`."""
        if isinstance(self.source, SearchSpace):
            return [f"{self.source.folder}/*", f"{self.source.inner_folder}/*"]
        return [self.request(fold).key for fold in folds]

    def specs_to_check(self) -> list[FitSpec]:
        settings = self.tuning.extremes() if self.tuning else [{}]
        return [self.fit_spec.with_params(setting) for setting in settings]

    def check(self, gives: Abilities) -> None:
        """A threshold, and a metric to tune on, need scores that not every estimator gives."""
        key, tuning = f"models.{self.fit_spec.name}", self.tuning
        if (
            self.threshold is not None or (tuning and tuning.threshold_metric)
        ) and not gives.scores:
            raise InputError(
                f"{key}.threshold: {gives.name} gives neither probabilities nor a decision "
                "function."
            )
        if gives.probabilities and self.threshold is not None and not 0 <= self.threshold <= 1:
            raise InputError(
                f"{key}.threshold: {gives.name} gives probabilities, so expected a number from 0 "
                f"to 1, got {self.threshold:g}."
            )
        if tuning and tuning.metric:
            metric = registry.resolve(tuning.metric)
            if not getattr(gives, metric.needs, True):
                raise InputError(
                    f"{key}.tune: {metric.name} needs {metric.needs}, which {gives.name} does not "
                    f"give. Set {key}.search.metric to another metric, such as balanced_accuracy."
                )
