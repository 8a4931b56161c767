"""A run's folder: reserving one, writing it whole or not at all, and opening it again."""

import datetime
import itertools
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from runner.core.errors import InputError
from runner.core.files import partial_name, writing
from runner.store import archive, blob, ownership
from runner.store.record import Run, RunInfo

INFO = "run.json"
ARCHIVE = "predictions.zip"
_WRITTEN = (
    *(INFO, ARCHIVE, "leaderboard.html", "leaderboard.md", "leaderboard.csv", "scores.csv"),
    *("comparison.html", "comparison.md", "figures/[0-9][0-9]*-*.svg", "times.csv", "summary.md"),
    *("subgroups.csv", "importance.csv", "learning_curve.csv", "weak_spots.csv", "worst_rows.csv"),
    *("overall.csv", "pairs.csv"),
)
"""The files that a run may write."""
_OF_AN_EXPERIMENT = ("latest.html", "latest.md", "latest-summary.md", "history.html")


def file_name(text: str) -> str:
    return re.sub(r"[^\w+.=-]+", "_", text).strip("._")[:80] or "run"


def home(name: str) -> Path:
    """Where an experiment's runs go, unless `output` names a place."""
    return Path("outputs", file_name(name)).absolute()


def reserve(output: str | None, name: str) -> Path:
    """The folder asked for or else a new one, once it is known to be writable."""
    folder = Path(output).absolute() if output else home(name)
    ownership.refuse_file_as_folder(folder)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not output:
            return _new_folder(folder)
        probe = folder / partial_name()
        probe.touch()
        probe.unlink()
    if theirs := _foreign_files(folder):
        raise InputError(
            f"output: {folder} has a {theirs[0]} that no run wrote. Choose another folder."
        )
    return folder


def _foreign_files(folder: Path) -> list[str]:
    """The files that a run might write over, and that no run wrote."""
    present = [
        file.relative_to(folder).as_posix() for name in _WRITTEN for file in folder.glob(name)
    ]
    present = [name for name in present if not ownership.is_ours(folder / name, "comparison")]
    if earlier := peek(folder):
        return [name for name in present if name not in (INFO, ARCHIVE, *earlier.files)]
    # The archive is moved in first and run.json last, so this run was cut short or is damaged.
    return [] if archive.is_ours(folder / ARCHIVE) else present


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
def staged(folder: Path, run_id: str, inputs: Sequence[str] = ()) -> Iterator[Path]:
    """A folder to write into. Its files replace those of `folder` only once all are complete.

    `inputs` are files that the new run read, which stay even if an old run exported them.
    """
    earlier = peek(folder)
    stage = folder / partial_name()
    try:
        with writing(folder):
            stage.mkdir(parents=True)
            yield stage
            files = [file.relative_to(stage) for file in stage.rglob("*") if file.is_file()]
            # A run of an earlier release had fewer files, and the user may have taken a name since.
            if taken := [name for name in _foreign_files(folder) if Path(name) in files]:
                raise InputError(
                    f"{folder} has a {taken[0]} that no run wrote. Move it, or give an output=."
                )
            for parent in {file.parent for file in files}:
                (folder / parent).mkdir(exist_ok=True)
            for file in sorted(files, key=lambda file: (file.name != ARCHIVE, file.name == INFO)):
                os.replace(stage / file, folder / file)
            if earlier and earlier.format == 1:
                labels = [label for standing in earlier.standings for label in standing.scores]
                ownership.adopt_exports(folder, [f"{file_name(label)}.pkl" for label in labels])
            if earlier and earlier.id != run_id:
                ownership.remove_exports(folder, inputs)
            if earlier:
                present = [file for name in _WRITTEN for file in folder.glob(name)]
                for file in (found.relative_to(folder) for found in present):
                    if file.as_posix() in earlier.files and file not in files:
                        (folder / file).unlink(missing_ok=True)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def save(run: Run, folder: Path) -> None:
    (folder / INFO).write_bytes(msgspec.json.format(msgspec.json.encode(run.info)) + b"\n")
    archive.write(run, folder / ARCHIVE)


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
    except FileNotFoundError, NotADirectoryError:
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
    if folder.is_file():
        folder = _folder_of(folder)
    if (folder / INFO).exists():
        return folder
    newest = max(folder.glob(f"[!.]*/{INFO}"), key=os.path.getmtime, default=None)
    if newest and peek(newest.parent) is None:
        return newest.parent  # Opening it will say why; an older run must not stand in for it.
    runs = under(folder)
    return runs[-1][0] if runs else folder


def _folder_of(file: Path) -> Path:
    """The run or experiment that a file is part of. Lying beside one does not make it so."""
    info = peek(file.parent)
    own = (INFO, ARCHIVE, *_OF_AN_EXPERIMENT, *(info.files if info else ()))
    exports: tuple[ownership.Kind, ...] = ("model", "predictions", "tables")
    if file.name in own or (info and any(ownership.is_ours(file, kind) for kind in exports)):
        return file.parent
    raise InputError(f"{file} is no file of a run. Name a run's folder, such as outputs/pima.")


def load(folder: Path) -> Run:
    info = read_info(folder)
    return Run(info, archive.read(folder / ARCHIVE, info))
