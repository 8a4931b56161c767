"""The store answers for the code that really ran, and an export is the model that was scored."""

import importlib
import os
import subprocess
import sys

import pytest
from support import info, leaderboard, save, table

import runner

MODEL = """
from sklearn.dummy import DummyRegressor

class Model(DummyRegressor):
    MORE = 0
    def predict(self, X):
        return super().predict(X) + shift() + self.MORE
"""
WORDS = ["models=baseline", "+models.own.regressor=mine.Model", "split.folds=2", "metrics=[mae]"]


def shifted(folder):
    means = leaderboard(folder)["mean"]
    return means["own", "mae"] > means["baseline", "mae"] + 5


@pytest.mark.parametrize(
    "head",
    [
        "import sys\nsys.path.insert(0, {lib!r})\nfrom helper import shift",
        "import site\nsite.addsitedir({lib!r})\nfrom helper import shift",
        "import importlib\nshift = lambda: importlib.import_module('li' + 'b.helper').shift()",
        "import pydoc\nshift = pydoc.locate('lib.helper.shift')",
        "import runpy\nshift = runpy.run_path({lib!r} + '/helper.py')['shift']",
        "import lib.helper\nshift = lib.helper.shift",
    ],
)
@pytest.mark.parametrize("tuned", [[], ["models.own.tune={strategy:[mean]}"]])
def test_an_edited_helper_is_fitted_again_and_not_exported(foldboard, project, head, tuned):
    (project / "lib").mkdir()
    (project / "mine.py").write_text(head.format(lib=str(project / "lib")) + MODEL)
    words, helper = [*save(table(classes=0)), *WORDS, *tuned], project / "lib/helper.py"
    helper.write_text("def shift(): return 0")
    assert not shifted(foldboard(*words, "output=first").folder)
    assert info(foldboard(*words).folder)["fits"]["done"] == 0
    helper.write_text("def shift(): return 9")
    again = foldboard(*words).folder
    assert shifted(again) and info(again)["fits"]["done"] == 2
    assert "helper.py has changed" in foldboard("export", "first", "model=own", status=2).err
    foldboard("export", again, "model=own")


def test_a_helper_on_sys_path_wins_over_one_of_its_name_beside_the_model(foldboard, project):
    (project / "lib").mkdir()
    (project / "helper.py").write_text("def shift(): return 0")
    (project / "lib/helper.py").write_text("def shift(): return 9")
    (project / "mine.py").write_text(
        "import sys\nsys.path.insert(0, 'lib')\nfrom helper import shift" + MODEL
    )
    assert shifted(foldboard(*save(table(classes=0)), *WORDS).folder)


def test_a_scripts_submodule_is_fitted_again(project):
    (project / "pkg").mkdir()
    (project / "pkg/__init__.py").touch()
    save(table(classes=0))
    call = (
        "runner.run(data='t.csv', target='y', models={'baseline': {}, 'own': Model()}, "
        "output='run')"
    )
    (project / "script.py").write_text(
        f"import pkg.sub, runner\nshift = lambda: pkg.sub.BY{MODEL}{call}"
    )
    for by in (0, 9):
        (project / "pkg/sub.py").write_text(f"BY = {by}")
        subprocess.run([sys.executable, "-B", "script.py"], check=True)
        assert shifted("run") == bool(by)


@pytest.mark.parametrize("origin", ["folder", "index"])
def test_a_package_that_is_reinstalled_under_one_version_is_fitted_again(program, project, origin):
    about = project / "site-packages/mine-0.1.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 0.1\n")
    path = os.pathsep.join([str(about.parent), *sys.path])
    for by in (0, 9):
        (about.parent / "mine.py").write_text(f"def shift(): return {by}{MODEL}")
        if origin == "folder":
            (about / "direct_url.json").write_text('{"url": "file:///mine", "dir_info": {}}')
        else:
            (about / "RECORD").write_text(f"mine.py,sha256={by},1\n")
        environment = {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
        assert shifted(program(*save(table(classes=0)), *WORDS, env=environment).folder) == bool(by)


@pytest.fixture
def mine(project):
    (project / "mine.py").write_text(
        "import threading, types\nBOX = types.SimpleNamespace(lock=threading.Lock(), "
        "by=0)\nBY = 0\n"
        "def nine(): return 9\nnine.by = 0\ndef shift(): return BY + BOX.by + nine.by" + MODEL
    )
    sys.path.insert(0, str(project))
    return importlib.import_module("mine")


def run_from_python(mine):
    frame = table(classes=0)
    result = runner.run(
        data=frame, target="y", models={"baseline": {}, "own": mine.Model()}, split={"folds": 2}
    )
    return result, frame


@pytest.mark.parametrize(
    "change",
    [
        "mine.BY = 9",
        "mine.Model.MORE = 9",
        "mine.shift = lambda: 9",
        "mine.shift = mine.nine",
        "mine.BOX.by = 9",
        "mine.nine.by = 9",
    ],
)
def test_a_changed_global_is_seen_by_workers_and_refit_alike(mine, change):
    assert not shifted(run_from_python(mine)[0].folder)
    assert run_from_python(mine)[0].fits["done"] == 0
    exec(change, {"mine": mine, "__name__": "__main__"})
    result, frame = run_from_python(mine)
    assert shifted(result.folder)
    assert result.refit("own").predict(frame) == pytest.approx(frame.y.mean() + 9)


def test_a_module_that_was_edited_but_not_reloaded_is_not_refitted(mine, project):
    (project / "mine.py").write_text("BY = 0\ndef shift(): return BY + 9" + MODEL)
    result, _ = run_from_python(mine)
    assert shifted(result.folder)
    with pytest.raises(runner.InputError, match="Reload the module"):
        result.refit("own")
