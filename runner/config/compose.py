"""One job's config, as plain values: files in Hydra's order, then the overrides."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from runner.config import interpolation, patterns
from runner.config.folders import CHOICE_GROUPS, NAMED_GROUPS, SELECTED, Folders, names_of
from runner.config.hydra_internals import Choice
from runner.config.literal import MISSING, NAME_LISTS, key_of
from runner.config.overrides import Override
from runner.core import nested
from runner.core.errors import InputError, hint
from runner.core.redaction import plain, redacted
from runner.metrics import registry
from runner.specs import DatasetSpec, Settings

DATASET_KEYS = set(DatasetSpec.__struct_fields__) - {"name", "description", "predicted", "matched"}
SOURCES = ("path", "url", "openml", "loader", "frame")
FOR_EVERY_MODEL = ("target_transform", "threshold")
JOB_KEYS = ("datasets", "models", "split", "metrics", "seed", "tune", *FOR_EVERY_MODEL)
ESTIMATORS = ("classifier", "regressor")
SPLIT_SIZES = {
    "kfold": {"folds", "repeats"},
    "holdout": {"test_size", "repeats"},
    "given": set(),
    "leave_one_out": set(),
}
_SIZES = {"folds", "test_size", "repeats"}
_TOP_KEYS = {*JOB_KEYS, *Settings.__struct_fields__}
_SHORTHANDS = DATASET_KEYS | {"data"}
Config = dict[str, Any]


@dataclass
class Composed:
    """One job's config, before it is validated."""

    config: Config
    hydra: Config
    name: str
    split_chosen: bool
    unused: dict[str, str]
    """Overrides of a model, dataset or split that this job does not run, each with its error."""


def compose(folders: Folders, overrides: Sequence[Override], multirun: bool = False) -> Composed:
    choices: list[Override] = []
    rest: list[Override] = []
    for single in (part for override in overrides for part in _kind_apart(override)):
        (choices if _is_choice(folders, single) else rest).append(single)
    config, split_chosen = _from_files(folders, choices)
    # A key that is only there to be interpolated is no typo.
    variables = interpolation.mentioned([config, [override.value for override in rest]]) - _TOP_KEYS
    selected = config.pop(SELECTED)
    hydra = config.pop("hydra", None) or {}
    inline_models = config.get("models")
    if not isinstance(hydra, dict):
        raise InputError(f"hydra: expected a mapping of keys to values, got {hydra!r}.")
    hydra |= {key: value for key, value in selected.items() if "/" in key}

    config["models"] = _select(folders, "models", selected["models"], config.get("models"), rest)
    datasets, addressed = _datasets(folders, config, selected["datasets"], rest)
    config["datasets"], addressed = patterns.expanded(datasets, addressed)
    unused = {}
    for override in rest:
        if override.key.startswith(("hydra.", "hydra/")):
            assign(hydra, tuple(override.key.removeprefix("hydra.").split(".")), override)
        elif override.path[0] in _SHORTHANDS:
            _apply_shorthand(config["datasets"], addressed, override)
        elif error := _apply(folders, config, override):
            unused[override.key] = error
    defined = (inline_models if isinstance(inline_models, dict) else {}) | config["models"]
    config["models"] = {name: _on_its_base(folders, defined, (name,)) for name in config["models"]}
    _leave_seed_to_folds(config["models"])
    _output_from_hydra(config, hydra, rest, multirun)
    _refuse_missing(config)
    config = {k: v for k, v in interpolation.resolved(config).items() if k not in variables}
    config["datasets"], _ = patterns.expanded(config["datasets"], [])

    experiments = [PurePath(choice.value).name for choice in choices if choice.key == "experiment"]
    names = [
        name for name in datasets if name not in config["datasets"] and patterns.of(datasets[name])
    ]
    name = "+".join(experiments or (names or list(config["datasets"]))[:3]).removesuffix(".yaml")
    split_chosen |= any(override.path[0] == "split" for override in overrides)
    return Composed(config, hydra, name, split_chosen, unused)


def sweeps_by_default(folders: Folders, experiment: str) -> bool:
    """Whether an experiment's file sets `hydra.mode`, so that it needs no -m."""
    hydra = _from_files(folders, [Override("experiment", experiment, "+")])[0].get("hydra")
    return isinstance(hydra, dict) and str(hydra.get("mode")).upper() == "MULTIRUN"


def _output_from_hydra(
    config: Config, hydra: Config, overrides: list[Override], multirun: bool
) -> None:
    """As in Hydra, a file's `run.dir` is for a single run, and its `sweep.dir` for a sweep."""
    typed = {override.key: override.value for override in overrides if override.prefix != "~"}
    section = "sweep" if multirun or str(hydra.get("mode")).upper() == "MULTIRUN" else "run"
    in_file = hydra[section].get("dir") if isinstance(hydra.get(section), dict) else None
    typed_folder = (
        typed.get(f"hydra.{section}.dir")
        or typed.get("hydra.run.dir")
        or typed.get("hydra.sweep.dir")
    )
    if "output" not in typed and (folder := typed_folder or config.get("output") or in_file):
        config["output"] = folder


