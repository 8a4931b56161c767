"""Reading a new table as the training table was read, and noting how it differs."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import Any, Literal

import msgspec
import numpy as np
from pandas.api.types import is_string_dtype

from runner.core.errors import InputError, closest, counted, listed
from runner.data import sources
from runner.data.columns import ColumnParser, plain_spelling
from runner.data.frames import as_frame, from_frame
from runner.data.layout import tidy
from runner.data.numbers import SIGNS
from runner.data.table import Column, Conventions, Kind, RawTable
from runner.specs import DatasetSpec

Unseen = Literal["ignored", "missing"] | None
"""What becomes of a level that training lacked. None passes it on to the user's own steps."""

# Unusual values are a shift if they are this share of the rows, and this unlikely by chance.
_SHIFTED_SHARE, _SHIFT_LEVEL = 0.1, 1e-4


@dataclass(frozen=True)
class Usual:
    """What a column was like in training."""

    missing: float
    quantiles: tuple[float, ...] = ()
    """Of numbers and dates: the least, 1%, 50%, 99% and the largest."""

    @classmethod
    def of(cls, column: Column) -> Usual:
        missing = column.missing
        if column.is_coded or missing.all():
            return cls(float(missing.mean()))
        quantiles = np.quantile(column.values[~missing], [0, 0.01, 0.5, 0.99, 1])
        return cls(float(missing.mean()), tuple(quantiles.tolist()))


class NewRows:
    """A table to be predicted. Each column is parsed once, however many models ask for it."""

    def __init__(
        self, data: Any, spec: DatasetSpec, *, names: Sequence[str], usual: Conventions
    ) -> None:
        """`names` are the features, which an array holds in that order."""
        self._converted: set[str] = set()
        if isinstance(data, str | os.PathLike):
            self.table = _from_file(os.fspath(data), spec, names, usual.code_page)
            self.table.restore_blank_rows()
        else:
            frame = as_frame(data)
            if not hasattr(data, "columns") and frame.shape[1] == len(names):
                frame = frame.set_axis(list(names), axis=1) if np.ndim(data) == 2 else frame
            self.table = from_frame(frame, msgspec.structs.replace(spec, columns=()), "the table")
            # A named index comes first among the table's columns.
            pairs = zip(self.table.names[-frame.shape[1] :], frame.items(), strict=True)
            self._converted = {name for name, (_, c) in pairs if not is_string_dtype(c.dropna())}
        self._parser = ColumnParser(self.table, spec, usual)
        self._names = {tidy(name).casefold(): name for name in self.table.names}
        self._names |= {name: name for name in self.table.names}
        self._parsed: dict[tuple[str, Kind], Column] = {}
        self.differences: dict[str, None] = {}
        """How the columns that were asked for differ from training, in sentences."""
        if absent := [name for name in names if self._name_of(name) is None]:
            near = closest(absent[0], set(self.table.names) - set(names))
            raise InputError(
                f"{self.table.source} has no column {listed(map(repr, absent))}, which the model "
                "was fitted on." + (f" Is it {near!r}?" if near else "")
            )

    def _name_of(self, fitted: str) -> str | None:
        return self._names.get(fitted) or self._names.get(fitted.casefold())

    def like(self, fitted: Column, usual: Usual | None, unseen: Unseen, exact: bool) -> Column:
        """The column in the type and codes of the fit. With `exact`, spellings are kept apart."""
        name = self._name_of(fitted.name) or fitted.name
        kind: Kind = "date" if fitted.kind == "calendar" else fitted.kind
        if (name, kind) not in self._parsed:
            self._parsed[name, kind] = self._parser.column(name, kind)
        column = self._parsed[name, kind]
        self._refuse_another_unit(column, fitted, usual)
        if usual:
            self.differences |= dict.fromkeys(
                filter(None, [_blanks(column, usual), _shift(column, usual)])
            )
        if kind != "category":
            return replace(fitted, values=column.values, levels=column.levels)
        # pandas has converted 01 to 1, or TRUE to True.
        return self._recoded(
            column,
            fitted,
            unseen,
            _value if name in self._converted else str if exact else plain_spelling,
        )

    def _refuse_another_unit(self, column: Column, fitted: Column, usual: Usual | None) -> None:
        subject = f"{self.table.source}: {column.name!r}"
        # Plain numbers in training may well have been dollars.
        if column.unit not in ("", fitted.unit) and (fitted.unit or column.unit not in SIGNS):
            raise InputError(
                f"{subject} is in {column.unit}, and the model was fitted on "
                f"{fitted.unit or 'plain numbers'}."
            )
        sizes = np.abs(column.values[~column.missing])
        are_fractions = not column.unit and 0 < sizes.max(initial=0) <= 1 and (sizes % 1).any()
        if fitted.unit == "%" and are_fractions and usual and usual.quantiles[2] > 1:
            raise InputError(
                f"{subject} holds fractions, as a workbook stores percentages, and the model was "
                "fitted on cells such as 52%. Write them so, or save the sheet as CSV."
            )

    def _recoded(
        self, column: Column, fitted: Column, unseen: Unseen, form: Callable[[str], object]
    ) -> Column:
        alike = defaultdict(list)
        for code, level in enumerate(fitted.levels):
            alike[form(level)].append(code)
        codes: list[int] = []
        new: dict[str, int] = {}
        counts = np.bincount(column.values[~column.missing], minlength=len(column.levels))
        for level, count in zip(column.levels, counts.tolist(), strict=True):
            found = alike.get(form(level), [])
            if form is not _value:
                found = [code for code in found if fitted.levels[code] == level] or found
            if len(found) > 1:
                raise InputError(
                    f"column {column.name!r}: {level} could be any of "
                    f"{listed(fitted.levels[code] for code in found)}. Write it as in training, "
                    "and pass the column as text or the file by its path."
                )
            if found:
                codes.append(found[0])
            else:
                codes.append(
                    -1 if unseen == "missing" else len(fitted.levels) + len(new) * (not unseen)
                )
                new[level] = count
        if new:
            commonest = sorted(new, key=lambda level: -new[level])
            self.differences[
                f"{column.name}: {counted(sum(new.values()), 'row')} with a level not seen in "
                f"training: {listed(f'{level!r} ({new[level]:,})' for level in commonest)}."
            ] = None
        values = np.array([*codes, -1])[column.values]
        return replace(fitted, values=values, levels=(*fitted.levels, *(() if unseen else new)))


