"""What changed, and which scores fell, from each run of an experiment to the next."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from runner.analysis import drift
from runner.analysis.comparison import changed_keys, has_other_cells, settings_in_words
from runner.analysis.inference import ALPHA
from runner.analysis.wording import joined
from runner.metrics import registry
from runner.store.record import RunInfo, Standing

DATA_CHANGED = "data changed"
_CLEAR_FALL = 2.58
"""Standard errors of the difference."""


class Point(NamedTuple):
    """One run's standing on one dataset."""

    folder: str
    link: str
    info: RunInfo
    standing: Standing


class Fall(NamedTuple):
    """A score that is clearly worse than the model's last. `run` is a position among the points."""

    run: int
    model: str
    metric: str


class _Score(NamedTuple):
    value: float
    error: float
    meaning: object
    """Scores compare only where this is equal."""


def events_of(points: list[Point]) -> list[list[str]]:
    """For each run, what changed and then what went wrong on this dataset."""
    changes = [[], *(list(_changes(*pair)) for pair in pairwise(points))]
    return [[*own, *_troubles(point)] for own, point in zip(changes, points, strict=True)]


def _changes(before: Point, after: Point) -> Iterator[str]:
    old, new = before.standing, after.standing
    if has_other_cells(old, new):
        yield DATA_CHANGED
    elif old.data_hash != new.data_hash:
        yield "columns chosen otherwise"
    elif old.positive == new.positive and old.folds_hash != new.folds_hash:
        yield "folds changed"
    if old.positive != new.positive:
        yield "positive class changed"
    for name, now in new.definitions.items():
        if old.definitions.get(name, now) != now:
            yield f"{name} redefined"
    if old.metric != new.metric:
        yield f"ranked by {new.metric}"
    for library, now in after.info.versions.items():
        if (was := before.info.versions.get(library, now)) != now:
            yield f"{library} {was} → {now}"
    earlier, later = (point.info.config.get("models", {}) for point in (before, after))
    for name in filter(earlier.__contains__, later):
        settings = settings_in_words(earlier[name]), settings_in_words(later[name])
        for key, first, second in changed_keys(*settings, "default"):
            yield f"{name}: {key.removeprefix('the parameter ')} {first} → {second}"


def _troubles(point: Point) -> Iterator[str]:
    info, standing = point.info, point.standing
    suspects = [finding for finding in info.findings if finding.code in drift.CODES]
    own = [f for f in suspects if len(info.standings) == 1 or f.dataset == standing.dataset]
    yield from (finding.text.rstrip(".") for finding in own[:3])
    for gate in info.gates:
        if gate.status == "failed" and gate.dataset in (None, standing.dataset):
            name = " ".join(filter(None, [gate.kind, gate.metric, gate.finding]))
            yield f"a gate failed ({name or gate.text})"
    if standing.failed:
        yield f"a fit failed ({joined(standing.failed)})"
    elif info.status == 3 and info.format == 1:  # It did not record which.
        yield "a fit failed"
    if info.accepted:
        yield "accepted"


def is_higher_better(metric: str, points: list[Point]) -> bool | None:
    for standing in (point.standing for point in reversed(points)):
        known = {standing.metric: standing.higher} | standing.higher_is_better
        if (name := metric.removeprefix("train_")) in known:
            return known[name]
    return registry.BUILT_IN[metric].higher if metric in registry.BUILT_IN else None


def metrics_of(points: list[Point]) -> list[str]:
    """The latest ranking metric comes first."""
    every = (
        name for p in reversed(points) for scores in p.standing.scores.values() for name in scores
    )
    return list(dict.fromkeys([points[-1].standing.metric, *every]))


def falls_of(points: list[Point]) -> dict[Fall, float]:
    """Each clear fall, with the score that it fell from."""
    directions = {metric: is_higher_better(metric, points) for metric in metrics_of(points)}
    falls: dict[Fall, float] = {}
    last: dict[tuple[str, str], _Score] = {}
    for index, point in enumerate(points):
        tested = _found_worse(point)
        for key, now in _scores(point.standing):
            was, last[key], higher = last.get(key, now), now, directions[key[1]]
            if higher is None or was.meaning != now.meaning:
                continue
            loss = was.value - now.value if higher else now.value - was.value
            is_clear = (*key, was.value) in tested or loss > _CLEAR_FALL * math.hypot(
                now.error, was.error
            )
            if loss > 1e-9 and is_clear:
                falls[Fall(index, *key)] = was.value
    return falls


def _scores(standing: Standing) -> Iterator[tuple[tuple[str, str], _Score]]:
    for model, scores in standing.scores.items():
        for metric, value in scores.items():
            error = standing.errors.get(model, {}).get(metric, math.nan)
            meaning = standing.definitions.get(metric), standing.positive
            yield (model, metric), _Score(value, error, meaning)


def _found_worse(point: Point) -> set[tuple[str | None, str | None, float | None]]:
    """The models and metrics that the run's comparison or gates found worse, and than what.

    Those paired the rows, and so see more than the scores' errors do.
    """
    info, dataset = point.info, point.standing.dataset
    changes = info.comparison.changes if info.comparison else []
    worse = (c for c in changes if (c.dataset, c.direction) == (dataset, "worse"))
    failed = (g for g in info.gates if (g.status, g.kind) == ("failed", "max_drop"))
    return {
        *((c.model, c.metric, c.old) for c in worse if c.p is not None and c.p < ALPHA),
        *((g.model, g.metric, g.reference_value) for g in failed if g.dataset == dataset),
    }
