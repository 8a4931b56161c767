"""The one interface to wherever fits run."""

from dataclasses import dataclass, field
from typing import Protocol

from runner.core.fit import Entry
from runner.execution.batches import Batch
from runner.models.own_code import OwnCode
from runner.processes.worker import Limits


class Executor(Protocol):
    """Runs batches of fits. It stays open, so that more can be asked for as results come in."""

    def submit(self, batches: list[Batch]) -> None:
        """Queue them, without waiting. Each of their keys will be collected once."""

    def collect(self, seconds: float) -> list[tuple[str, Entry]]:
        """The fits that have ended, after waiting up to this long for one."""

    def close(self) -> None:
        """End whatever is still running."""


@dataclass(frozen=True)
class WorkerSetup:
    """What a worker must know before its first fit."""

    limits: Limits
    import_paths: tuple[str, ...]
    preloaded: list[str]
    """Modules for the fork server to import."""
    code: OwnCode = field(default_factory=OwnCode)
    """The user's code as it was when the keys were made."""
    changed_globals: bytes = b""
    """The pickled arguments of `module_globals.assign`, which only a worker may open."""
    from_environment: dict[str, str] = field(default_factory=dict)
    """Values that no error or warning may show."""
    elsewhere: bool = False
    """The worker does not see the caller's files."""
