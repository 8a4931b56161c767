"""From plain values to a spec's types, with a message that names the key."""

import re
from functools import cache
from typing import Any, Literal, get_args, get_origin

import msgspec
import numpy as np

from runner.config.compose import (
    Config,
    as_list,
)
from runner.config.literal import NAME_LISTS
from runner.core.errors import InputError, hint
from runner.specs import (
    MAX_CANDIDATES,
    Spec,
)

SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
_WORDS = {
    "`int`": "a whole number",
    "`float`": "a number",
    "`str`": "text",
    "`bool`": "true or false",
    "`array`": "a list",
    "`object`": "a mapping of keys to values",
}


@cache
def types_of(spec: type[Spec]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(spec)}


def as_mapping(value: Any, key: str) -> Config:
    if not isinstance(value, dict):
        raise InputError(f"{key}: expected a mapping of keys to values, got {value!r}.")
    return dict(value)


def build[S: Spec](
    spec: type[S], keys: Config, prefix: str, also: tuple[str, ...] = (), **ready: Any
) -> S:
    """A spec from `keys`, which are checked, and `ready`, which already were."""
    types = types_of(spec)
    for key, value in keys.items():
        if key not in types:
            raise InputError(f"{prefix}{key}: unknown key. {hint(key, [*types, *also])}")
        if value is not None:
            ready[key] = converted(value, types[key], f"{prefix}{key}")
    try:
        return spec(**ready)
    except TypeError:
        missing = next(key for key in types if key not in ready)
        raise InputError(f"{prefix}{missing}: needs a value.") from None


def converted(value: Any, kind: Any, key: str) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if bool in (kind, *get_args(kind)) and isinstance(value, str):
        value = SWITCHES.get(value.lower(), value)
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        literals = [option for option in (kind, *get_args(kind)) if get_origin(option) is Literal]
        if literals and isinstance(value, str):
            raise InputError(
                f"{key}: {value!r} is not valid. {hint(value, get_args(literals[0]))}"
            ) from None
        expected = re.sub(r"^Expected |, got .*| - at .*| \| null", "", str(error))
        for name, words in _WORDS.items():
            expected = expected.replace(name, words)
        raise InputError(f"{key}: expected {expected}, got {value!r}.") from None


def name_lists(keys: Config, fields: set[str]) -> Config:
    """One name stands for a list of it, and a number from Python for a column of that name."""
    return {
        field: [
            str(item) if field in NAME_LISTS and isinstance(item, int | float) else item
            for item in (as_list(value) if np.ndim(value) == 0 else as_sequence(value))
        ]
        for field, value in keys.items()
        if field in fields and value is not None
    }


def as_sequence(value: Any) -> list[Any]:
    """The items of a list, or of a range, an array or a table's columns from the Python API."""
    if getattr(value, "ndim", None) == 1 and hasattr(value, "tolist"):
        return list(value.tolist())
    return list(value[: MAX_CANDIDATES + 1]) if isinstance(value, list | tuple | range) else []
