"""Giving each column its type, and refusing one that could be read two ways."""

import copy
import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from runner.core.arrays import Array
from runner.core.errors import counted
from runner.data import dates, quantities
from runner.data.numbers import MISSING_NUMBER, Spellings
from runner.data.sentences import are_sentences
from runner.data.table import Column, Conventions, Kind, RawTable, number_text
from runner.specs import DatasetSpec

# Whole numbers with a leading zero, or too long for a float, are codes: 01 is not 001.
_CODE = r"^(0[0-9]+|[0-9]{16,})$"
_DATE = re.compile(dates.DATE, re.IGNORECASE)
_ENDS_IN_A_DIGIT = re.compile(r"[^a-df-zA-DF-Z]*\d\W*")
_FEW_LEVELS = 50
# Fewer values, such as "2 doors" and "4 doors", serve as well as categories.
_FEW_QUANTITIES = 20


def _array(values: Any) -> Array:
    return np.asarray(values.to_numpy(zero_copy_only=False))


def _tidy(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def plain_spelling(text: str) -> str:
    """Equal for `Yes`, `yes` and `yes.`"""
    word = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return word.removesuffix(".") or word


class _Texts:
    """A text column as its distinct values and each row's position among them."""

    def __init__(self, cells: Any) -> None:
        if isinstance(cells, pa.ChunkedArray):
            cells = cells.combine_chunks()
        coded = cells.dictionary_encode()
        self.values: list[str] = coded.dictionary.to_pylist()
        self.codes = _array(coded.indices)
        self.counts = np.bincount(self.codes, minlength=len(self.values))

    def first_row(self, position: int) -> int:
        return int((self.codes == position).argmax())


class ColumnParser:
    """Turns the columns of one table into numbers, dates, categories or text."""

    def __init__(
        self, table: RawTable, spec: DatasetSpec, usual: Conventions | None = None
    ) -> None:
        """`usual` are those of the table that this one follows."""
        self.table, self.spec, self._usual = table, spec, usual or Conventions()
        self._date_orders: set[bool | None] = set()
        self._missing = pa.array(["", *(["?"] if spec.missing is None else spec.missing)])
        self._cells = dict(zip(table.names, table.columns, strict=True))

    def column(self, name: str, kind: Kind | None = None, labels: bool = False) -> Column:
        """`kind` is the user's word. With `labels`, any two spellings of one word are refused."""
        cells = self._cells[name]
        declared = kind == "category" or pa.types.is_dictionary(cells.type)
        is_ordered = labels and pa.types.is_dictionary(cells.type) and cells.type.ordered
        order = cells.dictionary.to_pylist() if is_ordered else []
        if pa.types.is_timestamp(cells.type) and kind not in ("category", "text"):
            micro = cells.cast(pa.timestamp("us", cells.type.tz), safe=False).cast(pa.int64())
            return Column(name, kind or "date", _array(micro.cast(pa.float64(), safe=False)) / 1e6)
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            values = _array(cells.cast(pa.float64(), safe=False))
            inexact = pa.types.is_integer(cells.type) and (np.abs(values) >= 1e15).any()
            if kind == "number" or (kind is None and not inexact):
                return self._numbers(name, self._without_sentinels(values))
        cells = cells.cast(pa.string()).fill_null("")
        cells = pc.if_else(pc.is_in(cells, self._missing), "", cells)
        days = self._plain_numbers(cells, forced=True) if kind == "date" else None
        if days is not None and dates.could_be_serial(days, 1930, 2100):
            return Column(name, "date", dates.from_serial(days))
        if kind == "number" or (kind is None and not declared):
            plain = self._plain_numbers(cells, forced=kind == "number")
            if plain is not None:
                return self._numbers(name, self._without_sentinels(plain))
        texts = _Texts(cells)
        if kind == "text":
            return _as_text(name, texts)
        is_varied = kind is None and not declared and len(texts.values) > _FEW_QUANTITIES
        if (kind == "number" or is_varied) and (quantity := self._quantity(name, texts, kind)):
            return quantity
        if kind == "date" or (kind is None and not declared and _mostly(texts, _DATE.fullmatch)):
            return self._dates(name, texts)
        if kind == "number" or (kind is None and not declared):
            written = self._written_numbers(name, texts, forced=kind == "number")
            if written is not None:
                values, sign = written
                numbers = self._numbers(name, self._without_sentinels(values[texts.codes]))
                return replace(numbers, unit=sign)
            if is_varied and _mostly(texts, quantities.is_amount):
                example = next(filter(quantities.is_amount, texts.values))
                self.table.notes.append(
                    f"{name} is read as text, as not every cell has the unit of {example!r}. If "
                    "these are amounts, write them all in one unit."
                )
        may_be_text = kind is None and not (declared or labels) and self.spec.text != ()
        if may_be_text and are_sentences(texts.values, int(texts.counts.sum())):
            return _as_text(name, texts)
        column = self._categories(name, texts, declared, labels)
        return _in_order(column, order) if order else column

    def _quantity(self, name: str, texts: _Texts, kind: Kind | None) -> Column | None:
        if (found := quantities.as_plain_numbers(texts.values)) is None:
            return None
        plain = copy.copy(texts)
        plain.values, unit = found
        if (written := self._written_numbers(name, plain, forced=kind == "number")) is None:
            return None
        values = written[0]
        self.table.notes.append(f"{name} is read as numbers, in {unit}.")
        return replace(self._numbers(name, self._without_sentinels(values[texts.codes])), unit=unit)

    def complete(self, name: str, role: str, kind: Kind | None) -> Column:
        """A column with a role that no row may lack."""
        column = self.column(name, kind, labels=True)
        if column.missing.any():
            raise self.table.error(name, int(column.missing.argmax()), f"the {role} is missing.")
        return column

    def _without_sentinels(self, values: Array) -> Array:
        """`missing: [-999]` also covers -999.0, and number columns of typed sources."""
        sentinels = [float(t) for t in self.spec.missing or () if re.fullmatch(r"-?\d+\.?\d*", t)]
        return np.where(np.isin(values, sentinels), np.nan, values) if sentinels else values

    def _plain_numbers(self, cells: Any, forced: bool) -> Array | None:
        """The quick way, for a column in which every cell is a number as programs write them."""
        try:
            pc.if_else(pc.equal(cells[:20], ""), None, cells[:20]).cast(pa.float64())
            values = _array(pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64()))
        except pa.ArrowInvalid:
            return None
        whole = not (np.nan_to_num(values, posinf=0, neginf=0) % 1).any()
        if whole and not forced and pc.any(pc.match_substring_regex(cells, _CODE)).as_py():
            return None
        if self._has_commas or self.table.separator == ";":
            dotted = cells.filter(pc.match_substring(cells, "."))
            unsure = pc.all(pc.match_substring_regex(dotted, r"^-?[1-9]\d{0,2}\.\d{3}$")).as_py()
            if unsure and self._points_may_mark_thousands(len(dotted) < np.isfinite(values).sum()):
                return None
        return None if self._decimal == "," else values

    def _points_may_mark_thousands(self, among_whole_numbers: bool) -> bool:
        """Of a column with cells such as 1.234. Where commas mark decimals, semicolons separate."""
        by_separator = self.table.separator == ";" and among_whole_numbers and "." not in self.marks
        return "," in self.marks or by_separator

    @cached_property
    def _tops(self) -> list[Any]:
        text = (cells for cells in self._cells.values() if pa.types.is_string(cells.type))
        return [cells[:500] for cells in islice(text, 200)]

    @cached_property
    def _has_commas(self) -> bool:
        return any(pc.any(pc.match_substring(top, ",")).as_py() for top in self._tops)

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that the top of the whole table proves."""
        marks = set()
        for cells in self._tops:
            top = cells.to_pylist()
            if any("," in cell or "." in cell for cell in top):
                spellings = Spellings(top)
                if (spellings.numeric | spellings.missing).mean() > 0.9:
                    marks |= spellings.marks
        return marks

    @cached_property
    def _decimal(self) -> str | None:
        """The user's word or else the usual mark, unless this table proves another."""
        usual = self._usual.decimal
        return self.spec.decimal or (usual if usual and self.marks <= {usual} else None)

    def conventions(self) -> Conventions:
        """Those on which the columns that were parsed agree."""
        marks, orders = self.marks if self._has_commas else set(), self._date_orders - {None}
        return Conventions(
            self.table.code_page,
            min(marks) if len(marks) == 1 else None,
            orders.pop() if len(orders) == 1 else None,
        )

    def _written_numbers(self, name: str, texts: _Texts, forced: bool) -> tuple[Array, str] | None:
        """A number for each distinct text, and their sign such as $; None for categories."""
        if (booleans := _booleans(texts)) is not None:
            return booleans, ""
        if not forced and not _mostly(texts, _ENDS_IN_A_DIGIT.fullmatch, 0.25):
            return None
        spellings = Spellings(texts.values)
        if not forced and _are_codes(list(compress(texts.values, spellings.numeric))):
            return None
        if not (spellings.numeric | spellings.missing).all():
            self._judge_words(name, texts, spellings, forced)
            return None
        self._check_units(name, texts, spellings)
        values = spellings.values(partial(self._decimal_mark, name, texts, spellings))
        return values, "".join(spellings.units)

    def _judge_words(self, name: str, texts: _Texts, spellings: Spellings, forced: bool) -> None:
        """Refuse a few words among numbers. With many, the column holds categories."""
        is_word = ~(spellings.numeric | spellings.missing)
        numbers, words = texts.counts[spellings.numeric].sum(), texts.counts[is_word].sum()
        share, first = numbers / (numbers + words), int(is_word.argmax())
        are_strays = share >= 0.98 or (words <= 2 and share > 0.6)
        mark_missing = spellings.numeric.sum() > 10 and (share >= 0.9 or is_word.sum() <= 3)
        word = texts.values[first]
        if forced or are_strays or mark_missing:
            problem = f"{word!r} is not a number"
            if numbers:
                problem += f", unlike {counted(numbers, 'other cell')} in the column"
            problem += f". Correct it, or count it as missing with 'missing=[{word}]'"
            if not forced:
                problem += f", or read the column as text with 'categorical=[{name}]'"
            raise self.table.error(name, texts.first_row(first), problem + ".")
        if share > 0.5:
            self.table.notes.append(f"{name} is read as categories, as it holds {word!r}.")

    def _decimal_mark(
        self, name: str, texts: _Texts, spellings: Spellings, index: int, written: str
    ) -> str:
        """The decimal mark of a cell such as 1,234, in which `written` could also mark thousands.

        The column's other cells decide, then `decimal`, then the table's other columns.
        """
        own, cell = spellings.marks, texts.values[index]
        if len(own) == 1:
            return min(own)
        if self._decimal and own:
            problem = (
                f"the column has both decimal points and decimal commas, so {cell!r} could be "
                "read two ways. Write them alike."
            )
            raise self.table.error(name, texts.first_row(index), problem)
        if self._decimal:
            return self._decimal
        has_whole = bool((spellings.numeric & ~spellings.either).any())
        if written == "." and (own or not self._points_may_mark_thousands(has_whole)):
            return "."
        if written == "," and not own and len(self.marks) == 1:
            return min(self.marks)
        problem = (
            f"in {cell!r}, the {written!r} could mark decimals or thousands. Name the decimal "
            "mark: decimal=. or decimal=,"
        )
        raise self.table.error(name, texts.first_row(index), problem)

    def _check_units(self, name: str, texts: _Texts, spellings: Spellings) -> None:
        if not spellings.units:
            return
        mixed = "%" in spellings.units and not spellings.has_unit[spellings.numeric].all()
        if len(spellings.units) > 1 or mixed:
            index = int(spellings.has_unit.argmax())
            problem = (
                f"{texts.values[index]!r} has another unit than other cells. Write them alike."
            )
            raise self.table.error(name, texts.first_row(index), problem)
        self.table.notes.append(
            f"{name} is read as numbers, without its {min(spellings.units)} sign."
        )

    def _numbers(self, name: str, values: Array) -> Column:
        if (infinite := np.isinf(values)).any():
            problem = "holds infinity, which no model can use. Correct it, or add 'missing=[inf]'."
            if not {"inf", "infinity"} & {token.lower() for token in self.spec.missing or ()}:
                raise self.table.error(name, int(infinite.argmax()), problem)
            values = np.where(infinite, np.nan, values)
        # One bit pattern for every NaN and for zero, so that equal tables hash alike.
        return Column(name, "number", np.where(np.isnan(values), np.nan, values + 0.0))

    def _dates(self, name: str, texts: _Texts) -> Column:
        values = ["" if text.lower() in MISSING_NUMBER else text for text in texts.values]
        try:
            seconds, dayfirst = dates.seconds(values, self.spec.dayfirst, self._usual.dayfirst)
        except dates.Unclear as unclear:
            problem = (
                f"{values[unclear.position]!r} {unclear.cause}. If the column holds no dates, add "
                f"'categorical=[{name}]'."
            )
            raise self.table.error(name, texts.first_row(unclear.position), problem) from None
        self._date_orders.add(dayfirst)
        return Column(name, "date", seconds[texts.codes])

    def _categories(self, name: str, texts: _Texts, declared: bool, labels: bool) -> Column:
        values = [_tidy(text) for text in texts.values]
        if self.spec.spelling != "keep" and (labels or len(values) <= _FEW_LEVELS):
            values = self._one_spelling(name, values, texts)
        levels = set(values) - {""}
        if not all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", level) for level in levels):
            return Column(name, "category", *_coded(values, texts), declared)
        # Numbers that are used as categories keep their order, and 1.0 is the level 1.
        if all(float(level).is_integer() for level in levels):
            values = [value and number_text(float(value)) for value in values]
        codes, ordered = _coded(values, texts, key=lambda level: (float(level), level))
        return Column(name, "category", codes, ordered, declared)

    def _one_spelling(self, name: str, values: list[str], texts: _Texts) -> list[str]:
        usual: dict[str, str] = {}
        merged = list(values)
        for index in np.argsort(-texts.counts, kind="stable").tolist():
            merged[index] = usual.setdefault(plain_spelling(values[index]), values[index])
            if merged[index] != values[index] and self.spec.spelling != "merge":
                raise self.table.error(
                    name,
                    texts.first_row(index),
                    f"{values[index]!r} differs only in spelling from {merged[index]!r}. If "
                    "they are the same, add spelling=merge; if not, spelling=keep.",
                )
        return merged


