"""All that Foldboard uses of Hydra's private interface, and so all that a new Hydra can break.

Hydra's public `compose` takes 70 ms a job, and reads `1.10` as 1.1. So Hydra resolves only the
defaults lists and runs the launchers, and Foldboard reads the values itself.
"""

import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.defaults_list import create_defaults_list
from hydra.core.override_parser.types import Override, OverrideType, ValueType
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf

_LAUNCH_CONFIG = "foldboard_launch"


class Choice(NamedTuple):
    """An option that the command line picks from a config group."""

    group: str
    option: str
    adds_group: bool
    """The group is not in the defaults list yet."""


class ConfigFile(NamedTuple):
    """One YAML file: its defaults list, its other keys, and where in the config those go."""

    defaults: list[Any]
    keys: dict[str, Any]
    package: str | None


class ConfigFolder(Protocol):
    """A folder of config files."""

    @property
    def root(self) -> Any: ...

    def has(self, config_path: str) -> bool: ...

    def read(self, config_path: str) -> ConfigFile: ...


class _Source(FileConfigSource):
    """Gives Hydra the defaults list of each file in a folder, and nothing else of it."""

    def __init__(self, folder: ConfigFolder) -> None:
        super().__init__("foldboard", str(folder.root))
        self._folder = folder

    def is_config(self, config_path: str) -> bool:
        return self._folder.has(config_path)

    def load_config(self, config_path: str) -> ConfigResult:
        file = self._folder.read(config_path)
        config = OmegaConf.create({"defaults": file.defaults} if file.defaults else {})
        return ConfigResult(self.provider, self.path, config, {"package": file.package})


class _Repository(ConfigRepository):
    def __init__(self, folders: Sequence[ConfigFolder]) -> None:
        self.sources = [_Source(folder) for folder in folders]


def files_in_order(
    folders: Sequence[ConfigFolder], config_path: str, choices: Sequence[Choice]
) -> list[tuple[str, str]]:
    """The path and the package of each file that makes up a config."""
    overrides = [
        Override(
            OverrideType.ADD if adds_group else OverrideType.CHANGE,
            group,
            ValueType.ELEMENT,
            option,
        )
        for group, option, adds_group in choices
    ]
    found = create_defaults_list(_Repository(folders), config_path, overrides, False, False)
    return [(str(entry.config_path), entry.package or "") for entry in found.defaults]


def package_in_header(text: str) -> str | None:
    """What a file's `# @package` line says."""
    return FileConfigSource._get_header_dict(text)["package"]


def register_resolvers() -> None:
    """Make `${now:…}` known to OmegaConf."""
    from hydra.core.utils import setup_globals

    if not OmegaConf.has_resolver("now"):
        setup_globals()


class LauncherPlugins:
    """Hydra with no config of ours: all that it sweeps is a job's number."""

    def __init__(self) -> None:
        from hydra import version
        from hydra._internal.config_loader_impl import ConfigLoaderImpl
        from hydra._internal.utils import create_config_search_path

        version.setbase("1.3")
        self._loader = ConfigLoaderImpl(create_config_search_path(None))

    def installed(self) -> list[str]:
        return list(self._loader.get_group_options("hydra/launcher"))

    def choose(self, name: str, options: dict[str, Any]) -> Any:
        """Returns all of the launcher's options, with their defaults."""
        from hydra.core.config_store import ConfigStore
        from hydra.types import RunMode

        config = {
            "defaults": ["_self_", {"override hydra/launcher": name}],
            "job": 0,
            "hydra": {"output_subdir": None, "launcher": options},
        }
        ConfigStore.instance().store(_LAUNCH_CONFIG, config)
        return self._loader.load_configuration(_LAUNCH_CONFIG, [], RunMode.MULTIRUN).hydra.launcher

    def launch(self, jobs: int, work: Callable[[int], None], folder: str) -> None:
        """Call `work` with each job's number, in that job, and wait for all."""
        from hydra._internal.hydra import Hydra

        overrides = [
            f"job=range(0,{jobs})",
            "hydra.sweep.dir='" + folder.replace("'", "\\'") + "'",
            "hydra/hydra_logging=none",
            "hydra/job_logging=none",
        ]
        logging.getLogger("hydra").addHandler(logging.NullHandler())
        Hydra("foldboard", self._loader).multirun(
            _LAUNCH_CONFIG, lambda config: work(config.job), overrides, False
        )
