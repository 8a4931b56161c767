"""The errors that users see as one short message, and the hint that goes with them."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Config or data was refused before any fit."""

    def __init__(self, message: str) -> None:
        from runner.core.redaction import without_environment  # Not for `--help` to import.

        super().__init__(without_environment(message))


class StorageError(OSError):
    """A result could not be written. Earlier results are as they were."""


class ExecutionError(RuntimeError):
    """The processes or the cluster that run the fits were lost. Finished fits are kept."""


def closest(name: object, valid: Iterable[str], cutoff: float = 0.6) -> str | None:
    folded = {option.casefold(): option for option in valid}
    matches = difflib.get_close_matches(str(name).casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def hint(name: object, valid: Iterable[str]) -> str:
    """A sentence with the nearest valid name or, where none is near, the choices."""
    options = list(valid)
    if match := closest(name, options):
        return f"Did you mean {match!r}?"
    return f"Choose from: {listed(options, 20)}." if options else "There is none to choose from."


def listed(names: Iterable[object], most: int = 5) -> str:
    items = [str(name) for name in names]
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def described(error: BaseException) -> str:
    """An exception's type and the start of its message, on one line and without secrets."""
    from runner.core.redaction import redacted

    text = " ".join(redacted(str(error)).split())
    if len(text) > 300:
        text = text[:300] + "…"
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