def _refuse_missing(config: Config) -> None:
    for path, value in nested.leaves(config, _children):
        if isinstance(value, str) and value == MISSING:
            raise needs_a_value(".".join(map(str, path)))


def _children(path: nested.KeyPath, value: Any) -> dict[Any, Any] | None:
    if isinstance(value, list) and path[-1] not in NAME_LISTS:  # ??? may mark a missing cell.
        return dict(enumerate(value))
    return value if type(value) is dict else None


def needs_a_value(key: str) -> InputError:
    return InputError(f"{key}: its value is missing ({MISSING}). Give one, as in {key}=VALUE.")


def _kind_apart(override: Override) -> list[Override]:
    """Setting `split.kind` chooses that split, so that the other kind's keys go."""
    if override.key == "split.kind":
        return [replace(override, key="split")]
    if override.key == "split" and isinstance(override.value, dict) and "kind" in override.value:
        keys = dict(override.value)
        return [Override("split", keys.pop("kind")), Override("split", keys)]
    keys = override.value if override.key == "split" and isinstance(override.value, dict) else {}
    if "_target_" in keys or (override.key == "split._target_" and override.prefix != "~"):
        return [Override("split", "splitter"), override]
    return [override]


def _is_choice(folders: Folders, override: Override) -> bool:
    key, value = override.key, override.value
    if key == "experiment" and (override.prefix == "~" or not isinstance(value, str)):
        raise InputError("experiment: expected one name. For several, type -m +experiment=a,b.")
    if not isinstance(value, str) or key in NAMED_GROUPS or key in _SHORTHANDS or "." in key:
        return False
    if override.prefix == "~" and key in CHOICE_GROUPS:
        raise InputError(f"~{key}: a run needs one. Choose another with {key}=NAME.")
    return key in ("experiment", *CHOICE_GROUPS) or folders.has(f"{key}/{value}")


def _from_files(folders: Folders, choices: list[Override]) -> tuple[Config, bool]:
    def layers(chosen: list[Override]) -> Any:
        picks = (
            Choice(pick.key, pick.value, adds_group=pick.key not in CHOICE_GROUPS)
            for pick in chosen
        )
        return folders.layers("config", tuple(picks))

    def split_file(chosen: list[Override]) -> list[str]:
        return [
            file.config_path for file in layers(chosen) if file.config_path.startswith("split/")
        ]

    if len(names := [choice.value for choice in choices if choice.key == "experiment"]) > 1:
        raise InputError(f"experiment: for several, type -m +experiment={','.join(names)}.")
    config: Config = {}
    split_chosen = split_file(choices) != ["split/kfold"]
    for layer in layers(choices):
        keys = layer.keys
        group, _, name = layer.config_path.partition("/")
        if group == "experiment" and isinstance(keys.get("split"), dict):
            split_chosen = True
            # Its sizes were written for the split that it runs with when nothing overrides it.
            if "_target_" in keys["split"] and any(choice.key == "split" for choice in choices):
                keys = keys | {"split": {}}
            elif split_file([Override("experiment", name)]) != split_file(choices):
                keys = keys | {"split": {k: v for k, v in keys["split"].items() if k not in _SIZES}}
        config = merged(config, keys)
    return config, split_chosen


def _select(
    folders: Folders, group: str, names: list[str], inline: Any, overrides: list[Override]
) -> Config:
    """A group's entries: their files under the experiment's inline keys, as finally chosen."""
    inline = inline or {}
    if not isinstance(inline, dict):
        raise InputError(f"{group}: expected names or `NAME: {{…}}` entries, got {inline!r}.")
    overrides = [override for override in overrides if override.path[0] == group]
    names = _chosen(group, [*names, *inline], overrides)
    typed: Config = {}
    for override in overrides:
        if override.prefix != "~" and (override.key != group or isinstance(override.value, dict)):
            value = override.value
            for part in reversed(override.path[1:]):
                value = {part: value}
            typed = merged(typed, value)
    # An estimator or a table that is handed over owes nothing to a file that has its name.
    objects = [name for name, keys in typed.items() if _holds_object(keys)]
    entries: Config = {}
    for name in dict.fromkeys([*names, *objects]):
        if name not in objects and folders.has(f"{group}/{name}"):
            entries = merged(entries, _file_entries(folders, group, name))
        elif name in inline or name in typed:
            entries.setdefault(name, {})
        elif name == MISSING:
            raise needs_a_value(group)
        else:
            advice = hint(name, [*folders.options[group], *inline])
            raise InputError(f"{group}: there is no {name!r}. {advice}")
    for name in entries.keys() & inline.keys() - set(objects):
        if inline[name] is not None:
            entries[name] = merged(entries[name], inline[name])
    return entries


