"""Only what Foldboard wrote is written over, and nothing of an old run passes for a new one's."""

import random
import shlex
import subprocess
import zipfile
from pathlib import Path

import pytest
from support import COMMAND, ROOT, save, table

QUICK = ["data=t.csv", "target=y", "models=[baseline,lda]", "split.folds=3"]


@pytest.fixture
def run(foldboard):
    save(table())
    return foldboard(*QUICK, "output=runs/one").folder


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("train.pkl", "export runs/one model=lda output=train.pkl"),
        ("mine/lda.pkl", "export runs/one model=lda output=mine"),
        ("mine/predictions.csv", "export runs/one output=mine"),
        ("mine/leaderboard.tex", "export runs/one format=latex output=mine"),
        ("mine/index.html", "history runs output=mine/index.html"),
        ("runs/history.html", "history runs"),
        ("mine/comparison.md", "compare runs/one runs/one output=mine"),
        *(
            (f"mine/{name}", "RUN output=mine")
            for name in ("predictions.zip", "run.json", "comparison.md", "figures/01-t-scores.svg")
        ),
        ("mine/predictions.zip", "report runs/one output=mine"),
    ],
)
def test_a_file_of_the_users_stays_and_one_of_ours_is_replaced(foldboard, run, file, line):
    words, file = line.replace("RUN", " ".join(QUICK)).split(), Path(file)
    file.parent.mkdir(parents=True, exist_ok=True)
    table().to_pickle(file, compression=None)
    before = sorted(Path().glob("mine/**/*")), file.read_bytes()
    assert file.name in foldboard(*words, status=2).err
    assert (sorted(Path().glob("mine/**/*")), file.read_bytes()) == before
    file.unlink()
    foldboard(*words)
    foldboard(*words)


def test_a_report_is_no_place_for_a_history(foldboard, run):
    foldboard("history", "runs", "output=runs/one/leaderboard.html", status=2)


def test_a_new_run_removes_the_old_ones_exports_and_nothing_else(foldboard, run):
    for words in (
        [],
        ["model=lda"],
        ["format=latex"],
        ["model=lda", "output=runs/one/best.pkl"],
        ["output=runs/one/edited.csv"],
    ):
        foldboard("export", run, *words)
    foldboard("compare", run, run)
    foldboard("report", run)
    assert (run / "best.pkl").exists()
    with open(run / "edited.csv", "a") as edited:
        edited.write("my note\n")
    (run / "notes.txt").touch()
    foldboard(*QUICK, "seed=1", f"output={run}")
    fresh = foldboard(*QUICK, "seed=1").folder
    assert {f.name for f in run.iterdir()} - {f.name for f in fresh.iterdir()} == {
        "edited.csv",
        "notes.txt",
    }


@pytest.mark.parametrize("command", ["compare", "report"])
@pytest.mark.parametrize("stray", ["runs/notes.csv", "runs/one/theirs.csv"])
def test_a_stray_file_is_not_taken_for_the_run_beside_it(foldboard, run, command, stray):
    Path(stray).write_text("a,b\n")
    assert "no file of a run" in foldboard(command, run, stray, status=2).err
    foldboard(command, run, run / "scores.csv")


def test_a_closed_pipe_loses_neither_fits_nor_the_report(project):
    words = [
        *save(table()),
        "models=[mlp]",
        "models.mlp.params={verbose:true,max_iter:50}",
        "output=run",
    ]
    line = f"set -o pipefail; {shlex.join([*COMMAND, *words])} 2>&1 | true"
    assert subprocess.run(["bash", "-c", line]).returncode == 0
    assert Path("run/leaderboard.html").exists()


def test_any_damage_to_the_predictions_is_named_or_harmless(foldboard, run):
    foldboard("export", run, "output=whole.csv")
    file, chance = run / "predictions.zip", random.Random(0)
    whole = file.read_bytes()
    # The zip's own headers, at both ends, are what no checksum covers.
    for at in [
        *range(40),
        *range(len(whole) - 190, len(whole)),
        *chance.sample(range(len(whole)), 20),
    ]:
        file.write_bytes(
            whole[:at] + bytes([whole[at] ^ 1 << chance.randrange(8)]) + whole[at + 1 :]
        )
        ended = foldboard("export", run, "output=again.csv", status=None)
        if ended.status:
            assert ended.status == 2 and "damaged" in ended.err
        else:
            assert Path("again.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_a_file_named_like_the_latest_report_is_moved_aside(foldboard, run):
    Path("outputs/t").mkdir(parents=True)
    Path("outputs/t/latest.md").write_text("mine")
    for _ in range(2):
        foldboard(*QUICK)
    assert [file.read_text() for file in Path("outputs/t").glob("latest-before-*")] == ["mine"]


def test_an_edited_export_and_a_runs_own_input_stay(foldboard, run):
    foldboard("export", run)
    foldboard(f"data={run}/predictions.csv", "target=actual", "models=baseline", f"output={run}")
    assert (run / "predictions.csv").exists()
    foldboard("export", run, f"output={run}/mine.csv")
    with open(run / "mine.csv", "a") as edited:
        edited.write("my note\n")
    assert "edited" in foldboard("export", run, f"output={run}/mine.csv", status=2).err
    assert "is a file" in foldboard("compare", run, run, "output=t.csv", status=2).err


@pytest.mark.parametrize("note", ["", "my note\n"])
def test_the_exports_of_a_run_of_format_1_go_with_it(foldboard, run, note):
    with zipfile.ZipFile(ROOT / "tests/store/format_1.zip") as archive:
        archive.extractall()
    foldboard("export", "run", "output=elsewhere.csv")
    Path("run/predictions.csv").write_text(Path("elsewhere.csv").read_text() + note)
    foldboard("report", "run", status=3)
    foldboard(*QUICK, "output=run")
    assert Path("run/predictions.csv").exists() == bool(note)
