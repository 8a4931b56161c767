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

from runner.errors import InputError, hint

_NAME = "foldboard_launch"


class Launcher:
    def __init__(self, launcher: dict[str, Any]) -> None:
        version.setbase("1.3")
        name = launcher["name"]
        loader = ConfigLoaderImpl(create_config_search_path(None))
        if name not in (installed := loader.get_group_options("hydra/launcher")):
            raise InputError(
                f"hydra/launcher: {name!r} is not installed; Foldboard's joblib and submitit extras "
                f"bring two. {hint(name, installed)}"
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
            loader.load_configuration(_NAME, [], RunMode.MULTIRUN)
        except HydraException as error:
            cause = str(error.__cause__ or error).splitlines()[0]
            raise InputError(f"hydra.launcher: {cause}") from None

    def launch(self, work: Callable[[int], None], jobs: int, folder: str) -> None:
        overrides = [
            f"job=range(0,{jobs})",
            "hydra.sweep.dir='" + folder.replace("'", "\\'") + "'",
            "hydra/hydra_logging=none",
            "hydra/job_logging=none",
        ]
        logging.getLogger("hydra").addHandler(logging.NullHandler())
        self._hydra.multirun(_NAME, lambda config: work(config.job), overrides, False)