def _chosen(group: str, names: list[str], overrides: list[Override]) -> list[str]:
    for override in overrides:
        if override.key == group and not isinstance(override.value, dict):
            given = names_of(override.value, group)
            if override.prefix == "~":
                names = _without(names, given, override) if given else []
            else:
                names = [*names, *given] if override.prefix == "+" else given
    return names


def _on_its_base(folders: Folders, defined: Config, chain: tuple[str, ...]) -> Any:
    """A model's keys over those of its `base`. `chain` ends with it, after those that rest on
    it."""
    name, keys = chain[-1], defined.get(chain[-1])
    if len(chain) > 1 and folders.has(f"models/{name}"):
        keys = merged(_file_entries(folders, "models", name).get(name), keys or {})
    if not isinstance(keys, dict) or keys.get("base") is None:
        return keys
    own = dict(keys)
    base = str(own.pop("base"))
    if base in chain:
        raise InputError(
            f"models.{name}.base: {' → '.join([*chain, base])} goes round in a circle."
        )
    if base not in defined and not folders.has(f"models/{base}"):
        raise InputError(
            f"models.{name}.base: there is no {base!r}. "
            f"{hint(base, [*folders.options['models'], *defined])}"
        )
    inherited = _on_its_base(folders, defined, (*chain, base))
    if isinstance(inherited, dict):
        inherited = {key: value for key, value in inherited.items() if key != "title"}
    return merged(inherited, own)


def _holds_object(keys: Any) -> bool:
    return isinstance(keys, dict) and not all(
        isinstance(keys.get(key), str | dict | None) for key in (*ESTIMATORS, "frame")
    )


def _file_entries(folders: Folders, group: str, name: str) -> Config:
    entries: Any = None
    for layer in folders.layers(f"{group}/{name}"):
        entries = merged(entries, layer.keys.get(group) or {})
    if not entries or not isinstance(entries, dict):
        raise InputError(f"{group}/{name}.yaml: expected `{name}:` with its keys indented below.")
    return entries


def _datasets(
    folders: Folders, config: Config, names: list[str], overrides: list[Override]
) -> tuple[Config, list[str]]:
    """The run's datasets, and those that keys such as `target=` are meant for."""
    written = {key: config.pop(key) for key in _SHORTHANDS & config.keys()}
    in_file = {key: written.pop(key) for key in ("data", *SOURCES) if key in written}
    typed = {
        override.key: override.value for override in overrides if override.key in ("data", *SOURCES)
    }
    if not (in_file or typed):
        datasets = _select(folders, "datasets", names, config.get("datasets"), overrides)
        return merged(datasets, dict.fromkeys(datasets if written else (), written)), [*datasets]
    datasets = _select(
        folders, "datasets", [], None if typed else config.get("datasets"), overrides
    )
    name, source = _named_source(typed or in_file)
    if typed:
        source = {key: interpolation.escaped(value) for key, value in source.items()}
    elif name not in _chosen("datasets", [name], overrides):
        return datasets, [*datasets]
    return datasets | {name: written | source}, [name]


def _named_source(keys: Config) -> tuple[str, Config]:
    if len(keys) > 1:
        raise InputError(f"{' and '.join(keys)} each name the data. Keep one.")
    [(key, value)] = keys.items()
    if isinstance(value, str) and value == MISSING:
        raise needs_a_value(key)
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if key == "data":
        if not isinstance(value, str):
            raise InputError("data: expected a file's path, as in data=churn.csv.")
        key = "url" if value.startswith(("http://", "https://")) else "path"
    if key == "openml":
        return f"openml_{value}", {key: value}
    if not isinstance(value, str):
        return "data", {key: value}
    if patterns.of({key: value}):
        folder = os.path.basename(os.path.dirname(os.path.abspath(value)))
        return "data" if patterns.of({key: folder}) else folder or "data", {key: value}
    stem = (
        PurePath(redacted(value).partition("?")[0]).stem.removesuffix(".csv").removesuffix(".tsv")
    )
    return (value.rpartition(".")[2] if key == "loader" else stem) or "data", {key: value}


def _apply_shorthand(datasets: Config, addressed: list[str], override: Override) -> None:
    if override.key not in ("data", *SOURCES):
        literal = replace(override, value=interpolation.escaped(override.value))
        for name in datasets.keys() & addressed:
            assign(datasets, (name, *override.path), literal)


