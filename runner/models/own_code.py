"""The user's own modules: finding those that a model rests on, and running them as they were."""

import ast
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from runner.core import imports
from runner.core.keys import digest
from runner.resources import PACKAGE

# With these, a module can import what its source does not name.
_IMPORT_TOOLS = ("importlib", "pkgutil", "runpy", "site")
_INSTALLED = {"site-packages", "dist-packages"}
_STANDARD_LIBRARY = Path(ast.__file__).parent
_IMPORT_TRICKS = (b"sys.path", b"__import__", b"import path")


class Source(NamedTuple):
    """A module as it was read."""

    file: str
    name: str
    """Its path under the import root, as in `package/module.py`."""
    text: bytes


@dataclass
class OwnCode:
    """The user's modules and the installed libraries that some dotted paths rest on.

    Imports are followed in the source text, so nothing is run and a rerun need not pay for them.
    """

    modules: dict[str, Source] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)
    incomplete: bool = False
    """It may import more than its source shows, so a worker must watch what it loads."""

    def add(self, other: OwnCode) -> None:
        self.modules |= other.modules
        self.libraries |= other.libraries
        self.incomplete |= other.incomplete

    @property
    def hashes(self) -> dict[str, str]:
        return dict(sorted((source.name, digest(source.text)) for source in self.modules.values()))

    def follow(self, dotted: str) -> None:
        parts = dotted.replace(":", ".").split(".")
        top = parts[0]
        self.incomplete |= top in _IMPORT_TOOLS
        if top in sys.stdlib_module_names or top in (
            *imports.CORE_LIBRARIES,
            "runner",
            *self.libraries,
        ):
            return
        spec = None
        with suppress(ValueError, ImportError):
            spec = importlib.util.find_spec(top)
        if spec is None:
            self.incomplete = True
        elif is_library(top, spec.origin or next(iter(spec.submodule_search_locations or []), "")):
            self.libraries[top] = imports.version_of(top)
            return
        for depth in range(1, len(parts) + 1):
            if spec is None:
                return
            self._read(spec, parts[:depth])
            places = list(spec.submodule_search_locations or [])
            if depth == len(parts) or not places:
                return
            if parts[depth] == "*":  # It imports whichever modules `__all__` names.
                self.incomplete = True
            spec = importlib.machinery.PathFinder.find_spec(parts[depth], places)

    def _read(self, spec: importlib.machinery.ModuleSpec, parts: list[str]) -> None:
        if not spec.has_location or not spec.origin or ".".join(parts) in self.modules:
            return
        file = Path(spec.origin)
        if not file.is_file():
            return
        package = parts if spec.submodule_search_locations else parts[:-1]
        text = file.read_bytes()
        self.modules[".".join(parts)] = Source(str(file), "/".join([*package, file.name]), text)
        try:
            tree = ast.parse(text)
        except SyntaxError, ValueError:  # Such as a compiled extension.
            self.incomplete = True
            return
        self.incomplete |= any(trick in text for trick in _IMPORT_TRICKS)
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    self.follow(alias.name)
            elif isinstance(node, ast.ImportFrom):
                base = package[: len(package) - node.level + 1] if node.level else []
                for alias in node.names:
                    self.follow(".".join(filter(None, [*base, node.module, alias.name])))


def is_library(package: str, place: str) -> bool:
    """Whether it came from a package index, so that its version stands for its code."""
    if not _INSTALLED & set(Path(place).parts):
        return False
    distributions = imports.distributions_of(package)
    # pip records the folder or repository that it installed from. conda's builds have one too.
    return bool(distributions) and not any(
        distribution.read_text("direct_url.json")
        and (distribution.read_text("INSTALLER") or "").strip() != "conda"
        for distribution in distributions
    )


@cache
def build_of(package: str) -> str:
    """The installer's checksums of a library's source, as a private index may reuse a version."""
    records = "".join(
        found.read_text("RECORD") or "" for found in imports.distributions_of(package)
    )
    return digest(
        sorted(line for line in records.splitlines() if line.startswith(package) and ".py," in line)
    )


def edited(hashes: Mapping[str, str]) -> list[str]:
    """The files that no longer have these hashes."""

    def hash_of(file: str) -> str | None:
        with suppress(OSError):
            return digest(Path(file).read_bytes())
        return None

    return [file for file, expected in hashes.items() if hash_of(file) != expected]


