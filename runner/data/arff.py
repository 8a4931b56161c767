"""Weka's ARFF, by its own rules. The libraries for it refuse legal files, or hang on them."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[{{}}]|[^\s,{{}}%'"][^\s,{{}}%]*|['"]""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# Java's SimpleDateFormat, and the same for strptime.
_DATE_PARTS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "a": "%p",
    "mm": "%M",
    "ss": "%S",
    "SSS": "%f",
    "EEE": "%a",
    "Z": "%z",
    "X": "%z",
    "XXX": "%z",
}


class _Attribute(NamedTuple):
    name: str
    kind: str
    """numeric, string, date, or { for a nominal one."""
    details: list[str]
    """A nominal attribute's values, or a date's format."""

    @property
    def zero(self) -> str:
        """What a sparse row means by leaving it out."""
        return {"numeric": "0", "{": self.details and self.details[0]}.get(self.kind) or "?"


def frame_of(text: str) -> pd.DataFrame:
    """Raises ValueError, with the cause, for a file that is not ARFF."""
    lines = _tokens_by_line(text)
    attributes = []
    for number, (word, *rest) in lines:
        if word.lower() == "@data":
            break
        if word.lower() == "@attribute" and len(rest) > 1:
            attributes.append(_attribute(*rest))
        elif word.lower() != "@relation":
            raise ValueError(f"line {number} is no @relation, @attribute or @data")
    rows = [_row(tokens, attributes, number) for number, tokens in lines]
    columns = [_column(*pair) for pair in zip(attributes, zip(*rows, strict=True), strict=False)]
    return pd.concat(columns, axis=1) if columns else pd.DataFrame()


def _tokens_by_line(text: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        tokens = _TOKEN.findall(line)
        if tokens and tokens[-1][0] == "%":
            tokens.pop()
        if "'" in tokens or '"' in tokens:
            raise ValueError(f"a quote in line {number} is not closed")
        if tokens:
            yield number, tokens


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _attribute(name: str, kind: str, *details: str) -> _Attribute:
    kind = "numeric" if kind.lower() in ("real", "integer") else kind.lower()
    if kind not in ("numeric", "string", "date", "{"):
        raise ValueError(f"{name} has the type {kind}, which is no column of a table")
    return _Attribute(_unquoted(name), kind, [token for token in details if token != "}"])


def _row(tokens: list[str], attributes: list[_Attribute], number: int) -> list[str]:
    if tokens[0] == "{":
        pairs, tokens = tokens[1:-1], [attribute.zero for attribute in attributes]
        for position, token in zip(pairs[::2], pairs[1::2], strict=False):
            if len(pairs) % 2 or not position.isdigit() or int(position) >= len(tokens):
                raise ValueError(f"line {number} is not pairs of a position and a value")
            tokens[int(position)] = token
    if len(tokens) != len(attributes):
        raise ValueError(f"line {number} has {len(tokens)} values for {len(attributes)} attributes")
    return tokens


def _column(attribute: _Attribute, tokens: tuple[str, ...]) -> Any:
    cells = pd.Series(
        [None if token == "?" else _unquoted(token) for token in tokens],
        name=attribute.name,
        dtype=object,
    )
    if attribute.kind == "numeric":
        return cells.astype(float)
    if attribute.kind == "{":
        if unknown := set(cells.dropna()) - set(map(_unquoted, attribute.details)):
            raise ValueError(f"{attribute.name} holds {min(unknown)!r}, which it does not declare")
        return cells.astype("category")
    if attribute.kind == "date" and attribute.details:
        written = _unquoted(" ".join(attribute.details))
        return pd.to_datetime(cells, format=_strptime_format(written), utc=True)
    return cells.infer_objects()


def _strptime_format(java: str) -> str:
    def translated(part: re.Match[str]) -> str:
        if part[1] is None and part[0] not in _DATE_PARTS:
            raise ValueError(f"the part {part[0]} of the date format {java} is not supported")
        return _DATE_PARTS.get(part[0], part[1])

    return re.sub(r"'([^']*)'|([A-Za-z])\2*", translated, java)
