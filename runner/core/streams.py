"""Standard output and error that outlive their reader, as under `| head`."""

import errno
import io
import sys
from typing import Any


class _Unbreakable(io.FileIO):
    """A file whose writes are dropped once the pipe or the terminal behind it has gone."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO):
                raise
            return len(data)


def survive_closed_pipes() -> None:
    """What is printed matters less than the fits and the report that would be lost with it."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None or (sys.platform == "win32" and stream.isatty()):
            continue  # A Windows console is no plain file.
        raw = io.BufferedWriter(_Unbreakable(stream.fileno(), "w", closefd=False))
        setattr(
            sys,
            name,
            io.TextIOWrapper(raw, stream.encoding, "backslashreplace", line_buffering=True),
        )
