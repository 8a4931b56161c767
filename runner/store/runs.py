"""A run's folder: reserving one, writing it whole or not at all, and opening it again."""

import dataclasses
import datetime
import itertools
import os
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import msgspec

from runner.core.errors import InputError
from runner.core.files import partial_name, writing
from runner.core.fit import Failure
from runner.core.redaction import plain
from runner.core.target import Target
from runner.specs import MetricSpec
from runner.store import blob
from runner.store.record import Board, BoardRecord, Model, ModelRecord, Run, RunInfo

INFO = "run.json"
ARCHIVE = "predictions.zip"
_REPORT_FILES = ("leaderboard.html", "leaderboard.md", "leaderboard.csv", "scores.csv", INFO)


def file_name(text: str) -> str:
    return re.sub(r"[^\w+.=-]+", "_", text).strip("._")[:80] or "run"


def home(name: str) -> Path:
    """Where an experiment's runs go, unless `output` names a place."""
    return Path("outputs", file_name(name)).absolute()


def reserve(output: str | None, name: str) -> Path:
    """The folder asked for or else a new one, once it is known to be writable."""
    folder = Path(output).absolute() if output else home(name)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not output:
            return _new_folder(folder)
        probe = folder / partial_name()
        probe.touch()
        probe.unlink()
    theirs = [each for each in _REPORT_FILES if (folder / each).exists()]
    if theirs and not (folder / ARCHIVE).exists():
        raise InputError(
            f"output: {folder} has a {theirs[0]} that no run wrote. Choose another folder."
        )
    return folder


def _new_folder(parent: Path) -> Path:
    stamp = datetime.datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    for number in itertools.count(1):
        folder = parent / (stamp if number == 1 else f"{stamp}_{number}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder
    raise AssertionError


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A folder to write into. Its files replace those of `folder` only once all are complete."""
    earlier = peek(folder)
    stage = folder / partial_name()
    try:
        with writing(folder):
            stage.mkdir(parents=True)
            yield stage
            files = [file.relative_to(stage) for file in stage.rglob("*") if file.is_file()]
            for parent in {file.parent for file in files}:
                (folder / parent).mkdir(exist_ok=True)
            for file in sorted(files, key=lambda file: (file.name != ARCHIVE, file.name == INFO)):
                os.replace(stage / file, folder / file)
            if earlier and Path(INFO) in files:
                present = [*folder.glob("comparison.*"), *folder.glob("figures/*.svg")]
                for file in (each.relative_to(folder) for each in present):
                    if file.as_posix() in earlier.files and file not in files:
                        (folder / file).unlink(missing_ok=True)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def save(run: Run, folder: Path) -> None:
    (folder / INFO).write_bytes(msgspec.json.format(msgspec.json.encode(run.info)) + b"\n")
    with zipfile.ZipFile(folder / ARCHIVE, "w") as archive:
        for at, board in enumerate(run.boards):
            content = {
                "run": run.info.id,
                "record": board.record,
                "truth": {
                    f.name: getattr(board.target, f.name) for f in dataclasses.fields(Target)
                },
                "folds": blob.folds_to(board.folds),
                "rows": board.rows,
                "lines": board.lines,
                "metrics": plain(board.metrics),
                "models": [model.record for model in board.models],
                "train_scores": board.train_scores,
            }
            archive.writestr(f"{at}/board", blob.pack("board", content))
            for number, model in enumerate(board.models):
                archive.writestr(f"{at}/{number}", msgspec.msgpack.encode(model.blobs()))


def read_info(folder: Path) -> RunInfo:
    file = folder / INFO
    try:
        content = msgspec.json.decode(file.read_bytes())
        if isinstance(content, dict) and content.get("format", 0) > blob.FORMAT:
            raise InputError(
                f"{folder} has format {content['format']}, and this Foldboard reads up to "
                f"{blob.FORMAT}. Upgrade Foldboard."
            )
        return msgspec.convert(content, RunInfo)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(
            f"{folder} is not the folder of a finished run: it has no {INFO}."
        ) from None
    except (OSError, TypeError, msgspec.MsgspecError) as error:
        raise InputError(f"{file} cannot be read: {error}.") from None


def peek(folder: Path) -> RunInfo | None:
    try:
        return read_info(folder)
    except InputError:
        return None


def under(*folders: Path, pattern: str = "*") -> list[tuple[Path, RunInfo]]:
    """The finished runs in some folders, oldest first, less those that `report` derived."""
    places = {
        file.parent.resolve() for folder in folders for file in folder.glob(f"{pattern}/{INFO}")
    }
    found = [(place, peek(place)) for place in places if not place.name.startswith(".")]
    runs = [(place, info) for place, info in found if info and not info.derived]
    return sorted(runs, key=lambda run: (run[1].created, run[0]))


def find(name: str | Path) -> Path:
    """A run's folder, from itself, a file in it, or the experiment's folder (its latest run)."""
    folder = Path(name).expanduser().absolute()
    folder = folder.parent if folder.is_file() else folder
    if (folder / INFO).exists():
        return folder
    newest = max(folder.glob(f"[!.]*/{INFO}"), key=os.path.getmtime, default=None)
    if newest and peek(newest.parent) is None:
        return newest.parent  # Opening it will say why; an older run must not stand in for it.
    runs = under(folder)
    return runs[-1][0] if runs else folder


def load(folder: Path) -> Run:
    info = read_info(folder)
    with _reading(folder):
        archive = zipfile.ZipFile(folder / ARCHIVE)
        if damaged := archive.testzip():
            raise blob.Damaged(f"its part {damaged} fails the checksum")
        count = sum(name.endswith("/board") for name in archive.namelist())
        return Run(info, [_board(archive, at, folder, info) for at in range(count)])


def _board(archive: zipfile.ZipFile, at: int, folder: Path, info: RunInfo) -> Board:
    content = blob.unpack("board", archive.read(f"{at}/board"))
    if content["run"] != info.id:
        raise blob.Damaged(f"it belongs to another run than {INFO}")

    def blobs(number: int) -> list[bytes | Failure]:
        with _reading(folder):
            return msgspec.msgpack.decode(
                archive.read(f"{at}/{number}"), type=list[bytes | Failure]
            )

    records = msgspec.convert(content["models"], list[ModelRecord])
    return Board(
        record=msgspec.convert(content["record"], BoardRecord),
        target=Target(**content["truth"] | {"classes": tuple(content["truth"]["classes"])}),
        folds=blob.folds_from(content["folds"]),
        rows=content["rows"],
        lines=content["lines"],
        metrics=msgspec.convert(content["metrics"], list[MetricSpec]),
        models=[Model(record, partial(blobs, number)) for number, record in enumerate(records)],
        train_scores=content["train_scores"],
    )


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        KeyError,
        EOFError,
        zipfile.BadZipFile,
        blob.Damaged,
        msgspec.MsgspecError,
    ) as error:
        raise InputError(
            f"{folder / ARCHIVE} is missing or damaged ({error}). Repeat the run; the store will "
            "supply the fits that it still has."
        ) from None
