import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import COMMAND, ROOT, save, scores, table

from runner.store import runs


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["--help"], 0),
        (["list"], 0),
        (["+experiment=pima", "seeed=1"], 2),
        (["+experiment=pima", "metrics=acuracy"], 2),
    ],
)
def test_quick_answers_import_neither_sklearn_nor_matplotlib(program, words, status):
    imports = program(*words, status=status, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "runner.cli.main" in imports and "sklearn" not in imports and "matplotlib" not in imports


def test_a_rerun_imports_neither(program):
    words = [*save(table()), "models=[baseline,lda]"]
    program(*words)
    again = program(*words, "+metrics=mcc", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (
        "0 done, 20 reused" in again.out
        and "sklearn" not in again.err
        and "matplotlib" not in again.err
    )


def test_list_has_a_line_for_everything(foldboard):
    lines = {line.split()[0]: line for line in foldboard("list").out.splitlines() if line}
    for file in (ROOT / "conf").glob("[dme][aox][tdp]*/*.yaml"):
        assert len(lines[file.stem].split()) > 1
    assert "lower" in lines["log_loss"] and "higher" in lines["roc_auc"]


def test_check_prints_the_plan_and_writes_nothing(foldboard, project):
    out = " ".join(foldboard("check", "+experiment=titanic", "split.repeats=2").out.split())
    for text in (
        "1,309 rows",
        "boat dropped",
        "sex category",
        "age number 263 missing",
        "6 models × 20 folds = 120 fits",
    ):
        assert text in out
    assert not list(project.iterdir())


@pytest.mark.parametrize(
    ("words", "text"),
    [
        (["chekc"], "Did you mean 'check'?"),
        (["pima"], "+experiment=pima"),
        (["--multi"], "--multirun"),
        (["report"], "Usage: report RUN"),
        (["report", "nowhere"], "not the folder of a finished run"),
        (["export", "x", "modle=a"], "Did you mean 'model'?"),
        (["list", "model"], "Did you mean 'models'?"),
        (["seed=1"], "No dataset"),
        (["datasets=housing", "models=logistic"], "No chosen model"),
        (["datasets=housing", "metrics=recall"], "Try rmse"),
    ],
)
def test_a_wrong_command_gets_one_line(foldboard, words, text):
    ended = foldboard(*words, status=2)
    assert text in ended.err and len(ended.err.splitlines()) == 1 and not ended.out


def test_runs_of_the_same_second_get_different_folders(project):
    with ThreadPoolExecutor(8) as threads:
        folders = list(threads.map(lambda _: runs.reserve(None, "x"), range(16)))
    assert len(set(folders)) == 16


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_bar_on_a_terminal_and_lines_elsewhere(program):
    import pty

    words = [*save(table()), "models=lda", "refit=true"]
    plain = program(*words)
    assert "10 of 10 fits ended" in plain.err and "\x1b" not in plain.err + plain.out
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(
        [*COMMAND, *words], stderr=theirs, stdout=subprocess.DEVNULL, env=environment, check=True
    )
    shown = os.read(ours, 65536).decode(errors="replace")
    assert "Fitting" in shown and "fits ended" not in shown


def test_init_writes_an_experiment_that_runs_from_anywhere(foldboard, project, monkeypatch):
    table().rename(columns={"y": "größe: [${x}]", "c": "no"}).to_csv("my data (1).csv", index=False)
    words = [
        "data=my data (1).csv",
        "target=größe: [${x}]",
        "drop=[no]",
        "models=[baseline,lda]",
        "split=holdout",
    ]
    expected = scores(foldboard(*words).folder).drop(columns="dataset")
    assert "+experiment=my_data_1" in foldboard("init", *words).out
    assert "exists already" in foldboard("init", *words, status=2).err
    assert "#   a: number" in Path("conf/experiment/my_data_1.yaml").read_text()
    monkeypatch.chdir(project / "outputs")
    run = foldboard("--config-dir", "../conf", "+experiment=my_data_1")
    assert scores(run.folder).drop(columns="dataset").equals(expected)


def test_init_keeps_a_metrics_function_and_refuses_what_it_would_lose(foldboard):
    Path("own.py").write_text("def hits(y, guess, times): return times * (y == guess).mean()")
    metrics = "metrics=[{name:hits,function:own.hits,needs:labels,better:higher,times:2}]"
    words = [*save(table()), "models=[knn]", metrics]
    for lost in ("models.knn.params.n_neighbors=3", "timeout=5", "gates=[{metric:auc,min:0.9}]"):
        assert "init does not write" in foldboard("init", *words, lost, status=2).err
    expected = scores(foldboard(*words).folder)
    foldboard("init", *words)
    assert scores(foldboard("+experiment=t").folder).equals(expected)
