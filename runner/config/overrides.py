"""`key=value` words from the command line, with Hydra's sweep syntax."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, cast

from runner.config.literal import NAME_LISTS, is_text, split_items, typed
from runner.core.errors import InputError
from runner.specs import MAX_CANDIDATES

_SWEEP_FUNCTION = re.compile(
    r"(choice|range|glob|interval|sort|shuffle|tag|int|float|str|bool)\(.*\)"
)
_LISTS = {"models", "datasets", "metrics", "skip_rows", "members", "by", "explain", *NAME_LISTS}


@dataclass(frozen=True)
class Override:
    """One key that the command line or `runner.run` sets, adds to, deletes or sweeps."""

    key: str
    value: Any = None
    prefix: str = ""
    """`+` adds to a list of models, datasets or metrics, `++` sets, and `~` deletes."""
    sweep: tuple[Any, ...] | None = None

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(self.key.split("."))


def parse(word: str, multirun: bool, options: dict[str, list[str]]) -> Override:
    """`options` has each config group's files, for `glob`."""
    found = re.fullmatch(r"(\+{0,2}|~)([^=\s+~][^=]*?)(?:=(.*))?", word, re.DOTALL)
    if not found or (found[3] is None and found[1] != "~"):
        raise InputError(
            f"{word!r} is not of the form key=value. Put no space around = or after a comma, "
            "or quote the whole word, as in 'models=[knn, svm]'."
        )
    override, text = Override(found[2], prefix=found[1]), found[3]
    if text is None:
        return override
    path = override.path
    items = [text] if path[-1] in ("sep", "decimal") else split_items(text)
    is_call = _SWEEP_FUNCTION.fullmatch(text) and len(items) == 1
    is_space = (
        len(path) == 4 and path[2] in ("grid", "tune", "space") and not text.startswith(("[", "{"))
    )
    if is_call and (multirun or not is_text(path)):
        override = _called(override, text, options)
    elif len(items) > 1 and (multirun or is_space):
        override = _listed(override, items, word)
    elif len(items) > 1 and path[-1] in _LISTS:
        override = replace(override, value=typed(f"[{text}]", path))
    elif len(items) > 1 and not is_text(path):
        raise InputError(f"{word}: add -m to sweep these values, or type [{text}] for a list.")
    elif not is_text(path) and sum(map(text.count, "[{")) != sum(map(text.count, "]}")):
        raise InputError(f"{word}: a bracket is not closed. Quote a word that holds spaces.")
    else:
        override = replace(override, value=typed(text, path))
    if override.sweep is not None and is_space:
        return replace(override, value=list(override.sweep), sweep=None)
    if override.sweep is not None and not multirun:
        raise InputError(f"{word} is a sweep: add -m.")
    return override


def _listed(override: Override, items: list[str], word: str) -> Override:
    if not all(items):
        raise InputError(f"{word}: a value of the sweep is empty. Put no space after a comma.")
    return replace(override, sweep=tuple(typed(item, override.path) for item in items))


def _called(override: Override, text: str, options: dict[str, list[str]]) -> Override:
    if text.startswith("choice("):  # Hydra's grammar would refuse é, and read 1.10 as 1.1.
        return _listed(override, split_items(text[7:-1]), f"{override.key}={text}")
    return _by_hydra(override, text, options)


def _by_hydra(override: Override, text: str, options: dict[str, list[str]]) -> Override:
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.core.override_parser.types import Glob, RangeSweep
    from hydra.errors import HydraException

    word = f"{override.key}={text}"
    try:
        parsed = OverridesParser.create().parse_override(f"key={text}")
    except HydraException as error:
        raise InputError(f"{word}: {str(error).splitlines()[0]}") from None
    value = parsed.value()
    if not parsed.is_sweep_override():
        return replace(override, value=value)
    if parsed.is_interval_sweep():
        raise InputError(
            f"{word}: an interval has no list of values. Use range(start,stop,step), or search it "
            "with the model's `tune: {NAME: {low: …, high: …}}`."
        )
    if isinstance(value, RangeSweep):
        steps = (cast(float, value.stop) - cast(float, value.start)) / (value.step or math.nan)
        if not math.isfinite(steps):
            raise InputError(f"{word}: a range needs finite ends, and a step other than 0.")
        _refuse_above_limit(math.ceil(steps))
    if isinstance(value, Glob):
        values = tuple(value.filter(options.get(override.key, [])))
    else:
        values = tuple(typed(item, override.path) for item in parsed.sweep_string_iterator())
    if not values:
        raise InputError(f"{word}: the sweep has no values.")
    return replace(override, sweep=values)


def expand(overrides: Sequence[Override], within: int = 1) -> list[list[Override]]:
    """The overrides of each job of a sweep, which is one of `within` that are like it."""
    choices = [
        [override]
        if override.sweep is None
        else [replace(override, value=v, sweep=None) for v in override.sweep]
        for override in overrides
    ]
    _refuse_above_limit(within * math.prod(map(len, choices)))
    return [list(job) for job in product(*choices)]


def _refuse_above_limit(jobs: int) -> None:
    if jobs > MAX_CANDIDATES:
        raise InputError(
            f"The sweep has {jobs:,} jobs, and the limit is {MAX_CANDIDATES:,}. Check its "
            "ranges, or sample the space with `tune` and `search: {method: random}`."
        )
