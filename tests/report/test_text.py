"""Names from data and config stay text, in every format."""

import csv
import random
import shlex
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from markdown_it import MarkdownIt
from support import save, table

from runner.core.redaction import redacted
from runner.report import escaping

MODEL, CLASS, COLUMN = (
    "=SUM(1)<b>|$x$",
    "@cmd *<i>_a_</i>* \\ #1f2933",
    "[link](x) `&amp;` \x1b[31m",
)
GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_names_stay_text(foldboard):
    table().replace({"yes": CLASS}).rename(columns={"a": COLUMN}).to_csv("t.csv", index=False)
    Path("conf/experiment").mkdir(parents=True)
    config = {
        "models": {MODEL: {"classifier": "sklearn.naive_bayes.GaussianNB"}},
        "data": "t.csv",
        "target": "y",
    }
    Path("conf/experiment/odd.yaml").write_text(
        yaml.dump({"defaults": [{"override /models": ["baseline"]}], **config})
    )
    run = foldboard("+experiment=odd")
    assert MODEL in run.out and CLASS in run.out
    assert "\x1b" not in foldboard("check", "+experiment=odd").out

    shown = escaping.printable(COLUMN)
    for html in (
        (run.folder / "leaderboard.html").read_text(),
        GITHUB.render((run.folder / "leaderboard.md").read_text()),
    ):
        page = Page(html)
        assert MODEL in page.text and CLASS in page.text and shown in page.text
        assert "i" not in page.tags and "em" not in page.tags and MODEL not in html

    figure = ElementTree.parse(next(run.folder.glob("figures/*-scores.svg")))
    assert MODEL in [each.text for each in figure.iter("{http://www.w3.org/2000/svg}text")]

    foldboard("export", run.folder)
    for name in ("scores.csv", "leaderboard.csv", "predictions.csv"):
        cells = {
            cell for row in csv.reader((run.folder / name).read_text().splitlines()) for cell in row
        }
        assert "'" + MODEL in cells and not any(cell.startswith(("=", "@")) for cell in cells)

    foldboard("export", run.folder, "format=latex")
    latex = (run.folder / "leaderboard.tex").read_text()
    assert r"=SUM(1)\textless{}b\textgreater{}\textbar{}\$x\$" in latex and latex.isascii()
    assert latex.count("{") == latex.count("}") and r"roc\_auc" in latex


def test_any_text_survives_a_markdown_table():
    generator = random.Random(0)
    for _ in range(500):
        text = "".join(generator.choices("ab1 _*`|\\<>&[]()!#~$-+=.:@;", k=8)).strip() or "a"
        for source in (
            f"| h |\n|---|\n| {escaping.markdown(text)} |",
            f"h\n\n{escaping.markdown(text)}",
        ):
            page = Page(GITHUB.render(source))
            assert page.text.strip().removeprefix("h").strip() == text
            assert set(page.tags) <= {"table", "thead", "tbody", "tr", "th", "td", "p"}


def test_credentials_stay_out_of_the_runs_folder(foldboard):
    Path("source.py").write_text(
        "from sklearn.datasets import load_iris\ndef get(**_): return load_iris()"
    )
    words = ["args.url=https://me:hunter2@example.org/x?sig=hunter2", "args.api_token=hunter2"]
    run = foldboard(
        "loader=source.get",
        "models=baseline",
        "task=classification",
        *(f"datasets.get.{w}" for w in words),
    )
    assert "example.org" in (run.folder / "run.json").read_text()
    assert not [file for file in run.folder.rglob("*.*") if b"hunter2" in file.read_bytes()]


def test_credentials_stay_out_of_labels_and_errors(foldboard):
    Path("remote.py").write_text(
        "from sklearn.dummy import DummyClassifier\n"
        "class Remote(DummyClassifier):\n"
        "    def __init__(self, api_key=''): super().__init__(); self.api_key = api_key\n"
        "    def fit(self, x, y):\n"
        "        if self.api_key.endswith('b'): raise OSError(f'https://u:{self.api_key}@h/')\n"
        "        return super().fit(x, y)\n"
    )
    model = "+models.r={classifier: remote.Remote, grid: {api_key: [hunter2a, hunter2b]}}"
    run = foldboard(*save(table()), "models=baseline", model, status=3)
    assert "r[api_key=***]#2" in run.out and "hunter2" not in run.out
    assert not [file for file in run.folder.rglob("*.*") if b"hunter2" in file.read_bytes()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Remote(api_key='a b', depth=3)", "Remote(api_key=***, depth=3)"),
        ("{'password': \"a\", 'depth': 3}", "{'password': ***, 'depth': 3}"),
        ("m={api_key: a, depth: 3}", "m={api_key: ***, depth: 3}"),
        ("m={api_key:a,depth:3}", "m={api_key:***,depth:3}"),
        ("-m m.token=a,b seed=1", "-m m.token=*** seed=1"),
        (shlex.quote("m.secret='a b'"), "'m.secret=***'"),
        ("token_pattern=x max_depth=3", "token_pattern=x max_depth=3"),
    ],
)
def test_a_credential_is_hidden_however_it_is_written(text, expected):
    assert redacted(text) == expected
