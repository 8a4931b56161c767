"""A new run against earlier ones: the comparison that `against` asks for, and the gates."""

from contextlib import suppress
from pathlib import Path

import msgspec

from runner.analysis import comparison, gates
from runner.analysis.gates import Reference
from runner.analysis.leaderboard import Leaderboard
from runner.analysis.summary import GATE_FAILED, Analysis
from runner.core.errors import InputError
from runner.specs import Settings
from runner.store import runs
from runner.store.record import Run, RunInfo, Standing
from runner.workflow.rescoring import compared, rescored

History = list[tuple[Path, RunInfo]]


class ReferenceRuns:
    """The earlier runs with which a new one is compared, and from which drops are measured."""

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

    def gated_models(self) -> set[str]:
        """The labels that a gate may be about: by name, or as the leader of a reference."""
        infos = [info for _, info in self._history()] if self._drops else []
        infos += [self._named.info] if self._named and self._drops else []
        labels = [standing.leader for info in infos for standing in info.standings]
        return set(filter(None, [*labels, *(gate.model for gate in self._settings.gates)]))

    def judged(self, analysis: Analysis) -> Analysis:
        """The analysis, with the comparison and the gates' results in its info."""
        settings, boards = self._settings, analysis.leaderboards
        run, previous = Run(analysis.info, analysis.boards), settings.against == "previous"
        history = self._history() if previous or (self._drops and not self._pinned) else []
        other = _previous(history) if previous else self._named
        old: list[Leaderboard] = []
        if isinstance(other, str):
            analysis = analysis.with_info(
                notes=[*run.info.notes, f"Nothing to compare with. {other}"]
            )
        elif other:
            changes, old = compared(other, run, boards)
            analysis = analysis.with_info(comparison=changes)
        if self._pinned:
            matches = [comparison.counterpart(board, old, len(boards)) for board in boards]
            references = [
                [Reference(self._pinned.name, match.standing() if match else None, named=True)]
                for match in matches
            ]
        else:
            references = _passed(history if self._drops else [], run)
        return analysis.with_info(gates=gates.judge(settings.gates, boards, references))


def _previous(history: History) -> Run | str:
    """The latest run, or why there is none."""
    if not history:
        return "This experiment has no earlier run."
    try:
        return runs.load(history[-1][0])
    except InputError as error:
        return str(error)


def _passed(history: History, run: Run) -> list[list[Reference]]:
    """For each board, its standing in the earlier runs that passed on the same data and folds."""
    found: list[list[Reference]] = [[] for _ in run.boards]

    def pairs(standings: list[Standing]) -> list[tuple[int, Standing]]:
        return [
            (index, old)
            for index, new in enumerate(run.info.standings)
            for old in standings
            if _same_basis(old, new)
        ]

    def agrees(index: int, old: Standing, name: str) -> bool:
        return old.definitions.get(name) == run.info.standings[index].definitions.get(name)

    seen = set()
    for folder, info in history:
        matches = pairs(info.standings)
        mark = msgspec.json.encode(matches)
        if info.status == GATE_FAILED or mark in seen:
            continue
        seen.add(mark)
        if not all(
            agrees(index, old, name)
            for index, old in matches
            for name in run.info.standings[index].definitions
        ):
            with suppress(InputError):
                matches = pairs(
                    [leaderboard.standing() for leaderboard in rescored(runs.load(folder), run)[0]]
                )
        for index, old in matches:
            # Without its predictions, a run vouches only for metrics that are defined as they were.
            scores = {
                model: {name: value for name, value in values.items() if agrees(index, old, name)}
                for model, values in old.scores.items()
            }
            standing = msgspec.structs.replace(old, scores=scores)
            found[index].append(Reference(folder.name, standing, named=False))
    return found


def _same_basis(old: Standing, new: Standing) -> bool:
    """Other columns of the same table are a change of config, which is what gates are for."""
    same_table = (old.dataset, old.table_hash) == (new.dataset, new.table_hash)
    return old.folds_hash == new.folds_hash and (old.data_hash == new.data_hash or same_table)
