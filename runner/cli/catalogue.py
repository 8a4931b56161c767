"""The `list` command: a line for each experiment, dataset, model and metric."""

import textwrap
from collections.abc import Sequence
from typing import Any

from runner.config.folders import Folders
from runner.core.errors import InputError, hint
from runner.metrics.registry import BUILT_IN
from runner.report.escaping import printable

_KINDS = ("experiments", "datasets", "models", "metrics")


def catalogue(kinds: Sequence[str], config_dir: str | None) -> str:
    for kind in set(kinds) - set(_KINDS):
        raise InputError(f"list: there are no {kind!r}. {hint(kind, _KINDS)}")
    folders, parts = Folders(config_dir), []
    for kind in kinds or _KINDS:
        if kind == "metrics":
            entries = {
                m.name: f"{'higher' if m.higher else 'lower '}  {m.meaning}"
                for m in BUILT_IN.values()
            }
        else:
            group = "experiment" if kind == "experiments" else kind
            entries = {name: _about(folders, group, name) for name in folders.options[group]}
        width = max(map(len, entries))
        lines = [printable(f"  {name:{width}}  {text}").rstrip() for name, text in entries.items()]
        parts.append("\n".join([kind.capitalize(), *lines]))
    return "\n\n".join(parts)


def _about(folders: Folders, group: str, name: str) -> str:
    path = f"{group}/{name}"
    try:
        keys: Any = folders.keys_of(path)
    except InputError as error:
        return str(error)
    keys = keys if group == "experiment" else next(iter(keys.values()), {})
    return (
        textwrap.shorten(str(keys.get("description") or ""), 90, placeholder="…")
        if isinstance(keys, dict)
        else ""
    )
