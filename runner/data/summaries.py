"""What a run keeps of a table in place of its rows: column summaries, and row identities."""

import zlib

import numpy as np
import pandas as pd

from runner.core.arrays import Array
from runner.core.column_summary import ColumnSummary
from runner.data.table import Column

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MOST_LEVELS, _MOST_VALUES = 50, 20_000


def summary_of(column: Column) -> ColumnSummary:
    missing = column.missing
    values, share = column.values[~missing], float(missing.mean())
    if column.kind == "text":
        return ColumnSummary(column.name, column.kind, share)
    if column.kind != "category":
        ordered = np.sort(values[:: 1 + len(values) // _MOST_VALUES])
        quantiles = [
            float(ordered[round(q * (len(ordered) - 1))]) for q in _QUANTILES if len(ordered)
        ]
        return ColumnSummary(column.name, column.kind, share, quantiles)
    counts = np.bincount(values, minlength=len(column.levels))
    shares = {
        f"{zlib.crc32(column.levels[code].encode(errors='replace')):08x}": float(
            counts[code] / len(missing)
        )
        for code in np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    }
    return ColumnSummary(column.name, column.kind, share, levels=len(column.levels), shares=shares)


def row_ids(identifier: Column) -> Array:
    """A 64-bit hash of each cell, which does not depend on the other rows."""
    if identifier.is_coded:
        hashes = pd.util.hash_array(np.array(identifier.levels, dtype=object), categorize=False)
        return np.asarray(hashes[identifier.values])
    return np.asarray(pd.util.hash_array(identifier.values))
