"""Handing numbered jobs to one of Hydra's launcher plugins."""

import logging
from collections.abc import Callable
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf.errors import OmegaConfBaseException

from runner.core.errors import InputError, hint

_NAME = "foldboard_launch"


class Launcher:
    def __init__(self, launcher: dict[str, Any]) -> None:
        version.setbase("1.3")
        self._launcher, name = launcher, launcher["name"]
        loader = ConfigLoaderImpl(create_config_search_path(None))
        if name not in (installed := loader.get_group_options("hydra/launcher")):
            raise InputError(
                f"hydra/launcher: {name!r} is not installed; Foldboard's joblib and submitit "
                f"extras bring two. {hint(name, installed)}"
            )
        # Jobs are already composed and planned, so all that Hydra sweeps is their number.
        self._config = {
            "defaults": ["_self_", {"override hydra/launcher": name}],
            "job": 0,
            "hydra": {"output_subdir": None, "launcher": launcher["options"]},
        }
        self._hydra = Hydra("foldboard", loader)
        ConfigStore.instance().store(_NAME, self._config)
        try:
            self._options = loader.load_configuration(_NAME, [], RunMode.MULTIRUN).hydra.launcher
        except (HydraException, OmegaConfBaseException) as error:
            cause = error.__cause__ or error.__context__ or error
            raise InputError(f"hydra.launcher: {str(cause).splitlines()[0]}.") from None

    def job_count(self, swept: int) -> int:
        """How many jobs share the fits of a sweep. More than run at once would only queue."""
        from joblib import cpu_count

        name, options = self._launcher["name"], self._options
        key = "n_jobs" if name == "joblib" else "array_parallelism"
        if name == "joblib" and options[key] < 0:
            return int(max(1, cpu_count() + 1 + options[key]))
        if key in self._launcher["options"]:
            if options[key] < 1:
                raise InputError(f"hydra.launcher.{key}: expected 1 or more, got {options[key]}.")
            return int(options[key])
        # The local back end starts all of its jobs at once.
        return int(min(swept, cpu_count() if name == "submitit_local" else options.get(key, swept)))

    def launch(self, work: Callable[[int], None], jobs: int, folder: str) -> None:
        overrides = [
            f"job=range(0,{jobs})",
            "hydra.sweep.dir='" + folder.replace("'", "\\'") + "'",
            "hydra/hydra_logging=none",
            "hydra/job_logging=none",
        ]
        logging.getLogger("hydra").addHandler(logging.NullHandler())
        self._hydra.multirun(_NAME, lambda config: work(config.job), overrides, False)
