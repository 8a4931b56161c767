"""What a run records of a model that it explained. It needs the features, which a run lacks."""

from msgspec import Struct


class Estimate(Struct, frozen=True):
    """A value with its 95% interval, as far as there is one."""

    value: float
    low: float | None = None
    high: float | None = None


class WeakSpot(Struct, frozen=True):
    """Rows on which a model errs clearly more than on the others."""

    column: str
    group: str
    rows: int
    error: Estimate
    elsewhere: float


class Explanation(Struct, frozen=True):
    """Which columns a model uses, what more rows would bring, and where it fails."""

    metric: str
    """The one that ranked the run, by which importance and the curve are measured."""
    higher: bool
    importance: dict[str, Estimate]
    """By column, the largest first."""
    correlated: list[list[str]]
    curve: dict[int, Estimate]
    """By the number of training rows."""
    last_gain: Estimate | None
    """From the curve's last step."""
    weak_spots: list[WeakSpot]
    notes: list[str]
