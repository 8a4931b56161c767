"""A candidate is one line of a leaderboard: a model with one setting or one search, or an
ensemble."""

from dataclasses import dataclass

from runner.core.errors import InputError
from runner.core.fold import Fold
from runner.metrics import registry
from runner.models.fit_spec import Abilities, FitSpec, is_the_baseline
from runner.models.own_code import OwnCode
from runner.planning.requests import KeyedSpec, Request
from runner.planning.strategies.ensemble import Ensemble
from runner.planning.strategies.made_elsewhere import MadeElsewhere
from runner.planning.strategies.search import SearchSpace
from runner.planning.tuning import Tuning
from runner.specs import TUNED, CandidateSpec


@dataclass(frozen=True, eq=False)
class Candidate:
    """What it takes to get one candidate's result on any fold of its dataset."""

    spec: CandidateSpec
    source: KeyedSpec | SearchSpace | Ensemble | MadeElsewhere
    """Each kind has `request`, `most_fits`, `tuning`, and `claims` on the store."""
    outputs: tuple[str, ...]
    threshold: float | None
    """A fixed one. It is applied to stored scores, and so needs no new fit."""
    code: OwnCode

    @property
    def tuning(self) -> Tuning | None:
        return self.source.tuning

    @property
    def fit_specs(self) -> list[FitSpec]:
        """Its own, of which an ensemble has none."""
        return [] if isinstance(self.source, Ensemble | MadeElsewhere) else [self.source.fit_spec]

    @property
    def is_baseline(self) -> bool:
        return is_the_baseline(self.spec.model, next(iter(self.fit_specs), None))

    @property
    def members(self) -> list[str]:
        return (
            [member.label for member in self.source.members]
            if isinstance(self.source, Ensemble)
            else []
        )

    @property
    def made_elsewhere(self) -> str:
        """Where its predictions came from, if no fit makes them."""
        return self.source.origin if isinstance(self.source, MadeElsewhere) else ""

    def request(self, fold: Fold) -> Request:
        return self.source.request(fold, self.outputs)

    def specs_to_check(self) -> list[FitSpec]:
        settings = self.tuning.extremes() if self.tuning else [{}]
        return [
            fit_spec.with_params(setting) for fit_spec in self.fit_specs for setting in settings
        ]

    def check(self, gives: Abilities) -> None:
        """A threshold, and a metric to tune on, need scores that not every estimator gives."""
        key, tuning = f"models.{self.spec.model.name.removesuffix(TUNED)}", self.tuning
        if tuning and tuning.calibrate:
            if not gives.scores:
                raise InputError(
                    f"{key}.calibrate: {gives.name} gives neither probabilities nor a "
                    "decision function."
                )
            gives = gives._replace(probabilities=True)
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
        if tuning and tuning.metric and tuning.space:
            metric = registry.resolve(tuning.metric)
            if not getattr(gives, metric.needs, True):
                raise InputError(
                    f"{key}.tune: {metric.name} needs {metric.needs}, which {gives.name} does not "
                    f"give. Set {key}.search.metric to another metric, such as balanced_accuracy."
                )
