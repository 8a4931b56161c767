"""Telling the files that Foldboard wrote from the user's own, which are never written over."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

import msgspec

from runner.core.errors import InputError
from runner.core.files import replacing, write_atomically, writing

Kind = Literal["model", "predictions", "tables", "comparison", "history"]
_HEAD_BYTES, _TAIL_BYTES = 1 << 17, 100
# How a file of each kind starts. A page or table may come from the user's own template, and so
# also ends with a mark.
_STARTS: dict[Kind, bytes] = {
    "model": rb"\x80.\x95.{8}\x8c\x13runner\.models\.refit\x94\x8c.Refitted",
    "predictions": rb"dataset,split,model,repeat,fold,row,line,actual,predicted"
    rb'(,(probability|decision)_[^,\n]*|,"(probability|decision)_([^"]|"")*")*\n',
    "tables": rb"% Needs \\usepackage\{booktabs\}\.\n\\begin\{table\}\n\\centering\\small\n",
    "comparison": rb"<!doctype html>.{0,600}<title>Comparison \xc2\xb7 Foldboard</title>"
    rb"|# Comparison\n\nFrom [^\n]* UTC to [^\n]* UTC\.\n",
    "history": rb"<!doctype html>.{0,600}<title>History \xc2\xb7 Foldboard</title>",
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


def refuse_foreign(file: Path, kind: Kind) -> None:
    """An empty file, as `mktemp` makes, holds nothing to lose."""
    is_empty = file.is_file() and not file.stat().st_size
    if file.exists() and not is_empty and not is_ours(file, kind):
        raise InputError(
            f"output: {file} is no earlier export of this kind, and would be lost. Choose another."
        )


@contextmanager
def exporting(file: Path, kind: Kind, run_folder: Path | None = None) -> Iterator[BinaryIO]:
    """Write a file that comes from a run. In the run's own folder, it lasts as long as the run."""
    refuse_foreign(file, kind)
    with replacing(file) as stream:
        yield stream
        stream.write(_MARKS.get(kind, b""))
    if run_folder and file.resolve().is_relative_to(run_folder.resolve()):
        name = file.resolve().relative_to(run_folder.resolve()).as_posix()
        checksums = exports_in(run_folder) | {name: _checksum(file)}
        write_atomically(run_folder / _EXPORTS, msgspec.json.encode(checksums))


def exports_in(folder: Path) -> dict[str, str]:
    try:
        return msgspec.json.decode((folder / _EXPORTS).read_bytes(), type=dict[str, str])
    except (OSError, msgspec.DecodeError):
        return {}


def remove_exports(folder: Path, model_files: list[str], listed: bool) -> None:
    """Remove what was exported from the run that was in this folder, unless it was edited since.

    A run of format 1 `listed` nothing, so its exports are known by their names and their starts.
    """
    stale = [
        file
        for name, checksum in exports_in(folder).items()
        if (file := folder / name).is_file()
        and file.resolve().is_relative_to(folder.resolve())
        and _checksum(file) == checksum
    ]
    if not listed:
        usual: dict[Path, Kind] = {
            folder / "predictions.csv": "predictions",
            folder / "leaderboard.tex": "tables",
        }
        usual |= dict.fromkeys((folder / name for name in model_files), "model")
        usual |= dict.fromkeys(folder.glob("against_*/comparison.*"), "comparison")
        stale += [file for file, kind in usual.items() if is_ours(file, kind)]
    for file in (*stale, folder / _EXPORTS):
        file.unlink(missing_ok=True)
        if file.parent.name.startswith("against_") and file.parent != folder:
            with suppress(OSError):
                file.parent.rmdir()


def _checksum(file: Path) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
