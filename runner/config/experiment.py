"""From command-line words to a validated experiment: every job of a sweep, before any fit."""

from collections.abc import Sequence
from typing import Any

import msgspec

from runner.config import validate
from runner.config.boards import Job, gather
from runner.config.compose import Composed, compose
from runner.config.folders import Folders
from runner.config.overrides import Override, expand, parse
from runner.errors import InputError, hint
from runner.metrics import registry
from runner.specs import Experiment, GateSpec, MetricSpec, Settings

_HYDRA_KEYS = ["mode", "sweeper", "launcher", "hydra/launcher", "hydra/sweeper", "run", "sweep"]


def load(
    words: Sequence[str],
    *,
    multirun: bool = False,
    config_dir: str | None = None,
    values: Sequence[Override] = (),
    command: str = "",
) -> Experiment:
    """`values` are overrides that need no parsing, as the Python API gives them."""
    folders = Folders(config_dir)
    multirun |= "hydra.mode=MULTIRUN" in words
    overrides = [*values, *(parse(word, multirun, folders.options) for word in words)]
    for each in overrides:
        if each.sweep and each.path[0] in (*Settings.__struct_fields__, "hydra"):
            raise InputError(f"{each.key} holds for the whole run, so it cannot be swept.")

    composed, notes = [], []
    for job in expand(overrides):
        one = compose(folders, job)
        swept = _own_sweep(one, job, folders)
        if swept and (multirun or str(one.hydra.get("mode")).upper() == "MULTIRUN"):
            composed += [compose(folders, each) for each in expand([*swept, *job])]
        else:
            composed.append(one)
            notes += ["This experiment defines a sweep, which runs with -m."] * bool(swept)
    for key, error in composed[0].unused.items():
        if all(key in each.unused for each in composed):
            raise InputError(error)

    settings = _settings(composed)
    first = composed[0]
    return Experiment(
        settings=settings,
        boards=gather([_job(each, settings.gates) for each in composed]),
        config=first.config,
        command=command,
        import_paths=folders.import_paths,
        launcher=_launcher(first.hydra),
        notes=tuple(notes),
    )


def _own_sweep(one: Composed, job: list[Override], folders: Folders) -> list[Override]:
    """The experiment's `hydra.sweeper.params`, less what the command line sets itself."""
    params = (one.hydra.get("sweeper") or {}).get("params") or {}
    taken = {each.key for each in job}
    swept = [
        parse(f"{key}={_as_typed(value)}", True, folders.options) for key, value in _dotted(params)
    ]
    return [each for each in swept if each.key not in taken]


def _dotted(params: dict[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    return [
        pair
        for key, value in params.items()
        for pair in (
            _dotted(value, f"{prefix}{key}.")
            if isinstance(value, dict)
            else [(prefix + key, value)]
        )
    ]


def _as_typed(value: Any) -> str:
    if not isinstance(value, list):
        return str(value)
    return ",".join(f"[{_as_typed(v)}]" if isinstance(v, list) else str(v) for v in value)


def _settings(composed: list[Composed]) -> Settings:
    """The first job's settings, joined with those of any other experiment in the sweep."""
    by_name = {each.name: each for each in composed}
    each = [validate.settings(one.config, name) for name, one in by_name.items()]
    hydra = composed[0].hydra
    folder = (hydra.get("run") or hydra.get("sweep") or {}).get("dir")
    if folder is not None:
        raise InputError(f"hydra.run.dir and hydra.sweep.dir are not used: type output={folder}.")
    return msgspec.structs.replace(
        each[0],
        name="+".join(list(dict.fromkeys(one.name for one in each))[:3]),
        train_scores=any(one.train_scores for one in each),
        gates=tuple(dict.fromkeys(gate for one in each for gate in one.gates)),
    )


def _job(composed: Composed, gates: Sequence[GateSpec]) -> Job:
    config = composed.config
    for key in validate.JOB_KEYS:
        if key not in config:
            raise InputError(f"{key} cannot be deleted.")
    metrics = validate.metrics(config["metrics"])
    names = {spec.label or registry.canonical(spec.name) for spec in metrics}
    for gate in gates:
        if not {gate.metric, registry.canonical(gate.metric)} & names:
            registry.resolve(MetricSpec(gate.metric))
            metrics.append(MetricSpec(gate.metric))
    models = [row for name, each in config["models"].items() for row in validate.models(name, each)]
    if not models:
        raise InputError("models: none is chosen. Type 'models=[baseline,knn]', or see `list`.")
    return Job(
        datasets=[validate.dataset(name, each) for name, each in config["datasets"].items()],
        models=models,
        split=validate.split(config["split"]),
        split_chosen=composed.split_chosen,
        seed=validate.seed(config["seed"]),
        metrics=metrics,
    )


def _launcher(hydra: dict[str, Any]) -> dict[str, Any] | None:
    for key in hydra.keys() - set(_HYDRA_KEYS):
        raise InputError(f"hydra.{key}: Foldboard does not use this key. {hint(key, _HYDRA_KEYS)}")
    if hydra.get("hydra/sweeper", "basic") != "basic":
        raise InputError(
            "hydra/sweeper: only the basic sweeper is supported, because a setting chosen on the "
            "test folds scores too well. Search inside each training fold with `tune`."
        )
    if hydra.get("hydra/launcher", "basic") == "basic":
        if hydra.get("launcher"):
            raise InputError("hydra.launcher: choose a launcher, as in hydra/launcher=joblib.")
        return None
    return {"name": hydra["hydra/launcher"], "options": hydra.get("launcher") or {}}
