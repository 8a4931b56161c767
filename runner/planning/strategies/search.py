"""Choosing a model's setting on inner folds, and then fitting what was chosen."""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import numpy as np

from runner.analysis.tested import Tested
from runner.core.fit import Failure, Fit
from runner.core.fold import Fold
from runner.core.redaction import plain, redacted
from runner.metrics import registry
from runner.models.fit_spec import FitSpec
from runner.planning import choosing, judging
from runner.planning.inner_folds import InnerFold, InnerFolds, InnerSplitter
from runner.planning.keying import Keying
from runner.planning.preflight import Preflight
from runner.planning.requests import FitRequest, KeyedSpec, Read, Steps, Strategy, variant
from runner.planning.tuning import Tuning


class Setting(NamedTuple):
    """One point of a search space."""

    params: dict[str, Any]
    spec: KeyedSpec
    draw: int
    """Equal for settings that differ only in the size that a race gets for free."""


class SearchSpace:
    """The settings of one tuned model on one dataset."""

    def __init__(
        self,
        fit_spec: FitSpec,
        tuning: Tuning,
        keying: Keying,
        splitter: InnerSplitter,
        preflight: Preflight,
    ) -> None:
        self.fit_spec, self.tuning, self.target = fit_spec, tuning, keying.dataset.target
        self.folder = keying.folder_of(fit_spec, tuning)
        self.inner_folder = keying.inner_folder_of(fit_spec)
        self.splitter, self._keying, self._preflight = splitter, keying, preflight
        self._settings: dict[int, list[Setting]] = {}

    def settings(self, seed: int) -> list[Setting]:
        if seed not in self._settings:
            tuning = self.tuning
            sizes = (
                [{tuning.free: size} for size in tuning.space[tuning.free]] if tuning.free else [{}]
            )
            drawn = enumerate(self._preflight.settings(tuning, seed), 1)
            points = [(params | size, draw) for draw, params in drawn for size in sizes]
            self._settings[seed] = [
                Setting(
                    params,
                    self._keying.keyed(self.fit_spec.with_params(params), self.inner_folder),
                    draw,
                )
                for params, draw in [*([({}, 0)] if tuning.races else []), *points]
            ]
        return self._settings[seed]

    def request(self, fold: Fold, outputs: tuple[str, ...], fewer: Fold | None = None) -> Tuned:
        return Tuned(self, fold, outputs, fewer)

    def most_fits(self, folds: int) -> int:
        """On this many outer folds."""
        tuning, inner = self.tuning, self.tuning.inner
        searches = self.splitter.searches(inner, folds)
        if not self.splitter.has_blocks(inner):
            return folds + searches * tuning.inner_fits()
        partners = inner.split.folds - 1
        return folds + min(
            searches * tuning.inner_fits(partners), searches * partners // 2 * tuning.setting_count
        )

    def claims(self, folds: Sequence[Fold]) -> list[str]:
        return [f"{self.folder}/*", f"{self.inner_folder}/*"]

    def search(self, outer: Fold) -> Search:
        return Search(
            self, self.splitter.of(outer, self.tuning.inner, self.fit_spec.name), outer.seed
        )


