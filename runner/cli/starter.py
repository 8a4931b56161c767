"""The `init` command: a commented experiment for the user's own table."""

import json
import os
import re
from pathlib import Path
from typing import Any

import msgspec

from runner.cli.arguments import Call
from runner.config.compose import FOR_EVERY_MODEL
from runner.config.experiment import load
from runner.core.errors import InputError
from runner.core.files import write_atomically
from runner.processes.fork_server import ForkServers
from runner.report.escaping import printable
from runner.report.render import Renderer
from runner.specs import TUNED, MetricSpec, Settings
from runner.workflow import evaluate

_NOT_WRITTEN = {*Settings.__struct_fields__, "hydra", "tune", *FOR_EVERY_MODEL} - {
    "name",
    "description",
}


def _metric(spec: MetricSpec) -> Any:
    keys = {k: v for k, v in msgspec.structs.asdict(spec).items() if v and k != "options"}
    return keys | spec.options if len(keys) > 1 or spec.options else spec.name


def _yaml(value: Any) -> str:
    """JSON is YAML, and its quotes keep any name as it is."""
    return json.dumps(value, ensure_ascii=False).replace("${", "\\\\${")


def write_starter(call: Call, fork_servers: ForkServers) -> str:
    if not any(word.startswith(("data=", "url=", "openml=")) for word in call.words):
        raise InputError("Usage: init data=FILE target=COLUMN [name=NAME], and any dataset key.")
    for word in call.words:
        key = word.lstrip("+~").partition("=")[0]
        if key.startswith("models.") or key.partition(".")[0] in _NOT_WRITTEN:
            raise InputError(
                f"init does not write {key}. Leave it out here, and add it to the new file."
            )
    experiment = load(call.words, config_dir=call.config_dir)
    name = re.sub(r"\W+", "_", experiment.settings.name).strip("_") or "mine"
    conf = Path(call.config_dir or "conf").absolute()
    file = conf / "experiment" / f"{name}.yaml"
    if file.exists():
        raise InputError(f"{file} exists already. Choose another name with name=NAME.")
    with evaluate.prepare(experiment, fork_servers, reports=False) as prepared:
        board = prepared.plan.boards[0]
    spec, target = board.spec.dataset, board.loaded.dataset.target
    keys = msgspec.to_builtins(spec) | {"task": target.task}
    del keys["name"]
    if spec.by:
        keys["by"] = [{by.column: by.cuts} for by in spec.by]
    for key in keys.keys() & {"path", "test_path"}:
        if Path(keys[key]).is_relative_to(conf.parent):
            keys[key] = Path(keys[key]).relative_to(conf.parent).as_posix()
    if target.positive is not None:
        keys["positive"] = target.classes[target.positive]
    split = msgspec.to_builtins(board.spec.split)
    content = Renderer().render(
        "experiment.yaml.j2",
        name=name,
        quoted=_yaml(name),
        keys={key: _yaml(value) for key, value in keys.items()},
        roles=[
            (printable(column), role, about) for column, role, about in board.loaded.roles[:200]
        ],
        models=_yaml(
            list(
                dict.fromkeys(
                    candidate.spec.model.name.removesuffix(TUNED) for candidate in board.candidates
                )
            )
        ),
        kind=split.pop("kind"),
        split=_yaml(split),
        seed=board.spec.seeds[0],
        metrics=_yaml([_metric(spec) for spec in board.metrics]),
    )
    write_atomically(file, content)
    flag = f" --config-dir {call.config_dir}" if call.config_dir else ""
    return (
        f"Wrote {os.path.relpath(file)}. Run it with:\n  python -m runner{flag} +experiment={name}"
    )
