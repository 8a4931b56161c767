"""One job's config, as plain values: files in Hydra's order, then the overrides."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from runner.config.folders import CHOICE_GROUPS, NAMED_GROUPS, SELECTED, Folders, names_of
from runner.config.overrides import Override
from runner.errors import InputError, hint
from runner.specs import DatasetSpec

DATASET_KEYS = set(DatasetSpec.__struct_fields__) - {"name", "description"}
SOURCES = ("path", "url", "openml", "loader", "frame")
Config = dict[str, Any]


@dataclass
class Composed:
    config: Config
    hydra: Config
    name: str
    split_chosen: bool
    unused: dict[str, str]
    """Overrides of a model or dataset that this job does not run, each with its error."""


def compose(folders: Folders, overrides: Sequence[Override]) -> Composed:
    choices = [each for each in overrides if _is_choice(folders, each)]
    rest = [each for each in overrides if not _is_choice(folders, each)]
    config, split_chosen = _from_files(folders, choices)
    selected = config.pop(SELECTED)
    hydra = merged(config.pop("hydra", {}), {k: v for k, v in selected.items() if "/" in k})
    shorthand = {key: config.pop(key) for key in (DATASET_KEYS | {"data"}) & config.keys()}
    shorthand |= {each.key: each.value for each in rest if each.key in (*DATASET_KEYS, "data")}
    rest = [each for each in rest if each.key not in shorthand]
    has_source = bool(shorthand.keys() & {"data", *SOURCES})

    for group in NAMED_GROUPS:
        inline = config.get(group) or {}
        if has_source and group == "datasets":
            inline, selected[group] = {}, []
        config[group] = _select(folders, group, selected[group], inline, rest)
    unused = {}
    for override in rest:
        if override.key.startswith(("hydra.", "hydra/")):
            assign(hydra, tuple(override.key.removeprefix("hydra.").split(".")), override)
        elif error := _apply(folders, config, override):
            unused[override.key] = error
    config = _interpolated(config)
    _apply_shorthand(config["datasets"], shorthand, has_source)

    experiments = [PurePath(each.value).name for each in choices if each.key == "experiment"]
    name = "+".join(experiments or list(config["datasets"])[:3])
    split_chosen |= any(each.path[0] == "split" for each in overrides)
    return Composed(config, hydra, name, split_chosen, unused)


def _is_choice(folders: Folders, override: Override) -> bool:
    key, value = override.key, override.value
    if not isinstance(value, str) or key in (*NAMED_GROUPS, *DATASET_KEYS, "data") or "." in key:
        return False
    return key in ("experiment", *CHOICE_GROUPS) or folders.config_exists(f"{key}/{value}")


def _from_files(folders: Folders, choices: list[Override]) -> tuple[Config, bool]:
    def layers(chosen: list[Override]) -> Any:
        words = (("" if c.key in CHOICE_GROUPS else "+", c.key, c.value) for c in chosen)
        return folders.layers("config", tuple(words))

    def split_file(chosen: list[Override]) -> list[str]:
        return [
            each.config_path for each in layers(chosen) if each.config_path.startswith("split/")
        ]

    own_split = split_file([each for each in choices if each.key != "split"])
    config: Config = {}
    split_chosen = own_split != ["split/kfold"]
    for layer in layers(choices):
        keys = layer.keys
        if layer.config_path.startswith("experiment/") and isinstance(keys.get("split"), dict):
            split_chosen = True
            if own_split != split_file(choices):
                kept = {k: v for k, v in keys["split"].items() if k in ("stratify", "gap")}
                keys = keys | {"split": kept}
        config = merged(config, keys)
    return config, split_chosen


def _select(
    folders: Folders, group: str, names: list[str], inline: Config, overrides: list[Override]
) -> Config:
    """A group's entries: their files under the experiment's inline keys, as finally chosen."""
    if not isinstance(inline, dict):
        raise InputError(f"{group}: expected names or `NAME: {{…}}` entries, got {inline!r}.")
    names = [*names, *inline]
    on_command_line = {
        each.path[1] for each in overrides if each.path[0] == group and len(each.path) > 1
    }
    for each in overrides:
        if each.key == group and isinstance(each.value, dict):
            on_command_line |= each.value.keys()
        elif each.key == group:
            given = names_of(each.value, group)
            if each.prefix == "~":
                for name in set(given) - set(names):
                    raise InputError(f"~{group}: {name!r} is not in the run. {hint(name, names)}")
                names = [name for name in names if name not in given]
            else:
                names = [*names, *given] if each.prefix else given
    entries: Config = {}
    for name in dict.fromkeys(names):
        if folders.config_exists(f"{group}/{name}"):
            for layer in folders.layers(f"{group}/{name}"):
                entries = merged(entries, layer.keys.get(group) or {})
        elif name in inline or name in on_command_line:
            entries.setdefault(name, {})
        else:
            advice = hint(name, [*folders.options[group], *inline])
            raise InputError(f"{group}: there is no {name!r}. {advice}")
    return merged(entries, {k: v for k, v in inline.items() if k in entries and v is not None})


def _apply(folders: Folders, config: Config, override: Override) -> str | None:
    """Apply an override, or return the error to give if no job of the sweep can use it."""
    group, *below = override.path
    if group in NAMED_GROUPS and not below and not isinstance(override.value, dict):
        return None
    if group in NAMED_GROUPS and below and below[0] not in config[group]:
        name = below[0]
        defines = len(below) == 1 or below[1] in ("classifier", "regressor", *SOURCES)
        if name in folders.options[group] and not (defines and override.prefix == "+"):
            return f"{override.key}: {name} is not in this run. Add +{group}={name}."
        if not (override.prefix == "+" or (defines and not override.prefix)):
            return f"{override.key}: there is no {name!r} in {group}. {hint(name, config[group])}"
    if override.key == "metrics" and override.prefix == "+":
        config["metrics"] = [*(as_list(config["metrics"]) or ["default"]), *as_list(override.value)]
    else:
        assign(config, override.path, override)
    return None


def assign(config: Any, path: tuple[str, ...], override: Override) -> None:
    key: Any = path[0]
    if isinstance(config, list):
        if not key.isdigit() or int(key) >= len(config):
            raise InputError(
                f"{override.key}: expected a position below {len(config)} for {key!r}."
            )
        key = int(key)
    elif key not in config and override.prefix == "~":
        raise InputError(f"~{override.key}: there is no {key!r}. {hint(key, map(str, config))}")
    elif key not in config:
        config[key] = None
    if len(path) > 1:
        if not isinstance(config[key], dict | list):
            config[key] = {}
        assign(config[key], path[1:], override)
    elif override.prefix == "~":
        del config[key]
    else:
        config[key] = merged(config[key], override.value)


def merged(under: Any, over: Any) -> Any:
    """Mappings merge and all else is replaced, as in OmegaConf. The result shares no container."""
    if isinstance(over, list):
        return [merged(None, item) for item in over]
    if not isinstance(over, dict):
        return over
    under = under if isinstance(under, dict) else {}
    return {
        key: merged(under.get(key), over[key]) if key in over else merged(None, under[key])
        for key in under | over
    }


def as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _interpolates(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_interpolates, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and "${" in value


def _interpolated(config: Config) -> Any:
    if not _interpolates(config):
        return config
    from hydra.core.utils import setup_globals

    setup_globals()
    try:
        return OmegaConf.to_container(
            OmegaConf.create(config, flags={"allow_objects": True}), resolve=True
        )
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None


def _apply_shorthand(datasets: Config, keys: Config, has_source: bool) -> None:
    if "data" in keys:
        data = keys.pop("data")
        if not isinstance(data, str):
            raise InputError("data: expected a file's path, as in data=churn.csv.")
        keys["url" if data.startswith(("http://", "https://")) else "path"] = data
    if has_source:
        source = keys.get("path") or keys.get("url") or keys.get("loader")
        stem = PurePath(source.partition("?")[0]).stem if isinstance(source, str) else ""
        stem = stem.removesuffix(".csv").removesuffix(".tsv")
        datasets[stem or (f"openml_{keys['openml']}" if "openml" in keys else "data")] = keys
        return
    for name, dataset in datasets.items():
        datasets[name] = merged(dataset, keys)
