"""Timing a whole command, and its peak memory."""

import compileall
import contextlib
import subprocess
import sys
import time
from pathlib import Path

import psutil

import runner

FOLDBOARD = [sys.executable, "-m", "runner"]


def compile_bytecode():
    compileall.compile_dir(Path(runner.__file__).parent, quiet=1)


def _start(command, folder):
    with open(folder / "log.txt", "wb") as log:
        return subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)


def _finish(process, folder, status=0):
    if process.wait() != status:
        sys.exit(f"{process.args} failed:\n{(folder / 'log.txt').read_text()}")


def seconds(command, folder, status=0):
    start = time.perf_counter()
    _finish(_start(command, folder), folder, status)
    return time.perf_counter() - start


def peak_megabytes(command, folder):
    """Summed over processes, with shared pages counted once (PSS, where the system has it)."""
    process, peak = _start(command, folder), 0
    while process.poll() is None:
        total = 0
        with contextlib.suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            for each in (parent, *parent.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    memory = each.memory_full_info()
                    total += getattr(memory, "pss", memory.rss)
        peak = max(peak, total)
        time.sleep(0.02)
    _finish(process, folder)
    return peak / 1e6
