"""From a plan and its results to the record of a run."""

import datetime
import os
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from runner.core.arrays import Array
from runner.core.imports import core_versions
from runner.core.keys import digest
from runner.core.redaction import plain, redacted, unrecorded
from runner.data import folds, screening, summaries
from runner.data.table import Column
from runner.execution.results import Results
from runner.models.fingerprint import Fingerprints
from runner.planning.candidate import Candidate
from runner.planning.plan import Plan, PlannedBoard
from runner.specs import MetricSpec
from runner.store.record import Board, BoardRecord, Fits, Model, ModelRecord, Run, RunInfo
from runner.store.store import Store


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
        description=redacted(experiment.settings.description),
        fits=Fits(),
        notes=plan.notes,
        unread={name: redacted(error) for name, error in plan.unread.items()},
        control=experiment.settings.control,
        accepted=experiment.settings.accept,
        versions=core_versions() | plan.fingerprints.code.libraries,
        config=plain(experiment.config),
        import_paths=list(experiment.import_paths),
    )


def metric_code(specs: Iterable[MetricSpec]) -> dict[str, str]:
    found = {}
    for spec in (spec for spec in specs if spec.function is not None):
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
        source=redacted(loaded.source),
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
        columns=[
            summaries.summary_of(column, dataset.target)
            for column in (*dataset.features, *loaded.other_columns)
        ],
        untestable=folds.why_untestable(spec.split, board.folds),
    )


def _model(board: PlannedBoard, candidate: Candidate, plan: Plan, results: Results) -> Model:
    spec, keys = candidate.spec.model, board.keys_of(candidate)
    tuned_on = candidate.tuning.metrics if candidate.tuning else []
    missing = unrecorded(
        [spec.classifier, spec.regressor, spec.params, spec.preprocess, spec.tune, tuned_on]
    )
    has_changed_globals = any(
        name[0] in candidate.code.modules for name in plan.preflight.changed_globals
    )
    if (
        "object" in unrecorded(board.spec.dataset)
        or plan.experiment.sklearn_config
        or has_changed_globals
    ):
        missing.add("object")
    record = ModelRecord(
        label=candidate.spec.label,
        name=spec.name,
        setting=plain(candidate.spec.setting),
        spec=plain(spec),
        keys=keys,
        threshold=None if isinstance(spec.threshold, str) else spec.threshold,
        baseline=candidate.is_baseline,
        tuned_on=plain(tuned_on),
        unrecorded=sorted(missing),
        own_code=candidate.code.hashes,
        members=candidate.members,
        made_elsewhere=redacted(candidate.made_elsewhere),
    )
    skipped = [plan.skipped(candidate, fold) for fold in board.folds]
    return Model(
        record,
        lambda: [skip or results.entry(key) for skip, key in zip(skipped, keys, strict=True)],
    )


def run(info: RunInfo, plan: Plan, results: Results, store: Store) -> Run:
    boards = [
        Board(
            record=board_record(board),
            target=board.loaded.dataset.target,
            folds=board.folds,
            rows=board.loaded.rows,
            lines=board.loaded.lines,
            metrics=board.metrics,
            models=[_model(board, candidate, plan, results) for candidate in board.candidates],
            train_scores=plan.experiment.settings.train_scores,
            groupings=board.loaded.groupings,
            times=_places_in_time(board.loaded.dataset.times),
            row_ids=_row_ids(board.loaded.identifier, store),
        )
        for board in plan.boards
    ]
    return Run(info, boards)


def _row_ids(identifier: Column | None, store: Store) -> Array | None:
    return summaries.row_ids(identifier, store.secret()) if identifier else None


def _places_in_time(times: Array | None) -> Array | None:
    return None if times is None else np.unique(times, return_inverse=True)[1].astype(np.int32)
