"""From a table to a dataset: every column gets a role, and nothing is dropped in silence."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from runner.core.arrays import Array
from runner.core.errors import InputError, counted, hint
from runner.core.target import Target
from runner.data import given, sources, times
from runner.data.columns import ColumnParser
from runner.data.layout import tidy
from runner.data.screening import row_hashes
from runner.data.table import Column, Dataset, Kind, RawTable
from runner.data.target import read_target
from runner.specs import DatasetSpec

_SINGLE = ("target", "group", "time", "weight", "fold")
_KINDS: dict[str, Kind] = {"categorical": "category", "numeric": "number", "dates": "date"}
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|index|idx|key|row|no|nr)\W*$|^id[\W_]|^unnamed)|[a-z]I[dD]$"
)
# Fewer values than this are often all different by chance.
_ID_FROM_ROWS = 10


@dataclass(frozen=True)
class LoadedDataset:
    dataset: Dataset
    source: str
    roles: list[tuple[str, str, str]]
    """Each column's name, its role, and a few words on its content."""
    notes: list[str]
    left_out: int
    rows: Array
    lines: Array
    table_hash: str


def load(spec: DatasetSpec, cache: Path) -> LoadedDataset:
    if spec.test_path and spec.fold:
        raise InputError(f"datasets.{spec.name}: set `test_path` or `fold`, not both.")
    table = sources.read(spec, cache)
    in_test = given.append_test_rows(table, spec) if spec.test_path else None
    table_hash = table.digest()
    special = {key: _single(table, spec, key) for key in _SINGLE}
    name = special["target"] or ""
    kinds = _kinds(table, spec)
    roles = {
        each: ("dropped", "by the source's word") for each in table.unused if each not in kinds
    }
    for key, role in (("drop", "dropped"), ("identifiers", "identifier")):
        roles |= {_find(table, spec, key, each): (role, "as asked") for each in getattr(spec, key)}
    if roles.get(name, ("", ""))[1] == "as asked":
        raise InputError(f"datasets.{spec.name}: {name!r} is the target, so it cannot be dropped.")

    outcome = _outcome(table, spec, name, kinds.get(name))
    known = ~outcome.missing
    if not known.any():
        raise InputError(f"datasets.{spec.name}.target: every cell of {name!r} is missing.")
    if in_test is not None and not known[in_test].any():
        raise InputError(f"datasets.{spec.name}.test_path: it has no value of {name!r} to score.")
    if not known.all():
        table.keep(known)
        outcome = Column(name, outcome.kind, outcome.values[known], outcome.levels)
    y, classes, positive = read_target(outcome, spec, table)

    parser = ColumnParser(table, spec)
    features = []
    for each in table.names:
        if each in roles or each in special.values():
            continue
        column = parser.column(each, kinds.get(each))
        if column.missing.all():
            roles[each] = ("dropped", "it is empty")
        elif each not in kinds and (reason := _identifies(column)):
            roles[each] = ("identifier", reason)
        else:
            features.append(column)
            roles[each] = (column.kind, _summary(column))
    if not features:
        raise InputError(
            f"datasets.{spec.name}: no column is left as a feature. One that looks like an "
            "identifier is used if it is named in `numeric` or `categorical`."
        )
    _refuse_total_row(table, [*features, outcome])
    roles |= {each: (key, "") for key, each in special.items() if each}

    groups = _groups(parser, special["group"])
    if spec.group_duplicates:
        if groups is not None:
            raise InputError(f"datasets.{spec.name}: set `group` or `group_duplicates`, not both.")
        groups = np.unique(row_hashes([c.values for c in features]), return_inverse=True)[1]

    target = Target(y, classes, positive, _weights(parser, special["weight"]), groups)
    folds = given.from_column(parser, special["fold"]) if special["fold"] else None
    if in_test is not None:
        key = f"datasets.{spec.name}.test_path"
        table.notes += given.check_test_file(in_test[known], target, features, key)
        folds = in_test[known].astype(int) - 1
    when = None
    if time := special["time"]:
        when = times.read(parser, time, kinds.get(time))
        roles[time] = ("time", times.summary(when))
    dataset = Dataset(tuple(features), target, when.values if when else None, folds)
    listing = [(each, *roles[each]) for each in table.names]
    return LoadedDataset(
        dataset,
        table.source,
        listing,
        table.notes,
        int((~known).sum()),
        table.rows,
        table.lines,
        table_hash,
    )


