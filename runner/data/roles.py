"""From a table to a dataset: every column gets a role, and nothing is dropped in silence."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from runner.core.arrays import Array
from runner.core.errors import InputError, counted, hint
from runner.core.grouping import Grouping
from runner.core.target import Target
from runner.data import bands, dates, given, sources, times
from runner.data.calendar import with_parts
from runner.data.columns import ColumnParser
from runner.data.layout import find_column
from runner.data.screening import row_hashes
from runner.data.table import NOT_IN_FEATURES, Column, Conventions, Dataset, Kind, RawTable
from runner.data.target import read_target
from runner.specs import BySpec, DatasetSpec

_SINGLE = ("target", "group", "time", "weight", "fold")
_KINDS: dict[str, Kind] = {
    "categorical": "category",
    "numeric": "number",
    "dates": "date",
    "text": "text",
}
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|index|idx|key|row|no|nr)\W*$|^id[\W_]|^unnamed)|[a-z]I[dD]$"
)
# Fewer values than this are often all different by chance.
_ID_FROM_ROWS = 10
_YEARS = (1500, 2200)


@dataclass(frozen=True)
class LoadedDataset:
    """A dataset, and what a report says of the table that it came from."""

    dataset: Dataset
    source: str
    conventions: Conventions
    roles: list[tuple[str, str, str]]
    """Each column's name, its role, and a few words on its content."""
    notes: list[str]
    left_out: int
    rows: Array
    lines: Array
    table_hash: str
    other_columns: list[Column]
    """The target, and the columns that would be features if they were not empty."""
    identifier: Column | None
    """The first identifier that tells every row from the others."""
    groupings: list[Grouping]
    """One for each column of `by`."""
    aside: dict[str, Column]
    """The spec's `predicted` and `matched` columns, under the names that it has for them."""
    has_target: Array
    """Which of the table's rows are the dataset's."""


class _Role(NamedTuple):
    """What a column is used for, and a few words on why or on its content."""

    name: str
    about: str = ""


def load(spec: DatasetSpec, cache: Path, earlier: Mapping[str, str] | None = None) -> LoadedDataset:
    """`earlier` has the roles that a run gave the columns, which they then keep."""
    earlier = earlier or {}
    _refuse_rival_keys(spec)
    table = sources.read(spec, cache)
    in_test = given.append_test_rows(table, spec) if spec.test_path else None
    table_hash = table.digest()
    named = {key: name for key in _SINGLE if (name := _single(table, spec, key))}
    kinds = _kinds(table, spec)
    roles = _left_out_columns(table, spec, kinds, named["target"])
    roles |= {name: _Role(role) for name, role in earlier.items() if role == "identifier"}

    outcome, known = _rows_with_a_target(table, spec, named["target"], kinds, in_test)
    y, classes, positive = read_target(outcome, spec, table)
    parser = ColumnParser(table, spec)
    columns = [
        _feature(parser, name, kinds.get(name), earlier.get(name))
        for name in table.names
        if name not in roles and name not in named.values()
    ]
    if spec.date_parts:
        columns = [with_parts(column) if column.kind == "date" else column for column in columns]
    if empty := [c.name for c in columns if kinds.get(c.name) == "number" and c.missing.all()]:
        raise InputError(f"datasets.{spec.name}.numeric: every cell of {empty[0]!r} is missing.")
    declared = {*kinds, *(_find(table, spec, "features", name) for name in spec.features)}
    roles |= {column.name: _role_of(column, column.name in declared) for column in columns}
    features = [column for column in columns if roles[column.name].name == column.kind]
    table.notes += [
        f"{column.name} is read as numbers. If they are a spreadsheet's dates, add "
        f"'dates=[{column.name}]'."
        for column in features
        if column.kind == "number" and column.name not in kinds and _is_like_dates(column.values)
    ][:3]
    when = times.read(parser, named["time"], kinds.get(named["time"])) if "time" in named else None
    calendar = times.calendar(when) if when and spec.date_parts and when.name not in roles else None
    if not features and not calendar and spec.predicted is None:
        raise InputError(
            f"datasets.{spec.name}: no column is left as a feature. One that looks like an "
            "identifier is used if it is named in `numeric` or `categorical`."
        )
    _refuse_total_row(table, [*features, outcome])
    roles |= {name: _Role(key) for key, name in named.items()}

    groups = _groups(parser, named.get("group"), features)
    target = Target(y, classes, positive, _weights(parser, named.get("weight")), groups)
    folds = given.from_column(parser, named["fold"]) if "fold" in named else None
    if in_test is not None:
        table.notes += given.check_test_file(
            in_test[known], target, features, f"datasets.{spec.name}.test_path"
        )
        folds = in_test[known].astype(int) - 1
    if when:
        roles[when.name] = _Role("time", times.summary(when) + _parts_of(calendar, "; "))
    return LoadedDataset(
        dataset=Dataset(tuple(features), target, when.values if when else None, folds, calendar),
        conventions=parser.conventions(),
        source=table.source,
        roles=[(name, *roles[name]) for name in table.names],
        notes=table.notes,
        left_out=int((~known).sum()),
        rows=table.rows,
        lines=table.lines,
        table_hash=table_hash,
        groupings=[_grouping(parser, by, kinds, [outcome, *columns]) for by in spec.by],
        aside=_aside(parser),
        has_target=known,
        other_columns=[
            outcome,
            *(column for column in columns if roles[column.name].name == "dropped"),
        ],
        identifier=_identifier(parser, roles, columns),
    )


