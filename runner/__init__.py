"""Foldboard: which model is best, by how much, and can I trust that?"""

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runner.api.call import run
    from runner.api.result import Result
    from runner.core.errors import ExecutionError, InputError, StorageError

__version__ = "0.1.0"
__all__ = ["ExecutionError", "InputError", "Result", "StorageError", "run"]

# Loaded on first use: every worker and `--help` import this package, and need none of them.
_HOMES = {
    "run": "api.call",
    "Result": "api.result",
    "ExecutionError": "core.errors",
    "InputError": "core.errors",
    "StorageError": "core.errors",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'runner' has no attribute {name!r}")
    return getattr(import_module(f"runner.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
