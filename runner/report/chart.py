"""A figure as plain values, so that it can be hashed, and drawn by another process."""

from typing import Literal

from msgspec import Struct


class Series(Struct):
    label: str
    style: int
    """A model keeps its style through all figures; -1 is the baseline's."""
    x: list[float]
    y: list[float] = []
    low: list[float] = []
    high: list[float] = []
    mark: tuple[float, float] | None = None
    filled: bool = True


class Chart(Struct):
    kind: Literal["intervals", "curves", "lines", "points", "cloud", "ranks"]
    x_label: str
    y_label: str
    series: list[Series]
    guide: Literal["diagonal"] | float | None = None
    x_names: list[str] = []
    log_x: bool = False
    unit_square: bool = False
    bars: list[tuple[int, int]] = []
    breaks: list[float] = []
    whole_x: bool = False
    ranks_y: bool = False
