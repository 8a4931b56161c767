import os
import py_compile

import pytest
from support import info, leaderboard, save, table

from runner.config.experiment import load
from runner.core import imports as sources
from runner.models.fingerprint import Fingerprints
from runner.models.fit_spec import FitSpec
from runner.workflow.evaluate import prepare

BASE = ["models=knn", "split.folds=2"]
TUNED = [*BASE, "models.knn.tune={p:[1,2]}"]
OWN = {
    "mine/__init__.py": "",
    "mine/model.py": """
from sklearn.dummy import DummyRegressor
from .parts import shift

class Model(DummyRegressor):
    def predict(self, X):
        import late
        return super().predict(X) + shift.BY + late.BY + 0
""",
    "mine/parts/shift.py": "BY = 0\n",
    "late.py": "BY = 0\n",
    "step.py": "from sklearn.preprocessing import Normalizer\nclass Step(Normalizer): BY = 0\n",
}


@pytest.fixture
def to_do(project, fork_servers):
    """The number of model-folds that a run would make."""

    def count(*words):
        experiment = load(words, multirun=False, config_dir=None, command="")
        with prepare(experiment, fork_servers, reports=False) as prepared:
            return sum(key not in prepared.results for key in set(prepared.plan.keys))

    return count


def test_all_that_shapes_a_prediction_is_in_the_key(foldboard, to_do):
    frame = table(classes=3).assign(n=[1, 2, 3] * 40, w=[1.5, 2.5] * 60)
    frame["y"] = frame.y.str[1].astype(int)
    words = [*save(frame), *BASE, "task=classification", "weight=w"]
    foldboard(*words)
    assert to_do(*words) == 0
    for change in [
        "drop=[c]",
        "categorical=[n]",
        "task=regression",
        "split.stratify=false",
        "seed=8",
        "models.knn.preprocess=none",
        "models.knn.preprocess=[standard,sklearn.decomposition.PCA]",
        "models.knn.params.p=1",
        "models.knn.classifier=sklearn.semi_supervised.LabelPropagation",
    ]:
        assert to_do(*words, change) == 2, change
    for column in ("a", "y", "w"):
        edited = frame.copy()
        edited.loc[5, column] = (edited.loc[5, column] + 1) % 3
        save(edited)
        assert to_do(*words) == 2, column


def test_the_seed_counts_even_where_the_folds_are_given(foldboard, to_do):
    words = [*save(table().assign(part=[0, 1] * 60)), "fold=part", "models=decision_tree"]
    foldboard(*words)
    assert (to_do(*words), to_do(*words, "seed=8")) == (0, 2)


def test_names_and_reported_metrics_are_not_in_the_key(foldboard, to_do):
    words = [*save(table()), *BASE]
    foldboard(*words)
    for change in ["name=other", "metrics=[mcc,brier]", "positive=no", "jobs=1", "timeout=99"]:
        assert to_do(*words, change) == 0, change
    assert to_do(*save(table(), "moved.csv"), *BASE) == 0
    twin = "{classifier:sklearn.neighbors.KNeighborsClassifier,params:{n_neighbors:5}}"
    assert to_do(*words, f"+models.renamed={twin}") == 0
    assert info(foldboard(*words, "+models=lda").folder)["fits"]["done"] == 2


def test_a_tuned_models_key_has_its_search(foldboard, to_do):
    words = [*save(table()), *TUNED, "metrics=[{name:fbeta,beta:2}]"]
    foldboard(*words)
    assert to_do(*words, "+metrics=mcc") == 0
    assert to_do(*words, "metrics=[{name:fbeta,beta:2,label:mine}]") == 0
    for change in [
        "models.knn.tune={p:[1,3]}",
        "models.knn.search.folds=3",
        "models.knn.search.metric=mcc",
        "models.knn.threshold=0.3",
        "metrics=[{name:fbeta,beta:3}]",
        "positive=no",
    ]:
        assert to_do(*words, change) == 2, change


@pytest.mark.parametrize("package", ["sklearn", "numpy", "scipy", "pandas", "lightgbm"])
def test_library_versions_are_in_the_key(monkeypatch, package):
    fit_spec, real = FitSpec("m", "lightgbm.LGBMClassifier", {}, ()), sources.version_of
    before = Fingerprints().of(fit_spec).digest
    monkeypatch.setattr(sources, "version_of", lambda name: "0" if name == package else real(name))
    assert Fingerprints().of(fit_spec).digest != before


