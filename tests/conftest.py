import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import COMMAND

from runner.cli.main import main
from runner.processes.fork_server import ForkServers
from runner.workflow import figure_cache

_WITH_FIGURES = {
    *("report", "api", "experiments", "traps", "suites", "explain"),
    *("over_time", "nightly", "secrets", "made_elsewhere"),
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working folder. Modules imported from it are forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if module else "").startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture(scope="session")
def fork_servers():
    shared = ForkServers()
    yield shared
    shared.close()


@pytest.fixture(autouse=True)
def blank_figures(request, monkeypatch):
    """Drawing is a third of a small run, and most tests are not about it."""
    place = request.path.parent.name, request.path.stem.removeprefix("test_")
    if not _WITH_FIGURES.intersection(place):
        blank = '<svg viewBox="0 0 1 1"></svg>'
        monkeypatch.setattr(figure_cache, "drawn", lambda charts, *_: ([], [blank] * len(charts)))


def _ended(status, out, err, expected):
    assert expected is None or status == expected, f"exit status {status}\n{out}\n{err}"
    assert "Traceback" not in out + err, out + err
    reports = [line[8:] for line in out.splitlines() if line.startswith("Report: ")]
    folder = Path(reports[0]).absolute().parent if reports else None
    return SimpleNamespace(status=status, out=out, err=err, folder=folder)


@pytest.fixture
def foldboard(project, fork_servers, capsys):
    """The command line, with real workers, less the second that a new interpreter takes."""

    def call(*words, status=0):
        capsys.readouterr()
        ended = main([str(word) for word in words], fork_servers)
        return _ended(ended, *capsys.readouterr(), status)

    return call


@pytest.fixture
def program(project):
    """The command line as a process of its own."""

    def call(*words, status=0, env=None):
        ended = subprocess.run(
            [*COMMAND, *map(str, words)],
            capture_output=True,
            text=True,
            timeout=300,
            env=os.environ | (env or {}),
        )
        return _ended(ended.returncode, ended.stdout, ended.stderr, status)

    return call
