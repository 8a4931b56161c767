"""OmegaConf's `${…}`, resolved without handing it the rest of the config.

OmegaConf takes about 10 ms to wrap a job's config, and rebuilds the tuples and dataclasses in it.
"""

import os
import re
from collections.abc import Iterator
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from runner.core.errors import InputError, hint


def escaped(value: Any) -> Any:
    """A name, or a list of names, that is to be taken literally."""
    if isinstance(value, list):
        return [escaped(item) for item in value]
    return value.replace("${", "\\${") if isinstance(value, str) else value


def mentioned(value: Any) -> set[str]:
    """Every word that may be a key in one of the value's interpolations."""
    return {
        word for text in _texts(value) for word in re.findall(r"[\w-]+", text.split("${", 1)[1])
    }


def resolved(config: dict[str, Any]) -> dict[str, Any]:
    if not any(_texts(config)):
        return config
    from hydra.core.utils import setup_globals

    if not OmegaConf.has_resolver("now"):
        setup_globals()
    try:
        needed = OmegaConf.create(_needed(config, mentioned(config)))
        return _filled(config, OmegaConf.to_container(needed, resolve=True))
    except OmegaConfBaseException as error:
        cause = str(error).splitlines()[0]
        if missing := re.search(r"key '(.*)' not found", cause):
            cause = f"there is no ${{{missing[1]}}}. {hint(missing[1], _paths(config))}"
        elif "HydraConfig" in cause:
            cause = "of Hydra's own values, only ${hydra:runtime.cwd} is known."
        raise InputError(f"{error.full_key}: {cause}") from None


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str) and "${" in value:
        yield value


def _needed(value: Any, words: set[str] | None) -> Any:
    """The interpolations and what they may refer to. With no `words`, every plain value."""
    if isinstance(value, list | tuple):
        return [_needed(item, None) for item in value]
    if isinstance(value, dict):
        return {
            key: _needed(item, None if words is None or str(key) in words else words)
            for key, item in value.items()
            if isinstance(key, str | int)
            and (words is None or str(key) in words or any(_texts(item)))
        }
    if isinstance(value, str):
        return value.replace("${hydra:runtime.cwd}", os.getcwd())
    return value if type(value) in (int, float, bool) else None


def _filled(value: Any, answers: Any) -> Any:
    if not any(_texts(value)):
        return value
    if isinstance(value, dict):
        return {key: _filled(item, answers.get(key)) for key, item in value.items()}
    return list(map(_filled, value, answers)) if isinstance(value, list) else answers


def _paths(config: dict[Any, Any], prefix: str = "") -> Iterator[str]:
    for key, value in config.items():
        yield f"{prefix}{key}"
        if isinstance(value, dict):
            yield from _paths(value, f"{prefix}{key}.")
