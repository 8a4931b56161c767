"""The rows of a table, divided by the values of one column."""

from dataclasses import dataclass

from runner.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Grouping:
    """The names of a column's groups, and each row's position among them."""

    column: str
    names: list[str]
    codes: Array
