"""The main job: from an experiment to a published run. The command line and Python both call it."""

import importlib
import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from runner.analysis import findings
from runner.analysis.design import Design
from runner.analysis.summary import analyse
from runner.core.errors import InputError, closest, hint
from runner.core.fit import Failure
from runner.core.imports import add_import_paths
from runner.data import roles
from runner.execution.executor import Executor
from runner.execution.results import Results
from runner.execution.strategy_runner import Progress, StrategyRunner
from runner.planning.plan import Plan, PlannedBoard
from runner.planning.preflight import Preflight
from runner.planning.requests import Strategy
from runner.processes.fork_server import ForkServers
from runner.report.render import Renderer
from runner.specs import Experiment
from runner.store import runs
from runner.store.record import BoardRecord, Finding, Fits
from runner.store.store import Store
from runner.workflow import explaining, history, recording
from runner.workflow.executors import open_executor
from runner.workflow.publish import PAGES, Published, publish
from runner.workflow.reference_runs import ReferenceRuns


@dataclass
class PreparedRun:
    """A run that is planned and checked, and has not fitted anything yet."""

    plan: Plan
    store: Store
    results: Results
    strategies: list[Strategy]
    renderer: Renderer
    references: ReferenceRuns


@contextmanager
def prepare(
    experiment: Experiment, fork_servers: ForkServers, reports: bool = True
) -> Iterator[PreparedRun]:
    """Plan and check everything, and write nothing but downloads."""
    settings = experiment.settings
    add_import_paths(experiment.import_paths)
    store, renderer = Store(settings.store), Renderer(settings.templates)
    renderer.check()
    _check_names(experiment)
    explaining.check_names(experiment)
    references = ReferenceRuns(settings)

    def while_importing() -> None:
        if reports:
            fork_servers.figures.preload()
            importlib.import_module("scipy.special")
            renderer.load(*PAGES)

    with closing(
        Preflight(fork_servers.fits, experiment.import_paths, store, while_importing)
    ) as preflight:
        plan = Plan(experiment, partial(roles.load, cache=store.downloads), preflight)
        code = plan.fingerprints.code
        results = Results(
            store, reuse=not settings.refit, check_code=bool(code.modules or code.incomplete)
        )
        for board in plan.boards:
            for candidate in board.candidates:
                for fold in board.folds:
                    results.load_if_stored(candidate.request(fold))
        strategies = plan.strategies(
            results, references.gated_models() | {settings.control or ""} if settings.race else ()
        )
        yield PreparedRun(plan, store, results, strategies, renderer, references)


def preview(prepared: PreparedRun) -> list[tuple[PlannedBoard, BoardRecord, list[Finding]]]:
    """What `check` shows of each board."""
    previews = []
    for board in prepared.plan.boards:
        record, design = (
            recording.board_record(board),
            Design(board.loaded.dataset.target, board.folds),
        )
        previews.append((board, record, findings.before_fitting(record, design, record.dataset)))
    return previews


class _Fitting:
    """Carries out strategies on one executor, which is opened once a fit is needed."""

    def __init__(
        self, prepared: PreparedRun, fork_servers: ForkServers, folder: Path, progress: Progress
    ) -> None:
        self._results, self._progress = prepared.results, progress
        self._open = partial(
            open_executor, prepared.plan, fork_servers.fits, store=prepared.store, folder=folder
        )
        self._executor: Executor | None = None
        self._ended = 0
        if not prepared.strategies:
            progress(0, 0)

    def carry_out(self, strategies: Sequence[Strategy], bound: float = math.inf) -> None:
        """`bound` is the most fits that they can take together."""
        if not strategies:
            return
        most_fits, before = sum(strategy.most_fits for strategy in strategies), self._ended
        self._executor = self._executor or self._open(most_fits=max(1, most_fits))

        def advance(ended: int, most: int) -> None:
            self._ended = before + ended
            self._progress(self._ended, before + max(ended, int(min(most, bound))))

        StrategyRunner(strategies, self._executor, self._results).run(advance)

    def close(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            executor.close()


def evaluate(prepared: PreparedRun, fork_servers: ForkServers, progress: Progress) -> Published:
    plan, store, results = prepared.plan, prepared.store, prepared.results
    settings, info, claims = plan.experiment.settings, recording.run_info(plan), plan.claims
    folder = runs.reserve(settings.output, settings.name)
    try:
        store.claim(info.id, folder, claims, finished=False)
        for key, entry in plan.preflight.drawn.items():
            if entry:
                store.put(key, entry)
        with closing(_Fitting(prepared, fork_servers, folder, progress)) as fitting:
            # Strategies that share inner fits each count them, until they have asked for them.
            fitting.carry_out(prepared.strategies, sum(board.most_fits for board in plan.boards))
            info.fits = _count_fits(plan, results)
            if not settings.explain:
                fitting.close()
            analysis = analyse(recording.run(info, plan, results, store))
            claims += explaining.explain(plan, analysis.leaderboards, results, fitting.carry_out)
        analysis = prepared.references.judged(analysis, folder)
        # A run that is compared with earlier ones keeps their history up to date, and links to it.
        has_history = not settings.output and history.is_wanted(
            folder.parent, bool(settings.against)
        )
        published = publish(
            analysis,
            folder,
            renderer=prepared.renderer,
            store=store,
            fork_server=fork_servers.figures,
            jobs=settings.jobs,
            claims=claims,
            latest=not settings.output,
            has_history=has_history,
            inputs=[
                path
                for board in plan.boards
                for path in (
                    board.spec.dataset.path,
                    board.spec.dataset.test_path,
                    *(one.model.predictions for one in board.spec.candidates),
                )
                if path
            ],
        )
        if has_history:
            history.history_page(
                str(folder.parent),
                output=None,
                renderer=prepared.renderer,
                store=store,
                fork_servers=fork_servers,
            )
        return published
    except BaseException:
        with suppress(OSError):
            folder.rmdir()  # Only if it is empty.
        raise


def _count_fits(plan: Plan, results: Results) -> Fits:
    """Equal work under two names is done once, and reused for the other."""
    keys = plan.keys
    if plan.races:
        pairs = (
            (c, fold) for board in plan.boards for c in board.candidates for fold in board.folds
        )
        keys = [key for key, pair in zip(keys, pairs, strict=True) if not plan.skipped(*pair)]
    fitted = [key for key in keys if results.is_fit(key)]
    done = len(set(fitted) - results.reused)
    failed = sum(
        not results.is_fit(key) and isinstance(results.entry(key), Failure) for key in keys
    )
    return Fits(done, len(fitted) - done, failed)


def _check_names(experiment: Experiment) -> None:
    """A name that is nearly right is a slip. One that is simply absent fails its gate later."""
    names = {
        "model": {candidate.label for board in experiment.boards for candidate in board.candidates},
        "dataset": {name for b in experiment.boards for name in (b.dataset_label, b.dataset.name)},
    }
    if (control := experiment.settings.control) and control not in names["model"]:
        raise InputError(f"control: this run has no {control!r}. {hint(control, names['model'])}")
    for gate in experiment.settings.gates:
        if gate.finding and gate.finding not in findings.CODES:
            raise InputError(
                f"gates.finding: there is no {gate.finding!r}. {hint(gate.finding, findings.CODES)}"
            )
        for key, valid in names.items():
            name = getattr(gate, key)
            if name and name not in valid and (near := closest(name, valid, cutoff=0.75)):
                raise InputError(f"gates.{key}: this run has no {name!r}. Did you mean {near!r}?")