class Search(Strategy):
    """Scores settings on inner folds: all on all, or in a race the better ones on one more.

    Its result has the position of the best as the output `setting`.
    """

    def __init__(self, space: SearchSpace, inner: InnerFolds, seed: int) -> None:
        self.key = f"{space.folder}/search-{inner.key}"
        self._space, self._folds, self._seed = space, inner.folds, seed
        self._spent, self._why_unjudged = choosing.Spent(), ""

    @property
    def most_fits(self) -> int:
        return self._space.tuning.inner_fits(len(self._folds))

    @choosing.failing_alone
    def steps(self, read: Read) -> Steps:
        tuning, settings = self._space.tuning, self._space.settings(self._seed)
        running, done = list(range(len(settings))), 0
        for end in range(1, len(self._folds) + 1) if tuning.races else [len(self._folds)]:
            sound = yield from self._fit(running, self._folds[done:end], read)
            if isinstance(sound, Failure):
                return sound
            merits = {index: self._merit(self._predictions(index, end, read)) for index in sound}
            running, done = sound, end
            if end < len(self._folds):
                running = self._survivors(merits, tuning.survivors(end))
        if np.isnan(list(merits.values())).all():
            raise ValueError(self._why_unjudged)
        best = running[int(np.nanargmax(list(merits.values())))]
        shown = {name: _shown(name, value) for name, value in settings[best].params.items()}
        info = self._spent.info(chosen=shown or ({"setting": "untuned"} if tuning.races else {}))
        return choosing.choice(
            tuning, self._predictions(best, done, read), self._space.target, info, setting=best
        )

    def _fit(
        self, running: list[int], folds: Sequence[InnerFold], read: Read
    ) -> Generator[list[FitRequest], None, list[int] | Failure]:
        """Returns the settings that did not fail on these folds, or the failure that ends it
        all."""
        settings, sound, failure = self._space.settings(self._seed), [], None
        requests = {
            index: [settings[index].spec.request(inner.fold) for inner in folds]
            for index in running
        }
        yield [request for of_setting in requests.values() for request in of_setting]
        for index in running:
            failure = self._spent.add(read(request.key) for request in requests[index])
            if failure and failure.by_chance:  # The choice would depend on the machine.
                return failure
            if failure:
                self._spent.leave_out(
                    f"tune left out {plain(settings[index].params)}: {failure.message}"
                )
            else:
                sound.append(index)
        return failure if failure and not sound else sound

    def _predictions(self, index: int, folds: int, read: Read) -> list[Tested]:
        spec = self._space.settings(self._seed)[index].spec
        return inner_predictions(spec, self._folds[:folds], read)

    def _as_used(self, folds: list[Tested]) -> list[Tested]:
        """A setting is judged as it would be used: calibrated, and at its own threshold."""
        tuning, target = self._space.tuning, self._space.target
        assert tuning.metric is not None
        needs = registry.resolve(tuning.metric).needs
        if tuning.calibrate and needs != "scores":  # An isotonic curve would fit these very rows.
            folds = choosing.calibrated(folds, choosing.calibration_on(folds, "sigmoid", target))
        if needs != "labels":
            return folds
        tuned = choosing.tuned_threshold(tuning, folds, target)
        return judging.cut_at(folds, tuning.threshold if tuned is None else tuned, target)

    def _merit(self, folds: list[Tested]) -> float:
        """NaN if the metric has no value on these folds."""
        if (metric := self._space.tuning.metric) is None:
            return 0.0
        try:
            return judging.merit(registry.resolve(metric), self._space.target, self._as_used(folds))
        except judging.NoValue as reason:
            self._why_unjudged = str(reason)
            return np.nan

    def _survivors(self, merits: dict[int, float], count: int) -> list[int]:
        """The best draws, each at the sizes up to twice its best."""
        settings = self._space.settings(self._seed)
        scored = sorted(
            (index for index in merits if not np.isnan(merits[index])),
            key=lambda index: -merits[index],
        )
        best_size: dict[int, int] = {}
        for index in scored or merits:
            best_size.setdefault(settings[index].draw, settings[index].spec.size)
        kept = dict(list(best_size.items())[:count])
        return [
            index
            for index in merits
            if settings[index].draw in kept
            and (not scored or settings[index].spec.size <= 2 * kept[settings[index].draw])
        ]


def inner_predictions(spec: KeyedSpec, folds: Sequence[InnerFold], read: Read) -> list[Tested]:
    """Those of fits that have ended well."""
    fits = (read(spec.request(inner.fold).key) for inner in folds)
    return [
        inner.tested(fit) for inner, fit in zip(folds, fits, strict=True) if isinstance(fit, Fit)
    ]


def _shown(name: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return str(plain(value, name)) if isinstance(value, str) else redacted(str(value))


class Tuned(Strategy):
    """A model on an outer fold, with what a search inside its training rows has chosen."""

    def __init__(
        self, space: SearchSpace, fold: Fold, outputs: tuple[str, ...], fewer: Fold | None
    ) -> None:
        self.key = f"{space.folder}/{space.splitter.key_of(fold, space.tuning.inner)}"
        self.key += variant(outputs, fewer)
        self.outputs, self._space, self._fold, self._fewer = outputs, space, fold, fewer

    @property
    def most_fits(self) -> int:
        return 1 + self._space.tuning.inner_fits()

    def steps(self, read: Read) -> Steps:
        search = self._space.search(self._fold)
        yield [search]
        if not isinstance(choice := read(search.key), Fit):
            return choice
        setting = self._space.settings(self._fold.seed)[choice.outputs["setting"]]
        request = setting.spec.request(self._fold, self.outputs, self._fewer)
        yield [request]
        fit = read(request.key)
        return choosing.finished(fit, choice) if isinstance(fit, Fit) else fit
