"""A hash of what is fitted, which changes whenever its predictions could and not otherwise."""

import copyreg
import dis
import functools
import sys
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
import numpy as np

from runner.core import imports
from runner.core.errors import InputError, described
from runner.core.keys import digest
from runner.models.fit_spec import FitSpec
from runner.models.own_code import OwnCode, build_of
from runner.models.traits import traits_of

FITTING_VERSION = 1
"""Raise it when a change to Foldboard makes any fit or choice come out otherwise, so that stores
are not served stale. tests/models/test_known_predictions.py fails if you forget."""

CLASS_NOISE = {
    "__dict__",
    "__weakref__",
    "__doc__",
    "__firstlineno__",
    "_abc_impl",
    "__slotnames__",
    "__annotations_cache__",
    "__classdictcell__",
}
_GLOBAL_READS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")


class Fingerprint(NamedTuple):
    """The hash of some values, and the code that they rest on."""

    digest: str
    code: OwnCode


class Fingerprints:
    """Hashes what is to be fitted, and gathers in `code` all the code that this rests on."""

    def __init__(self, changed_globals: Callable[[OwnCode], Any] | None = None) -> None:
        """`changed_globals` gives what some modules hold here, and not in their files."""
        self.code = OwnCode()
        self._changed_globals = changed_globals
        self._by_path: dict[str, Fingerprint] = {}
        self._met = OwnCode()
        self._open: list[int] = []
        self._versions = [imports.version_of(package) for package in imports.CORE_LIBRARIES]

    def of(self, fit_spec: FitSpec, *more: Any) -> Fingerprint:
        """`more` is whatever else shapes the predictions, such as a search."""
        self._met, estimator = OwnCode(), fit_spec.estimator
        params = dict(sorted(fit_spec.params.items(), key=str))
        try:
            hashed = digest(
                FITTING_VERSION,
                self._versions,
                self._path(estimator) if isinstance(estimator, str) else self.describe(estimator),
                self.describe(
                    [
                        params,
                        fit_spec.preprocess,
                        fit_spec.positive,
                        fit_spec.config,
                        fit_spec.target_transform,
                        more,
                        *fit_spec.hidden,
                    ]
                ),
            )
        except (TypeError, RecursionError) as error:
            raise InputError(
                f"models.{fit_spec.name}: it holds or uses an object that cannot be sent to a "
                f"worker process ({described(error)})."
            ) from None
        code, self._met = self._met, OwnCode()
        self.code.add(code)
        return Fingerprint(hashed, code)

    def _path(self, dotted: str) -> str:
        if dotted.startswith("__main__."):
            return digest(self.describe(getattr(sys.modules["__main__"], dotted[9:], None)))
        if dotted not in self._by_path:
            code = OwnCode()
            code.follow(dotted)
            builds = [
                (name, version, build_of(name)) for name, version in sorted(code.libraries.items())
            ]
            # It is entered first, as a changed global may lead back here.
            self._by_path[dotted] = first = Fingerprint(digest(dotted, code.hashes, builds), code)
            if changed := self._changed_globals and self._changed_globals(code):
                self._by_path[dotted] = Fingerprint(
                    digest(first.digest, self.describe(changed)), code
                )
        self._met.add(self._by_path[dotted].code)
        return self._by_path[dotted].digest

    def describe(self, value: Any) -> Any:
        """Nested plain values that stand for any Python value. Pickles differ from run to run."""
        if isinstance(value, str | bytes | int | float | complex | None | types.EllipsisType):
            return value
        if id(value) in self._open:
            return ("again", self._open.index(id(value)))
        self._open.append(id(value))
        try:
            return self._describe(value)
        finally:
            self._open.pop()

    def _describe(self, value: Any) -> Any:
        if isinstance(value, msgspec.Struct):
            value = msgspec.structs.asdict(value)
        if type(value) in (dict, types.MappingProxyType):
            named = [value.get(key) for key in ("_target_", "function")]
            named += [value.get("path")] if "_target_" in value else []
            paths = [self._path(path) for path in named if isinstance(path, str)]
            return ("dict", paths, [self.describe(item) for item in value.items()])
        if type(value) in (list, tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return ("set", sorted(ascii(self.describe(item)) for item in value))
        if isinstance(value, np.ndarray):
            return self.describe(value.tolist()) if value.dtype.hasobject else digest(value)
        if isinstance(value, types.ModuleType):
            return self._path(value.__name__)
        if isinstance(value, types.CodeType):
            return (
                value.co_code,
                value.co_names,
                value.co_varnames,
                self.describe(value.co_consts),
            )
        if isinstance(value, type | types.FunctionType):
            return self._definition(value)
        if isinstance(value, staticmethod | classmethod):
            return self.describe(value.__func__)
        if isinstance(value, property):
            return self.describe([value.fget, value.fset])
        if isinstance(value, functools.cached_property):
            return self.describe(value.func)
        if hasattr(value, "rvs") and hasattr(value, "kwds"):
            # A SciPy distribution also holds the global generator, which a search does not use.
            own = {k: v for k, v in vars(value.dist).items() if k in ("xk", "pk", "_histogram")}
            return self.describe([type(value.dist), own, value.args, value.kwds])
        if hasattr(value, "__wrapped__"):
            return self.describe(value.__wrapped__)
        if hasattr(value, "get_params") and not traits_of(value).frozen:
            # Whatever it has learnt is dropped by cloning; its output setting is not.
            output = getattr(value, "_sklearn_output_config", None)
            return self.describe([type(value), value.get_params(deep=False), output])
        reduce = copyreg.dispatch_table.get(type(value))
        reduced = reduce(value) if reduce else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return reduced
        return self.describe([*reduced[:3], *(list(items or ()) for items in reduced[3:5])])

    def _definition(self, value: Any) -> Any:
        """By name and file if it can be imported; by its code if it is in a script or notebook."""
        module = sys.modules.get(value.__module__)
        if module and module.__name__ != "__main__" and "<" not in value.__qualname__:
            return self._path(f"{value.__module__}.{value.__qualname__}")
        # Its source is not at hand, and `package.module` or `from … import` may reach any file.
        self._met.incomplete = True
        if isinstance(value, type):
            members = {
                name: member
                for name, member in sorted(vars(value).items())
                if name not in CLASS_NOISE
                and not isinstance(member, types.MemberDescriptorType)
                and not name.startswith("__dataclass")
            }
            return self.describe([value.__name__, value.__bases__, members])
        names = sorted(_operands(value.__code__, *_GLOBAL_READS))
        used = {name: value.__globals__[name] for name in names if name in value.__globals__}
        cells = _cells(value)
        imported = [self._path(name) for name in sorted(_operands(value.__code__, "IMPORT_NAME"))]
        return self.describe(
            [value.__code__, value.__defaults__, value.__kwdefaults__, cells, used, imported]
        )


def _cells(function: types.FunctionType) -> list[tuple[str, Any]]:
    """The variables that a function closes over, if they have been set."""
    closure = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    unset = types.CellType()
    # A class's annotations are a function that closes over all its members.
    return [
        (name, cell.cell_contents)
        for name, cell in closure
        if name != "__classdict__" and cell != unset
    ]


def _operands(code: types.CodeType, *operations: str) -> set[str]:
    names = {
        instruction.argval
        for instruction in dis.get_instructions(code)
        if instruction.opname in operations
    }
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return names.union(*(_operands(nested, *operations) for nested in inner))