def _from_file(path: str, spec: DatasetSpec, names: Sequence[str], page: str | None) -> RawTable:
    spec = msgspec.structs.replace(spec, features=tuple(names))
    if spec.target in spec.columns:  # The names were given for a file with a target.
        fewer = tuple(name for name in spec.columns if name != spec.target)
        with suppress(InputError):
            return sources.read_file(
                path, msgspec.structs.replace(spec, columns=fewer), "data", page
            )
    return sources.read_file(path, spec, "data", page)


def _value(level: str) -> Decimal | str:
    with suppress(InvalidOperation):
        if (number := Decimal(level)).is_finite():
            return number
    return plain_spelling(level)


def _blanks(column: Column, usual: Usual) -> str:
    blanks, expected = int(column.missing.sum()), usual.missing * len(column.values)
    if blanks <= 1.5 * expected + 4 * expected**0.5 + 2 * bool(expected):
        return ""
    before = f"{usual.missing:.1%} were" if usual.missing else "none was"
    return (
        f"{column.name}: {counted(blanks, 'blank cell')} of {len(column.values):,}; in training "
        f"{before} blank."
    )


def _shift(column: Column, usual: Usual) -> str:
    """Where many values are unusual, or some lie further outside the range than it is wide."""
    from scipy.special import bdtrc

    values = column.values[~column.missing]
    if not usual.quantiles or not len(values):
        return ""
    least, low, median, high, most = usual.quantiles
    unusual = int(((values < low) | (values > high)).sum())
    is_beyond_chance = unusual > 0 and bdtrc(unusual - 1, len(values), 0.03) < _SHIFT_LEVEL
    # New rows are bound to have later dates.
    if column.kind == "number" and is_beyond_chance and unusual >= _SHIFTED_SHARE * len(values):
        return (
            f"{column.name}: its scale has shifted, with {unusual:,} of {len(values):,} rows "
            f"outside the usual {low:.6g} to {high:.6g}. The median is {np.median(values):.6g} "
            f"and was {median:.6g}."
        )
    if far := int(((values < 2 * least - most) | (values > 2 * most - least)).sum()):
        ends = (
            f"{end:.6g}" if column.kind == "number" else str(np.datetime64(int(end // 86400), "D"))
            for end in (least, most)
        )
        return f"{column.name}: {counted(far, 'row')} far outside training's {' to '.join(ends)}."
    return ""
