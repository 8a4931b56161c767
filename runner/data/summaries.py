"""What a run keeps of a table in place of its rows: column summaries, and row identities."""

import zlib

import numpy as np
import pandas as pd

from runner.core.arrays import Array
from runner.core.column_summary import ColumnSummary
from runner.core.keys import digest
from runner.core.target import Target
from runner.data.table import Column

_MOST_LEVELS, _MOST_VALUES = 50, 20_000


def summary_of(column: Column, target: Target) -> ColumnSummary:
    missing = column.missing
    values, share = column.values[~missing], float(missing.mean())
    if column.kind == "text" or not len(values):
        return ColumnSummary(column.name, column.kind, share)
    if column.kind != "category":
        ordered = np.sort(values[:: 1 + len(values) // _MOST_VALUES])
        places = (np.linspace(0, 1, 21) * (len(ordered) - 1)).round().astype(int)
        bands = np.where(missing, 11, np.searchsorted(ordered[places[2:-1:2]], column.values))
        with np.errstate(all="ignore"):
            moments = float(values.mean()), float(values.var())
        return ColumnSummary(
            column.name,
            column.kind,
            share,
            quantiles=ordered[places[[1, 5, 10, 15, 19]]].tolist(),
            moments=moments if np.isfinite(moments).all() else None,
            relation=_relation(bands, target),
        )
    counts = np.bincount(values, minlength=len(column.levels))
    shares = {
        f"{zlib.crc32(column.levels[code].encode(errors='replace')):08x}": float(
            counts[code] / len(missing)
        )
        for code in np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    }
    relation = _relation(column.values + 1, target)
    return ColumnSummary(
        column.name, column.kind, share, levels=len(column.levels), shares=shares, relation=relation
    )


def _relation(codes: Array, target: Target) -> float:
    """Adjusted R² of the groups' means: of the target, or of each of its first ten classes."""
    step = 1 + len(codes) // _MOST_VALUES
    codes, y = codes[::step], target.y[::step]
    sizes, explained, total = np.bincount(codes), 0.0, 0.0
    for values in [y == code for code in range(min(10, len(target.classes)))] or [y]:
        centred = values - values.mean()
        explained += (np.bincount(codes, centred) ** 2 / np.maximum(sizes, 1)).sum()
        total += centred @ centred
    left = len(y) - np.count_nonzero(sizes)
    return (
        max(0.0, float(1 - (1 - explained / total) * (len(y) - 1) / left))
        if total and left
        else 0.0
    )


def row_ids(identifier: Column, secret: bytes) -> Array:
    """A 64-bit SipHash of each cell. Without the secret, nobody can try identifiers against it."""
    is_text = identifier.is_coded
    cells = np.array(identifier.levels, object) if is_text else identifier.values.view("S8")
    key = digest(secret, identifier.name)[:16]
    hashes = pd.util.hash_array(cells.astype(object), hash_key=key, categorize=False)
    return np.asarray(hashes[identifier.values] if is_text else hashes)