@pytest.fixture
def own(project):
    (project / "mine/parts").mkdir(parents=True)
    for name, text in OWN.items():
        (project / name).write_text(text)
    model = "+models.own={regressor:mine.model.Model,preprocess:[step.Step]}"
    return [*save(table(classes=0)), "models=baseline", model, "split.folds=2", "metrics=[mae]"]


def test_the_users_code_and_what_it_imports_are_in_the_key(foldboard, project, to_do, own):
    foldboard(*own)
    (project / "unrelated.py").write_text("BY = 1\n")
    for name, text in OWN.items():
        (project / name).write_text(text.replace("0", "1") or "BY = 1\n")
        assert to_do(*own) == 2, name
        (project / name).write_text(text)
    assert to_do(*own) == 0


def test_stale_bytecode_is_not_stored_as_the_new_code(foldboard, project, own):
    # Python trusts bytecode if the source has kept its size and its second.
    file = project / "late.py"
    py_compile.compile(file)
    before = file.stat()
    file.write_text("BY = 9\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert leaderboard(foldboard(*own).folder).loc[("own", "mae"), "mean"] > 8


def test_an_edit_during_a_run_does_not_reach_it(foldboard, project, own):
    (project / "step.py").write_text(
        "from sklearn.preprocessing import Normalizer\n"
        "class Step(Normalizer):\n"
        "    def fit(self, X, y):\n"
        "        open('late.py', 'w').write('BY = 900')\n"
        "        return super().fit(X)\n"
    )
    means = leaderboard(foldboard(*own).folder)["mean"]
    assert means["own", "mae"] == means["baseline", "mae"]


SCRIPT = """
import dataclasses, functools
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

SHIFT = np.array([101])

@dataclasses.dataclass
class Options:
    depth: int = 102

@functools.cache
def helper(by=103):
    return by in {"a", "b", "c"} or SHIFT + 104

def scaled(by):
    return lambda X: X * by

class Model(BaseEstimator):
    LIMIT = 105
    def __init__(self, options=None):
        self.options = options
    def fit(self, X, y):
        return [helper() for _ in X]
    @property
    def size(self):
        return 106

model = make_pipeline(FunctionTransformer(scaled(107)), Model(Options()))
"""


def script_key(text):
    names = {"__name__": "__main__"}
    exec(text, names)
    return Fingerprints().of(FitSpec("m", names["model"], {}, ())).digest


def test_code_in_a_script_or_notebook_is_in_the_key():
    assert script_key(SCRIPT) == script_key("# Lower down.\n\n" + SCRIPT)
    edits = [SCRIPT.replace(str(number), "999") for number in range(101, 108)]
    assert len({script_key(text) for text in [SCRIPT, *edits]}) == 8


@pytest.mark.parametrize(
    "head",
    [
        "class Options:",
        "@dataclasses.dataclass\nclass Options:",
        "@dataclasses.dataclass(frozen=True, slots=True)\nclass Options:",
        "class Options(typing.NamedTuple):",
    ],
)
def test_an_annotated_class_has_a_key_that_only_an_edit_changes(head):
    script = f"""
import dataclasses, typing
Size = int
{head}
    depth: Size = 101
class Model:
    options: Options = Options()
    def fit(self, X: list, y: list) -> "Model":
        return self
model = Model
"""
    looked_at = "# Lower down.\n" + script + "Options.__annotations__, Model.__annotations__"
    assert script_key(script) == script_key(looked_at)
    edits = [script.replace("101", "999"), script.replace("= int", "= float")]
    assert len({script_key(text) for text in [script, *edits]}) == 3


def test_a_class_may_close_over_a_variable_that_was_never_set():
    script = """
def make(scale):
    if scale:
        by = 101
    class Model:
        def predict(self, X):
            return X * by if "by" in locals() else X
    return Model
model = make(False)
"""
    scaled = script.replace("False", "True")
    assert script_key(script) == script_key(script.replace("101", "999"))
    assert len({script_key(text) for text in [script, scaled, scaled.replace("101", "999")]}) == 3