def _as_text(name: str, texts: _Texts) -> Column:
    return Column(name, "text", *_coded([_tidy(text) for text in texts.values], texts))


def _coded(
    values: list[str], texts: _Texts, key: Callable[[str], Any] | None = None
) -> tuple[Array, tuple[str, ...]]:
    """Each row's code, and the sorted levels. `values` stand in for the distinct texts."""
    levels = sorted(set(values) - {""}, key=key)
    position = {level: index for index, level in enumerate(levels)}
    codes = np.array([position.get(value, -1) for value in values], dtype=np.int32)
    return codes[texts.codes], tuple(levels)


def _in_order(column: Column, order: list[str]) -> Column:
    """With its levels in the order that its source gives them."""
    place = {_tidy(level): position for position, level in enumerate(order)}
    levels = sorted(column.levels, key=lambda level: place.get(level, len(order)))
    position = {level: code for code, level in enumerate(levels)}
    codes = np.array([*(position[level] for level in column.levels), -1], dtype=np.int32)
    return replace(column, values=codes[column.values], levels=tuple(levels))


def _booleans(texts: _Texts) -> Array | None:
    """1 and 0 for each distinct text, if all are true, false or missing."""
    if len(texts.values) > 30:
        return None
    words = {text.lower() for text in texts.values} - MISSING_NUMBER
    if not words or not words <= {"true", "false"}:
        return None
    return np.array([{"true": 1, "false": 0}.get(text.lower(), np.nan) for text in texts.values])


def _are_codes(numbers: list[str]) -> bool:
    return all(map(str.isdigit, numbers)) and any(re.match(_CODE, text) for text in numbers)


def _mostly(texts: _Texts, matches: Callable[[str], Any], share: float = 0.8) -> bool:
    """Whether this share of the cells that are not missing match, judged on the commonest texts."""
    top = np.argsort(-texts.counts, kind="stable")[:100]
    top = top[[texts.values[index].lower() not in MISSING_NUMBER for index in top]]
    hits = [bool(matches(texts.values[index])) for index in top]
    return bool(len(top)) and bool(np.average(hits, weights=texts.counts[top]) >= share)
