"""Fitting a label into the room that a figure has for it. Lengths are inches, at 10 points."""

import re
import unicodedata

from runner.report.escaping import printable

# By kind of letter, and a little more than common fonts need, as the browser chooses the font.
_NARROW, _WIDE = frozenset("iljtfrI.,:;'!|()[] -/"), frozenset("mwMW@%=…→+")


def width(text: str) -> float:
    def of(letter: str) -> float:
        if letter in _WIDE or unicodedata.east_asian_width(letter) in "WF":
            return 0.14
        return 0.052 if letter in _NARROW else 0.103 if letter.isupper() else 0.087

    return sum(map(of, text))


def _without_keys(label: str, room: float) -> str:
    """The values tell the rows of a sweep apart; their keys do not."""
    label = printable(label)
    return label if width(label) <= room else re.sub(r"(?<=[\[,])[\w.]+=", "", label)


def shortened(label: str, room: float) -> str:
    label = text = _without_keys(label, room)
    keep = min(len(label), int(room / 0.05))
    while width(text) > room and keep > 2:
        keep -= 1
        text = f"{label[: keep // 3]}…{label[keep // 3 - keep :]}"
    return text


def on_two_lines(label: str, room: float) -> str:
    label = _without_keys(label, 1.6 * room)
    if width(label) <= room:
        return label
    breaks = [found.end() for found in re.finditer(r"[ _,]|.(?=\[)", label[:80])]
    fitting = [at for at in breaks if width(label[:at]) <= room]
    if not fitting:
        return shortened(label, room)
    at = min(fitting, key=lambda at: max(width(label[:at]), width(label[at:])))
    return f"{label[:at].rstrip()}\n{shortened(label[at:], room)}"


def axis_title(text: str, room: float) -> str:
    if width(text) > room:
        text = re.sub(r" \(\w+ is better\)$", "", text)
    return shortened(text, room)
