"""Writing files so that a reader, or a crash, sees the old content or the new and nothing between."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from runner.errors import StorageError

PARTIAL = ".partial-"


@contextmanager
def writing(place: Path) -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except OSError as error:
        raise StorageError(
            f"Cannot write to {place}: {error.strerror or error}. Earlier results are unharmed, and "
            "saved fits will be reused. Free some space, or choose another output= or store=."
        ) from None


def partial_name() -> str:
    # Random, not the process id: machines that share a folder also share process ids.
    return PARTIAL + os.urandom(8).hex()


def write_atomically(file: Path, data: bytes) -> None:
    """A rename within one folder needs no lock, and is atomic on network file systems too."""
    partial = os.path.join(os.path.dirname(file), partial_name())
    with writing(file):
        try:
            if not os.path.isdir(file.parent):
                file.parent.mkdir(parents=True, exist_ok=True)
            with open(partial, "wb") as stream:
                stream.write(data)
            os.replace(partial, file)
        except BaseException:
            with suppress(OSError):
                os.unlink(partial)
            raise
