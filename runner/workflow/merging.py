"""A new run made of finished ones: merged where their folds match, or cut to some models."""

import itertools
from collections.abc import Container, Sequence
from pathlib import Path

import msgspec

from runner.core.errors import InputError, hint
from runner.core.fit import Failure, Fit
from runner.core.redaction import redacted
from runner.metrics import registry
from runner.store.record import Board, Fits, Model, Run
from runner.workflow import recording


def merged(opened: Sequence[tuple[Path, Run]], models: Sequence[str], command: str) -> Run:
    """`models` names those to keep, or is empty for all."""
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
    if models:
        boards = _only(boards, models)
        notes.append("Only some of the run's models are shown, and the tests count only those.")
    infos = [run.info for _, run in opened]
    versions = {
        name: " / ".join(dict.fromkeys(i.versions[name] for i in infos if name in i.versions))
        for info in infos
        for name in info.versions
    }
    entries = [
        type(entry) for board in boards for model in board.models for entry in model.entries()
    ]
    info = msgspec.structs.replace(
        infos[0],
        id=recording.new_id(),
        name="+".join(dict.fromkeys(info.name for info in infos)),
        created=recording.now(),
        command="\n".join([*dict.fromkeys(info.command for info in infos), redacted(command)]),
        fits=Fits(0, entries.count(bytes), entries.count(Failure)),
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


def _only(boards: list[Board], names: Sequence[str]) -> list[Board]:
    records = [model.record for board in boards for model in board.models]
    valid = dict.fromkeys(known for record in records for known in (record.label, record.name))
    for name in (name for name in names if name not in valid):
        raise InputError(f"models: the run has no {name!r}. {hint(name, valid)}")
    for board in boards:
        board.models = [m for m in board.models if {m.record.label, m.record.name} & set(names)]
    return [board for board in boards if board.models]
