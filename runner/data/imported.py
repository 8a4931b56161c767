"""Predictions that were made elsewhere: reading them, and pairing them with a dataset's rows."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from runner.core.arrays import Array
from runner.core.errors import InputError, counted, listed
from runner.core.fit import Predicted
from runner.core.fold import Fold
from runner.core.target import Target
from runner.data import sources
from runner.data.columns import ColumnParser, plain_spelling
from runner.data.layout import find_column
from runner.data.roles import LoadedDataset
from runner.data.table import Column, number_text
from runner.data.target import find_class
from runner.specs import DatasetSpec, ModelSpec


@dataclass(frozen=True)
class Imported:
    """A model's predictions for each fold's test rows, and where they came from."""

    by_fold: list[Predicted]
    origin: str


def read(model: ModelSpec, loaded: LoadedDataset, folds: Sequence[Fold]) -> Imported:
    key, source = f"models.{model.name}", os.path.basename(model.predictions or loaded.source)
    if model.predictions:
        spec = DatasetSpec(
            model.name, target=model.columns[0], features=model.columns, spelling="keep"
        )
        parser = ColumnParser(
            sources.read_file(model.predictions, spec, f"{key}.predictions"), spec
        )
        names = [
            find_column(name, parser.table.names, f"{key}.column", source) for name in model.columns
        ]
        columns, lines = [parser.column(name, labels=True) for name in names], parser.table.lines
        places = _paired(parser, model, loaded, folds)
    else:
        columns, lines = [loaded.aside[name] for name in model.columns], loaded.lines
        places = [fold.test for fold in folds]
    used = np.concatenate(places)
    columns = [replace(column, values=column.values[used]) for column in columns]
    if column := next((column for column in columns if column.missing.any()), None):
        raise InputError(
            f"{key}: {source} has no value of {column.name!r} in row "
            f"{listed(np.unique(lines[used][column.missing]))}."
        )
    try:
        predicted, meaning = _interpreted(columns, model, loaded.dataset.target)
    except ValueError as error:
        raise InputError(f"{key}.column: {error}") from None
    parts = np.split(np.arange(len(used)), np.cumsum([len(place) for place in places])[:-1])
    origin = f"{listed(column.name for column in columns)} of {source}, as {meaning}"
    return Imported([predicted.taken(part) for part in parts], origin)


def _paired(
    parser: ColumnParser, model: ModelSpec, loaded: LoadedDataset, folds: Sequence[Fold]
) -> list[Array]:
    """For each fold, the positions of its test rows in the file."""
    key, table, match = f"models.{model.name}", parser.table, model.match
    if match is None:
        if len(table.rows) == len(loaded.has_target):
            _refuse_another_order(parser, model, loaded)
            return [np.flatnonzero(loaded.has_target)[fold.test] for fold in folds]
        if loaded.dataset.given is not None and [len(f.test) for f in folds] == [len(table.rows)]:
            return [np.arange(len(table.rows))]
        raise InputError(
            f"{key}: {table.source} has {counted(len(table.rows), 'row')}, and {loaded.source} has "
            f"{len(loaded.has_target):,}. To pair them by an identifier, name it in `match`."
        )
    column = parser.complete(
        find_column(match, table.names, f"{key}.match", table.source), "match", "text"
    )
    theirs = _identities(column)
    if match in loaded.aside:
        ours = _identities(loaded.aside[match])
    else:
        ours = (loaded.rows if match == "row" else loaded.lines).astype(str).astype(object)
    tested = np.unique(np.concatenate([fold.test for fold in folds]))
    _refuse_doubles(ours[tested], f"{key}.match: {loaded.source} has {match}")
    repeats = parser.column("repeat", "number").values if "repeat" in table.names else None
    places = np.zeros(len(ours), dtype=int)
    found = []
    for fold in folds:
        if fold is folds[0] or (repeats is not None and fold.number == 0):
            lines = (
                np.flatnonzero(repeats == fold.repeat)
                if repeats is not None and np.ptp(repeats)
                else np.arange(len(theirs))
            )
            _refuse_doubles(theirs[lines], f"{key}: {table.source} has {match}")
            places = np.r_[lines, -1][pd.Index(theirs[lines]).get_indexer(pd.Index(ours))]
        found.append(places[fold.test])
    absent = np.concatenate([fold.test[at < 0] for fold, at in zip(folds, found, strict=True)])
    if len(absent):
        raise InputError(f"{key}: {table.source} lacks {match} {listed(ours[np.unique(absent)])}.")
    return found


def _refuse_another_order(parser: ColumnParser, model: ModelSpec, loaded: LoadedDataset) -> None:
    """A file that also holds the target or an identifier shows whether its rows are in place."""
    table = parser.table
    numbering = Column("row", "number", loaded.rows), Column("line", "number", loaded.lines)
    witnesses = {c.name: c for c in (*numbering, loaded.identifier, loaded.other_columns[0]) if c}
    for name in (name for name in table.names if name in witnesses and name not in model.columns):
        try:
            ours, theirs = (
                _cells(witnesses[name]),
                _cells(parser.column(name, witnesses[name].kind)),
            )
        except InputError:  # It is no copy of ours.
            continue
        moved = ours != theirs[loaded.has_target]
        if moved.any() and pd.Index(ours).isin(theirs).all():
            raise InputError(
                f"models.{model.name}: {table.source} has its rows in another order than "
                f"{loaded.source}, as {name!r} shows. To pair them by an identifier, name it in "
                "`match`."
            )


def _cells(column: Column) -> Array:
    return (
        np.array([*column.levels, ""], object)[column.values] if column.is_coded else column.values
    )


def _identities(column: Column) -> Array:
    """R writes 100000 as 1e+05, and a column with a blank makes 7 into 7.0."""

    def plain(text: str) -> str:
        return (
            number_text(float(text))
            if re.fullmatch(r"-?\d+\.0+|\d(\.\d+)?e\+\d\d?", text)
            else text
        )

    return np.asarray(
        np.array([plain(level) for level in column.levels], dtype=object)[column.values]
    )


def _refuse_doubles(identities: Array, subject: str) -> None:
    if (again := pd.Index(identities).duplicated()).any():
        raise InputError(f"{subject} {listed(dict.fromkeys(identities[again]))} more than once.")


def _interpreted(columns: list[Column], model: ModelSpec, target: Target) -> tuple[Predicted, str]:
    """The predictions, and what they were taken for."""
    first, size = columns[0], len(target.classes)
    may_be_labels = size and len(columns) == 1 and not isinstance(model.column, dict)
    if may_be_labels and (labels := _as_labels(first, target)) is not None:
        # A label ranks the rows too, if coarsely.
        return Predicted(labels, decisions=2.0 * np.eye(size)[labels] - 1), "labels"
    if words := [column for column in columns if column.kind != "number"]:
        raise ValueError(f"{words[0].name!r} holds {words[0].text(0)!r}, which is no number.")
    if not size and len(columns) == 1:
        return Predicted(first.values), "numbers"
    if not size or (len(columns) != size and (size, len(columns)) != (2, 1)):
        wanted = (
            f"one of labels, or one for each of {listed(target.classes)}" if size else "one column"
        )
        raise ValueError(f"expected {wanted}, got {listed(column.name for column in columns)}.")
    codes = _classes_of(columns, model, target)
    scores = np.column_stack([column.values for column in columns])
    are_shares = scores.min() >= 0 and scores.max() <= 1
    if len(columns) == 1:
        scores, codes = np.column_stack([scores, are_shares - scores]), [codes[0], 1 - codes[0]]
    scores = scores[:, np.argsort(codes)]
    of = f" of {listed((repr(target.classes[code]) for code in codes[: len(columns)]), 20)}"
    if are_shares and np.allclose(totals := scores.sum(axis=1, keepdims=True), 1, atol=0.01 * size):
        return Predicted.likeliest(scores / totals), f"probabilities{of}"
    # A lone score such as 300 to 850 says nothing of where to cut. One around 0 does.
    decides = len(columns) > 1 or first.values.min() < 0 < first.values.max()
    return Predicted(scores.argmax(axis=1).astype(np.int16), None, scores, decides), f"scores{of}"


def _as_labels(column: Column, target: Target) -> Array | None:
    """None for numbers that are no classes."""
    if not column.is_coded and len(np.unique(column.values)) > len(target.classes):
        return None
    _, firsts, which = np.unique(column.values, return_index=True, return_inverse=True)
    spelt = {plain_spelling(name): code for code, name in enumerate(target.classes)}
    if {*spelt} == {"false", "true"}:  # A column of booleans is read as 0 and 1.
        spelt |= {"0": spelt["false"], "1": spelt["true"]}
    codes = []
    for text in map(column.text, firsts.tolist()):
        code = find_class(text, target.classes)
        codes.append(spelt.get(plain_spelling(text)) if code is None else code)
        if codes[-1] is None and column.is_coded:
            raise ValueError(f"{text!r} is none of the classes {listed(target.classes)}.")
    return None if None in codes else np.array(codes, dtype=np.int16)[which]


def _classes_of(columns: list[Column], model: ModelSpec, target: Target) -> list[int]:
    """As the user's mapping says, or as the columns' names end; one alone is the positive's."""
    if isinstance(model.column, dict):
        codes = [find_class(label, target.classes) for label in model.column]
    else:
        codes = [_class_in_name(column.name, target.classes) for column in columns]
        codes = [target.positive] if codes == [None] else codes
    known = [code for code in codes if code is not None]
    if len(set(known)) < len(columns):
        pairs = ", ".join(f"{name}: COLUMN" for name in target.classes[:5])
        raise ValueError(f"say which column is which class's, as in {{{pairs}}}.")
    return known


def _class_in_name(column: str, classes: Sequence[str]) -> int | None:
    ends = [
        code
        for code, name in enumerate(classes)
        if re.search(rf"(^|[\W_]){re.escape(name)}$", column, re.IGNORECASE)
    ]
    return max(ends, key=lambda code: len(classes[code]), default=None)
