"""Compressed files, and files that would take far more memory than their size suggests."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from compression import zstd
from pathlib import PurePath
from typing import Any

from runner.core import memory
from runner.core.errors import InputError, described, listed

_OPENERS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
SUFFIXES = (*_OPENERS, ".zip")
_DAMAGED = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
)
_CHUNK_BYTES = 1 << 24


def too_large(subject: str) -> InputError:
    return InputError(
        f"{subject} is too large: {memory.past_the_limit()}. Benchmark on a sample of its rows."
    )


def read_within_limit(stream: Any, subject: str) -> bytes:
    content, limit = io.BytesIO(), memory.largest_table()
    while chunk := stream.read(_CHUNK_BYTES):
        if content.tell() + len(chunk) > limit:
            raise too_large(subject)
        content.write(chunk)
    if getattr(stream, "length", None):  # An HTTP response that ended before its stated length.
        raise OSError("the download was cut short")
    return content.getvalue()


def unpacked(raw: bytes, name: str) -> tuple[bytes, str]:
    """A file's content, and the extension that gives its format."""
    path = PurePath(name.lower())
    try:
        if path.suffix in _OPENERS:
            with _OPENERS[path.suffix](io.BytesIO(raw)) as stream:
                return read_within_limit(stream, f"Unpacked, {name}"), PurePath(path.stem).suffix
        if path.suffix != ".zip":
            return raw, path.suffix
        archive = zipfile.ZipFile(io.BytesIO(raw))
        files = [
            file
            for file in archive.namelist()
            if file[-1] != "/" and not file.startswith("__MACOSX")
        ]
        if len(files) != 1:
            raise InputError(f"{name} must hold one file, and holds: {listed(files) or 'none'}.")
        with archive.open(files[0]) as stream:
            return read_within_limit(stream, f"Unpacked, {name}"), PurePath(files[0].lower()).suffix
    except InputError:
        raise
    except _DAMAGED as error:
        raise InputError(f"{name} cannot be unpacked: {described(error)}") from None