def _kinds(table: RawTable, spec: DatasetSpec) -> dict[str, Kind]:
    keys: dict[str, str] = {}
    for key in _KINDS:
        for name in (_find(table, spec, key, each) for each in getattr(spec, key)):
            if keys.setdefault(name, key) != key:
                raise InputError(
                    f"datasets.{spec.name}: {name!r} is in both `{keys[name]}` and `{key}`."
                )
    return {name: _KINDS[key] for name, key in keys.items()}


def _find(table: RawTable, spec: DatasetSpec, key: str, name: str) -> str:
    if name in table.names:
        return name
    wanted = tidy(name).casefold()
    if len(matches := [each for each in table.names if each.casefold() == wanted]) == 1:
        return matches[0]
    numbered = table.names[-1] == f"c{len(table.names)}"
    advice = hint(name, table.names)
    if numbered:
        advice = (
            f"It has no header, so they are c1 to {table.names[-1]}; header=1 says that it has."
        )
    elif re.fullmatch(r"c\d+", name):
        advice += " If its first row is data, add header=0."
    raise InputError(f"datasets.{spec.name}.{key}: {table.source} has no column {name!r}. {advice}")


def _single(table: RawTable, spec: DatasetSpec, key: str) -> str | None:
    name = getattr(spec, key) or (table.target if key == "target" else None)
    if name is None and key == "target":
        raise InputError(
            f"datasets.{spec.name}: name the column to predict, as in target={table.names[-1]}. "
            f"{hint('', table.names)}"
        )
    found = name and _find(table, spec, key, name)
    if found and key != "target" and found == _single(table, spec, "target"):
        raise InputError(f"datasets.{spec.name}.{key}: {found!r} is the target.")
    return found


def _outcome(table: RawTable, spec: DatasetSpec, name: str, kind: Kind | None) -> Column:
    cells = table.columns[table.names.index(name)]
    if spec.task == "regression":
        kind = "number"
    elif pa.types.is_string(cells.type) and pc.any(pc.equal(pc.utf8_lower(cells), "true")).as_py():
        kind = "category"  # As a feature this would be 1 and 0, but classes keep their names.
    parser = ColumnParser(table, spec)
    column = parser.column(name, kind, labels=True)
    if spec.task == "classification" and column.kind == "number" and pa.types.is_string(cells.type):
        # As codes, 1.1 and 1.10 are two classes.
        known = ~column.missing
        values = np.unique(column.values[known])
        if (values % 1).any() and len(pc.unique(cells.filter(known))) > len(values):
            return parser.column(name, "category", labels=True)
    return column


def _identifies(column: Column) -> str | None:
    values = column.values[~column.missing]
    if len(values) < _ID_FROM_ROWS or column.kind == "date":
        return None
    if column.kind == "category":
        return "all different" if len(column.levels) == len(values) else None
    if (values[:100] % 1).any() or len(np.unique(values[:1000])) < len(values[:1000]):
        return None
    if (values % 1).any() or len(np.unique(values)) < len(values):
        return None
    if _ID_NAME.search(column.name):
        return "all different, and named like an id"
    # Rows that were left out or filtered away leave a few gaps in a row number.
    in_order = bool((np.diff(values) > 0).all())
    return (
        "consecutive numbers" if np.ptp(values) < len(values) * (1.25 if in_order else 1) else None
    )


def _summary(column: Column) -> str:
    parts = [counted(len(column.levels), "level")] if column.kind == "category" else []
    if missing := int(column.missing.sum()):
        parts.append(f"{missing:,} missing")
    return ", ".join(parts)


def _refuse_total_row(table: RawTable, columns: list[Column]) -> None:
    """A last row whose every number is the sum of its column is a total, even with no label."""
    numbers = [c for c in columns if c.kind == "number" and not np.isnan(c.values[-1])]
    if len(numbers) < 2 or len(table.lines) < 10:
        return
    for column in numbers:
        total = np.nansum(column.values[:-1])
        if abs(total) <= np.nanmax(np.abs(column.values[:-1]), initial=0) or not np.isclose(
            total, column.values[-1], rtol=1e-4
        ):
            return
    problem = f"this row holds the totals of the others. Add skip_rows=[{table.lines[-1]}]."
    raise table.error(numbers[0].name, -1, problem)


def _groups(parser: ColumnParser, name: str | None) -> Array | None:
    return parser.complete(name, "group", "category").values if name else None


def _weights(parser: ColumnParser, name: str | None) -> Array | None:
    if name is None:
        return None
    values = parser.complete(name, "weight", "number").values
    if (values < 0).any() or not values.any():
        raise parser.table.error(
            name, int(values.argmin()), "weights must be 0 or more, not all 0."
        )
    return values
