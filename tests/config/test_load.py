"""Config as people type it: on the command line, in files, and through the Python API."""

import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from runner.config.experiment import load
from runner.config.folders import Folders
from runner.config.overrides import Override
from runner.core.errors import InputError

KNN = "+experiment=heart models=knn "
PARAMS = "models.knn.params."
DATA = "datasets: {d: {path: d.csv, target: y}}\n"
SWEEPER = DATA + "models: [knn]\nhydra:\n  sweeper:\n    params:\n      "


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    file = Path("conf", name + ".yaml")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")


def run(line, experiment=None, **options):
    if experiment is not None:
        write("experiment/x", experiment)
        line = "+experiment=x " + line
    words = shlex.split(line)
    return load([word for word in words if word != "-m"], multirun="-m" in words, **options)


def board(line, experiment=None, **options):
    [only] = run(line, experiment, **options).boards
    return only


def labels(one):
    return [row.label for row in one.candidates]


def test_every_shipped_file_loads():
    options = Folders(None).options
    for name in options["experiment"]:
        assert run(f"+experiment={name}" + " datasets=heart" * (name == "thorough")).boards
    boards = run("-m datasets=glob(*) models=glob(*)").boards
    assert [each.dataset_label for each in boards] == options["datasets"]
    assert labels(boards[0]) == options["models"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("models=[svm,knn]", "svm knn"),
        ("models=svm,knn +models=mlp ~models.svm", "knn mlp"),
        ("models=[svm,knn] ~models=knn", "svm"),
        ("+models.mine={classifier:my.Model}", "knn mine"),
        (f"-m {PARAMS}p=1,3", "knn[p=1] knn[p=3]"),
        (f"-m {PARAMS}p=range(1,5,2)", "knn[p=1] knn[p=3]"),
        (f"-m {PARAMS}p=sort(3,1)", "knn[p=1] knn[p=3]"),
        (f"-m {PARAMS}p=choice(é,01)", "knn[p=é] knn[p=01]"),
        (f"-m {PARAMS}p=[1,2],[3]", "knn[p=[1,2]] knn[p=[3]]"),
        (f"-m models=knn,svm {PARAMS}p=1,3", "knn[p=1] knn[p=3] svm"),
        ("-m models=glob(l*,exclude=[li*,lo*])", "lasso lda"),
        ("-m models.knn.preprocess=standard,none", "knn[preprocess=standard] knn[preprocess=none]"),
        ("models.knn.grid={p:[1,2],q:[a]}", "knn[p=1,q=a] knn[p=2,q=a]"),
        ("models.knn.grid.p=range(1,3)", "knn[p=1] knn[p=2]"),
        (f"-m models.knn.grid.p=[1,2] {PARAMS}p=3,4", "knn[p=3] knn[p=4]"),
    ],
)
def test_rows(line, expected):
    assert labels(board(KNN + line)) == expected.split()


@pytest.mark.parametrize("line", ["", PARAMS + "random_state=${seed}"])
def test_a_seed_sweep_is_one_board(line):
    one = board(f"-m {KNN} seed=range(3) {line}")
    assert (one.seeds, labels(one)) == ((0, 1, 2), ["knn"])


def test_other_folds_are_other_boards():
    boards = run(f"-m {KNN} split=kfold,holdout split.folds=3,5").boards
    assert [b.split_label for b in boards] == ["kfold[folds=3]", "kfold[folds=5]", "holdout"]


def test_an_experiments_own_sweep():
    text = SWEEPER + f"seed: 1,2\n      {PARAMS}p: [1, null]"
    assert "-m" in run("", text).notes[0]
    one = board("-m", text)
    assert (one.seeds, labels(one)) == ((1, 2), ["knn[p=1]", "knn[p=null]"])
    one = board("-m seed=4 models=svm", text)
    assert (one.seeds, labels(one)) == ((4,), ["svm"])
    boards = run("-m", SWEEPER + "positive: [01, 1.10]").boards
    assert [each.dataset.positive for each in boards] == ["01", "1.10"]


def test_a_long_sweep_is_quick():
    start = time.process_time()
    assert len(board(f"-m {KNN} {PARAMS}p=range(1000)").candidates) == 1000
    assert time.process_time() - start < 2


