"""From a plan and its results to the record of a run."""

import datetime
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from runner.core.imports import core_versions
from runner.core.keys import digest
from runner.core.redaction import plain, redacted
from runner.data import folds, screening
from runner.models.fingerprint import Fingerprints
from runner.models.sharing import sklearn_name
from runner.planning.plan import Candidate, Plan, PlannedBoard
from runner.specs import MetricSpec
from runner.store.record import Board, BoardRecord, Fits, Model, ModelRecord, Run, RunInfo
from runner.workflow.results import Results


def new_id() -> str:
    return os.urandom(8).hex()


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds")


def run_info(plan: Plan) -> RunInfo:
    experiment = plan.experiment
    return RunInfo(
        id=new_id(),
        name=experiment.settings.name,
        created=now(),
        command=redacted(experiment.command),
        description=experiment.settings.description,
        fits=Fits(),
        notes=plan.notes,
        versions=core_versions() | plan.fingerprints.code.libraries,
        config=plain(experiment.config),
        import_paths=list(experiment.import_paths),
    )


def metric_code(specs: Iterable[MetricSpec]) -> dict[str, str]:
    found = {}
    for spec in (each for each in specs if each.function is not None):
        with suppress(TypeError, RecursionError):  # It holds an object that cannot be described.
            found[spec.label or spec.name] = digest(
                Fingerprints().describe({"function": spec.function})
            )
    return found


def board_record(board: PlannedBoard) -> BoardRecord:
    spec, loaded, dataset = board.spec, board.loaded, board.loaded.dataset
    by_time, groups = dataset.times is not None, dataset.target.groups
    first_repeat = [fold for fold in board.folds if fold.repeat == 0]
    return BoardRecord(
        dataset=spec.dataset_label,
        split=spec.split_label,
        spec=plain(spec.dataset),
        split_spec=plain(spec.split),
        split_text=folds.describe(spec.split, dataset, board.folds),
        source=loaded.source,
        data_hash=dataset.digest,
        roles=loaded.roles,
        notes=[*loaded.notes, *board.notes],
        left_out=loaded.left_out,
        by_time=by_time,
        giveaways=screening.giveaways(dataset),
        duplicate_share=screening.duplicate_share(dataset, first_repeat),
        crossing_groups=screening.crossing_share(groups, first_repeat)
        if by_time and groups is not None
        else 0.0,
        table_hash=loaded.table_hash,
        metric_code=metric_code(board.metrics),
    )


def _model(row: Candidate, results: Results) -> Model:
    spec, tuning = row.spec.model, row.fit_spec.tuning
    tuned_on = [each for each in (tuning.metric, tuning.threshold_metric) if each] if tuning else []
    record = ModelRecord(
        label=row.spec.label,
        name=spec.name,
        setting=plain(row.spec.setting),
        spec=plain(spec),
        keys=row.keys,
        threshold=None if isinstance(spec.threshold, str) else spec.threshold,
        baseline=spec.name == "baseline"
        or sklearn_name(row.fit_spec.estimator).startswith("Dummy"),
        tuned_on=plain(tuned_on),
    )
    return Model(record, partial(results.of, row.keys))


def run(info: RunInfo, plan: Plan, results: Results) -> Run:
    boards = [
        Board(
            record=board_record(board),
            target=board.loaded.dataset.target,
            folds=board.folds,
            rows=board.loaded.rows,
            lines=board.loaded.lines,
            metrics=board.metrics,
            models=[_model(row, results) for row in board.rows],
            train_scores=plan.experiment.settings.train_scores,
        )
        for board in plan.boards
    ]
    return Run(info, boards)
