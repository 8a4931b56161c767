"""A new run against earlier ones: the comparison that `against` asks for, and the gates."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import msgspec

from runner.analysis import comparison, drift, gates
from runner.analysis.gates import Reference
from runner.analysis.leaderboard import Leaderboard
from runner.analysis.matching import Match, is_the_same_question
from runner.analysis.summary import GATE_FAILED, Analysis
from runner.core.errors import InputError
from runner.specs import Settings
from runner.store import runs
from runner.store.record import Finding, Run, RunInfo, Standing
from runner.workflow.rescoring import compared, rescored

History = list[tuple[Path, RunInfo]]
_LEAKS = ("giveaway-column", "perfect-score")


class ReferenceRuns:
    """The earlier runs with which a new one is compared, and from which drops are measured."""

    def __init__(self, settings: Settings) -> None:
        """A run that is named is opened now, so that a wrong name costs no fit."""
        self._settings = settings
        self._looks_back = any(
            gate.max_drop is not None or gate.finding in drift.CODES for gate in settings.gates
        )
        self._named: tuple[Path, Run] | None = None
        self._pinned: Path | None = None
        output = Path(settings.output).resolve() if settings.output else None
        self._places = [runs.home(settings.name), *([output.parent] if output else [])]
        if settings.against not in (None, "previous"):
            given = Path(str(settings.against))
            try:
                folder = runs.find(given)
                self._named = folder, runs.load(folder)
            except InputError as error:
                raise InputError(f"against: {error}") from None
            if folder in (given, given.parent):
                self._pinned = folder.resolve()
            else:  # An experiment's latest run moves, so drops cannot be measured from it.
                self._places = [given.parent if given.is_file() else given]
        if self._looks_back and output and runs.peek(output) and self._pinned in (None, output):
            raise InputError(
                f"output: {output} holds a run that the gates measure from, and would be "
                "written over. Give each run its own folder, or pin another run with against=RUN."
            )

    def _history(self) -> History:
        name = self._named[1].info.name if self._named else self._settings.name
        return [(folder, info) for folder, info in runs.under(*self._places) if info.name == name]

    def gated_models(self) -> set[str]:
        """The labels that a gate may be about: by name, or as the leader of a reference."""
        infos = [info for _, info in self._history()] if self._looks_back else []
        infos += [self._named[1].info] if self._named and self._looks_back else []
        labels = [standing.leader for info in infos for standing in info.standings]
        return set(filter(None, [*labels, *(gate.model for gate in self._settings.gates)]))

    def judged(self, analysis: Analysis, folder: Path) -> Analysis:
        """The analysis of the run in `folder`, with the comparison and the gates in its info."""
        settings, boards = self._settings, analysis.leaderboards
        run = Run(analysis.info, analysis.boards)
        history = (
            self._history() if not self._pinned and (settings.against or self._looks_back) else []
        )
        sound, earlier = _sound(history, run.info, bool(settings.gates)), _Earlier(run)
        base = self._pinned or next((place for place, _ in reversed(sound or history)), None)
        changes, suspects, notes = None, [], run.info.notes
        if base and (settings.against or self._looks_back) and (old := earlier.opened(base)):
            if settings.against:
                changes, earlier.scored[base] = compared(old, run, boards, (base.name, folder.name))
                changes.old_folder = os.path.relpath(base, folder.resolve())
            suspects = (
                changes.suspects if changes else _suspects(earlier.leaderboards(base), boards)
            )
        elif settings.against:
            why = earlier.errors[base] if base else "This experiment has no earlier run."
            notes = [*notes, f"Nothing to compare with. {why}"]
        if self._pinned:
            references = [[earlier.pinned(self._pinned, board, len(boards))] for board in boards]
        else:
            references = earlier.references(sound if self._looks_back else [], boards)
        findings = [*suspects, *run.info.findings]
        results = gates.judge(
            settings.gates, boards, references, findings=findings, accept=settings.accept
        )
        # A gate may have measured from an older run than `base`, and the cause lie between them.
        behind = {result.reference for result in results if result.status == "failed"}
        for place in (place for place, _ in sound if place.name in behind and place != base):
            known = {(finding.code, finding.dataset) for finding in findings}
            more = _suspects(earlier.leaderboards(place), boards)
            findings = [*(f for f in more if (f.code, f.dataset) not in known), *findings]
        if changes:
            changes.failed_gates = [gate.text for gate in results if gate.status == "failed"]
        return analysis.with_info(gates=results, comparison=changes, findings=findings, notes=notes)


def _sound(history: History, new: RunInfo, is_gated: bool) -> History:
    """The runs that failed no gate, from the last accepted one on, less trials and flattered ones.

    A trial came after a run like the new one. It had no gates where that had some, or other
    models; a gated run whose models differ only in their parameters is no trial.
    """
    starts = [index for index, (_, info) in enumerate(history) if info.accepted]
    sound: History = []
    own = new.config.get("models", {})
    has_met_gates = has_met_its_models = False
    for folder, info in history[max(starts, default=0) :]:
        models = info.config.get("models", {})
        are_alike = models.keys() == own.keys() if info.gates else models == own
        is_trial = (has_met_gates and not info.gates) or (has_met_its_models and not are_alike)
        has_met_gates |= is_gated and bool(info.gates)
        is_suspect = is_gated and bool(sound) and _may_flatter(info, sound[-1][1])
        if info.accepted or not (info.status == GATE_FAILED or is_trial or is_suspect):
            sound.append((folder, info))
            has_met_its_models |= models == own
    return sound


def _may_flatter(info: RunInfo, before: RunInfo) -> bool:
    """A break can also raise a score, and the mended data must not be held against that."""
    now, then = (Counter(finding.code for finding in run.findings) for run in (info, before))
    return "target-shift" in now or any(now[code] > then[code] for code in _LEAKS)


def _suspects(old: Sequence[Leaderboard], new: Sequence[Leaderboard]) -> list[Finding]:
    pairs = ((comparison.counterpart(board, old, len(new)), board) for board in new)
    return [
        finding
        for before, after in pairs
        if before
        for finding in drift.between(Match(before.board, after.board), after.title)
    ]


class _Earlier:
    """Earlier runs, each opened and scored as the new one is only once, and only if need be."""

    def __init__(self, new: Run) -> None:
        self._new = new
        self.scored: dict[Path, list[Leaderboard]] = {}
        self.errors: dict[Path, str] = {}
        self.opened = cache(self._open)

    def _open(self, folder: Path) -> Run | None:
        try:
            return runs.load(folder)
        except InputError as error:
            self.errors[folder] = str(error)
            return None

    def leaderboards(self, folder: Path) -> list[Leaderboard]:
        if folder not in self.scored:
            run = self.opened(folder)
            self.scored[folder] = rescored(run, self._new)[0] if run else []
        return self.scored[folder]

    def pinned(self, folder: Path, board: Leaderboard, among: int) -> Reference:
        old = comparison.counterpart(board, self.leaderboards(folder), among)
        return Reference(folder.name, old.standing() if old else None, True, lambda: old)

    def _leaderboard(self, folder: Path, index: int, new: Leaderboard) -> Leaderboard | None:
        old = self.leaderboards(folder)
        return old[index] if old and is_the_same_question(old[index].board, new.board) else None

    def references(self, history: History, boards: Sequence[Leaderboard]) -> list[list[Reference]]:
        """For each board, its standing in each of these runs."""
        found: list[list[Reference]] = [[] for _ in boards]
        for folder, info in history:
            for own, board, new in zip(found, boards, self._new.info.standings, strict=True):
                if (index := _counterpart(info.standings, new, len(boards))) is not None:
                    standing = self._comparable(folder, index, info.standings[index], new)
                    opener = partial(self._leaderboard, folder, index, board)
                    own.append(Reference(folder.name, standing, False, opener))
        return found

    def _comparable(self, folder: Path, index: int, old: Standing, new: Standing) -> Standing:
        """With scores only of metrics that are defined as they are now."""
        if not new.definitions.items() <= old.definitions.items() and self.leaderboards(folder):
            old = self.leaderboards(folder)[index].standing()
        alike = {name for name, _ in new.definitions.items() & old.definitions.items()}
        scores = {
            model: {name: value for name, value in values.items() if name in alike}
            for model, values in old.scores.items()
        }
        return msgspec.structs.replace(old, scores=scores)


def _counterpart(standings: list[Standing], new: Standing, among: int) -> int | None:
    """The one of the same dataset, or of the same data. Two runs of one board each always match."""
    likeness = {
        index: (
            old.folds_hash == new.folds_hash,
            old.dataset == new.dataset,
            old.split == new.split,
        )
        for index, old in enumerate(standings)
        if old.dataset == new.dataset
        or old.data_hash == new.data_hash
        or among == len(standings) == 1
    }
    return max(likeness, key=likeness.__getitem__, default=None)
