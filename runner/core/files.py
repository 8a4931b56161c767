"""Writing files so that a reader, or a crash, sees either the old content or the new."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from runner.core.errors import StorageError

PARTIAL = ".partial-"


@contextmanager
def writing(place: Path) -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except OSError as error:
        raise StorageError(
            f"Cannot write to {place}: {error.strerror or error}. Earlier results are unharmed, "
            "and saved fits will be reused. Free some space, or choose another output= or store=."
        ) from None


def partial_name() -> str:
    # Random, not the process id: machines that share a folder also share process ids.
    return PARTIAL + os.urandom(8).hex()


@contextmanager
def replacing(file: Path) -> Iterator[BinaryIO]:
    """A rename within one folder needs no lock, and is atomic on network file systems too."""
    folder = os.path.dirname(file)
    partial = os.path.join(folder, partial_name())
    with writing(file):
        try:
            if not os.path.isdir(folder):
                os.makedirs(folder, exist_ok=True)
            with open(partial, "wb") as stream:
                yield stream
            os.replace(partial, file)
        except BaseException:
            with suppress(OSError):
                os.unlink(partial)
            raise


def write_atomically(file: Path, data: bytes) -> None:
    with replacing(file) as stream:
        stream.write(data)
