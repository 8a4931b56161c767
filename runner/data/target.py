"""The target column: its task, its classes and which of two is the positive one."""

import re

import numpy as np

from runner.core.arrays import Array
from runner.core.errors import InputError, hint
from runner.data.table import Column, RawTable, number_text
from runner.specs import DatasetSpec

MAX_CLASSES = 1000
_AMBIGUOUS_UP_TO = 20
_SWITCHES = [
    ("false", "true"),
    ("no", "yes"),
    ("n", "y"),
    ("0", "1"),
    ("-1", "1"),
    ("f", "t"),
    ("negative", "positive"),
    ("neg", "pos"),
]
_POSITIVE = re.compile(r"t|true|yes|\+|(.*[\W_])?pos(itive)?\.?")
_NEGATED = re.compile(r"(^|[\W_])(not?|non|false)[\W_]")


def read_target(
    column: Column, spec: DatasetSpec, table: RawTable
) -> tuple[Array, tuple[str, ...], int | None]:
    """The values, the classes and the positive class, of a target with no missing cell."""
    key, name = f"datasets.{spec.name}", column.name
    distinct, codes = np.unique(column.values, return_inverse=True)
    if column.kind == "date":
        raise InputError(f"{key}.target: {name!r} holds dates, not classes or numbers.")
    if len(distinct) < 2:
        raise InputError(f"{key}.target: {name!r} has the single value {column.text(0)!r}.")
    if column.kind == "category":
        classes = tuple(column.levels[code] for code in distinct)
        _refuse_missing_as_class(classes, codes, name, spec, table)
    else:
        whole = not (distinct % 1).any()
        if spec.task is None and whole and 2 < len(distinct) <= _AMBIGUOUS_UP_TO:
            raise InputError(
                f"{key}: the target {name!r} holds {len(distinct)} whole numbers from "
                f"{distinct[0]:g} to {distinct[-1]:g}, which could be classes or amounts. Add "
                "task=classification or task=regression."
            )
        if spec.task == "regression" or (spec.task is None and len(distinct) > 2):
            if spec.positive is not None:
                raise InputError(f"{key}.positive: {name!r} is a regression target.")
            return column.values, (), None
        classes = tuple(map(number_text, distinct[: MAX_CLASSES + 1]))
    if len(distinct) > MAX_CLASSES or (len(distinct) > 20 and len(distinct) > len(codes) / 2):
        raise InputError(
            f"{key}.target: {name!r} has {len(distinct):,} classes in {len(codes):,} rows; the "
            f"limit is {MAX_CLASSES:,}, with two rows a class on average. If it holds amounts, add "
            "task=regression."
        )
    return codes.astype(np.int16), classes, _positive(classes, codes, spec)


def _refuse_missing_as_class(
    classes: tuple[str, ...], codes: Array, name: str, spec: DatasetSpec, table: RawTable
) -> None:
    """Beside yes and no, R's NA is hardly a third class; beside EU and ASIA it may well be."""
    odd = [name for name in classes if name.lower() in ("na", "n/a", "nan", "null", "#n/a")]
    rest = tuple(name.lower() for name in classes if name not in odd)
    if not odd or spec.missing is not None:
        return
    advice = f"'missing=[{odd[0]}]' leaves those rows out"
    if rest in _SWITCHES:
        row = int((codes == classes.index(odd[0])).argmax())
        problem = (
            f"{odd[0]!r} could be a class or a missing label. {advice}; 'missing=[]' keeps them."
        )
        raise table.error(name, row, problem)
    table.notes.append(f"{odd[0]!r} is a class of {name}; {advice}.")


def _positive(classes: tuple[str, ...], codes: Array, spec: DatasetSpec) -> int | None:
    key = f"datasets.{spec.name}.positive"
    if len(classes) != 2:
        if spec.positive is not None:
            raise InputError(
                f"{key}: only a target of two classes has one; this has {len(classes)}."
            )
        return None
    if spec.positive is not None:
        if (found := find_class(spec.positive, classes)) is None:
            raise InputError(
                f"{key}: there is no class {spec.positive!r}. {hint(spec.positive, classes)}"
            )
        return found
    lower = [name.lower() for name in classes]
    for pair in _SWITCHES:
        if set(lower) == set(pair):
            return lower.index(pair[1])
    named = [bool(_POSITIVE.fullmatch(name) and not _NEGATED.search(name)) for name in lower]
    if sum(named) == 1:
        return named.index(True)
    return int(codes.mean() <= 0.5)


def find_class(label: object, classes: tuple[str, ...]) -> int | None:
    """The class that a label from config names: as written, or else in another case or as 1.0."""
    text = str(label)
    if text in classes:
        return classes.index(text)
    near = [
        index
        for index, name in enumerate(classes)
        if text.casefold() in (name.casefold(), f"{name}.0")
    ]
    return near[0] if len(near) == 1 else None
