"""Nothing that a run writes or prints holds a value from the environment, or a typed password."""

import zipfile
from pathlib import Path

import pytest
from support import info, save, table

from runner.core.redaction import redacted

SECRET = "ab/SE@CR ET'x"
MODULE = """
import urllib.parse, warnings, pandas
from sklearn.linear_model import LogisticRegression

def load(fails=False, **given):
    if fails:
        raise OSError("x" * 280 + f" no access: {given} {urllib.parse.quote_plus(given['a'])}")
    return pandas.read_csv("t.csv")

def model(key, fails=False):
    warnings.warn(f"using {key}")
    return Fails().told(key) if fails else LogisticRegression()

class Fails(LogisticRegression):
    def told(self, key):
        self.key = key
        return self
    def fit(self, X, y):
        raise ValueError(f"refused {self.key!r}")
"""
EXPERIMENT = """
via: ${oc.env:SECRET}
name_of: SECRET
description: about ${oc.env:SECRET}
metrics: ["${oc.env:METRIC}"]
split: {folds: "${oc.env:FOLDS}"}
datasets:
  d:
    loader: db.load
    target: y
    args:
      a: ${oc.env:SECRET}
      b: UID=me;PWD=${oc.env:SECRET}
      c: postgresql://me:${oc.env:SECRET}@db/x
      d: [{e: "Bearer ${via}"}, "${oc.env:${name_of}}"]
      decoded: ${oc.decode:${oc.env:MAPPING}}
      credentials: {key: SE@CRtyped}
      accessToken: SE@CRtyped
      pin: ${oc.decode:${oc.env:PIN}}
models:
  warns: {classifier: db.model, params: {key: "${oc.env:SECRET}"}}
"""


@pytest.fixture(autouse=True)
def experiment(project, monkeypatch):
    save(table())
    Path("db.py").write_text(MODULE)
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/s.yaml").write_text(EXPERIMENT)
    for name, value in {
        "SECRET": SECRET,
        "MAPPING": "{user:bob,k:SE@CRdecoded}",
        "PIN": "918273",
        "METRIC": "accuracy",
        "FOLDS": "3",
    }.items():
        monkeypatch.setenv(name, value)


def all_written(folder):
    files = [file for file in Path(folder).rglob("*") if file.is_file()]
    archives = [zipfile.ZipFile(file) for file in files if file.suffix == ".zip"]
    return b"".join(
        [*map(Path.read_bytes, files), *(a.read(name) for a in archives for name in a.namelist())]
    )


def test_a_run_records_the_interpolation_and_never_its_value(foldboard):
    fails = "+models.fails={classifier:db.model,params:{key:'${oc.env:SECRET}',fails:true}}"
    run = foldboard("+experiment=s", "models=[lda,warns]", fails, status=3)
    foldboard("export", run.folder, "model=lda")
    shown = run.out + foldboard("+experiment=s", "--cfg", "job").out
    for text in (shown.encode(), all_written("outputs")):
        assert b"SE@CR" not in text and b"pin: 918273" not in text and b'"pin": 918273' not in text
    assert "using ${oc.env:SECRET}" in run.out and "refused" in run.out
    args = info(run.folder)["config"]["datasets"]["d"]["args"]
    assert (args["a"], args["b"], args["c"]) == (
        "${oc.env:SECRET}",
        "UID=me;PWD=${oc.env:SECRET}",
        "postgresql://me:${oc.env:SECRET}@db/x",
    )
    foldboard("report", run.folder, status=3)


def test_a_loaders_error_shows_no_value(foldboard):
    refused = foldboard("+experiment=s", "datasets.d.args.fails=true", status=2).err
    assert "no access" in refused and "ab/S" not in refused and "ab%2F" not in refused


def test_an_export_needs_the_environment_of_the_run(foldboard, monkeypatch):
    run = foldboard("+experiment=s", "models=[warns]")
    assert "output=" in foldboard("export", run.folder, "model=warns", status=2).err
    words = ["export", run.folder, "model=warns", "output=warns.pkl"]
    foldboard(*words)
    monkeypatch.setenv("SECRET", "another")
    assert "from the environment" in foldboard(*words, status=2).err
    monkeypatch.delenv("SECRET")
    assert "SECRET" in foldboard(*words, status=2).err


@pytest.mark.parametrize(
    "password", ["hun/ter2", "hun@ter2", "12/hun?t#er2@x/", "hun:ter2", "hun ter2"]
)
def test_a_typed_password_is_hidden_whatever_it_holds(foldboard, password):
    assert redacted(f"at db://me:{password}@host/t now") == "at db://***@host/t now"
    words = ["+experiment=s", "models=[lda]", f"datasets.d.args.a=db://me:{password}@host/t"]
    assert b"hun" not in all_written(foldboard(*words).folder).replace(b"hundred", b"")
    assert "hun" not in foldboard(f"url=ftp://me:{password}@host/t.csv", "target=y", status=2).err


@pytest.mark.parametrize(
    "text", ["https://hun/ter@h/x", "jdbc:oracle:thin:me/hunter@h:1521", "me:hunter@tcp(h:3306)/db"]
)
def test_other_forms_of_a_login(text):
    assert "hun" not in redacted(text) and "@" in redacted(text)


def test_an_error_that_quotes_part_of_a_value(foldboard, monkeypatch):
    Path("db.py").write_text("def load(a, **_): raise OSError(a.split(';')[1])")
    monkeypatch.setenv("SECRET", "host=h;key=hunter22")
    assert "OSError: key=***" in foldboard("+experiment=s", "models=lda", status=2).err
