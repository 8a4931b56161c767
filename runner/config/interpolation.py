"""OmegaConf's `${…}`, resolved without handing it the rest of the config.

OmegaConf takes about 10 ms to wrap a job's config, and rebuilds the tuples and dataclasses in it.
"""

import os
import re
from collections.abc import Iterator
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from runner.config.hydra_internals import register_resolvers
from runner.core import nested
from runner.core.errors import InputError, hint
from runner.core.redaction import from_environment, keep_hidden

_MOST_REFERENCES = 10_000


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
    register_resolvers()
    needed = _needed(config, mentioned(config))
    _refuse_explosion(needed)
    _note_environment(needed)
    try:
        return _filled(config, OmegaConf.to_container(OmegaConf.create(needed), resolve=True))
    except OmegaConfBaseException as error:
        cause = str(error).splitlines()[0]
        if missing := re.search(r"key '(.*)' not found", cause):
            cause = f"there is no ${{{missing[1]}}}. {hint(missing[1], nested.flattened(config))}"
        elif "HydraConfig" in cause:
            cause = "of Hydra's own values, only ${hydra:runtime.cwd} is known."
        raise InputError(f"{error.full_key}: {cause}") from None


def takes_from_environment(value: Any) -> bool:
    return any("${oc.env:" in text for text in _texts(value))


def with_environment(recorded: Any) -> tuple[Any, dict[str, str]]:
    """What a run recorded, with today's values for its `${oc.env:…}`; and those values."""

    def filled(value: Any) -> Any:
        if not takes_from_environment(value):
            return value
        if isinstance(value, dict):
            return {key: filled(item) for key, item in value.items()}
        return (
            list(map(filled, value))
            if isinstance(value, list)
            else resolved({"the run": value})["the run"]
        )

    keep_hidden({})
    return filled(recorded), dict(from_environment.get())


def _note_environment(needed: dict[str, Any]) -> None:
    """Have the variables that it may read hidden in all that is recorded."""
    texts = list(_texts(needed))
    names = {
        name for text in texts for name in re.findall(r"oc\.env:\s*['\"]?([^\s,}'\"$]+)", text)
    }
    name_is_interpolated = any(re.search(r"oc\.env:[^,}]*\$\{", text) for text in texts)
    if name_is_interpolated:
        leaves = nested.leaves(needed, nested.items_of_any_container)
        words = [str(leaf) for _, leaf in leaves if leaf and "${" not in str(leaf)]
        names |= {name for name in os.environ if any(word in name for word in words)}
    found = {
        os.environ[name]: f"${{oc.env:{name}}}" for name in sorted(names) if os.environ.get(name)
    }
    keep_hidden({**from_environment.get(), **found})


def _refuse_explosion(needed: dict[str, Any]) -> None:
    """Like YAML's aliases, interpolations of interpolations multiply."""
    references: dict[str, list[str]] = {}
    for path, leaf in nested.leaves(needed, nested.items_of_any_container):
        for depth in range(1, len(path) + 1):
            found = re.findall(r"\$\{\s*([\w.-]+)\s*\}", leaf) if isinstance(leaf, str) else []
            references.setdefault(".".join(map(str, path[:depth])), []).extend(found)
    sizes: dict[str, int] = {}

    def size(key: str) -> int:
        if key not in sizes:
            sizes[key] = 1  # OmegaConf itself reports a cycle.
            sizes[key] = 1 + sum(map(size, references.get(key, ())))
        return sizes[key]

    for key in references:
        if size(key) > _MOST_REFERENCES:
            raise InputError(
                f"{key}: it takes over {_MOST_REFERENCES:,} interpolations, which is the limit."
            )


def _texts(value: Any) -> Iterator[str]:
    leaves = (leaf for _, leaf in nested.leaves(value, _children))
    return (leaf for leaf in leaves if isinstance(leaf, str) and "${" in leaf)


def _children(path: nested.KeyPath, value: Any) -> Any:
    """Only what YAML can give. A tuple from Python is an object, and is left as it is."""
    return None if isinstance(value, tuple) else nested.items_of_any_container(path, value)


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
    if isinstance(value, list):
        return list(map(_filled, value, answers, strict=True))
    if takes_from_environment(value) and isinstance(answers, dict | list):  # It was decoded.
        keep_hidden({**from_environment.get(), repr(answers): value})
    return answers
