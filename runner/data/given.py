"""Folds that come with the data: a file of test rows, or a column that marks them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from runner.core.arrays import Array
from runner.core.errors import InputError, listed
from runner.core.target import Target
from runner.data import sources
from runner.data.columns import ColumnParser
from runner.data.table import Column, RawTable
from runner.specs import DatasetSpec

_TRAIN, _TEST = {"train", "training", "-1"}, {"test", "testing"}
_VALIDATION = {"val", "valid", "validation", "dev"}
_FLAGS = (["0", "1"], ["false", "true"], ["no", "yes"])


def from_column(parser: ColumnParser, name: str) -> Array:
    """The fold that tests each row, or -1 for none."""
    column = parser.complete(name, "fold", "category")
    levels = [level.lower() for level in column.levels]
    trained = set(_TRAIN)
    if _TEST & set(levels):  # Scoring the validation rows would mean training on the test rows.
        trained |= _VALIDATION
    if levels in _FLAGS and (role := re.search("train|test|holdout|valid", name.lower())):
        trained = {levels[role[0] == "train"]}
    tested = np.array([level not in trained for level in levels])
    if others := [own for own in column.levels if own.lower() in trained - _TRAIN]:
        parser.table.notes.append(f"Rows whose {name} is {listed(others)} are only trained on.")
    return np.where(tested, np.cumsum(tested) - 1, -1)[column.values]


def append_test_rows(table: RawTable, spec: DatasetSpec) -> Any:
    """Add `test_path`'s rows to the table, so that both are typed alike, and mark them."""
    assert spec.test_path is not None
    key = f"datasets.{spec.name}.test_path"
    test = sources.read_file(
        spec.test_path, msgspec.structs.replace(spec, skip_rows=()), key, table.code_page
    )
    theirs = {
        name.casefold(): column for name, column in zip(test.names, test.columns, strict=True)
    }
    if differing := theirs.keys() ^ {name.casefold() for name in table.names}:
        raise InputError(f"{key}: only one of the two files has: {listed(sorted(differing))}.")
    ordered = [theirs[name.casefold()] for name in table.names]
    parsers = (
        ColumnParser(table, spec),
        ColumnParser(replace(test, names=table.names, columns=ordered), spec),
    )
    marks_differ = len(parsers[0].marks | parsers[1].marks) > 1
    as_text = {named.casefold() for named in (*spec.drop, *spec.identifiers, *spec.categorical)}
    for index, name in enumerate(table.names):
        pair = [table.columns[index], ordered[index]]
        if marks_differ and name.casefold() not in as_text and any(map(_has_amounts, pair)):
            typed = [parser.column(name) for parser in parsers]  # Each by its own decimal mark.
            if all(column.kind == "number" for column in typed):
                pair = [pa.array(column.values) for column in typed]
        if pair[0].type != pair[1].type:
            pair = [column.cast(pa.string()).fill_null("") for column in pair]
        table.columns[index] = pa.chunked_array(
            [c for column in pair for c in getattr(column, "chunks", [column])]
        )
    in_test = np.arange(len(table.rows) + len(test.rows)) >= len(table.rows)
    table.rows, table.lines = np.r_[table.rows, test.rows], np.r_[table.lines, test.lines]
    table.source += f" or {test.source}"
    table.notes += [f"{test.source}: {note}" for note in test.notes]
    return in_test


def _has_amounts(cells: Any) -> bool:
    if not pa.types.is_string(cells.type):
        return False
    return bool(pc.any(pc.match_substring_regex(cells, r"^\W*\d*[.,]\d+([.,]\d+)?\W*$")).as_py())


def check_test_file(
    in_test: Array, target: Target, features: Sequence[Column], key: str
) -> list[str]:
    """Two files may spell the same values differently. Returns a note for each such feature."""
    if target.classes and _are_apart(target.y, in_test):
        train, test = (
            listed([target.classes[code] for code in np.unique(target.y[rows])])
            for rows in (~in_test, in_test)
        )
        raise InputError(
            f"{key}: its classes ({test}) are none of those trained on ({train}). Write them alike."
        )
    return [
        f"No test value of {column.name} occurs in training. Are they written alike?"
        for column in features
        if column.kind == "category" and _are_apart(column.values, in_test)
    ]


def _are_apart(codes: Array, in_test: Array) -> bool:
    tested = codes[in_test & (codes >= 0)]
    return bool(len(tested)) and not np.isin(tested, codes[~in_test]).any()