@pytest.mark.parametrize(
    "text", ["yes", "no", "01", "1.10", "1e-3", "None", "true", "é (x)", "1:30"]
)
def test_labels_and_columns_stay_text(text):
    write("datasets/grid", f"path: d.csv\ntarget: {text}\npositive: {text}\ndrop:\n- {text}")
    typed = f"data=d.csv 'target={text}' 'positive={text}' 'drop=[{text}]'"
    for line in ("datasets=grid", typed):
        dataset = board(line).dataset
        assert (dataset.target, dataset.positive, dataset.drop) == (text, text, (text,))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("no", "no"), ("01", "01"), ("1e-3", 0.001), ("null", None), ("true", True)],
        *[("inf", np.inf), ("(10, 5)", [10, 5]), ("{0: 1, a: 2}", {0: 1, "a": 2}), ("${seed}", 7)],
    ],
)
def test_parameters_read_alike_in_files_and_words(text, value):
    write("models/own", f"own:\n  classifier: a.B\n  params:\n    p: {text}")
    rows = board(f"{KNN} +models=own '{PARAMS}p={text}'").candidates
    assert [repr(row.model.params["p"]) for row in rows] == [repr(value)] * 2


def test_names_on_the_command_line_are_literal(tmp_path):
    dataset = board("'data=prés [v2], ${a}.csv' 'target=[€] ${' 'drop=[a b,c [x]]'").dataset
    assert dataset.path == str(tmp_path / "prés [v2], ${a}.csv")
    assert (dataset.target, dataset.drop) == ("[€] ${", ("a b", "c [x]"))


def test_plus_and_tilde_edit_a_list():
    assert board("datasets=titanic +drop=age").dataset.drop == ("boat", "body", "age")
    assert board("datasets=titanic ~drop=boat").dataset.drop == ("body",)
    metrics = board(KNN + "metrics=[auc,f1] +metrics=mcc ~metrics=roc_auc").metrics
    assert [each.name for each in metrics] == ["f1", "mcc"]


def test_metric_options_keep_their_types():
    text = "metrics: [{function: a.lift, needs: scores, better: higher, weight: 2}]"
    [lift] = board("", DATA + text).metrics
    assert (lift.name, lift.options) == ("lift", {"weight": 2})


def test_inline_entries_go_when_the_group_is_overridden():
    one = board("models=logistic datasets=heart", DATA + "models: {knn: {params: {p: 1}}}")
    assert (one.dataset_label, labels(one)) == ("heart", ["logistic"])


def test_shorthand_in_a_file_yields_to_the_command_line():
    text = "data: heart.csv\ntarget: y"
    assert board("datasets.heart.target=z", text).dataset.target == "z"
    assert board("datasets=iris", text).dataset.target is None


@pytest.mark.parametrize("parent", ["asthma", "/experiment/asthma", "{/experiment: asthma}"])
def test_inheritance(parent):
    result = run("", f"defaults: [{parent}, {{override /split: kfold}}]\nmodels: [knn]")
    assert result.settings.train_scores
    assert [(b.split.kind, labels(b)) for b in result.boards] == [("kfold", ["knn"])] * 2


@pytest.mark.parametrize("line", ["split=holdout", "split.kind=holdout"])
def test_switching_split_keeps_only_stratify(line):
    split = board(line, DATA + "split: {folds: 5, repeats: 3, stratify: no}").split
    assert (split.kind, split.repeats, split.stratify) == ("holdout", 1, False)


def test_own_files_win_except_config_yaml():
    write("config", "seed: 1\nlearning_rate: 3")
    write("models/knn", "knn: {classifier: my.Model}")
    one = board(KNN)
    assert (one.seeds, one.candidates[0].model.classifier) == ((7,), "my.Model")


def test_paths_from_another_folder(tmp_path, monkeypatch):
    write("experiment/x", DATA)
    (tmp_path / "away").mkdir()
    monkeypatch.chdir("away")
    for line, path in (("", "d.csv"), ("datasets.d.path=d.csv", "away/d.csv")):
        dataset = board("+experiment=x " + line, config_dir="../conf").dataset
        assert dataset.path == str(tmp_path / path)


