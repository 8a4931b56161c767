"""A new run against earlier ones: the comparison that `against` asks for, and the gates."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from runner.analysis import comparison, gates
from runner.analysis.gates import Reference
from runner.analysis.leaderboard import Leaderboard, leaderboards
from runner.analysis.outcome import GATE_FAILED, Outcome
from runner.errors import InputError
from runner.metrics import registry
from runner.redaction import plain
from runner.specs import MetricSpec, Settings
from runner.store import runs
from runner.store.record import Comparison, Run, RunInfo

History = list[tuple[Path, RunInfo]]


def _rescored(old: Run, new: Run) -> tuple[list[Leaderboard], list[str]]:
    """An old run scored as a new one is, and the metrics whose definition that changed."""
    specs = [spec for board in new.boards for spec in board.metrics]
    redefined: dict[str, None] = {}
    for board in old.boards:
        own = {registry.resolve(spec).name: spec for spec in board.metrics}
        later = {registry.resolve(s).name: s for s in registry.suited(specs, board.truth)}
        for name in (each for each in later if each in own):
            if definition(own[name]) != definition(later[name]):
                redefined[name] = None
                for model in board.models:
                    model.record.own_scores.pop(name, None)
        board.metrics = list((own | later).values())
    return leaderboards(old.boards), list(redefined)


def definition(spec: MetricSpec) -> object:
    """Equal for two metrics of one name just when they give the same scores."""
    return plain([spec.function, spec.needs, spec.better, spec.options])


def compared(
    old: Run, new: Run, boards: Sequence[Leaderboard]
) -> tuple[Comparison, list[Leaderboard]]:
    """The comparison with a new run's leaderboards, and the old run's that it rests on."""
    before, redefined = _rescored(old, new)
    found = comparison.compare(old.info, before, new.info, boards)
    found.differences += [
        f"The definition of {name} changed. Both runs are scored by the new one."
        for name in redefined
    ]
    return found, before


class Earlier:
    def __init__(self, settings: Settings) -> None:
        """A run that is named is opened now, so that a wrong name costs no fit."""
        self._settings = settings
        self._drops = any(gate.max_drop is not None for gate in settings.gates)
        self._named: Run | None = None
        self._pinned: Path | None = None
        output = Path(settings.output).resolve() if settings.output else None
        self._places = [runs.home(settings.name), *([output.parent] if output else [])]
        if settings.against not in (None, "previous"):
            given = Path(str(settings.against))
            try:
                folder = runs.find(given)
                self._named = runs.load(folder)
            except InputError as error:
                raise InputError(f"against: {error}") from None
            if folder in (given, given.parent):
                self._pinned = folder.resolve()
            else:  # An experiment's latest run moves, so drops cannot be measured from it.
                self._places = [given.parent if given.is_file() else given]
        if self._drops and output and runs.peek(output) and self._pinned in (None, output):
            raise InputError(
                f"output: {output} holds a run that max_drop is measured from, and would be "
                "written over. Give each run its own folder, or pin another run with against=RUN."
            )

    def _history(self) -> History:
        name = self._named.info.name if self._named else self._settings.name
        return [(folder, info) for folder, info in runs.under(*self._places) if info.name == name]

    def judge(self, outcome: Outcome) -> None:
        """Enter the comparison and the gates' results in the run's record."""
        settings, run, boards = self._settings, outcome.run, outcome.boards
        previous = settings.against == "previous"
        history = self._history() if previous or (self._drops and not self._pinned) else []
        other = _previous(history, run.info) if previous else self._named
        old: list[Leaderboard] = []
        if other:
            run.info.comparison, old = compared(other, run, boards)
        if self._pinned:
            matches = [comparison.counterpart(board, old, len(boards)) for board in boards]
            references = [
                [Reference(self._pinned.name, each.standing() if each else None, named=True)]
                for each in matches
            ]
        else:
            references = _passed(history if self._drops else [], run)
        run.info.gates = gates.judge(settings.gates, boards, references)


def _previous(history: History, info: RunInfo) -> Run | None:
    cause = "This experiment has no earlier run."
    if history:
        try:
            return runs.load(history[-1][0])
        except InputError as error:
            cause = str(error)
    info.notes.append(f"Nothing to compare with. {cause}")
    return None


def _passed(history: History, run: Run) -> list[list[Reference]]:
    """For each board, its standing in the earlier runs that passed on the same data and folds."""
    keys = [(board.record.data_hash, board.folds_hash) for board in run.boards]
    found: dict[tuple[str, str], list[Reference]] = {key: [] for key in keys}
    seen = set()
    for folder, info in history:
        standings = [each for each in info.standings if (each.data_hash, each.folds_hash) in found]
        mark = msgspec.json.encode([standings, info.config.get("metrics")])
        if info.status == GATE_FAILED or not standings or mark in seen:
            continue
        if any(info.config.get(key) != run.info.config.get(key) for key in ("metrics", "gates")):
            # Its record may lack a gate's metric, or hold one of that name with other options.
            with suppress(InputError):
                standings = [each.standing() for each in _rescored(runs.load(folder), run)[0]]
        seen.add(mark)
        for each in standings:
            found.get((each.data_hash, each.folds_hash), []).append(
                Reference(folder.name, each, named=False)
            )
    return [found[key] for key in keys]