def _refuse_rival_keys(spec: DatasetSpec) -> None:
    for one, other in (("test_path", "fold"), ("group", "group_duplicates")):
        if getattr(spec, one) and getattr(spec, other):
            raise InputError(f"datasets.{spec.name}: set `{one}` or `{other}`, not both.")


def _left_out_columns(
    table: RawTable, spec: DatasetSpec, kinds: dict[str, Kind], target: str
) -> dict[str, _Role]:
    """The columns that the source or the user says are no features."""
    roles = {
        name: _Role("dropped", "by the source's word") for name in table.unused if name not in kinds
    }
    if wanted := {_find(table, spec, "features", name) for name in spec.features}:
        if target in wanted:
            raise InputError(f"datasets.{spec.name}.features: {target!r} is the target.")
        others = (name for name in table.names if name not in wanted and name != target)
        roles = dict.fromkeys(others, _Role("dropped", NOT_IN_FEATURES))
    roles |= dict.fromkeys(_matched(table, spec).values(), _Role("identifier", "it matches rows"))
    for name in _predicted(table, spec).values():
        if name == target:
            raise InputError(f"models: {name!r} is the target, and so no column of predictions.")
        roles[name] = _Role("predictions", "made elsewhere")
    for key, role in (("drop", "dropped"), ("identifiers", "identifier")):
        names = [_find(table, spec, key, name) for name in getattr(spec, key)]
        if target in names:
            raise InputError(
                f"datasets.{spec.name}: {target!r} is the target, so it cannot be dropped."
            )
        roles |= dict.fromkeys(names, _Role(role, "as asked"))
    return roles


def _predicted(table: RawTable, spec: DatasetSpec) -> dict[str, str]:
    names = spec.predicted or ()
    return {name: find_column(name, table.names, "models: column", table.source) for name in names}


def _matched(table: RawTable, spec: DatasetSpec) -> dict[str, str]:
    """Less `row` and `line`, which need no column."""
    return {
        name: find_column(name, table.names, "models: match", table.source)
        for name in spec.matched
        if name in table.names or name not in ("row", "line")
    }


def _aside(parser: ColumnParser) -> dict[str, Column]:
    predicted, matched = _predicted(parser.table, parser.spec), _matched(parser.table, parser.spec)
    return {given: parser.column(name, labels=True) for given, name in predicted.items()} | {
        given: parser.complete(name, "match", "text") for given, name in matched.items()
    }


def _grouping(
    parser: ColumnParser, by: BySpec, kinds: dict[str, Kind], parsed: list[Column]
) -> Grouping:
    name = _find(parser.table, parser.spec, "by", by.column)
    column = next((c for c in parsed if c.name == name), None) or parser.column(
        name, kinds.get(name)
    )
    if by.cuts and column.kind != "number":
        raise InputError(f"datasets.{parser.spec.name}.by: {name!r} holds no numbers to cut.")
    return bands.grouping(column, by.cuts)


