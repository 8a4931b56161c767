"""A weighted average of other candidates, with weights that are chosen on inner predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

from runner.analysis.tested import Tested
from runner.core.fit import PREDICTIONS, Failure, Fit, FitInfo, FitResult, Predicted
from runner.core.fold import Fold
from runner.core.keys import digest
from runner.metrics import registry
from runner.models.calibration import Calibration
from runner.planning import choosing, judging
from runner.planning.inner_folds import InnerFolds, InnerSplitter
from runner.planning.keying import Keying
from runner.planning.requests import KeyedSpec, Read, Steps, Strategy, variant
from runner.planning.strategies.search import SearchSpace, inner_predictions
from runner.planning.tuning import Tuning


@dataclass(frozen=True, eq=False)
class Member:
    """One model of an ensemble."""

    label: str
    source: KeyedSpec | SearchSpace
    inner: KeyedSpec | None
    """What an untuned one is fitted as on inner folds."""


class Ensemble:
    """The members of one ensemble on one dataset."""

    def __init__(
        self,
        name: str,
        members: Sequence[tuple[str, KeyedSpec | SearchSpace]],
        tuning: Tuning,
        keying: Keying,
        splitter: InnerSplitter,
    ) -> None:
        self.name, self.tuning, self.splitter, self.target = (
            name,
            tuning,
            splitter,
            keying.dataset.target,
        )
        self.members = [
            Member(
                label,
                source,
                keying.keyed(source.fit_spec, keying.inner_folder_of(source.fit_spec))
                if isinstance(source, KeyedSpec)
                else None,
            )
            for label, source in members
        ]
        # Ties between members go to the first, so the order must not hang on the config or data.
        self.members.sort(key=lambda member: member.label)
        described = keying.fingerprints.describe(tuning)
        self.folder = digest(
            [(member.label, member.source.folder) for member in self.members], described
        )

    def weighting(self, outer: Fold) -> Weighting:
        return Weighting(self, outer, self.splitter.of(outer, self.tuning.inner, self.name))

    def request(self, fold: Fold, outputs: tuple[str, ...], fewer: Fold | None = None) -> Averaged:
        return Averaged(self, fold, outputs, fewer)

    def most_fits(self, folds: int) -> int:
        """On this many outer folds, beyond those of its members."""
        inner = self.tuning.inner
        searches = self.splitter.searches(inner, folds)
        if self.splitter.has_blocks(
            inner
        ):  # A member with its own inner folds chooses for each fold.
            own = sum(
                isinstance(m.source, SearchSpace) and m.source.tuning.inner != inner
                for m in self.members
            )
            return (inner.split.folds - 1) * (
                own * folds + (self.unshared_members - own) * searches // 2
            )
        return self.unshared_members * inner.split.folds * folds

    def claims(self, folds: Sequence[Fold]) -> list[str]:
        inner = (member.inner.folder for member in self.members if member.inner)
        return [f"{folder}/*" for folder in (self.folder, *inner)]

    @property
    def unshared_members(self) -> int:
        """How many need inner fits that their own search does not make."""
        tunings = [
            member.source.tuning if isinstance(member.source, SearchSpace) else None
            for member in self.members
        ]
        return sum(tuning is None or tuning.inner != self.tuning.inner for tuning in tunings)


class Weighting(Strategy):
    """The choice of an ensemble's weights.

    Its output `members` has a calibration for each member that gives only a decision function.
    """

    def __init__(self, ensemble: Ensemble, outer: Fold, inner: InnerFolds) -> None:
        self._ensemble, self._inner = ensemble, inner
        self._searches = {
            member: member.source.search(outer)
            for member in ensemble.members
            if isinstance(member.source, SearchSpace)
        }
        self._seed = outer.seed
        searched = [search.key for search in self._searches.values()]
        self.key = f"{ensemble.folder}/weights-{digest(inner.key, searched)}"

    @property
    def most_fits(self) -> int:
        return self._ensemble.unshared_members * len(self._inner.folds)

    @choosing.failing_alone
    def steps(self, read: Read) -> Steps:
        ensemble, folds, spent = self._ensemble, self._inner.folds, choosing.Spent()
        untuned = [member.inner for member in ensemble.members if member.inner]
        yield [
            *self._searches.values(),
            *(spec.request(inner.fold) for spec in untuned for inner in folds),
        ]
        chosen = {member: self._chosen(member, read) for member in ensemble.members}
        yield [spec.request(inner.fold) for spec, _ in chosen.values() if spec for inner in folds]

        answers: dict[Member, list[Tested]] = {}
        to_probabilities: dict[str, Calibration | None] = {}
        failure = None
        for member, (spec, choice) in chosen.items():
            results = [read(spec.request(inner.fold).key) for inner in folds] if spec else []
            failure = choosing.Spent().add([*results, *filter(None, [choice])])
            if failure and failure.by_chance:  # The weights would depend on the machine.
                return failure
            if failure or spec is None:
                spent.leave_out(f"{ensemble.name} left out {member.label}, which failed")
                continue
            results += [choice] if choice else []
            spent.add(
                Fit(_code_only(result.info), {}) for result in results if isinstance(result, Fit)
            )
            own = (
                choosing.stored_calibration(choice.outputs["calibration"])
                if isinstance(choice, Fit)
                else None
            )
            tested = choosing.calibrated(inner_predictions(spec, folds, read), own)
            if ensemble.target.classes and tested[0].predicted.scores is None:
                spent.warn(
                    f"UserWarning: {ensemble.name} left out {member.label}, which gives no scores"
                )
                continue
            needs_it = tested[0].predicted.decisions is not None
            to_probabilities[member.label] = (
                choosing.calibration_on(tested, "sigmoid", ensemble.target) if needs_it else None
            )
            answers[member] = choosing.calibrated(tested, to_probabilities[member.label])
        if not answers:
            return failure or Failure(
                f"No member of {ensemble.name} gives probabilities or a decision function"
            )
        return self._weighted(answers, to_probabilities, spent)

    def _chosen(self, member: Member, read: Read) -> tuple[KeyedSpec | None, FitResult | None]:
        """What the member is fitted as, or None if its search failed; and that search's result."""
        if not isinstance(member.source, SearchSpace):
            return member.inner, None
        choice = read(self._searches[member].key)
        if not isinstance(choice, Fit):
            return None, choice
        return member.source.settings(self._seed)[choice.outputs["setting"]].spec, choice

    def _weighted(
        self,
        answers: dict[Member, list[Tested]],
        to_probabilities: dict[str, Calibration | None],
        spent: choosing.Spent,
    ) -> Fit:
        tuning, target = self._ensemble.tuning, self._ensemble.target
        assert tuning.metric is not None
        pooled = [Tested.pooled(folds) for folds in answers.values()]
        weights = judging.ensemble_weights(registry.resolve(tuning.metric), target, pooled).tolist()
        mean = pooled[0]._replace(
            predicted=Predicted.averaged([tested.predicted for tested in pooled], weights)
        )
        used = {
            member.label: weight for member, weight in zip(answers, weights, strict=True) if weight
        }
        return choosing.choice(
            tuning, [mean], target, spent.info(weights=used), members=to_probabilities
        )


