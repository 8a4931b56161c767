"""Cells that are numbers to any reader: times of day, durations, and amounts with one unit."""

import re
from collections.abc import Sequence

from runner.data.numbers import MISSING_NUMBER

_AMOUNT = re.compile(r"(?P<number>[-+−]?\d[\d.,]*)\s?(?P<unit>[^\W\d][^\d]{0,11}|°[CF]?)")
_CLOCK = re.compile(
    r"(?:(?P<days>\d+) days?,? )?(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?(?: ?(?P<half>[ap])\.?m\.?)?",
    re.IGNORECASE,
)
_DOTTED_CLOCK = re.compile(r"[0-2]\d\.[0-5]\d\.[0-5]\d")


def is_amount(text: str) -> bool:
    return bool(_AMOUNT.fullmatch(text))


def as_plain_numbers(texts: Sequence[str]) -> tuple[list[str], str] | None:
    """The texts without their unit, and that unit; None unless all that are filled share one."""
    first = next(filter(_is_filled, texts), "")
    if not any(form.fullmatch(first) for form in (_CLOCK, _DOTTED_CLOCK, _AMOUNT)):
        return None  # Most text is settled here, without a pass over the column.
    filled = list(filter(_is_filled, texts))
    # 12.05.30 may be a date, but not beside 12.45.30.
    dotted = all(map(_DOTTED_CLOCK.fullmatch, filled)) and any(t[3:5] > "31" for t in filled)
    if dotted or all(map(_CLOCK.fullmatch, filled)):
        numbers = [_seconds(text.replace(".", ":") if dotted else text) for text in filled]
        unit = "seconds"
    else:
        amounts = [match for text in filled if (match := _AMOUNT.fullmatch(text))]
        if len(amounts) < len(filled) or len({match["unit"] for match in amounts}) > 1:
            return None
        numbers, unit = [match["number"] for match in amounts], amounts[0]["unit"]
    plain = dict(zip(filled, numbers, strict=True))
    return [plain.get(text, "") for text in texts], unit


def _is_filled(text: str) -> bool:
    return text.lower() not in MISSING_NUMBER


def _seconds(text: str) -> str:
    clock = _CLOCK.fullmatch(text)
    assert clock
    hours = int(clock["hours"])
    if clock["half"]:
        hours = hours % 12 + 12 * (clock["half"].lower() == "p")
    minutes = (int(clock["days"] or 0) * 24 + hours) * 60 + int(clock["minutes"])
    # Six places, so that the point cannot be taken for a mark of thousands.
    return f"{minutes * 60 + float(clock['seconds'] or 0):.6f}"
