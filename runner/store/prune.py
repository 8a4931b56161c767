"""Freeing the store of what no kept run uses."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runner.core.files import PARTIAL, writing
from runner.store.runs import peek
from runner.store.store import Store

_DAY = 86400
UNFINISHED_DAYS = 30


@dataclass
class Pruned:
    """What was removed, and for how many runs entries were kept."""

    fits: int = 0
    others: int = 0
    size: int = 0
    kept_runs: int = 0


def prune(store: Store, older_than: float | None, dry_run: bool) -> Pruned:
    """`older_than` is in days. A run's folder has its own predictions, so it opens regardless."""
    now, pruned = time.time(), Pruned()
    # Listed before the claims are read: a run claims its entries before it writes them.
    entries = [file for file in store.entries.glob("*/*") if file.is_file()]
    used: set[str] = set()
    unused = []
    for file in store.claims.glob("*.json"):
        if (claim := store.read_claim(file)) is None:
            continue
        try:
            age = (now - file.stat().st_mtime) / _DAY
        except FileNotFoundError:  # Another prune has just removed it.
            continue
        run = peek(store.root.resolve() / claim.folder)
        kept = (
            (run is not None and run.id == file.stem) if claim.finished else age < UNFINISHED_DAYS
        )
        if kept and (older_than is None or age <= older_than):
            used.update(claim.keys)
            pruned.kept_runs += 1
        else:
            unused.append(file)
    for file in entries:
        with suppress(FileNotFoundError):
            being_written = file.name.startswith(PARTIAL) and now - file.stat().st_mtime < _DAY
            if being_written or used & {f"{file.parent.name}/{file.name}", f"{file.parent.name}/*"}:
                continue
            pruned.size += file.stat().st_size
            if file.parent.name in ("folds", "figures") or file.name.startswith(PARTIAL):
                pruned.others += 1
            else:
                pruned.fits += 1
            unused.append(file)
    if not dry_run:
        _remove(unused, store, {key.partition("/")[0] for key in used})
    return pruned


def _remove(files: list[Path], store: Store, busy: set[str]) -> None:
    with writing(store.root):
        for file in files:
            file.unlink(missing_ok=True)
    for folder in {file.parent for file in files} - {store.claims}:
        if folder.name not in {*busy, "folds", "figures"}:
            with suppress(OSError):
                folder.rmdir()
