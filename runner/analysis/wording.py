"""Numbers and names as they stand in sentences."""

import math
from collections.abc import Iterable, Sequence

from runner.analysis.inference import ALPHA
from runner.store.explanation import Estimate


def decimals(values: Iterable[float | None]) -> int:
    """One precision for a column: three decimals near 1, and about four digits elsewhere."""
    sizes = sorted(abs(value) for value in values if value)
    if not sizes:
        return 3
    power = math.floor(math.log10(sizes[len(sizes) // 2]))
    return max(0, 3 - power) if power >= 0 else min(12, 2 - power)


def number(value: float, places: int | None = None) -> str:
    places = decimals([value]) if places is None else places
    text = f"{value:.3g}" if abs(value) >= 1e12 else f"{value:,.{places}f}"
    return text.lstrip("-") if not text.strip("-0.") else text.replace("-", "−", 1)


def p_value(p: float) -> str:
    if p < 0.001:
        return "p < 0.001"
    places = 3 if p < 0.0995 else 2
    while p < ALPHA <= round(p, places):  # 0.0497 is clear, and 0.050 would not look it.
        places += 1
    return f"p = {p:.{places}f}"


def joined(names: Sequence[str], most: int = 3, word: str = "and") -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def with_direction(metric: str, higher: bool) -> str:
    return f"{metric} ({'higher' if higher else 'lower'} is better)"


def with_interval(estimate: Estimate, places: int) -> str:
    if estimate.low is None or estimate.high is None:
        return number(estimate.value, places)
    value, low, high = (number(x, places) for x in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low} to {high})"
