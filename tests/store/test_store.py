import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import COMMAND, info, save, scores, table

from runner.store import blob


@pytest.fixture
def words(project):
    return [*save(table()), "models=lda", "split.folds=5"]


def entries():
    files = Path("outputs/.store/v1/entries").glob("*/*")
    return sorted(file for file in files if file.parent.name not in ("folds", "figures"))


def test_a_damaged_entry_is_fitted_again(foldboard, words):
    first = foldboard(*words)
    empty, short, flipped, misplaced, sound = entries()
    empty.write_bytes(b"")
    short.write_bytes(short.read_bytes()[:-1])
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    misplaced.write_bytes(sound.read_bytes())
    for kind in ("folds", "figures"):
        for file in sound.parent.parent.glob(f"{kind}/*"):
            file.write_bytes(file.read_bytes()[:40])
    second = foldboard(*words)
    assert info(second.folder)["fits"] == {"done": 4, "reused": 1, "failed": 0}
    assert scores(second.folder).equals(scores(first.folder))
    assert info(foldboard(*words).folder)["fits"]["done"] == 0


def test_refit_and_training_scores_fit_again(foldboard, words):
    more = [[], ["refit=true"], ["train_scores=true"], ["train_scores=true"], []]
    done = [info(foldboard(*words, *each).folder)["fits"]["done"] for each in more]
    assert done == [5, 5, 5, 0, 0]


def test_runs_at_once_share_a_store(foldboard, words):
    words = [*words, "split.repeats=10", "jobs=1"]
    running = [subprocess.Popen([*COMMAND, *words], stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [each.wait(300) for each in running] == [0, 0]
    assert info(foldboard(*words).folder)["fits"]["done"] == 0
    files = list(Path("outputs").glob("*/*/scores.csv"))
    assert len(files) == 3 and len({file.read_bytes() for file in files}) == 1


def test_prune_frees_only_what_no_kept_run_uses(foldboard, words):
    kept, gone = foldboard(*words), foldboard(*words, "+models=knn")
    assert "Removed 0 fits" in foldboard("prune").out
    shutil.rmtree(gone.folder)
    assert "Would remove 5 fits" in foldboard("prune", "dry_run=true").out
    assert len(entries()) == 10
    assert "Removed 5 fits" in foldboard("prune").out
    assert info(foldboard(*words).folder)["fits"]["done"] == 0
    assert "Removed 0 fits" in foldboard("prune", "older_than=1").out
    assert "Removed 5 fits" in foldboard("prune", "older_than=0").out
    assert not entries()
    foldboard("export", kept.folder)


def test_prune_spares_an_unfinished_run_for_a_month(foldboard, project, words):
    shutil.rmtree(foldboard(*words).folder)
    (claim,) = project.glob("outputs/.store/v1/claims/*")
    claim.write_text(json.dumps(json.loads(claim.read_text()) | {"finished": False}))
    assert "Removed 0 fits" in foldboard("prune").out
    os.utime(claim, (0, claim.stat().st_mtime - 31 * 86400))
    assert "Removed 5 fits" in foldboard("prune").out


def test_a_newer_format_is_refused(foldboard, words):
    folder = foldboard(*words).folder
    (folder / "run.json").write_text(json.dumps({"format": blob.FORMAT + 1, "all": "changed"}))
    for place in (folder, folder.parent):
        assert "Upgrade Foldboard" in foldboard("export", place, status=2).err


def test_a_damaged_run_is_refused(foldboard, words):
    archive = foldboard(*words).folder / "predictions.zip"
    archive.write_bytes(archive.read_bytes()[:500])
    assert "damaged" in foldboard("export", archive.parent, status=2).err


def test_a_folder_with_the_users_own_files_is_not_written_over(foldboard, project, words):
    (project / "scores.csv").write_text("mine")
    foldboard(*words, "output=.", status=2)
    assert (project / "scores.csv").read_text() == "mine"
