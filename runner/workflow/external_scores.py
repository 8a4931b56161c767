"""Reading a table of scores that others published."""

import os
from collections.abc import Sequence

from runner.core.errors import InputError, listed
from runner.data import sources
from runner.data.columns import ColumnParser
from runner.data.layout import find_column
from runner.metrics import registry
from runner.specs import DatasetSpec, MetricSpec
from runner.store.record import PublishedScore, Run

_NAMES = ("dataset", "model", "metric")


def read(path: str, rank_by: MetricSpec | None) -> list[PublishedScore]:
    """The first metric of a dataset ranks it, so `rank_by` comes first. A blank is no score."""
    spec = DatasetSpec("scores", target="value", spelling="keep")
    table = sources.read_file(os.path.expanduser(path), spec, "scores")
    parser, has = ColumnParser(table, spec), {name.casefold() for name in table.names}
    if not has >= {*_NAMES, "value"}:
        raise InputError(
            f"scores: {table.source} needs the columns dataset, model, metric and value, with a "
            f"row for each score. It has {listed(table.names)}."
        )
    names = [
        find_column(name, table.names, "scores", table.source)
        for name in (*_NAMES, "value", *has & {"better"})
    ]
    columns = [parser.complete(name, name, "text") for name in names if name != names[3]]
    values, scores = parser.column(names[3], "number"), {}
    for row in (~values.missing).nonzero()[0].tolist():
        dataset, model, written, *better = (column.text(row) for column in columns)
        metric, value = registry.canonical(written), float(values.values[row])
        value = -value if written.lower().startswith("neg_") and metric != written else value
        if better and better[0].lower() in ("higher", "lower"):
            higher = better[0].lower() == "higher"
        elif registry.is_known(metric) and not better:
            higher = (registry.BUILT_IN.get(metric) or registry.resolve(MetricSpec(metric))).higher
        else:
            problem = (
                f"say which way {written!r} is better, with higher or lower in a column `better`."
            )
            raise table.error(names[2], row, problem)
        if (dataset, model, metric) in scores:
            raise table.error(names[1], row, f"{model} has a second {metric} on {dataset}.")
        scores[dataset, model, metric] = PublishedScore(
            dataset, model, metric, value, higher, table.source
        )
    first = rank_by and registry.canonical(rank_by.name)
    return sorted(scores.values(), key=lambda score: score.metric != first)


def joined_to(run: Run, scores: Sequence[PublishedScore]) -> list[str]:
    """Add the scores to a run's info, and return notes on those that it has no use for."""
    ours = {model.record.label for board in run.boards for model in board.models}
    for score in (score for score in scores if score.model in ours):
        score.model += " (published)"
    run.info.published = [*run.info.published, *scores]
    if not run.boards:
        return []
    ranked_by = {
        board.record.dataset: registry.resolve(board.metrics[0]).name for board in run.boards
    }
    used = [score for score in scores if ranked_by.get(score.dataset) == score.metric]
    if not used:
        raise InputError(
            f"scores: none is of a dataset of this run by its ranking metric "
            f"({listed(f'{name}: {metric}' for name, metric in ranked_by.items())}). Name the "
            "datasets alike, or choose their metric with rank_by=."
        )
    for score in used:
        metric = registry.BUILT_IN.get(score.metric)
        if metric and not metric.bounds[0] <= score.value <= metric.bounds[1]:
            raise InputError(
                f"scores: {score.model} has {score.metric} {score.value:g} on {score.dataset}, "
                "which that metric cannot be. Write shares as fractions, and losses as positive."
            )
    unused = dict.fromkeys(score.dataset for score in scores if score.dataset not in ranked_by)
    return [
        f"Published scores of datasets that this run lacks are left out: {listed(unused)}."
    ] * bool(unused)
