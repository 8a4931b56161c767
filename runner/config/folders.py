"""The conf folders, as Hydra's defaults lists see them. A user's file wins over a shipped one."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.defaults_list import create_defaults_list
from hydra.core.override_parser.types import Override, OverrideType, ValueType
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from runner.config.literal import PATHS, load_yaml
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


class _Folder(FileConfigSource):
    """Gives Hydra each file's defaults list, and keeps the rest of the file as plain values."""

    def __init__(self, root: Path) -> None:
        super().__init__("foldboard", str(root))
        self.root = root
        self._files: dict[str, tuple[list[Any], dict[str, Any], str | None]] = {}

    def file(self, config_path: str) -> Path | None:
        stem = config_path.removesuffix(".yaml").removesuffix(".yml")
        if stem == "config" and self.root != CONF:
            return None  # Another program's ./conf/config.yaml must not replace ours.
        files = (self.root / f"{stem}{suffix}" for suffix in _SUFFIXES)
        return next((file for file in files if os.path.isfile(file)), None)

    def is_config(self, config_path: str) -> bool:
        return self.file(config_path) is not None

    def load_config(self, config_path: str) -> ConfigResult:
        defaults, _, package = self.read(config_path)
        config = OmegaConf.create({"defaults": defaults} if defaults else {})
        return ConfigResult(self.provider, self.path, config, {"package": package})

    def read(self, config_path: str) -> tuple[list[Any], dict[str, Any], str | None]:
        if config_path not in self._files:
            self._files[config_path] = self._read(config_path)
        return self._files[config_path]

    def _read(self, config_path: str) -> tuple[list[Any], dict[str, Any], str | None]:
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
        package = self._get_header_dict(file.read_text("utf-8-sig", "replace"))["package"]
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
        return defaults, keys, package

    def _anchor_paths(self, keys: dict[str, Any], file: Path) -> None:
        """Make relative paths absolute, so that they work from any working folder."""
        inline = keys.get("datasets")
        datasets = inline.values() if isinstance(inline, dict) else keys.values()
        for holder in (keys, *(each for each in datasets if isinstance(each, dict))):
            for key in (PATHS | {"data"}) & holder.keys():
                value = holder[key]
                if isinstance(value, str) and file.parent != CONF and "://" not in value:
                    holder[key] = self._anchored(key, value, file)

    def _anchored(self, key: str, value: str, file: Path) -> str:
        value = os.path.expanduser(value.replace("${hydra:runtime.cwd}", os.getcwd()))
        if value.startswith("${") or (key, value) == ("against", "previous"):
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
    for entry in defaults:
        key, value = next(iter(entry.items())) if isinstance(entry, dict) else ("", None)
        group = key.removeprefix("override").strip().lstrip("/")
        if group in NAMED_GROUPS or (group in CHOICE_GROUPS and not primary):
            chosen.setdefault(group, value)
        elif group == "experiment":
            plain += [f"/experiment/{name}" for name in names_of(value, group)]
        elif group.startswith("hydra/"):
            keys.setdefault(SELECTED, {})[group] = value
        elif key.startswith("override ") and (near := closest(group, _GROUPS, 0.75)):
            raise InputError(f"defaults: there is no group {group!r}. Did you mean {near!r}?")
        else:
            (overriding if key.startswith("override ") else plain).append(entry)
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


class Folders(ConfigRepository):
    def __init__(self, config_dir: str | None) -> None:
        if config_dir is not None and not os.path.isdir(config_dir):
            raise InputError(f"--config-dir: there is no folder {config_dir}.")
        roots = [
            Path(each).resolve() for each in (config_dir, "conf") if each and os.path.isdir(each)
        ]
        self.own = [root for root in dict.fromkeys(roots) if root != CONF]
        self.folders = [_Folder(root) for root in (*self.own, CONF)]
        self.sources = list(self.folders)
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

    def layers(
        self, config_path: str, choices: tuple[tuple[str, str, str], ...] = ()
    ) -> list[Layer]:
        """The files that make up a config, in order. A choice is (prefix, group, option)."""
        if (config_path, choices) not in self._layers:
            self._layers[config_path, choices] = self._compose(config_path, choices)
        return self._layers[config_path, choices]

    def _compose(self, config_path: str, choices: tuple[tuple[str, str, str], ...]) -> list[Layer]:
        overrides = [
            Override(
                OverrideType.ADD if prefix else OverrideType.CHANGE,
                group,
                ValueType.ELEMENT,
                option,
            )
            for prefix, group, option in choices
        ]
        try:
            entries = create_defaults_list(self, config_path, overrides, False, False).defaults
        except MissingConfigException as error:
            group, _, name = str(error.missing_cfg_file).partition("/")
            advice = hint(name, self.options.get(group, error.options or []))
            raise InputError(f"{group}: there is no {name!r}. {advice}") from None
        except InputError:
            raise
        except RecursionError:
            start = f"{choices[0][1]}/{choices[0][2]}" if choices else config_path
            raise InputError(f"{start}: a file inherits from itself through `defaults`.") from None
        except (HydraException, OmegaConfBaseException, ValueError) as error:
            raise InputError(" ".join(str(error).split("\nConfig search")[0].split())) from None
        layers = []
        for entry in entries:
            path = str(entry.config_path)
            keys = next(each for each in self.folders if each.is_config(path)).read(path)[1]
            for part in reversed(entry.package.split(".") if entry.package else []):
                keys = {part: keys}
            layers.append(Layer(path, keys))
        return layers
