"""Config as it may be shown in a report that is sent on: plain values, and no credentials."""

import math
import re
from typing import Any

import msgspec

_SECRET = r"password|passwd|secret|(^|_|\b)token\b|api_?key|credential"
_HIDDEN = "***"
# The value is quoted (perhaps for a shell too), a list, or bare up to the next key.
_ASSIGNED = re.compile(
    rf"""(?ix) (?P<key>(?:{_SECRET})\w*['"]*[ ]?[=:][ ]?)
    (?: '"'"'.*?'"'"' | '[^'\n]*' | "[^"\n]*" | \[[^]\n]*]
      | (?:(?!,[\w.]+[=:]|,\s)[^\s'"}})\]])+ )"""
)


def redacted(text: str) -> str:
    text = re.sub(r"(\w://)[^/\s@]+@", rf"\1{_HIDDEN}@", text)
    text = re.sub(r"(\w://[^\s?'\"]+\?)[^\s'\",}]+", rf"\1{_HIDDEN}", text)
    return _ASSIGNED.sub(rf"\g<key>{_HIDDEN}", text)


OBJECT = "_object_"


def plain(value: Any, key: str = "") -> Any:
    """A value that JSON can hold. A Python object becomes `{OBJECT: its description}`."""
    if isinstance(value, msgspec.Struct):
        fields = msgspec.structs.fields(value)
        pairs = ((f, getattr(value, f.name)) for f in fields)
        value = {
            f.name: v for f, v in pairs if v is not f.default and not (type(v) is dict and not v)
        }
    if isinstance(value, dict):
        return {str(name): plain(item, str(name)) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, key) for item in value]
    if isinstance(value, str):
        return _HIDDEN if re.search(_SECRET, key, re.IGNORECASE) else redacted(value)
    if isinstance(value, float):
        return (
            float(value)
            if math.isfinite(value)
            else {"_target_": "builtins.float", "_args_": [str(value)]}
        )
    if isinstance(value, int | None):
        return value
    if hasattr(value, "get_params") and not isinstance(value, type):
        return {OBJECT: redacted(" ".join(repr(value).split()))}
    return {OBJECT: getattr(value, "__qualname__", type(value).__name__)}
