"""The wheel and the manual, as a user meets them: installed, in an empty folder."""

import os
import re
import subprocess
import sys
import zipfile

import pytest
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(
        r"^```(bash|python)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The environment of a user who has the wheel's files, ahead of this checkout's."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder],
        cwd=ROOT,
        check=True,
    )
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder / "site"], check=True)
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    return os.environ | {"PYTHONPATH": str(folder / "site"), "PATH": path}


def without_numbers(text):
    return " ".join(re.sub(r"[\d.]*\d", "0", text).split())


def shell(command, environment, folder):
    ended = subprocess.run(
        command, env=environment, cwd=folder, capture_output=True, text=True, timeout=400
    )
    assert ended.returncode == 0, f"{command}\n{ended.stdout}\n{ended.stderr}"
    return ended.stdout


def test_the_wheel_runs_an_experiment_and_a_users_own_modules(installed, tmp_path):
    site = installed["PYTHONPATH"]
    assert sorted(name.partition("-")[0] for name in os.listdir(site)) == ["foldboard", "runner"]
    code = "from runner.resources import CONF, TEMPLATES; print(CONF, TEMPLATES)"
    assert shell([sys.executable, "-c", code], installed, tmp_path).count(site) == 2
    assert os.path.exists(f"{site}/runner/py.typed")
    (tmp_path / "conf/models").mkdir(parents=True)
    (tmp_path / "conf/models/mine.yaml").write_text("mine: {classifier: own.Mine}")
    (tmp_path / "own.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\nclass Mine(GaussianNB): pass\n"
        "def hits(y, predicted): return (y == predicted).mean()\n"
    )
    words = [
        "+experiment=heart",
        "models=[baseline,mine]",
        "metrics=[{function:own.hits,needs:labels,better:higher}]",
    ]
    assert "mine leads with hits" in shell(
        [sys.executable, "-P", "-m", "runner", *words], installed, tmp_path
    )


@pytest.mark.skipif(sys.platform == "win32", reason="the manual's commands are for a POSIX shell")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_the_manuals_commands_work(installed, tmp_path, page):
    commands = [text for kind, text in blocks(page) if kind == "bash"]
    said = shell(["bash", "-euc", "\n".join(commands)], installed, tmp_path)
    if page.name == "tutorial.md":
        shown = re.findall(
            r"^```text\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
        )
        lines = [without_numbers(line) for line in "".join(shown).splitlines()]
        assert [line for line in lines if line not in without_numbers(said)] == []
    if code := [text for kind, text in blocks(page) if kind == "python"]:
        (tmp_path / "example.py").write_text("\n".join(code))
        shell([sys.executable, "example.py"], installed, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)(#([^)]*))?\)", page.read_text("utf-8")
    ):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]
