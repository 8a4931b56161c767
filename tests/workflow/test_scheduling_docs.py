"""The crontab line and the workflow of docs/scheduling.md, in an environment as bare as cron's."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from nights import BREAKS, growing
from support import ROOT, save, table

PAGE = (ROOT / "docs/scheduling.md").read_text("utf-8")
EXPERIMENT = """# @package _global_
defaults:
  - override /models: [knn]
datasets:
  heart: {path: %s, target: y}
models:
  knn: {params: {n_neighbors: %d}}
metrics: [roc_auc]
"""


@pytest.fixture
def bench(project):
    """Writes a small experiment under the name that the page uses."""
    folder = project / "bench"
    (folder / "conf/experiment").mkdir(parents=True)
    (folder / ".venv").symlink_to(sys.prefix)
    save(table(), "t.csv")
    file = folder / "conf/experiment/heart.yaml"
    return lambda neighbours: file.write_text(EXPERIMENT % (project / "t.csv", neighbours))


def shell(*command, cwd=None, **env):
    env = {"HOME": str(Path.cwd()), "PATH": "/usr/bin:/bin"} | env
    return subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, timeout=200)


def test_ten_nights_under_the_crontab_line(bench):
    [command] = re.findall(r"^0 3 \* \* \* (.*)", PAGE, re.MULTILINE)
    assert "%" not in command  # cron would end the line there.
    bench(15)
    frame = growing(1500, seed=3)
    for night in range(1, 11):
        rows, is_broken = frame[: 500 + 100 * night], night in (8, 9)
        save(BREAKS["shuffled"](rows, 0) if is_broken else rows)
        ended = shell("/bin/sh", "-c", command)
        assert ended.returncode == 4 * is_broken
        summary = max(Path("bench/outputs/heart").glob("*/summary.md")).read_text("utf-8")
        assert ("income explained" in summary) == is_broken
        # cron mails whatever is printed.
        assert (ended.stdout + ended.stderr).splitlines()[:5] == summary.splitlines()[
            : 5 * is_broken
        ]
    Path("t.csv").write_text("")
    refused = shell("/bin/sh", "-c", command)
    assert (refused.returncode, refused.stdout) == (2, "Error: t.csv is empty.\n")


def test_the_workflow_fails_on_a_drop_and_its_summary_says_why(bench, project):
    workflow = yaml.safe_load(re.search(r"```yaml\n(name: .*?)```", PAGE, re.DOTALL)[1])
    steps = {each.get("name"): each.get("run") for each in workflow["jobs"]["benchmark"]["steps"]}

    def step(name):
        env = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
        env["GITHUB_STEP_SUMMARY"] = str(project / "summary.md")
        return shell("bash", "-e", "-c", steps[name], cwd="bench", **env).returncode

    bench(9)
    assert step("Benchmark") == 0
    bench(1)
    assert (step("Benchmark"), step("Summary")) == (4, 0)
    summary = Path("summary.md").read_text("utf-8")
    assert "more than 0.01 worse" in summary
    assert "went from 9 to 1" in summary
    assert ".svg" not in summary
    assert Path("bench/outputs/heart/history.html").exists()
