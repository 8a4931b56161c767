"""Input that would take all memory gets a quick answer, under a cap of 4 GB."""

import bz2
import gzip
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import COMMAND, save, table

from runner.core import memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="ulimit -v and cgroups are Linux's")


def capped(*words):
    line = ["bash", "-c", 'ulimit -v 4000000; exec "$@"', "-", *COMMAND, *words]
    ended = subprocess.run(line, capture_output=True, text=True, timeout=200)
    assert "Traceback" not in ended.stderr
    return ended.returncode, ended.stderr


def test_a_holdout_with_300_classes(project):
    y = np.arange(10_000) % 300
    frame = pd.DataFrame(
        {"a": y + np.random.default_rng(0).normal(size=10_000), "y": [f"k{v}" for v in y]}
    )
    assert capped(*save(frame), "jobs=1", "split=holdout", "models=[naive_bayes]")[0] == 0


def test_a_small_file_that_unpacks_to_gigabytes(project):
    Path("t.csv.gz").write_bytes(gzip.compress(b"1,2,0\n" * 1_000_000) * 2000)
    status, said = capped("check", "data=t.csv.gz", "target=y")
    assert status == 2 and "third of the 4.1 GB" in said


@pytest.mark.parametrize("name", ["t.csv.bz2", "t.zip", "t.parquet", "t.jsonl"])
def test_other_files_that_grow_as_they_are_read(foldboard, monkeypatch, name):
    text = b"1,2,0\n" * 500_000
    Path("t.csv.bz2").write_bytes(bz2.compress(text))
    with zipfile.ZipFile("t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", text)
    pd.DataFrame({"a": np.zeros(500_000), "y": 1}).to_parquet("t.parquet")
    Path("t.jsonl").write_text("\n".join(json.dumps({f"key{at}": 1}) for at in range(1000)))
    monkeypatch.setattr(memory, "limit", lambda: 3_000_000)
    assert "is too large" in foldboard("check", f"data={name}", "target=y", status=2).err


@pytest.mark.parametrize("content", ["x", None])
def test_a_cell_far_from_the_table(project, content):
    book = openpyxl.Workbook()
    for row in [list("abcy"), *table().to_numpy().tolist()]:
        book.active.append(row)
    book.active["CV1000000"].number_format = "0.0"
    book.active["CV1000000"] = content
    book.save("t.xlsx")
    status, said = capped("check", "data=t.xlsx", "target=y")
    assert (status, "row 1,000,000 and column 100" in said) == (
        (2, True) if content else (0, False)
    )


@pytest.mark.parametrize("line", ["k{1}: &k{1} [{0}]", "k{1}: '{2}'"])
def test_config_that_multiplies_itself(foldboard, line):
    lines = [line.format(", ".join([f"*k{n}"] * 9), n + 1, f"${{k{n}}}" * 9) for n in range(12)]
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/x.yaml").write_text("\n".join(["k0: &k0 lol", *lines]))
    assert "which is the limit" in foldboard("+experiment=x", status=2).err


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("0::/slurm/job_1/step_0", "slurm/job_1/memory.max"),
        ("0::/", "memory.max"),
        ("4:memory:/docker/a", "memory/memory.limit_in_bytes"),
    ],
)
def test_the_limit_is_the_cgroups(tmp_path, monkeypatch, line, file):
    (tmp_path / "cgroup").write_text(f"5:cpu:/other\n{line}\n")
    for name, text in {"slurm/job_1/step_0/memory.max": "max", file: "900000000"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "_PROCESS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert (memory.limit(), memory.largest_table()) == (900_000_000, 300_000_000)
    assert memory.available() < 900_000_000
