"""Globals of the user's modules that a script or notebook has changed since importing them.

A worker imports each module afresh, so it must be told of these, and they are part of the key.
"""

import importlib
import sys
import types
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from runner.core.keys import digest
from runner.models.fingerprint import CLASS_NOISE, Fingerprints

Name = tuple[str, ...]
"""A module and a global of it, or a module, a global and its attribute."""


def values(modules: Iterable[str]) -> dict[Name, Any]:
    found: dict[Name, Any] = {}
    for module in modules:
        for name, value in list(vars(sys.modules[module]).items()):
            if name.startswith("__") or isinstance(value, types.ModuleType):
                continue
            found[module, name] = value
            # One by one too, as an object may hold a lock, and a class is known by its name.
            if getattr(value, "__module__", None) == module or type(value) is types.SimpleNamespace:
                members = getattr(value, "__dict__", {}).items()
                found |= {
                    (module, name, key): member for key, member in members if key not in CLASS_NOISE
                }
    return found


def is_definition(name: Name, value: Any) -> bool:
    """Functions and classes come from the module's file, even if that was edited since."""
    function = getattr(value, "__func__", None) or getattr(value, "fget", None) or value
    own_name = getattr(function, "__module__", None), getattr(function, "__name__", None)
    return callable(function) and own_name == (name[0], name[-1])


def hashes(named: dict[Name, Any]) -> dict[Name, str]:
    """What cannot be described, such as a lock or a connection, cannot be sent either."""
    fingerprints, found = Fingerprints(), {}
    for name, value in named.items():
        with suppress(Exception):
            found[name] = digest(fingerprints.describe(value))
    return found


def hashes_when_imported(modules: list[str]) -> dict[Name, str]:
    for module in modules:
        importlib.import_module(module)
    return hashes(values(modules))


def assign(modules: Iterable[str], changed: dict[Name, Any]) -> None:
    # All are imported first, so that `from a import b` binds what it bound for the caller.
    for module in modules:
        importlib.import_module(module)
    for (module, *owners, name), value in changed.items():
        owner = getattr(sys.modules[module], owners[0], None) if owners else sys.modules[module]
        if owner is not None:
            setattr(owner, name, value)
