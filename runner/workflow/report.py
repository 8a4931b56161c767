"""The `report` command: rendering finished runs again, or merging them, without a fit."""

from collections.abc import Sequence
from pathlib import Path

from runner.analysis import drift
from runner.analysis.summary import analyse
from runner.core.errors import InputError, hint
from runner.metrics import registry
from runner.processes.fork_server import ForkServers
from runner.report.render import Renderer
from runner.specs import MetricSpec
from runner.store import runs
from runner.store.record import Run
from runner.store.store import Store
from runner.workflow import external_scores, merging, recording
from runner.workflow.opening import open_run
from runner.workflow.publish import Published, publish


def report(
    names: Sequence[str],
    *,
    metrics: Sequence[MetricSpec],
    rank_by: MetricSpec | None,
    models: merging.Selection,
    datasets: merging.Selection,
    scores: str | None,
    control: str | None,
    output: str | None,
    renderer: Renderer,
    store: Store,
    fork_servers: ForkServers,
    command: str,
) -> Published:
    """A run is written over only if it loses nothing by it; else the report is a new run."""
    opened = [open_run(name) for name in names] or [
        (Path(scores or ""), merging.empty(Path(scores or "").stem))
    ]
    folder, run = opened[0]
    changes_ranks = any([opened[1:], rank_by, models, datasets, scores, control]) or _code_differs(
        run
    )
    if changes_ranks or (output and Path(output).resolve() != folder.resolve()):
        if output and Path(output).resolve() in [source.resolve() for source, _ in opened]:
            raise InputError(
                f"output: {output} is one of the runs, and would be lost. Choose another."
            )
        run = merging.merged(opened, command)
    added = _add_metrics(run, metrics, rank_by) if run.boards else set()
    if run is not opened[0][1]:
        if scores:
            run.info.notes += external_scores.joined_to(run, external_scores.read(scores, rank_by))
        merging.narrow(run, models, datasets)
        _set_control(run, control)
    analysis = analyse(run)
    if run.info.published and not analysis.overalls:
        raise InputError(
            "scores: a ranking needs two datasets, and two models with a score on each."
        )
    # What was found against an earlier run stays true of this one.
    changes = [f for f in run.info.findings if f.code in drift.CODES and run is opened[0][1]]
    analysis = analysis.with_info(findings=[*changes, *analysis.info.findings])
    # A metric that raises would otherwise stay in the run, and mark it as failed for good.
    for model in (
        model for board in analysis.leaderboards for model in board.models if not model.failures
    ):
        for name in added & model.scores.keys():
            if model.scores[name].failed:
                raise InputError(f"metrics: {model.scores[name].reason}")
    if run is not opened[0][1]:
        folder = runs.reserve(output, run.info.name)
    keys = [key for board in run.boards for model in board.models for key in model.record.keys]
    return publish(
        analysis,
        folder,
        renderer=renderer,
        store=store,
        fork_server=fork_servers.figures,
        jobs=None,
        claims=[*keys, *store.claimed(opened[0][1].info.id)],
        latest=False,
    )


def _set_control(run: Run, control: str | None) -> None:
    labels = [model.record.label for board in run.boards for model in board.models]
    labels += [score.model for score in run.info.published]
    if control == "null":
        run.info.control = None
        return
    if control and control not in labels:
        raise InputError(
            f"control: the run has no {control!r}. {hint(control, dict.fromkeys(labels))}"
        )
    run.info.control = control or (run.info.control if run.info.control in labels else None)


def _code_differs(run: Run) -> bool:
    """Whether one of its own metrics is now out of reach or edited, and would score otherwise."""
    return any(
        not isinstance(spec.function, str)
        or not recording.metric_code([spec]).items() <= board.record.metric_code.items()
        for board in run.boards
        for spec in board.metrics
        if spec.function is not None
    )


def _add_metrics(run: Run, metrics: Sequence[MetricSpec], rank_by: MetricSpec | None) -> set[str]:
    """Returns the names of those that are new to the run."""
    first = [rank_by] if rank_by else []
    if rank_by and rank_by == MetricSpec(rank_by.name):
        # A bare name may be that of a metric that the run defines, with a function or options.
        own = (spec for board in run.boards for spec in board.metrics)
        first = [next((s for s in own if registry.resolve(s).name == rank_by.name), rank_by)]
    for spec in (*first, *metrics):
        if not any(registry.suited([spec], board.target) for board in run.boards):
            raise InputError(f"metrics: {spec.name} suits no dataset of this run.")
    added = set()
    for board in run.boards:
        specs = {registry.resolve(spec).name: spec for spec in board.metrics}
        for spec in (
            suitable
            for one in (*first, *metrics)
            for suitable in registry.suited([one], board.target)
        ):
            name = registry.resolve(spec).name
            if name not in specs:
                registry.check(spec, board.target)
                specs[name] = spec
                added.add(name)
                board.record.metric_code |= recording.metric_code([spec])
            elif board.definition(specs[name]) != board.definition(spec):
                raise InputError(
                    f"metrics: the run has {name}, defined otherwise. Add a label: "
                    f"{{name: {name}, label: {name}2, …}}."
                )
        board.metrics = registry.suited([*first, *specs.values()], board.target)
    return added
