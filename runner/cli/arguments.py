"""The words of a command line: a command, flags that may stand anywhere, and the rest."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from runner.core.errors import InputError, closest, hint

NAMES = (
    "run",
    "list",
    "check",
    "init",
    "report",
    "export",
    "predict",
    "compare",
    "history",
    "prune",
)
_FLAGS = ("--help", "--version", "--multirun", "--config-dir", "--cfg")

HELP = """\
Foldboard: which model is best, by how much, and can I trust that?

Run an experiment
  python -m runner +experiment=pima
  python -m runner data=churn.csv target=left
  python -m runner +experiment=thorough data=churn.csv target=left
  python -m runner +experiment=heart 'models=[logistic,knn]' models.knn.params.n_neighbors=9
  python -m runner 'datasets=[heart,titanic]' split=holdout 'metrics=[recall,roc_auc]'
  python -m runner -m +experiment=heart models.knn.params.n_neighbors=1,3,5

Other commands
  list [KIND]                    the experiments, datasets, models and metrics
  check OVERRIDES...             validate, and print the plan without fitting
  init data=FILE target=COLUMN   write a commented experiment into ./conf
  report RUN...                  render again, or merge runs, without fitting
                                 [metrics= rank_by= models= datasets= control= scores=FILE output=]
  export RUN                     the out-of-fold predictions; with model=NAME, that model refitted
                                 on all rows [format=folds|latex|pdf|junit dataset= output=]
  predict RUN data=FILE          score new rows with the leader, or with an exported model in place
                                 of RUN [model= keep= output= sep= sheet= ...]
  compare OLD NEW                what got better or worse [output=]
  history DIR                    scores and ranks over time [output=]
  prune                          free what no kept run uses [older_than=DAYS dry_run=true store=]

Keys
  data= target= task= positive= drop= group= time= weight=      your own table
  datasets= models= metrics=                                    lists of names
  split=kfold|holdout|given split.folds= split.repeats= seed=   the folds
  tune=auto race=true control=                                  fair and quick comparisons
  by=[COLUMN] explain=true                                      for whom it fails, and why
  jobs= timeout= memory= executor=dask                          the workers
  output= store= refit=true train_scores=true                   the results
  against=RUN|previous gates= accept=true                       scheduled runs

Flags
  -m, --multirun     sweep the comma-separated values, in one pool and one report
  --config-dir DIR   a folder of your own YAML (./conf is found without this)
  --cfg job          print the composed config, and run nothing
  --version

Exit status: 0 all ran, 1 disk or cluster lost, 2 refused before any fit, 3 a fit failed or
a dataset was skipped, 4 a gate failed, 130 interrupted.
"""


@dataclass
class Call:
    """One command line, parsed."""

    command: str
    typed: str
    words: list[str] = field(default_factory=list)
    multirun: bool = False
    config_dir: str | None = None
    shown_config: str | None = None
    """Which part of the config `--cfg` asks for."""

    def options(self, *allowed: str) -> tuple[list[str], dict[str, str]]:
        """The plain words, and the `key=value` ones. A run's folder may have = in its name."""
        plain, options = [], {}
        for word in self.words:
            key, equals, value = word.lstrip("+").partition("=")
            if not equals or (key not in allowed and os.path.exists(word)):
                plain.append(word)
            elif key in allowed:
                options[key] = value
            else:
                raise InputError(f"{self.command}: unknown key {key!r}. {hint(key, allowed)}")
        return plain, options


def parse(words: Sequence[str]) -> Call:
    call = Call("run", shlex.join(["python", "-m", "runner", *words]))
    rest = iter(words)
    for word in rest:
        flag, _, value = word.partition("=")
        if word in ("-h", "--help", "--version"):
            return Call("version" if word == "--version" else "help", call.typed)
        if word in ("-m", "--multirun"):
            call.multirun = True
        elif flag in ("--config-dir", "-cd"):
            call.config_dir = value or next(rest, "")
        elif flag in ("--cfg", "-c"):
            call.shown_config = value or next(rest, "")
            if call.shown_config not in ("job", "hydra", "all"):
                raise InputError(f"--cfg: expected job, hydra or all, got {call.shown_config!r}.")
        elif word == "--resolve":  # Hydra's flag for what --cfg does here anyway.
            continue
        elif word.startswith("-"):
            raise InputError(
                f"Unknown flag {flag}. Keys are typed as key=value. {hint(flag, _FLAGS)}"
            )
        else:
            call.words.append(word)
    if call.shown_config:
        call.command, call.words = (
            "config",
            [word for word in call.words if word not in ("run", "check")],
        )
        return call
    first = call.words[0] if call.words else "help"
    if first in (*NAMES, "help"):
        call.command, call.words = first, call.words[1:]
    elif "=" not in first and not first.startswith("~"):
        near = closest(first, NAMES)
        advice = (
            f"Did you mean {near!r}?" if near else f"For an experiment, type +experiment={first}."
        )
        raise InputError(
            f"Unknown command {first!r}. "
            + (f"For a file, type data={first}." if os.path.isfile(first) else advice)
        )
    return call