def _apply(folders: Folders, config: Config, override: Override) -> str | None:
    """Apply an override, or return the error to give if no job of the sweep can use it."""
    group, *below = override.path
    if group in NAMED_GROUPS and not below and not isinstance(override.value, dict):
        return None
    if group in NAMED_GROUPS and below and below[0] not in config[group]:
        name = below[0]
        defines = len(below) == 1 or below[1] in (
            *ESTIMATORS,
            *SOURCES,
            "base",
            "members",
            "column",
            "predictions",
        )
        if name in folders.options[group] and not (defines and override.prefix.startswith("+")):
            return f"{override.key}: {name} is not in this run. Add +{group}={name}."
        if not (override.prefix.startswith("+") or (defines and not override.prefix)):
            return f"{override.key}: there is no {name!r} in {group}. {hint(name, config[group])}"
    if group == "split" and below and (error := misplaced(config.get("split"), below[0])):
        return error
    if override.key == "metrics" and override.prefix == "+":
        config["metrics"] = config.get("metrics") or ["default"]
    assign(config, override.path, override)
    if group == "models" and len(below) == 3 and below[1] == "params" and override.prefix != "~":
        # A value typed for this run would otherwise lose to the file's search over it.
        for space in (config[group][below[0]].get(key) for key in ("grid", "tune", "space")):
            for section in (
                (space, *(space.get(task) for task in ESTIMATORS))
                if isinstance(space, dict)
                else ()
            ):
                if isinstance(section, dict):
                    section.pop(below[2], None)
    return None


def misplaced(split: Any, key: str) -> str | None:
    """The error for a key that belongs to another kind of split."""
    kind = str(split.get("kind")) if isinstance(split, dict) and "_target_" not in split else ""
    if key not in _SIZES - SPLIT_SIZES.get(kind, _SIZES):
        return None
    home = "holdout" if key == "test_size" else "kfold"
    return (
        f"split.{key}: split={kind} has no {key}. Choose split={home} "
        f"(in an experiment: `override /split: {home}` under defaults)."
    )


def _leave_seed_to_folds(models: Config) -> None:
    """An estimator gets its fold's seed anyway; a copy would split a seed sweep into rows."""
    for model in models.values():
        params = model.get("params") if isinstance(model, dict) else None
        if isinstance(params, dict) and str(params.get("random_state")) == "${seed}":
            params["random_state"] = None


def assign(config: Any, path: tuple[str, ...], override: Override) -> None:
    key: Any = key_of(path[0], override.path[: -len(path)])
    if isinstance(config, list):
        if not path[0].isdecimal() or int(key) >= len(config):
            raise InputError(
                f"{override.key}: expected a position below {len(config)} for {key!r}."
            )
        key = int(key)
    elif key not in config and override.prefix == "~":
        raise InputError(f"~{override.key}: there is no {key!r}. {hint(key, map(str, config))}")
    elif key not in config:
        config[key] = None
    edits_list = key in NAME_LISTS or key == "by" or override.key in ("metrics", "gates")
    if len(path) > 1:
        if not isinstance(config[key], dict | list):
            config[key] = {}
        assign(config[key], path[1:], override)
    elif override.prefix == "~" and edits_list and override.value is not None:
        config[key] = _without(as_list(config[key]), as_list(override.value), override)
    elif override.prefix == "~":
        if override.value is not None and override.value != config[key]:
            raise InputError(
                f"~{override.key}: its value is {plain(config[key], str(key))!r}, not the "
                "one typed. Type the key alone to delete it whatever it holds."
            )
        del config[key]
    elif override.prefix == "+" and edits_list:
        config[key] = [*as_list(config[key]), *merged(None, as_list(override.value))]
    else:
        config[key] = merged(
            config[key] if isinstance(override.value, dict) else None, override.value
        )


def _without(items: list[Any], unwanted: list[Any], override: Override) -> list[Any]:
    def name_of(item: Any) -> str:
        name = str(item.get("name") if isinstance(item, dict) else item)
        return registry.canonical(name) if override.key == "metrics" else name

    names, gone = list(map(name_of, items)), list(map(name_of, unwanted))
    for name in gone:
        if name not in names:
            raise InputError(f"~{override.key}: {name!r} is not in the list. {hint(name, names)}")
    return [item for item, name in zip(items, names, strict=True) if name not in gone]


def merged(under: Any, over: Any) -> Any:
    """Mappings merge and all else is replaced, as in OmegaConf. The result shares no container."""
    if isinstance(over, str) and over == MISSING and under is not None:
        return merged(None, under)
    if isinstance(over, list):
        return [merged(None, item) for item in over]
    if type(over) is not dict:  # A subclass, such as a Bunch of data, is an object.
        return over
    under = under if isinstance(under, dict) else {}
    return {
        key: merged(under.get(key), over[key]) if key in over else merged(None, under[key])
        for key in under | over
    }


def as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