def _code_only(info: FitInfo) -> FitInfo:
    """A member's time and warnings are shown on its own line."""
    return FitInfo(0, 0, 0, loaded_code=info.loaded_code, provisional=info.provisional)


class Averaged(Strategy):
    """An ensemble on an outer fold: arithmetic on its members' results there."""

    def __init__(
        self, ensemble: Ensemble, fold: Fold, outputs: tuple[str, ...], fewer: Fold | None
    ) -> None:
        self.key = f"{ensemble.folder}/{ensemble.splitter.key_of(fold, ensemble.tuning.inner)}"
        self.key += variant(outputs, fewer)
        self.outputs, self._ensemble, self._fold, self._fewer = outputs, ensemble, fold, fewer

    @property
    def most_fits(self) -> int:
        return self._ensemble.unshared_members * self._ensemble.tuning.inner.split.folds

    def steps(self, read: Read) -> Steps:
        weighting = self._ensemble.weighting(self._fold)
        yield [weighting]
        if not isinstance(choice := read(weighting.key), Fit):
            return choice
        weights = choice.info.weights
        requests = {
            member.label: member.source.request(self._fold, self.outputs, self._fewer)
            for member in self._ensemble.members
            if member.label in weights
        }
        yield list(requests.values())
        fits: dict[str, Fit] = {}
        for label, request in requests.items():
            if not isinstance(result := read(request.key), Fit):
                return result
            fits[label] = result
        outputs = {}
        for name in set(self.outputs) & set(PREDICTIONS):
            answers = []
            for label, fit in fits.items():
                calibration = choosing.stored_calibration(choice.outputs["members"][label])
                answers.append(
                    calibration.applied(fit.outputs[name]) if calibration else fit.outputs[name]
                )
            outputs[name] = Predicted.averaged(answers, [weights[label] for label in fits])
        infos = [fit.info for fit in fits.values()]
        info = FitInfo(
            fit_seconds=sum(info.fit_seconds for info in infos),
            predict_seconds=sum(info.predict_seconds for info in infos),
            provisional=any(info.provisional for info in infos),
            features=max(info.features for info in infos),
            loaded_code={
                file: hashed for info in infos for file, hashed in info.loaded_code.items()
            },
        )
        return choosing.finished(Fit(info, outputs), choice)
