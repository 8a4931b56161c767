"""Handing numbered jobs to one of Hydra's launcher plugins."""

from typing import Any

from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from runner.config.hydra_internals import LauncherPlugins
from runner.core.errors import InputError, hint


class Launcher:
    """The launcher that an experiment names, with its options checked."""

    def __init__(self, launcher: dict[str, Any]) -> None:
        self._launcher, name, plugins = launcher, launcher["name"], LauncherPlugins()
        if name not in (installed := plugins.installed()):
            raise InputError(
                f"hydra/launcher: {name!r} is not installed; Foldboard's joblib and submitit "
                f"extras bring two. {hint(name, installed)}"
            )
        self.launch = plugins.launch
        try:
            self._options = plugins.choose(name, launcher["options"])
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
