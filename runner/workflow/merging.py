"""A new run made of finished ones: merged where their folds match, or cut to some of it."""

import itertools
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from runner.core.errors import InputError, hint
from runner.core.fit import Failure, Fit
from runner.core.redaction import redacted
from runner.metrics import registry
from runner.store.record import Board, Fits, Model, Run, RunInfo
from runner.workflow import recording


class Selection(NamedTuple):
    """Which models or datasets to keep: those `named`, or else all, less the `unwanted`."""

    named: Sequence[str] = ()
    unwanted: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.named or self.unwanted)

    def check(self, key: str, valid: Iterable[str]) -> None:
        valid = dict.fromkeys(valid)
        for name in (*self.named, *self.unwanted):
            if name not in valid:
                raise InputError(f"{key}: the run has no {name!r}. {hint(name, valid)}")

    def keeps(self, *names: str) -> bool:
        return not {*names} & {*self.unwanted} and bool(not self.named or {*names} & {*self.named})


def empty(name: str) -> Run:
    """A run with no board, to hold published scores."""
    info = RunInfo(
        id="",
        name=name,
        created="",
        command="",
        fits=Fits(),
        versions={},
        config={},
        import_paths=[],
    )
    return Run(info, [])


def narrow(run: Run, models: Selection, datasets: Selection) -> None:
    records, published = [m.record for b in run.boards for m in b.models], run.info.published
    models.check(
        "models", [*(n for r in records for n in (r.label, r.name)), *(s.model for s in published)]
    )
    names = [name for b in run.boards for name in (b.record.dataset, b.record.spec["name"])]
    datasets.check("datasets", [*names, *run.info.unread, *(score.dataset for score in published)])
    had_boards = bool(run.boards)
    for board in run.boards:
        board.models = [m for m in board.models if models.keeps(m.record.label, m.record.name)]
    run.boards = [
        b
        for b in run.boards
        if b.models and datasets.keeps(b.record.dataset, b.record.spec["name"])
    ]
    run.info.published = [
        s for s in published if models.keeps(s.model) and datasets.keeps(s.dataset)
    ]
    run.info.unread = {name: why for name, why in run.info.unread.items() if datasets.keeps(name)}
    if not (run.boards or (run.info.published and not had_boards)):
        raise InputError("report: no model of any dataset is left.")
    for noun in [noun for noun, chosen in (("models", models), ("datasets", datasets)) if chosen]:
        run.info.notes.append(
            f"Only some of the run's {noun} are shown, and the tests count only those."
        )
    entries = [type(e) for board in run.boards for model in board.models for e in model.entries()]
    run.info.fits = Fits(0, entries.count(bytes), entries.count(Failure))


def merged(opened: Sequence[tuple[Path, Run]], command: str) -> Run:
    boards: list[Board] = list(opened[0][1].boards)
    notes: list[str] = []
    for folder, run in opened[1:]:
        earlier = list(boards)
        for board in run.boards:
            record = board.record
            namesakes = [other for other in earlier if other.record.dataset == record.dataset]
            same = (other for other in (*namesakes, *earlier) if _basis(other) == _basis(board))
            if match := next(same, None):
                notes += _add_models(match, board, folder.name)
                continue
            if namesakes:
                notes.append(
                    f"{record.dataset} has other data or folds in {folder.name}, "
                    "so it is ranked apart."
                )
            taken = [
                board.record.split for board in boards if board.record.dataset == record.dataset
            ]
            record.split = _unused(record.split, folder.name, taken)
            boards.append(board)
    infos = [run.info for _, run in opened]
    versions = {
        name: " / ".join(dict.fromkeys(i.versions[name] for i in infos if name in i.versions))
        for info in infos
        for name in info.versions
    }
    info = msgspec.structs.replace(
        infos[0],
        id=recording.new_id(),
        name="+".join(dict.fromkeys(info.name for info in infos)),
        created=recording.now(),
        command="\n".join(
            [*dict.fromkeys(info.command for info in infos), redacted(command)]
        ).strip(),
        published=list(
            {(s.dataset, s.model, s.metric): s for i in infos for s in i.published}.values()
        ),
        unread={
            name: why
            for info in infos
            for name, why in info.unread.items()
            if all(board.record.dataset != name for board in boards)
        },
        versions=versions,
        import_paths=list(dict.fromkeys(path for info in infos for path in info.import_paths)),
        notes=list(dict.fromkeys(notes)),
        gates=[],
        comparison=None,
        derived=True,
    )
    return Run(info, boards)


def _basis(board: Board) -> tuple[str, str]:
    return board.record.data_hash, board.folds_hash


def _unused(name: str, run: str, taken: Container[str]) -> str:
    numbered = (f"{name} ({run}, {number})" for number in itertools.count(2))
    names = itertools.chain([name, f"{name} ({run})"], numbered)
    return next(name for name in names if name not in taken)


def _work(model: Model) -> object:
    code = (
        [fit.info.loaded_code for fit in model.fits()[:1] if isinstance(fit, Fit)]
        if model.record.own_code
        else []
    )
    return model.record.keys, model.record.threshold, list(filter(None, code))


def _add_models(board: Board, other: Board, run: str) -> list[str]:
    """Returns a note for each model that is already there under another name."""
    own = {registry.resolve(spec).name: board.definition(spec) for spec in board.metrics}
    for spec in other.metrics:
        name = registry.resolve(spec).name
        if own.get(name, other.definition(spec)) != other.definition(spec):
            raise InputError(
                f"The metric {name} has other options or code in {run}, so the runs cannot be "
                "ranked together. Repeat one with the other's metric; the store has its fits."
            )
    board.record.metric_code |= other.record.metric_code
    board.metrics = registry.suited([*board.metrics, *other.metrics], board.target)
    board.groupings = list({g.column: g for g in (*other.groupings, *board.groupings)}.values())
    board.train_scores &= other.train_scores
    earlier, notes = list(board.models), []
    for model in other.models:
        label = model.record.label
        twins = [
            other
            for other in earlier
            if other.record.keys == model.record.keys and _work(other) == _work(model)
        ]
        twin = min(twins, key=lambda candidate: candidate.record.label != label, default=None)
        if twin is None:
            model.record.label = _unused(label, run, [model.record.label for model in board.models])
            board.models.append(model)
            continue
        if not all(isinstance(fit, bytes) for fit in twin.entries()):  # The later may have run.
            twin.entries, twin.record.own_scores = model.entries, {}
        twin.record.explanation = twin.record.explanation or model.record.explanation
        twin.record.own_scores = model.record.own_scores | twin.record.own_scores
        if twin.record.label != label:
            notes.append(f"{label} of {run} is the same as {twin.record.label}, and is shown once.")
    return notes