def stale_in_memory(modules: Mapping[str, Source]) -> list[str]:
    """The files whose functions this process has imported in another form than they now have."""

    def inside(code: CodeType) -> list[CodeType]:
        nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
        return [code, *(found for inner in nested for found in inside(inner))]

    def meaning(code: CodeType) -> Any:
        constants = [meaning(c) if isinstance(c, CodeType) else c for c in code.co_consts]
        return code.co_qualname, code.co_code, code.co_names, constants

    stale = []
    for name, source in modules.items():
        if name not in sys.modules or not source.file.endswith(".py"):
            continue
        values = list(vars(sys.modules[name]).values())
        values += [
            member for value in values if isinstance(value, type) for member in vars(value).values()
        ]
        imported = [value.__code__ for value in values if isinstance(value, FunctionType)]
        written = [
            meaning(code)
            for code in inside(compile(source.text, source.file, "exec", dont_inherit=True))
        ]
        if any(
            code.co_filename == source.file and meaning(code) not in written for code in imported
        ):
            stale.append(source.file)
    return stale


loaded: dict[str, str] = {}
"""In a worker: the hash of each of the user's files that it has run."""
_pinned: set[str] = set()


class Watch(NamedTuple):
    """What a worker must know to tell which of the user's files a fit ran beyond its key."""

    keyed_files: frozenset[str]
    may_import_any: bool
    """Even a file that is in the key of another model of the run."""

    def loaded_beyond(self) -> dict[str, str]:
        known = self.keyed_files if self.may_import_any else _pinned
        return {file: hashed for file, hashed in loaded.items() if file not in known}


def _note_files_run_by_path(event: str, arguments: tuple[Any, ...]) -> None:
    """An audit hook, since `runpy.run_path` and `spec_from_file_location` ask no finder."""
    if event == "exec" and (file := getattr(arguments[0], "co_filename", "")).endswith(".py"):
        path = Path(file).absolute()
        in_library = (
            path.is_relative_to(_STANDARD_LIBRARY)
            or path.is_relative_to(PACKAGE)
            or _INSTALLED & set(path.parts)
        )
        if not in_library and str(path) not in loaded and path.is_file():
            loaded[str(path)] = digest(path.read_bytes())


class _FromSource(importlib.machinery.SourceFileLoader):
    """Runs the text that it is given, whatever the file and its bytecode hold by now."""

    def __init__(self, name: str, file: str, text: bytes) -> None:
        super().__init__(name, file)
        self._text = text

    def get_code(self, fullname: str) -> CodeType:
        loaded[self.path] = digest(self._text)
        return self.source_to_code(self._text, self.path)


class _Finder(importlib.abc.MetaPathFinder):
    """Gives each of the user's modules a loader that records what it ran."""

    def __init__(self, modules: Mapping[str, Source], elsewhere: bool) -> None:
        self._modules = {name: s for name, s in modules.items() if s.file.endswith(".py")}
        self._elsewhere = elsewhere

    def find_spec(
        self, name: str, path: Any = None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        finders = (finder for finder in sys.meta_path if not isinstance(finder, _Finder))
        spec = next(
            filter(None, (finder.find_spec(name, path, target) for finder in finders)), None
        )
        known = self._modules.get(name)
        if known and (self._elsewhere or spec is None or spec.origin == known.file):
            file, text = known.file, known.text
        elif spec and spec.origin and self._is_own(name, spec.origin, spec.loader):
            file, text = str(Path(spec.origin).absolute()), Path(spec.origin).read_bytes()
        else:
            return spec
        return importlib.util.spec_from_file_location(
            name, file, loader=_FromSource(name, file, text)
        )

    def _is_own(self, name: str, file: str, loader: Any) -> bool:
        if type(loader) is not importlib.machinery.SourceFileLoader:
            return False
        top = name.partition(".")[0]
        in_foldboard = Path(file).is_relative_to(PACKAGE)
        return not (top in sys.stdlib_module_names or in_foldboard or is_library(top, file))


def pin(modules: Mapping[str, Source], elsewhere: bool = False) -> None:
    """From now on, import these modules from the source given, and record the user's others.

    Otherwise an edit during a run would store the new code's fits under the old code's keys.
    `elsewhere` is on another machine, where they also win over any file of the same name.
    """
    _pinned.update(source.file for source in modules.values())
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.addaudithook(_note_files_run_by_path)
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _Finder)]
    sys.meta_path.insert(0, _Finder(modules, elsewhere))
