"""How much memory this process may use: the machine's, or less under a container or Slurm."""

from contextlib import suppress
from pathlib import Path

import psutil

_PROCESS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def limit() -> int:
    limits = [psutil.virtual_memory().total, *_cgroup_limits()]
    with suppress(ImportError):
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return int(min(size for size in limits if size > 0))


def available() -> int:
    used = psutil.Process().memory_info().rss
    return int(min(psutil.virtual_memory().available, limit() - used))


def largest_table() -> int:
    """The most bytes that a table may take, whether as a file, unpacked, or encoded."""
    return limit() // 3


def past_the_limit() -> str:
    return f"the limit is a third of the {limit() / 1e9:.3g} GB of memory that this run may use"


def _cgroup_limits() -> list[int]:
    """Those of this process's control group and of each one above it, in version 1 or 2."""
    limits = []
    with suppress(OSError):
        for line in _PROCESS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            root, name = (
                (_CGROUPS / "memory", "memory.limit_in_bytes")
                if controllers
                else (_CGROUPS, "memory.max")
            )
            place = Path(group.lstrip("/"))
            for folder in (place, *place.parents):
                with suppress(OSError, ValueError):  # No limit is written as "max".
                    limits.append(int((root / folder / name).read_text()))
    return limits
