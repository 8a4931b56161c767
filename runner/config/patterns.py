"""A path such as sets/*.csv, which makes a dataset of each file."""

import copy
import glob
import os
from collections import Counter
from pathlib import PurePath
from typing import Any

from runner.core.errors import InputError
from runner.data import unpacking


def of(dataset: Any) -> str | None:
    """Its path, if that is a pattern. A file may have brackets in its own name."""
    path = dataset.get("path") if isinstance(dataset, dict) else None
    if not isinstance(path, str) or "${" in path or path == "???":
        return None
    path = os.path.expanduser(path)
    return path if any(mark in path for mark in "*?") and not os.path.exists(path) else None


def expanded(datasets: dict[str, Any], addressed: list[str]) -> tuple[dict[str, Any], list[str]]:
    """The datasets and the addressed names, with each pattern's files in its place.

    An entry with a file's name and no path of its own adds its keys to that file's.
    """
    found: dict[str, Any] = {}
    for name, keys in datasets.items():
        if (pattern := of(keys)) is None:
            found.setdefault(name, keys)
            continue
        # Only * and ? are special, as a folder may well have brackets in its name.
        files = sorted(glob.glob(pattern.replace("[", "[[]"), recursive=True))
        files = [file for file in files if not os.path.basename(file).startswith("~$")]
        if not files:
            raise InputError(f"datasets.{name}.path: no file matches {pattern}.")
        for own, file in zip(_names(files), files, strict=True):
            more = datasets.get(own) if own != name else None
            if "path" in (more or {}) or "path" in found.get(own, {}):
                raise InputError(f"datasets.{name}.path: {file} would be a second dataset {own!r}.")
            found[own] = copy.deepcopy(keys) | {"path": file.replace("${", "\\${")} | (more or {})
            addressed = [*addressed, own] if name in addressed else addressed
    return found, addressed


def _names(files: list[str]) -> list[str]:
    """Their stems or, where two are alike, their paths from the folder that holds them all."""
    stems = [
        PurePath(PurePath(file).stem if file.endswith(unpacking.SUFFIXES) else file).stem
        for file in files
    ]
    counts, root = Counter(stems), os.path.commonpath(files)
    return [
        stem if counts[stem] == 1 else os.path.relpath(file, root)
        for stem, file in zip(stems, files, strict=True)
    ]
