"""Choosing a model's setting and threshold on inner folds, and then fitting what was chosen."""

import traceback
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from runner.analysis.tested import Tested
from runner.core.errors import described
from runner.core.fit import Failure, Fit, FitInfo, FitResult
from runner.core.fold import Fold
from runner.core.redaction import plain, redacted
from runner.metrics import registry
from runner.models.fit_spec import FitSpec
from runner.planning import judging
from runner.planning.keying import Keying
from runner.planning.preflight import Preflight
from runner.planning.requests import KeyedSpec, Read, Steps, Strategy
from runner.planning.tuning import Tuning

_MOST_WARNINGS = 20


class SearchSpace:
    """The settings of one tuned model on one dataset, and its inner folds."""

    def __init__(
        self, fit_spec: FitSpec, tuning: Tuning, keying: Keying, preflight: Preflight
    ) -> None:
        self.fit_spec, self.tuning, self.dataset = fit_spec, tuning, keying.dataset
        self.folder = keying.folder_of(fit_spec, tuning)
        self.inner_folder = keying.inner_folder_of(fit_spec)
        self._keying, self._preflight = keying, preflight
        self._settings: dict[int, list[tuple[dict[str, Any], KeyedSpec]]] = {}

    def settings(self, seed: int) -> list[tuple[dict[str, Any], KeyedSpec]]:
        if seed not in self._settings:
            self._settings[seed] = [
                (setting, self._keying.keyed(self.fit_spec.with_params(setting), self.inner_folder))
                for setting in self._preflight.settings(self.tuning, seed)
            ]
        return self._settings[seed]

    def inner_folds(self, outer: Fold) -> list[Fold]:
        return self._preflight.inner_folds(
            self.fit_spec.name, self.tuning.inner, self.dataset, outer
        )


class Search(Strategy):
    """Scores every setting on the inner folds of one outer fold.

    Its result has the position of the best as the output `setting`, and the threshold in its info.
    """

    def __init__(self, space: SearchSpace, outer: Fold) -> None:
        self.key = f"{space.folder}/search-{outer.key}"
        self._space, self._outer = space, outer

    @property
    def most_fits(self) -> int:
        return self._space.tuning.inner_fits

    def steps(self, read: Read) -> Steps:
        settings, folds = (
            self._space.settings(self._outer.seed),
            self._space.inner_folds(self._outer),
        )
        requests = [[spec.request(fold) for fold in folds] for _, spec in settings]
        yield [request for of_setting in requests for request in of_setting]
        spent, merits, failure = _Spent(), {}, None

        def predictions(position: int) -> list[Tested]:
            fits = [read(request.key) for request in requests[position]]
            return [
                Tested(fold.test, fit.test, fit.info.features)
                for fold, fit in zip(folds, fits, strict=True)
                if isinstance(fit, Fit)
            ]

        try:
            for position, (setting, _) in enumerate(settings):
                failure = spent.add([read(request.key) for request in requests[position]])
                if failure and failure.by_chance:  # The choice would depend on the machine.
                    return failure
                if failure:
                    spent.warn(f"UserWarning: tune left out {plain(setting)}: {failure.message}")
                else:
                    merits[position] = self._merit(predictions(position))
            if not merits:
                return failure
            best = max(merits, key=merits.__getitem__)
            threshold = self._threshold(predictions(best))
        except Exception as error:  # The user's own metric may raise anything.
            return Failure(described(error), redacted(traceback.format_exc()))
        chosen = {name: _shown(name, value) for name, value in settings[best][0].items()}
        return Fit(spent.info(chosen=chosen, threshold=threshold), {"setting": best})

    def _merit(self, folds: list[Tested]) -> float:
        """A setting is judged as it would be used: at its own threshold."""
        tuning, target = self._space.tuning, self._space.dataset.target
        if tuning.metric is None:
            return 0.0
        metric, threshold = registry.resolve(tuning.metric), tuning.threshold
        if metric.needs == "labels" and tuning.threshold_metric:
            threshold = self._threshold(folds)
        return judging.merit(metric, target, judging.cut_at(folds, threshold, target))

    def _threshold(self, folds: list[Tested]) -> float | None:
        spec = self._space.tuning.threshold_metric
        if spec is None:
            return None
        return judging.best_threshold(registry.resolve(spec), self._space.dataset.target, folds)


class _Spent:
    """The time that some fits took, the warnings that they gave, and the code that they ran."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._warnings: Counter[str] = Counter()
        self._code: dict[str, str] = {}

    def add(self, results: Sequence[FitResult]) -> Failure | None:
        """Returns the failure among them, if there is one."""
        for info in (result.info for result in results if isinstance(result, Fit)):
            self._seconds += info.fit_seconds * (not info.shared) + info.predict_seconds
            self._code |= info.loaded_code
            for text, count in info.warnings.items():
                self.warn(text, count)
        failures = [result for result in results if isinstance(result, Failure)]
        return max(failures, key=lambda failure: failure.by_chance, default=None)

    def warn(self, text: str, count: int = 1) -> None:
        if text in self._warnings or len(self._warnings) < _MOST_WARNINGS:
            self._warnings[text] += count

    def info(self, **choices: Any) -> FitInfo:
        return FitInfo(
            self._seconds, 0, 0, warnings=dict(self._warnings), loaded_code=self._code, **choices
        )


def _shown(name: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return str(plain(value, name)) if isinstance(value, str) else redacted(str(value))


class Tuned(Strategy):
    """A model on an outer fold, with what a search inside its training rows has chosen."""

    def __init__(self, space: SearchSpace, fold: Fold, outputs: tuple[str, ...]) -> None:
        self.key, self.outputs = f"{space.folder}/{fold.key}", outputs
        self.space, self.fold = space, fold

    @property
    def most_fits(self) -> int:
        return 1 + self.space.tuning.inner_fits

    def steps(self, read: Read) -> Steps:
        search = Search(self.space, self.fold)
        yield [search]
        if not isinstance(choice := read(search.key), Fit):
            return choice
        _, spec = self.space.settings(self.fold.seed)[choice.outputs["setting"]]
        request = spec.request(self.fold, self.outputs)
        # By time, these rows can also be a later fold's inner fold, which leaves fewer outputs.
        request = replace(request, key="-".join([request.key, *self.outputs]))
        yield [request]
        if not isinstance(fit := read(request.key), Fit):
            return fit
        info = msgspec.structs.replace(
            fit.info,
            fit_seconds=choice.info.fit_seconds + fit.info.fit_seconds,
            shared=False,
            warnings=dict(Counter(choice.info.warnings) + Counter(fit.info.warnings)),
            chosen=choice.info.chosen,
            threshold=choice.info.threshold,
            loaded_code=choice.info.loaded_code | fit.info.loaded_code,
        )
        return Fit(info, fit.outputs)
