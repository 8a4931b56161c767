"""What a run records of each column, so that a later run can tell what changed. It has no rows."""

from msgspec import Struct


class ColumnSummary(Struct, frozen=True, omit_defaults=True):
    """The distribution of one column."""

    name: str
    kind: str
    missing: float
    """The share of its cells."""
    quantiles: list[float] = []
    """Of numbers and dates: at 5, 25, 50, 75 and 95%."""
    levels: int = 0
    shares: dict[str, float] = {}
    """Of a category's commonest levels, by a hash of their text."""
    moments: tuple[float, float] | None = None
    """Of numbers: the mean and the variance."""
    relation: float | None = None
    """The share of the target's variance that the column explains alone, beyond chance."""
