"""Config as it may be shown in a report that is sent on: plain values, and no credentials.

A value that came from the environment is shown as the interpolation that brought it in. Any
other credential is known by its key or its place in a URL, and is shown as ***.
"""

import json
import math
import re
import urllib.parse
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, Literal

import msgspec

from runner.core import nested

OBJECT = "_object_"
Unrecorded = Literal["object", "credential"]

_SECRET = (
    r"password|passwd|passphrase|(^|_|\b)pwd\b|secret|(api|access|private)[-_]?key|credential|"
    r"authorization|(?<!pad_)(?<![be]os_)(?<!unk_)(?<!cls_)(?<!sep_)(?<!mask_)token\b"
)
_ALL_SECRET = ("credentials", "secrets", "auth")
"""Keys below which every value is a credential."""
_HIDDEN = "***"
# Fields of a spec that only choose among names, and without which a run could not be opened.
_OUR_OWN_WORDS = ("name", "label", "function", "needs", "better", "kind", "task", "method")
_INTERPOLATION = re.compile(r"(\$\{oc\.env:[^${}]*\})")
# The value is quoted (perhaps for a shell too), a list, or bare up to the next key.
_ASSIGNED = re.compile(
    rf"""(?ix) (?P<key>(?:{_SECRET})\w*['"]*[ ]?[=:][ ]?)
    (?P<value> '"'"'.*?'"'"' | '[^'\n]*' | "[^"\n]*" | \[[^]\n]*]
      | (?:\$\{{[^}}]*}}|(?!,[\w.]+[=:]|,\s)[^\s'"}})\]])+ )"""
)
# A password may hold / or @, so after a user's name all counts up to the last @.
_LOGIN = re.compile(
    r"""(?x) (?P<key>\w://)
    (?P<value> [^/\s:]*:(?:(?!,\w+://)\S)* | [^/\s:]*:(?!\d+\b)[^\n'"@]{1,60} | [^\s,'"]*[^/\s] )
    (?=@)"""
)
# As MySQL's and Oracle's drivers write a login.
_DRIVER_LOGIN = re.compile(r"(?P<key>\w:(?=\S*@tcp\()|jdbc:oracle:\w+:)(?P<value>\S+)(?=@)")
_QUERY = re.compile(r"(?P<key>\w://[^\s?'\"]+\?)(?P<value>(?:\$\{[^}]*}|[^\s'\",}])+)")
# A shorter value, such as a number of folds, stands in other texts by chance.
_SHORTEST_INSIDE_A_WORD = 6

from_environment: ContextVar[Mapping[str, str]] = ContextVar("from_environment", default={})  # noqa: B039
"""The values that this run's config took from the environment, each with its interpolation."""


def keep_hidden(values: Mapping[str, str]) -> None:
    from_environment.set(values)


def without_environment(text: str, parts: bool = True) -> str:
    """The text with each value from the environment put back as its interpolation.

    A message may quote only `parts` of one, such as the password of a URL.
    """
    shown: dict[str, str] = {}
    for value, interpolation in from_environment.get().items():
        for part in _parts_of(value) if parts else ():
            shown.setdefault(part, _HIDDEN)
        quoted = (urllib.parse.quote(value, safe=""), urllib.parse.quote_plus(value))
        shown |= dict.fromkeys(
            (value, value.strip(), repr(value)[1:-1], json.dumps(value)[1:-1], *quoted),
            interpolation,
        )
    patterns = [
        re.escape(value)
        if len(value) >= _SHORTEST_INSIDE_A_WORD
        else rf"(?<![^\W_])(?<!\d\.){re.escape(value)}(?![^\W_]|\.\d)"
        for value in sorted(filter(None, shown), key=len, reverse=True)
        if len(value) > 2
    ]
    if not patterns:
        return text
    pattern = "|".join([_INTERPOLATION.pattern, *patterns])
    return re.sub(pattern, lambda found: shown.get(found[0], found[0]), text)


def _parts_of(value: str) -> list[str]:
    passwords = [login["value"].partition(":")[2] for login in _LOGIN.finditer(value)]
    items = (
        re.findall(r"""[=:\[,]\s*['"]?([^\s=:;,&\[\]{}'"]+)""", value)
        if re.search(r"[=\[{]", value)
        else []
    )
    return [*passwords, *(item for item in items if len(item) >= _SHORTEST_INSIDE_A_WORD)]


