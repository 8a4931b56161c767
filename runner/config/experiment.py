"""From command-line words to a validated experiment: every job of a sweep, before any fit."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from runner.config import validate, validate_models
from runner.config.boards import Job, gather, identity
from runner.config.compose import FOR_EVERY_MODEL, JOB_KEYS, Composed, compose, sweeps_by_default
from runner.config.folders import NAMED_GROUPS, Folders
from runner.config.overrides import Override, expand, parse
from runner.core import nested
from runner.core.errors import InputError, closest, hint
from runner.core.redaction import from_environment, keep_hidden, plain
from runner.metrics import registry
from runner.specs import MAX_CANDIDATES, Experiment, GateSpec, MetricSpec, Settings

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
    composed, notes = _composed(folders, words, multirun, values)
    for key, error in composed[0].unused.items():
        if all(key in job.unused for job in composed):
            raise InputError(error)

    settings = _settings(composed)
    first, specs = composed[0], _Specs(folders.options["models"])
    return Experiment(
        settings=settings,
        boards=gather([_job(job, settings.gates, specs) for job in composed]),
        config=first.config,
        command=command,
        import_paths=folders.import_paths,
        launcher=_launcher(first.hydra, len(composed), settings),
        notes=tuple(dict.fromkeys(notes)),
        from_environment=dict(from_environment.get()),
    )


def as_composed(words: Sequence[str], *, multirun: bool, config_dir: str | None) -> tuple[Any, Any]:
    """The first job's own keys and its keys for Hydra, unvalidated and without secrets."""
    first = _composed(Folders(config_dir), words, multirun, ())[0][0]
    return plain(first.config), plain(first.hydra)


def _composed(
    folders: Folders, words: Sequence[str], multirun: bool, values: Sequence[Override]
) -> tuple[list[Composed], list[str]]:
    """Every job of the sweep, and notes for the user."""
    keep_hidden({})
    multirun = multirun or _mode_is_multirun(folders, words, values)
    jobs = _jobs([*values, *(parse(word, multirun, folders.options) for word in words)])
    composed, notes = [], []
    for job in jobs:
        one = compose(folders, job, multirun)
        _check_hydra(one.hydra)
        swept = _own_sweep(one, job, folders)
        if swept and multirun:
            composed += [
                compose(folders, inner, multirun) for inner in _jobs([*swept, *job], len(jobs))
            ]
        else:
            composed.append(one)
            if swept:
                notes.append("This experiment defines a sweep, which runs with -m.")
    return composed, notes


def _mode_is_multirun(folders: Folders, words: Sequence[str], values: Sequence[Override]) -> bool:
    """It decides how words are parsed, so it is looked up before they are."""
    given: dict[str, Any] = {value.key: value.value for value in values}
    given |= dict(word.lstrip("+").partition("=")[::2] for word in words)
    in_python = given["hydra"].get("mode") if isinstance(given.get("hydra"), dict) else None
    if mode := given.get("hydra.mode", in_python):
        return str(mode).upper() == "MULTIRUN"
    name = given.get("experiment")
    return (
        isinstance(name, str)
        and folders.has(f"experiment/{name}")
        and sweeps_by_default(folders, name)
    )


def _jobs(overrides: list[Override], within: int = 1) -> list[list[Override]]:
    for override in overrides:
        if override.sweep and override.path[0].split("/")[0] in (
            *Settings.__struct_fields__,
            "hydra",
        ):
            raise InputError(f"{override.key} holds for the whole run, so it cannot be swept.")
    return expand(overrides, within)


def _own_sweep(one: Composed, job: list[Override], folders: Folders) -> list[Override]:
    """The experiment's `hydra.sweeper.params`, less what the command line sets or leaves out."""
    taken = {given.key for given in job if given.prefix != "+" or "." in given.key}
    swept = []
    for key, value in nested.flattened(
        (one.hydra.get("sweeper") or {}).get("params") or {}
    ).items():
        override = parse(f"{key}={value if isinstance(value, str) else ''}", True, folders.options)
        if isinstance(value, list) and not value:
            raise InputError(f"hydra.sweeper.params.{key}: the sweep has no values.")
        if not isinstance(value, str):
            override = replace(
                override, sweep=tuple(value) if isinstance(value, list) else (value,)
            )
        group, *below = override.path
        left_out = (
            group in taken and group in NAMED_GROUPS and below and below[0] not in one.config[group]
        )
        if override.key not in taken and not left_out:
            swept.append(override)
    return swept


