"""Telling the files that Foldboard wrote from the user's own, which are never written over."""

import csv
import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

import msgspec

from runner.core.errors import InputError
from runner.core.files import replacing, write_atomically, writing
from runner.core.keys import digest

Kind = Literal[
    "model",
    "predictions",
    "folds",
    "tables",
    "comparison",
    "history",
    "history table",
    "report",
    "summary",
    "junit",
    "figure",
]
_HEAD_BYTES, _TAIL_BYTES = 1 << 19, 100
# How a file of each kind starts. A page or table may come from the user's own template, and so
# also ends with a mark.
_STARTS: dict[Kind, bytes] = {
    "model": rb"\x80.\x95.{8}\x8c\x13runner\.models\.refit\x94\x8c.Refitted",
    "predictions": rb"dataset,split,model,repeat,fold,row,line,actual,predicted"
    rb'(,(probability|decision)_[^,\n]*|,"(probability|decision)_([^"]|"")*")*\n',
    "folds": rb"dataset,split,repeat,fold,row,line,set\n",
    "tables": rb"% Needs \\usepackage\{booktabs\}\.\n\\begin\{table\}\n\\centering\\small\n",
    "comparison": rb"<!doctype html>.{0,600}<title>Comparison \xc2\xb7 Foldboard</title>"
    rb"|# Comparison\n\n"
    rb"From ([^\n]* UTC to [^\n]* UTC|\[[^\n]*/leaderboard\.md\))\.\n",
    "history": rb"<!doctype html>.{0,600}<title>History \xc2\xb7 Foldboard</title>",
    "history table": rb"run,created,name,dataset,split,model,metric,value,rank,fell,",
    "summary": rb"## [^\n]*: (passed|a gate failed|not everything ran) \(status \d\)\n",
    "junit": rb"<\?xml[^>]*>\s*<testsuites name=\"Foldboard",
    "figure": rb"%PDF-.*/Creator \(Foldboard\)",
    "report": rb"<!doctype html>.{0,600} \xc2\xb7 Foldboard</title>"
    rb"|# [^\n]*\n\n\*\*(On|Across|No model) ",
}
_MARKS: dict[Kind, bytes] = {
    "tables": b"% Tables written by Foldboard.\n",
    "comparison": b"<!-- A comparison written by Foldboard. -->\n",
    "history": b"<!-- A history written by Foldboard. -->\n",
}
_EXPORTS = ".exports.json"
"""In a run's folder: the checksum of each file there that was exported from the run."""


def is_ours(file: Path, kind: Kind) -> bool:
    if not file.is_file():
        return False
    with writing(file), open(file, "rb") as stream:
        head = stream.read(_HEAD_BYTES)
        stream.seek(max(0, file.stat().st_size - _TAIL_BYTES))
        marked = kind in _MARKS and stream.read().endswith(_MARKS[kind])
    return marked or re.match(_STARTS[kind], head, re.DOTALL) is not None


def refuse_foreign(file: Path, kind: Kind, run_folder: Path | None = None) -> None:
    """An empty file, as `mktemp` makes, holds nothing to lose."""
    refuse_file_as_folder(file.parent)
    if not file.exists() or (file.is_file() and not file.stat().st_size):
        return
    if not is_ours(file, kind):
        raise InputError(
            f"output: {file} is no earlier export of this kind, and would be lost. Choose another."
        )
    name = _name_in(run_folder, file)
    if run_folder and name and exports_in(run_folder).get(name, _checksum(file)) != _checksum(file):
        raise InputError(
            f"output: {file} has been edited since it was exported. Move it, or choose another."
        )


def note(file: Path, notes: Path) -> None:
    """Keep the checksum of a file whose content does not show who wrote it."""
    write_atomically(notes / digest(str(file.resolve())), _checksum(file).encode())


def refuse_unnoted(file: Path, notes: Path) -> None:
    refuse_file_as_folder(file.parent)
    noted = notes / digest(str(file.resolve()))
    if not file.is_file() or not file.stat().st_size:
        return
    if not noted.is_file() or noted.read_text() != _checksum(file):
        raise InputError(
            f"output: {file} was edited or written by another program, and would be lost. Move "
            "it, or choose another."
        )


def refuse_file_as_folder(folder: Path) -> None:
    if folder.is_file():
        raise InputError(
            f"output: {folder} is a file, and a folder is needed here. Choose another."
        )


def _name_in(folder: Path | None, file: Path) -> str | None:
    if folder is None or not file.resolve().is_relative_to(folder.resolve()):
        return None
    return file.resolve().relative_to(folder.resolve()).as_posix()


@contextmanager
def exporting(file: Path, kind: Kind, run_folder: Path | None = None) -> Iterator[BinaryIO]:
    """Write a file that comes from a run. In the run's own folder, it lasts as long as the run."""
    refuse_foreign(file, kind, run_folder)
    with replacing(file) as stream:
        yield stream
        stream.write(_MARKS.get(kind, b""))
    if run_folder:
        _note_exports(run_folder, [file])


def _note_exports(folder: Path, files: Iterable[Path]) -> None:
    if checksums := {name: _checksum(file) for file in files if (name := _name_in(folder, file))}:
        write_atomically(
            folder / _EXPORTS,
            msgspec.json.encode(
                checksums | {k: v for k, v in exports_in(folder).items() if k not in checksums}
            ),
        )


def adopt_exports(folder: Path, model_files: list[str]) -> None:
    """List the exports of a run of format 1, which are known only by their names and content."""
    usual: dict[Path, Kind] = {
        folder / "predictions.csv": "predictions",
        folder / "leaderboard.tex": "tables",
    }
    usual |= dict.fromkeys((folder / name for name in model_files), "model")
    usual |= dict.fromkeys(folder.glob("against_*/comparison.*"), "comparison")
    unlisted = {
        file: kind
        for file, kind in usual.items()
        if _name_in(folder, file) not in exports_in(folder)
    }
    ours = (file for file, kind in unlisted.items() if is_ours(file, kind))
    _note_exports(folder, (file for file in ours if file.suffix != ".csv" or _is_one_table(file)))


def _is_one_table(file: Path) -> bool:
    """It is not if someone has added notes to it."""
    with open(file, newline="", errors="replace") as stream:
        return len(set(map(len, csv.reader(stream)))) == 1


def exports_in(folder: Path) -> dict[str, str]:
    try:
        return msgspec.json.decode((folder / _EXPORTS).read_bytes(), type=dict[str, str])
    except OSError, msgspec.DecodeError:
        return {}


def remove_exports(folder: Path, in_use: Iterable[str] = ()) -> None:
    """Remove what was exported from the run that was in this folder, unless it was edited since."""
    kept = {_name_in(folder, Path(path)) for path in in_use}
    stale = [
        file
        for name, checksum in exports_in(folder).items()
        if name not in kept
        and (file := folder / name).is_file()
        and _name_in(folder, file)
        and _checksum(file) == checksum
    ]
    for file in (*stale, folder / _EXPORTS):
        file.unlink(missing_ok=True)
        if file.parent.name.startswith("against_") and file.parent != folder:
            with suppress(OSError):
                file.parent.rmdir()


def _checksum(file: Path) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
