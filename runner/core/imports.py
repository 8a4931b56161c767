"""Python code that config names: importing it, and telling when it has changed."""

import ast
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
from pathlib import Path
from types import CodeType
from typing import Any

from runner import __version__
from runner.core.errors import InputError, described, hint
from runner.resources import PACKAGE

_DISTRIBUTIONS = {"sklearn": "scikit-learn", "numpy": "numpy", "scipy": "scipy", "pandas": "pandas"}
_EXTRAS = ("xgboost", "lightgbm")

Modules = dict[str, tuple[str, bytes]]
"""The file and the source of each module, by its name."""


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


def pin(modules: Modules) -> None:
    """Import these modules from the source given, whatever their files and bytecode hold by now.

    Otherwise an edit during a run would store the new code's fits under the old code's keys.
    """

    class Loader(importlib.machinery.SourceFileLoader):
        def get_code(self, fullname: str) -> CodeType:
            return self.source_to_code(modules[fullname][1], self.path)

    class Finder(importlib.abc.MetaPathFinder):
        def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
            if name not in modules:
                return None
            file = modules[name][0]
            return importlib.util.spec_from_file_location(name, file, loader=Loader(name, file))

    sys.meta_path.insert(0, Finder())


@cache
def version_of(package: str) -> str:
    """The installed version of what provides an importable package, without importing it."""
    if package in _DISTRIBUTIONS:
        return importlib.metadata.version(_DISTRIBUTIONS[package])
    with suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(package)  # The usual case, and far quicker.
    return "+".join(map(importlib.metadata.version, sorted(set(_providers().get(package, [])))))


@cache
def _providers() -> dict[str, list[str]]:
    return dict(importlib.metadata.packages_distributions())


def core_versions() -> dict[str, str]:
    libraries = {name: version_of(package) for package, name in _DISTRIBUTIONS.items()}
    return {"python": platform.python_version(), "foldboard": __version__, **libraries}


@cache
def own_code(*patterns: str) -> bytes:
    """Foldboard's source under these patterns, so that a key changes when the code does."""
    files = sorted(file for pattern in patterns for file in PACKAGE.glob(pattern))
    return b"".join(file.read_bytes() for file in files)


class Code:
    """The user's own modules and the installed libraries that some dotted paths rest on.

    Imports are followed in the source text, so nothing is run and a rerun need not pay for them.
    """

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        """Source by its path under the import root, as in `package/module.py`."""
        self.modules: Modules = {}
        self.libraries: dict[str, str] = {}
        self._seen: set[str] = set()

    def follow(self, dotted: str) -> None:
        parts = dotted.replace(":", ".").split(".")
        top = parts[0]
        if dotted in self._seen or top in (*sys.stdlib_module_names, *_DISTRIBUTIONS, "runner"):
            return
        self._seen.add(dotted)
        try:
            spec = importlib.util.find_spec(top)
        except (ValueError, ImportError):
            return
        installed = bool(spec and {"site-packages", "dist-packages"} & set(_place(spec).parts))
        if installed and version_of(top):
            self.libraries[top] = version_of(top)
            return
        for depth in range(1, len(parts) + 1):
            if spec is None:
                return
            self._read(spec, parts[:depth])
            places = list(spec.submodule_search_locations or [])
            if depth == len(parts) or not places:
                return
            spec = importlib.machinery.PathFinder.find_spec(parts[depth], places)

    def _read(self, spec: importlib.machinery.ModuleSpec, parts: list[str]) -> None:
        if not spec.has_location or not spec.origin:
            return
        file = Path(spec.origin)
        package = parts if spec.submodule_search_locations else parts[:-1]
        name = "/".join([*package, file.name])
        if name in self.files or not file.is_file():
            return
        self.files[name] = source = file.read_bytes()
        try:
            tree = ast.parse(source)
        except (SyntaxError, ValueError):
            return
        self.modules[".".join(parts)] = str(file), source
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    self.follow(alias.name)
            elif isinstance(node, ast.ImportFrom):
                base = package[: len(package) - node.level + 1] if node.level else []
                for alias in node.names:
                    self.follow(".".join(filter(None, [*base, node.module, alias.name])))


def _place(spec: importlib.machinery.ModuleSpec) -> Path:
    return Path(spec.origin or next(iter(spec.submodule_search_locations or []), ""))