def redacted(text: str, parts: bool = True) -> str:
    def hidden(found: re.Match[str]) -> str:
        return found[0] if _is_interpolated(found["value"]) else found["key"] + _HIDDEN

    text = without_environment(text, parts)
    for pattern in (_LOGIN, _DRIVER_LOGIN, _QUERY, _ASSIGNED):
        text = pattern.sub(hidden, text)
    return text


def _is_interpolated(value: str) -> bool:
    """Whether all that could be secret in it is an interpolation, as in `me:${oc.env:PASSWORD}`."""
    rest = _INTERPOLATION.sub("\0", value).strip("'\"")
    return re.fullmatch(r"([\w.\0-]*[:=])?\0(;.*)?", rest) is not None and not _ASSIGNED.search(
        rest.partition(";")[2]
    )


def plain(value: Any, key: str = "") -> Any:
    """A value that JSON can hold. A Python object becomes `{OBJECT: its description}`."""
    if isinstance(value, msgspec.Struct):
        return {
            name: item if _is_our_own(name, item) else plain(item, name)
            for name, item in _given_fields(value).items()
        }
    if isinstance(value, dict | list | tuple | int) and from_environment.get():
        decoded = repr(list(value) if isinstance(value, tuple) else value)
        if len(decoded) > 3 and (interpolation := from_environment.get().get(decoded)):
            return interpolation if "decode" in interpolation else f"${{oc.decode:{interpolation}}}"
    if isinstance(value, dict):
        return {
            str(name): plain(item, key if key in _ALL_SECRET else str(name))
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [plain(item, key) for item in value]
    if isinstance(value, str):
        text = from_environment.get().get(value) or redacted(value, parts=False)
        return _HIDDEN if _is_secret(key, value) and not _INTERPOLATION.fullmatch(text) else text
    if isinstance(value, float) and not math.isfinite(value):
        return {"_target_": "builtins.float", "_args_": [str(value)]}
    if isinstance(value, int | float | None):
        if _is_secret(key, value):
            return _HIDDEN
        return float(value) if isinstance(value, float) else value
    if nested.has_params(value):
        return {OBJECT: redacted(" ".join(repr(value).split()))}
    return {OBJECT: getattr(value, "__qualname__", type(value).__name__)}


def _given_fields(spec: msgspec.Struct) -> dict[str, Any]:
    """The fields that are not left at their defaults."""
    pairs = ((field, getattr(spec, field.name)) for field in msgspec.structs.fields(spec))
    return {
        field.name: value
        for field, value in pairs
        if value is not field.default and not (type(value) is dict and not value)
    }


def _is_our_own(field: str, value: Any) -> bool:
    """Whether a run could not be opened again without it: a name, or a metric's numbers."""
    if field == "options":
        return all(type(option) is int for option in value.values())
    return field in _OUR_OWN_WORDS and isinstance(value, str)


def _is_secret(key: str, value: Any) -> bool:
    is_named_so = key in _ALL_SECRET or re.search(_SECRET, key, re.IGNORECASE) is not None
    return is_named_so and type(value) in (str, int)


def unrecorded(value: Any) -> set[Unrecorded]:
    """What `plain` leaves out of a value, so that it cannot be made again from a run's record."""

    def children(path: nested.KeyPath, item: Any) -> Mapping[Any, Any] | None:
        is_spec = isinstance(item, msgspec.Struct)
        return _given_fields(item) if is_spec else nested.items_of_any_container(path, item)

    kinds: set[Unrecorded] = set()
    for path, leaf in nested.leaves(value, children):
        names = [part for part in path if isinstance(part, str)]
        key = next((name for name in names if name in _ALL_SECRET), names[-1] if names else "")
        if not isinstance(leaf, str | int | float | None):
            kinds.add("object")
        elif _is_secret(key, leaf) or (
            isinstance(leaf, str) and redacted(leaf) != without_environment(leaf)
        ):
            kinds.add("credential")
    return kinds
