"""Progress on standard error: a bar on a terminal, and plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from runner.core.errors import counted

_QUIET_SECONDS = 10


@contextmanager
def shown(planned: int) -> Iterator[Callable[[int, int], None]]:
    with ExitStack() as stack:
        advance: Callable[[int, int], None] | None = None

        def report(done: int, total: int) -> None:
            nonlocal advance
            if advance is None:
                print(
                    f"{counted(total, 'fit')} to do, of {planned:,} in the plan.", file=sys.stderr
                )
                advance = _bar(stack, total) if total and sys.stderr.isatty() else _lines()
            advance(done, total)

        yield report


def _bar(stack: ExitStack, total: int) -> Callable[[int, int], None]:
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    bar = stack.enter_context(
        progress.Progress("Fitting", *columns, console=Console(stderr=True), transient=True)
    )
    task = bar.add_task("", total=total)
    return lambda done, total: bar.update(task, completed=done, total=total)


def _lines() -> Callable[[int, int], None]:
    start = last = time.monotonic()
    said = 0

    def advance(done: int, total: int) -> None:
        nonlocal last, said
        now = time.monotonic()
        # The pauses grow with the run, so that a night's log stays short.
        if done > said and (done == total or now - last > max(_QUIET_SECONDS, (now - start) / 10)):
            print(f"{done:,} of {total:,} fits ended after {now - start:.1f} s.", file=sys.stderr)
            last, said = now, done

    return advance
