"""predictions.zip: a run's folds, targets and predictions, so that its folder opens anywhere."""

import dataclasses
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from runner.core.errors import InputError, described
from runner.core.fit import Entry, Failure, Skipped
from runner.core.grouping import Grouping
from runner.core.redaction import plain
from runner.core.target import Target
from runner.specs import MetricSpec
from runner.store import blob, migrations
from runner.store.record import Board, BoardRecord, Model, ModelRecord, Run, RunInfo


def write(run: Run, file: Path) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for index, board in enumerate(run.boards):
            content = {
                "run": run.info.id,
                "record": board.record,
                "target": {
                    f.name: getattr(board.target, f.name) for f in dataclasses.fields(Target)
                },
                "folds": blob.folds_to(board.folds),
                "rows": board.rows,
                "lines": board.lines,
                "times": board.times,
                "row_ids": board.row_ids,
                "groupings": board.groupings,
                "metrics": plain(board.metrics),
                "models": [model.record for model in board.models],
                "train_scores": board.train_scores,
            }
            archive.writestr(f"{index}/board", blob.pack("board", content))
            for number, model in enumerate(board.models):
                archive.writestr(f"{index}/{number}", msgspec.msgpack.encode(model.entries()))


def is_ours(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive, archive.open("0/board") as first:
            return first.read(len(blob.MAGIC)) == blob.MAGIC
    except Exception:
        return False


def read(file: Path, info: RunInfo) -> list[Board]:
    with _reading(file):
        archive = zipfile.ZipFile(file)
        if damaged := archive.testzip():
            raise blob.Damaged(f"its part {damaged} fails the checksum")
        return [_board(archive, index, file, info) for index in range(len(info.standings))]


def _board(archive: zipfile.ZipFile, index: int, file: Path, info: RunInfo) -> Board:
    stored = archive.read(f"{index}/board")
    content = blob.unpack("board", stored)
    if blob.format_of(stored) == 1:
        content = migrations.board_from_1(content)
    if content["run"] != info.id:
        raise blob.Damaged("it belongs to another run than run.json")

    def entries(member: zipfile.ZipInfo, record: ModelRecord) -> list[Entry]:
        with _reading(file):
            found = msgspec.msgpack.decode(archive.read(member), type=list[bytes | dict[str, Any]])
            return [_entry(key, entry) for key, entry in zip(record.keys, found, strict=True)]

    records = msgspec.convert(content["models"], list[ModelRecord])
    return Board(
        record=msgspec.convert(content["record"], BoardRecord),
        target=Target(**content["target"] | {"classes": tuple(content["target"]["classes"])}),
        folds=blob.folds_from(content["folds"]),
        rows=content["rows"],
        lines=content["lines"],
        metrics=msgspec.convert(content["metrics"], list[MetricSpec]),
        models=[
            Model(record, partial(entries, archive.getinfo(f"{index}/{number}"), record))
            for number, record in enumerate(records)
        ],
        train_scores=content["train_scores"],
        times=content["times"],
        row_ids=content["row_ids"],
        groupings=[Grouping(**stored) for stored in content.get("groupings", ())],
    )


def _entry(key: str, stored: bytes | dict[str, Any]) -> Entry:
    if isinstance(stored, dict):
        return Skipped(**stored) if "reason" in stored else Failure(**stored)
    if not blob.is_sound(key, stored):
        raise blob.Damaged("a fit fails its checksum")
    return stored


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A flipped bit can make zipfile raise nearly anything.
        raise InputError(
            f"{file} is missing or damaged ({described(error)}). Repeat the run; the store will "
            "supply the fits that it still has."
        ) from None