def test_interpolation(monkeypatch, tmp_path):
    monkeypatch.setenv("TABLES", str(tmp_path / "t"))
    text = "k: 3\ndata: ${oc.env:TABLES}/d.csv\nmodels:\n  knn:\n    params:\n      p: ${k}"
    one = board("-m models=knn k=1,2", text)
    assert (one.dataset.path, labels(one)) == (str(tmp_path / "t/d.csv"), ["knn[p=1]", "knn[p=2]"])


def test_python_objects_pass_untouched():
    import pandas as pd

    @dataclass
    class Model:
        depth: int = 2

    frame, model, sizes = pd.DataFrame({"y": [0, 1]}), Model(), (3, 4)
    values = [
        Override("frame", frame),
        Override("drop", frame.columns),
        Override("models", ["knn"]),
        Override("models.knn.classifier", model),
        Override("models.knn.params.sizes", sizes),
        Override("metrics", [{"function": len, "needs": "labels", "better": "lower"}]),
        Override("seed", np.int64(3)),
    ]
    one = board("output=out/${now:%Y}", values=values)
    [row] = one.candidates
    assert one.dataset.frame is frame and one.dataset.drop == ("y",)
    assert row.model.classifier is model and row.model.regressor is None
    assert row.model.params == {"sizes": sizes}
    assert one.metrics[0].function is len and one.seeds == (3,)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("models=kn", "Did you mean 'knn'"),
        ("split=hold", "Did you mean 'holdout'"),
        ("targt=y", "Did you mean 'target'"),
        ("folds=5", "'split.folds'"),
        ("metrics=[acuracy]", "Did you mean 'accuracy'"),
        ("models.knn.n_neighbors=3", "models.knn.params.n_neighbors"),
        ("models.svm.params.C=2", "Add +models=svm"),
        ("split.test_size=0.2", "Choose split=holdout"),
        ("+experiment=pima", "-m +experiment=heart,pima"),
        ("seed=1,2", "add -m"),
        ("seed=${sed}", "Did you mean 'seed'"),
        ("models=[knn", "not closed"),
        ("data=a.csv path=b.csv", "Keep one"),
        ("hydra.run.folder=x", "unknown key"),
        ("-m jobs=1,2", "cannot be swept"),
        ("-m seed=range(0,inf)", "finite"),
        ("-m seed=range(1000000000)", "1,000,000,000 jobs"),
        (f"-m seed=range(1000) {PARAMS}p=range(1000)", "1,000,000 jobs"),
        ("models.knn.grid.p=range(1000) models.knn.grid.q=range(1000)", "1,000,000 settings"),
    ],
)
def test_refused_words(line, message):
    with pytest.raises(InputError) as error:
        run(KNN + line)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('split: "${"', "override /split"),
        ("defaults: [x]", "inherits from itself"),
        ("defaults: [{override /modls: [knn]}]", "Did you mean 'models'"),
        ("seed: 1\nseed: 2", "x.yaml, line 2"),
        ("datasets: {path: a.csv}", "under its name"),
        (DATA + "models: {kn: {params: {p: 1}}}", "Did you mean 'knn'"),
        (SWEEPER + "jobs: 1,2", "cannot be swept"),
    ],
)
def test_refused_files(text, message):
    with pytest.raises(InputError, match=message):
        run("-m", text)


@pytest.mark.parametrize(
    "key",
    [
        "datasets",
        "datasets.heart",
        "models",
        "models.knn",
        "models.knn.grid",
        "models.knn.tune",
        "models.knn.tune.p",
        "models.knn.search",
        "models.knn.preprocess",
        "models.knn.params.a.0",
        "split",
        "split.kind",
        "executor",
        "metrics",
        "gates",
        "seed",
        "memory",
        "output",
        "drop",
        "header",
        "data",
        "hydra.sweeper.params",
        "hydra.launcher",
    ],
)
def test_any_wrong_type_is_one_line_and_no_crash(key):
    for value in ("3", "null", "x", "[[1]]", "[{a:1}]", "{a:[1]}"):
        try:
            run(f"{KNN} {key}={value}")
        except InputError as error:
            assert "\n" not in str(error)


def test_loading_imports_no_heavy_library():
    code = (
        "import sys; from runner.config.experiment import load;"
        "load(['+experiment=suite', '+metrics=jaccard']);"
        "assert not {'sklearn', 'pandas', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])