def _rows_with_a_target(
    table: RawTable, spec: DatasetSpec, name: str, kinds: dict[str, Kind], in_test: Array | None
) -> tuple[Column, Array]:
    """Leave the other rows out of the table. Returns the target, and which rows were kept."""
    outcome = _outcome(table, spec, name, kinds.get(name))
    known = ~outcome.missing
    if not known.any():
        raise InputError(f"datasets.{spec.name}.target: every cell of {name!r} is missing.")
    if in_test is not None and not known[in_test].any():
        raise InputError(f"datasets.{spec.name}.test_path: it has no value of {name!r} to score.")
    table.keep(known)
    return replace(outcome, values=outcome.values[known]), known


def _feature(parser: ColumnParser, name: str, kind: Kind | None, earlier: str | None) -> Column:
    column = parser.column(name, kind)
    for other in ("number", "category"):
        if other == earlier != column.kind:
            return replace(parser.column(name, other), declared=False)
    return column


def _role_of(column: Column, is_declared: bool) -> _Role:
    if column.missing.all():
        return _Role("dropped", "it is empty")
    if not is_declared and (reason := _identifies(column)):
        return _Role("identifier", reason)
    return _Role(column.kind, _summary(column))


def _is_like_dates(values: Array) -> bool:
    return all(dates.could_be_serial(part, 1990, 2040) for part in (values[:20], values))


def _identifier(
    parser: ColumnParser, roles: dict[str, _Role], parsed: list[Column]
) -> Column | None:
    """A column that `drop` or `features` left out still serves, if it is named like one."""
    by_name, every = {column.name: column for column in parsed}, parser.table.names
    names = [name for name in every if roles[name].name == "identifier"]
    names += [name for name in every if roles[name].name == "dropped" and _ID_NAME.search(name)]
    for name in names:
        with suppress(InputError):  # One that the user named need not be readable.
            column = by_name.get(name) or parser.column(name)
            if not column.missing.any() and len(np.unique(column.values)) == len(column.values):
                return column
    return None


def _kinds(table: RawTable, spec: DatasetSpec) -> dict[str, Kind]:
    keys: dict[str, str] = {}
    for key in _KINDS:
        for name in (_find(table, spec, key, written) for written in getattr(spec, key) or ()):
            if keys.setdefault(name, key) != key:
                raise InputError(
                    f"datasets.{spec.name}: {name!r} is in both `{keys[name]}` and `{key}`."
                )
    return {name: _KINDS[key] for name, key in keys.items()}


def _find(table: RawTable, spec: DatasetSpec, key: str, name: str) -> str:
    return find_column(name, table.names, f"datasets.{spec.name}.{key}", table.source)


def _single(table: RawTable, spec: DatasetSpec, key: str) -> str | None:
    name = getattr(spec, key) or (table.target if key == "target" else None)
    if name is None and key == "target":
        raise InputError(
            f"datasets.{spec.name}: name the column to predict, as in target={table.names[-1]}. "
            f"{hint('', table.names)}"
        )
    if name == "-1" and key == "target" and name not in table.names:
        return table.names[-1]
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
    if len(values) < _ID_FROM_ROWS or column.kind in ("date", "text"):
        return None
    if column.kind == "category":
        return "all different" if len(column.levels) == len(values) else None
    if (values[:100] % 1).any() or len(np.unique(values[:1000])) < len(values[:1000]):
        return None
    if (values % 1).any() or len(np.unique(values)) < len(values):
        return None
    if _ID_NAME.search(column.name):
        return "all different, and named like an id"
    if values.min() >= _YEARS[0] and values.max() <= _YEARS[1]:
        return None
    # Rows that were left out or filtered away leave a few gaps in a row number.
    in_order = bool((np.diff(values) > 0).all())
    return (
        "consecutive numbers" if np.ptp(values) < len(values) * (1.25 if in_order else 1) else None
    )


def _summary(column: Column) -> str:
    parts = [counted(len(column.levels), "level")] if column.kind == "category" else []
    if missing := int(column.missing.sum()):
        parts.append(f"{missing:,} missing")
    return ", ".join(parts) + _parts_of(column, "; " if parts else "")


def _parts_of(column: Column | None, before: str) -> str:
    parts = column.parts if column else ()
    return f"{before}gives {', '.join(parts).replace('_', ' ')}" if parts else ""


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


def _groups(parser: ColumnParser, name: str | None, features: list[Column]) -> Array | None:
    if parser.spec.group_duplicates:
        return np.unique(row_hashes([column.values for column in features]), return_inverse=True)[1]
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
