"""Numbers as people write them: decimal commas, thousands marks, currency and per cent signs."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from runner.core.arrays import Array

MISSING_NUMBER = {
    *("", "?", "-", "--", "—", "–", ".", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "<na>"),
    *("\\n", "nat", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
}
_BARE = r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?"
_GROUPED = r"[-+]?[1-9][0-9]{{0,2}}({thousands}[0-9]{{3}})+({point}[0-9]*)?"
_WITH_COMMAS = _GROUPED.format(thousands=",", point=r"\.")
_WITH_POINTS = _GROUPED.format(thousands=r"\.", point=",")
_WITH_SPACES = _GROUPED.format(thousands="[ '’]", point="[.,]")
_EITHER = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_INFINITY = "[-+]?([iI]nf(inity)?|INF)"
SIGNS = "%$€£¥"
_UNIT = f"[{SIGNS}]"


class Spellings:
    """The distinct texts of one column, read as numbers where they can be."""

    def __init__(self, texts: Sequence[str]) -> None:
        cells = pd.Series(
            [
                t if t.isascii() else unicodedata.normalize("NFKC", t).replace("−", "-")
                for t in texts
            ],
            dtype="str",
        )
        self.missing = cells.str.lower().isin(MISSING_NUMBER).to_numpy()
        self.units = {unit for unit in SIGNS if cells.str.contains(unit, regex=False).any()}
        if self.units:
            self.has_unit = cells.str.contains(_UNIT).to_numpy()
            cells = cells.str.replace(rf"^([-+(]?){_UNIT} ?| ?{_UNIT}$", r"\1", regex=True)
        cells = cells.str.replace(r"^\(([0-9.,]+)\)$", r"-\1", regex=True)
        # Ledgers write 12.50-, but among whole numbers 2- may be a grade.
        if cells.str.fullmatch(r"[0-9.,]*[.,][0-9]+-").any():
            cells = cells.str.replace(r"^([0-9][0-9.,]*)-$", r"-\1", regex=True)
        cells = cells.mask(
            cells.str.fullmatch(_WITH_SPACES), cells.str.replace("[ '’]", "", regex=True)
        )
        self._cells = cells
        bare = self._match(_BARE)
        self._commas, self._points = self._match(_WITH_COMMAS), self._match(_WITH_POINTS)
        self.numeric = bare | self._commas | self._points | self._match(_INFINITY)
        self.either = self._match(_EITHER)
        """Such as 1,234 or 1.234, which are a fraction or a thousand by the decimal mark."""
        self._has = {mark: cells.str.contains(mark, regex=False).to_numpy() for mark in ".,"}
        self._bare = bare

    def _match(self, pattern: str) -> Array:
        return self._cells.str.fullmatch(pattern).to_numpy()

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some cell proves."""
        sure = ~self.either
        proofs = {".": self._commas, ",": self._points}
        return {m for m in ".," if (sure & (proofs[m] | (self._bare & self._has[m]))).any()}

    def values(self, mark: Callable[[int, str], str]) -> Array:
        """The numbers, or NaN. `mark(position, text)` settles a cell that reads both ways."""
        thousands = {",": self._commas & ~self.either, ".": self._points & ~self.either}
        for written in ".,":
            unsure = self.either & self._has[written]
            if unsure.any() and mark(int(unsure.argmax()), written) != written:
                thousands[written] = thousands[written] | unsure
        cells: Any = self._cells.where(self.numeric)
        for written, where in thousands.items():
            cells = cells.mask(where, cells.str.replace(written, "", regex=False))
        return np.asarray(cells.str.replace(",", ".", regex=False).astype(float))
