"""The conf folders, as Hydra's defaults lists see them. A user's file wins over a shipped one."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import OmegaConfBaseException

from runner.config.hydra_internals import Choice, ConfigFile, files_in_order, package_in_header
from runner.config.literal import MISSING, PATHS, load_yaml
from runner.core.errors import InputError, closest, hint
from runner.resources import CONF

NAMED_GROUPS = ("models", "datasets")
CHOICE_GROUPS = ("split", "executor")
_GROUPS = ("experiment", *NAMED_GROUPS, *CHOICE_GROUPS)
SELECTED = "_selected_"
_SUFFIXES = (".yaml", ".yml")
_NOT_NAMES = {"classifier", "regressor", "params", "path", "url", "openml", "loader", "target"}


@dataclass(frozen=True)
class Layer:
    """One file's keys, placed where they belong in the whole config."""

    config_path: str
    keys: dict[str, Any]


class _Folder:
    """One conf folder, whose files are read as plain values."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._files: dict[str, ConfigFile] = {}

    def file(self, config_path: str) -> Path | None:
        stem = config_path.removesuffix(".yaml").removesuffix(".yml")
        if stem == "config" and self.root != CONF:
            return None  # Another program's ./conf/config.yaml must not replace ours.
        files = (self.root / f"{stem}{suffix}" for suffix in _SUFFIXES)
        return next((file for file in files if os.path.isfile(file)), None)

    def has(self, config_path: str) -> bool:
        return self.file(config_path) is not None

    def read(self, config_path: str) -> ConfigFile:
        if config_path not in self._files:
            self._files[config_path] = self._read(config_path)
        return self._files[config_path]

    def _read(self, config_path: str) -> ConfigFile:
        file = self.file(config_path)
        assert file is not None
        group = config_path.partition("/")[0]
        keys = load_yaml(file)
        if not isinstance(keys, dict) or not isinstance(keys.get("defaults") or [], list):
            raise InputError(f"{file}: expected `key: value` lines, with `defaults` as a list.")
        defaults = keys.pop("defaults", None) or []
        for entry in defaults:
            if not isinstance(entry, str) and not (isinstance(entry, dict) and len(entry) == 1):
                raise InputError(
                    f"{file}: defaults: expected NAME or `GROUP: NAME`, got {entry!r}."
                )
        package = package_in_header(file.read_text("utf-8-sig", "replace"))
        if group in ("experiment", "config"):
            package = "_global_"
            defaults = _lift_choices(defaults, keys, primary=group == "config")
        elif group in NAMED_GROUPS and package in (None, group):
            package = group
            bare = _NOT_NAMES & keys.keys() and list(keys) != [file.stem]
            keys = load_yaml(file, (group, file.stem) if bare else (group,))
            keys.pop("defaults", None)
            keys = {file.stem: keys} if bare else keys
        self._anchor_paths(keys, file)
        return ConfigFile(defaults, keys, package)

    def _anchor_paths(self, keys: dict[str, Any], file: Path) -> None:
        """Make relative paths absolute, so that they work from any working folder."""
        inline = keys.get("datasets")
        datasets = inline.values() if isinstance(inline, dict) else keys.values()
        for holder in (keys, *(dataset for dataset in datasets if isinstance(dataset, dict))):
            for key in (PATHS | {"data"}) & holder.keys():
                value = holder[key]
                if isinstance(value, str) and file.parent != CONF and "://" not in value:
                    holder[key] = self._anchored(key, value, file)

    def _anchored(self, key: str, value: str, file: Path) -> str:
        value = os.path.expanduser(value.replace("${hydra:runtime.cwd}", os.getcwd()))
        if value.startswith("${") or value == MISSING or (key, value) == ("against", "previous"):
            return value
        if self.root == CONF:
            return str(CONF / value)
        places = [(base / value).resolve() for base in (self.root.parent, self.root, file.parent)]
        found = list(dict.fromkeys(place for place in places if place.is_file()))
        if len(found) > 1:
            raise InputError(f"{file}: {key}: {value} could be {found[0]} or {found[1]}. Name one.")
        return str((found or places)[0])


def _lift_choices(defaults: list[Any], keys: dict[str, Any], primary: bool) -> list[Any]:
    """Accept each way in which an experiment may choose from a group.

    Models and datasets move out of the defaults list into `SELECTED`, because they may also be
    defined inline, where Hydra would not find them.
    """
    plain: list[Any] = []
    overriding: list[Any] = []
    chosen = {
        group: keys.pop(group)
        for group in (*NAMED_GROUPS, *CHOICE_GROUPS)
        if isinstance(keys.get(group), str | list)
    }
    if isinstance(keys.get("split"), dict) and "kind" in keys["split"]:
        chosen["split"] = keys["split"].pop("kind")
    in_body, named = set(chosen), set[tuple[str, bool]]()
    for entry in defaults:
        key, value = next(iter(entry.items())) if isinstance(entry, dict) else ("", None)
        group, overrides = (
            key.removeprefix("override").strip().lstrip("/"),
            key.startswith("override "),
        )
        if group and {(group, True), (group, overrides)} & named:
            raise InputError(
                f"defaults: {group} is named more than once. Name it once, with a list for several."
            )
        named.add((group, overrides))
        if group in NAMED_GROUPS or (group in CHOICE_GROUPS and not primary):
            if group not in in_body:
                chosen[group] = value
        elif group == "experiment":
            plain += [f"/experiment/{name}" for name in names_of(value, group)]
        elif group.startswith("hydra/"):
            keys.setdefault(SELECTED, {})[group] = value
        elif overrides and (near := closest(group, _GROUPS, 0.75)):
            raise InputError(f"defaults: there is no group {group!r}. Did you mean {near!r}?")
        else:
            (overriding if overrides else plain).append(entry)
    for group, value in chosen.items():
        if group in NAMED_GROUPS:
            keys.setdefault(SELECTED, {})[group] = names_of(value, group)
        else:
            overriding.append({f"override /{group}": value})
    return plain + overriding


def names_of(value: Any, group: str) -> list[str]:
    names = [] if value is None else value if isinstance(value, list | tuple) else [value]
    if any(isinstance(name, dict | list) for name in names):
        raise InputError(
            f"{group}: expected a list of names, or `NAME: {{…}}` entries with no leading dash."
        )
    return [str(name) for name in names]


class Folders:
    """The user's conf folders, and then the shipped one."""

    def __init__(self, config_dir: str | None) -> None:
        if config_dir is not None and not os.path.isdir(config_dir):
            raise InputError(f"--config-dir: there is no folder {config_dir}.")
        roots = [
            Path(place).resolve()
            for place in (config_dir, "conf")
            if place and os.path.isdir(place)
        ]
        self.own = [root for root in dict.fromkeys(roots) if root != CONF]
        self.folders = [_Folder(root) for root in (*self.own, CONF)]
        self._layers: dict[Any, list[Layer]] = {}

    @property
    def import_paths(self) -> tuple[str, ...]:
        """Where a user's estimator and metric modules are looked for."""
        places = [*(root.parent for root in self.own), Path.cwd(), *self.own]
        return tuple(dict.fromkeys(map(str, places)))

    @cached_property
    def options(self) -> dict[str, list[str]]:
        return {
            group: sorted(
                {
                    file.relative_to(folder.root / group).with_suffix("").as_posix()
                    for folder in self.folders
                    for file in (folder.root / group).rglob("[!.]*.y*ml")
                }
            )
            for group in _GROUPS
        }

    def has(self, config_path: str) -> bool:
        return any(folder.has(config_path) for folder in self.folders)

    def keys_of(self, config_path: str) -> dict[str, Any]:
        return (
            next(folder for folder in self.folders if folder.has(config_path))
            .read(config_path)
            .keys
        )

    def layers(self, config_path: str, choices: tuple[Choice, ...] = ()) -> list[Layer]:
        """The files that make up a config, in order."""
        if (config_path, choices) not in self._layers:
            self._layers[config_path, choices] = self._compose(config_path, choices)
        return self._layers[config_path, choices]

    def _compose(self, config_path: str, choices: tuple[Choice, ...]) -> list[Layer]:
        try:
            files = files_in_order(self.folders, config_path, choices)
        except MissingConfigException as error:
            group, _, name = str(error.missing_cfg_file).partition("/")
            advice = hint(name, self.options.get(group, error.options or []))
            raise InputError(f"{group}: there is no {name!r}. {advice}") from None
        except InputError:
            raise
        except RecursionError:
            start = f"{choices[0].group}/{choices[0].option}" if choices else config_path
            raise InputError(f"{start}: a file inherits from itself through `defaults`.") from None
        except (HydraException, OmegaConfBaseException, ValueError) as error:
            raise InputError(" ".join(str(error).split("\nConfig search")[0].split())) from None
        layers = []
        for path, package in files:
            keys = self.keys_of(path)
            for part in reversed(package.split(".") if package else []):
                keys = {part: keys}
            layers.append(Layer(path, keys))
        return layers
