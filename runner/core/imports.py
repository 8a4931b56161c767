"""Importing the code that config names, and the versions of what is installed."""

import importlib
import importlib.abc
import importlib.machinery
import importlib.metadata
import importlib.util
import pkgutil
import platform
import sys
from contextlib import suppress
from functools import cache
from typing import Any

from runner import __version__
from runner.core.errors import InputError, described, hint
from runner.resources import PACKAGE

CORE_LIBRARIES = {"sklearn": "scikit-learn", "numpy": "numpy", "scipy": "scipy", "pandas": "pandas"}
_EXTRAS = ("xgboost", "lightgbm", "catboost")


def locate(path: str, key: str) -> Any:
    """The object at a dotted path. `key` is the config key to blame."""
    try:
        return pkgutil.resolve_name(path)
    except ModuleNotFoundError as error:
        advice = "Install it, or put your module beside the conf folder or in the working folder."
        if error.name in _EXTRAS:
            advice = f"Install Foldboard's {error.name} extra, or run: pip install {error.name}"
        raise InputError(f"{key}: cannot import {path}: {error}. {advice}") from None
    except AttributeError as error:
        if error.obj is None:
            raise InputError(f"{key}: cannot import {path}: {described(error)}") from None
        names = [name for name in dir(error.obj) if not name.startswith("_")]
        raise InputError(f"{key}: {path} does not exist. {hint(error.name, names)}") from None
    except (Exception, SystemExit) as error:
        raise InputError(f"{key}: cannot import {path}: {described(error)}") from None


def add_import_paths(paths: tuple[str, ...]) -> None:
    sys.path.extend(path for path in paths if path not in sys.path)
    importlib.invalidate_caches()


@cache
def distributions_of(package: str) -> list[importlib.metadata.Distribution]:
    """What provides an importable package, found without importing it."""
    with suppress(importlib.metadata.PackageNotFoundError):
        # The usual case, and far quicker.
        return [importlib.metadata.distribution(CORE_LIBRARIES.get(package, package))]
    return [
        importlib.metadata.distribution(name) for name in sorted(set(_providers().get(package, [])))
    ]


@cache
def version_of(package: str) -> str:
    return "+".join(distribution.version for distribution in distributions_of(package))


@cache
def _providers() -> dict[str, list[str]]:
    return dict(importlib.metadata.packages_distributions())


def core_versions() -> dict[str, str]:
    libraries = {name: version_of(package) for package, name in CORE_LIBRARIES.items()}
    return {"python": platform.python_version(), "foldboard": __version__, **libraries}


@cache
def foldboard_source(*patterns: str) -> bytes:
    """Foldboard's source under these patterns, so that a key changes when the code does."""
    files = sorted(file for pattern in patterns for file in PACKAGE.glob(pattern))
    return b"".join(file.read_bytes() for file in files)
