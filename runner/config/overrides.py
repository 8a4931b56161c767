"""`key=value` words from the command line, with Hydra's sweep syntax."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from runner.config.literal import NAME_LISTS, is_text, split_items, typed
from runner.errors import InputError
from runner.specs import MAX_ROWS

_SWEEP_FUNCTION = re.compile(
    r"(choice|range|glob|interval|sort|shuffle|tag|int|float|str|bool)\(.*\)"
)
_LISTS = {"models", "datasets", "metrics", *NAME_LISTS}


@dataclass(frozen=True)
class Override:
    key: str
    value: Any = None
    prefix: str = ""
    """`+` adds to a list of models, datasets or metrics, and `~` deletes."""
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
    override, text = Override(found[2], prefix=found[1][:1]), found[3]
    if text is None:
        return override
    path = override.path
    items = [text] if path[-1] in ("sep", "decimal") else split_items(text)
    if _SWEEP_FUNCTION.fullmatch(text) and (multirun or not is_text(path)):
        override = _by_hydra(override, text, options)
    elif len(items) > 1 and multirun:
        override = replace(override, sweep=tuple(typed(item, path) for item in items))
    elif len(items) > 1 and path[-1] in _LISTS:
        override = replace(override, value=typed(f"[{text}]", path))
    elif len(items) > 1 and not is_text(path):
        raise InputError(f"{word}: add -m to sweep these values, or type [{text}] for a list.")
    else:
        if not is_text(path) and text.count("[") + text.count("{") != text.count("]") + text.count(
            "}"
        ):
            raise InputError(f"{word}: a bracket is not closed. Quote a word that holds spaces.")
        override = replace(override, value=typed(text, path))
    if override.sweep is not None and not multirun:
        raise InputError(f"{word} is a sweep: add -m.")
    return override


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
        if not value.step:
            raise InputError(f"{word}: the step cannot be 0.")
        _refuse_above_limit(math.ceil((value.stop - value.start) / value.step))
    if isinstance(value, Glob):
        values = tuple(value.filter(options.get(override.key, [])))
    else:
        values = tuple(typed(each, override.path) for each in parsed.sweep_string_iterator())
    if not values:
        raise InputError(f"{word}: the sweep has no values.")
    return replace(override, sweep=values)


def expand(overrides: Sequence[Override]) -> list[list[Override]]:
    """The overrides of each job of a sweep."""
    choices = [
        [each] if each.sweep is None else [replace(each, value=v, sweep=None) for v in each.sweep]
        for each in overrides
    ]
    _refuse_above_limit(math.prod(map(len, choices)))
    return [list(job) for job in product(*choices)]


def _refuse_above_limit(jobs: int) -> None:
    if jobs > MAX_ROWS:
        raise InputError(
            f"The sweep has {jobs:,} jobs, and the limit is {MAX_ROWS:,}. Check its ranges, or "
            "sample the space with `tune` and `search: {method: random}`."
        )