def _settings(composed: list[Composed]) -> Settings:
    """The first job's settings, joined with those of any other experiment in the sweep."""
    by_name = {job.name: job for job in composed}
    settings = [validate.settings(one.config, name) for name, one in by_name.items()]
    return msgspec.structs.replace(
        settings[0],
        name="+".join(list(dict.fromkeys(one.name for one in settings))[:3]),
        race=any(one.race for one in settings),
        explain=next((one.explain for one in settings if one.explain), False),
        control=next((one.control for one in settings if one.control), None),
        train_scores=any(one.train_scores for one in settings),
        gates=tuple(dict.fromkeys(gate for one in settings for gate in one.gates)),
    )


class _Specs:
    """Validates each distinct part once, since the jobs of a sweep differ in few."""

    def __init__(self, model_files: list[str]) -> None:
        self._model_files = model_files
        self._made: dict[Hashable, Any] = {}
        self._rows = 0

    def once(self, make: Callable[..., Any], *values: Any) -> Any:
        key = make, identity(values)
        if key not in self._made:
            self._made[key] = make(*values)
        return self._made[key]

    def tuned(self, name: str, model: Any) -> list[Any]:
        return validate_models.tuned_twin(name, model)

    def rows(self, name: str, model: Any) -> list[Any]:
        rows = validate_models.models(name, model, self._model_files)
        self._rows += len(rows)
        if self._rows > MAX_CANDIDATES:
            raise InputError(
                f"models.{name}: the sweep and its grids pass the limit of {MAX_CANDIDATES:,} rows."
            )
        return rows


def _job(composed: Composed, gates: Sequence[GateSpec], specs: _Specs) -> Job:
    config = composed.config
    for key in JOB_KEYS:
        if key not in config and key not in ("tune", *FOR_EVERY_MODEL):
            raise InputError(f"{key} cannot be deleted.")
    metrics = list(specs.once(validate.metrics, config["metrics"]))
    names = {spec.label or registry.canonical(spec.name) for spec in metrics}
    for gate in gates:
        if gate.metric and not {gate.metric, registry.canonical(gate.metric)} & names:
            try:
                registry.resolve(MetricSpec(gate.metric))
            except InputError as error:
                near = closest(gate.metric, names)
                cause = f"there is no metric {gate.metric!r}. Did you mean {near!r}?"
                raise InputError(f"gates: {cause if near else error}") from None
            metrics.append(MetricSpec(gate.metric))
    entries = validate_models.with_shared_keys(config)
    models = [row for entry in entries.items() for row in specs.once(specs.rows, *entry)]
    if validate_models.tunes_all(config.get("tune")):
        models += [spec for entry in entries.items() for spec in specs.once(specs.tuned, *entry)]
    if not models:
        raise InputError("models: none is chosen. Type 'models=[baseline,knn]', or see `list`.")
    return Job(
        datasets=[specs.once(validate.dataset, *entry) for entry in config["datasets"].items()],
        models=models,
        split=specs.once(validate.split, config["split"]),
        split_chosen=composed.split_chosen,
        seed=validate.seed(config["seed"]),
        metrics=metrics,
    )


def _check_hydra(hydra: dict[str, Any]) -> None:
    for key, value in hydra.items():
        if key not in _HYDRA_KEYS:
            advice = hint(key, _HYDRA_KEYS)
            raise InputError(f"hydra.{key}: Foldboard does not use this key. {advice}")
        if key in ("run", "sweep") and isinstance(value, dict):
            for unknown in value.keys() - {"dir", "subdir"}:
                raise InputError(f"hydra.{key}.{unknown}: unknown key. {hint(unknown, ['dir'])}")
        if key in ("run", "sweep", "sweeper", "launcher") and not isinstance(value, dict | None):
            raise InputError(f"hydra.{key}: expected a mapping of keys to values, got {value!r}.")
    for key, value in (hydra.get("sweeper") or {}).items():
        if hydra.get("hydra/sweeper", "basic") == "basic" and key != "params":
            raise InputError(f"hydra.sweeper.{key}: unknown key. {hint(key, ['params'])}")
        if key == "params" and not isinstance(value, dict | None):
            raise InputError(f"hydra.sweeper.params: expected `KEY: a,b` lines, got {value!r}.")


def _launcher(hydra: dict[str, Any], jobs: int, settings: Settings) -> dict[str, Any] | None:
    if hydra.get("hydra/sweeper", "basic") != "basic":
        raise InputError(
            "hydra/sweeper: only the basic sweeper is supported, because a setting chosen on the "
            "test folds scores too well. Search inside each training fold with `tune`."
        )
    if hydra.get("hydra/launcher", "basic") == "basic":
        if hydra.get("launcher"):
            raise InputError("hydra.launcher: choose a launcher, as in hydra/launcher=joblib.")
        return None
    if settings.executor.kind != "local":
        raise InputError("hydra/launcher and executor=dask each say where fits run. Keep one.")
    from runner.config.launcher import Launcher

    launcher = {"name": hydra["hydra/launcher"], "options": hydra.get("launcher") or {}}
    return launcher | {"jobs": Launcher(launcher).job_count(jobs)}
