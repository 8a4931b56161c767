"""Making estimators and preprocessing steps from config."""

import functools
import inspect
from typing import Any

from sklearn.base import clone

from runner.core.errors import InputError, described, hint
from runner.core.imports import locate
from runner.core.nested import has_params
from runner.core.target import Target
from runner.data.target import find_class
from runner.models.fit_spec import FitSpec
from runner.models.traits import traits_of

_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
_SPACES = ("param_grid", "param_distributions")
_signature = functools.cache(inspect.signature)


def instantiate(value: Any, key: str) -> Any:
    """A config value, with an object for each mapping that has Hydra's `_target_`."""
    if isinstance(value, list | tuple):
        return type(value)(instantiate(item, key) for item in value)
    if not isinstance(value, dict):
        # A copy, or what an object learns in one fold would be there in the next.
        return value if isinstance(value, type) else _unfitted_copy(value)
    given = {name: instantiate(item, f"{key}.{name}") for name, item in value.items()}
    if "_target_" not in given:
        return given
    return _made(locate(str(given.pop("_target_")), key), given, key)


def _made(factory: Any, given: dict[str, Any], key: str) -> Any:
    """A call with these keywords, among which Hydra's own have their meaning in Hydra."""
    arguments = given.pop("_args_", [])
    for ignored in ("_convert_", "_recursive_"):  # All values are plain already.
        given.pop(ignored, None)
    if given.pop("_partial_", False):
        return functools.partial(factory, *arguments, **given)
    return _call(factory, arguments, given, key)


def _unfitted_copy(value: Any) -> Any:
    if traits_of(value).copies_parameters and hasattr(value, "get_params"):
        return type(value)(**value.get_params())
    for part in parts(value):
        if traits_of(part).copies_parameters:  # `clone` takes a tuple's copy for the tuple.
            params = part.get_params().items()
            part.set_params(
                **{name: tuple(item) for name, item in params if isinstance(item, list)}
            )
    return clone(value, safe=False)


def _call(factory: Any, arguments: list[Any], given: dict[str, Any], key: str) -> Any:
    try:
        parameters = dict(_signature(factory).parameters)
    except TypeError, ValueError:
        parameters = {}
    open_ended = not parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    for name, value in given.items():
        if name not in parameters and not open_ended:
            raise unknown_parameter(name, list(parameters), factory, key)
        default = parameters[name].default if name in parameters else None
        if isinstance(default, bool) and isinstance(value, str):
            given[name] = _SWITCHES.get(value.lower(), value)
        elif isinstance(default, tuple) and isinstance(value, list):
            given[name] = tuple(value)
    try:
        return factory(*arguments, **given)
    except Exception as error:
        raise InputError(
            f"{key}: {getattr(factory, '__name__', factory)}: {described(error)}"
        ) from None


def unknown_parameter(name: str, valid: list[str], owner: Any, key: str) -> InputError:
    return InputError(f"{key}: {owner.__name__} has no parameter {name!r}. {hint(name, valid)}")


def parameters_of(estimator: Any) -> dict[str, Any]:
    return dict(estimator.get_params(deep=True)) if has_params(estimator) else {}


def spaces_in(parameters: dict[str, Any]) -> list[dict[str, Any]]:
    """The grids and distributions of the searches among an estimator's parameters."""
    spaces = [value for name, value in parameters.items() if name.endswith(_SPACES)]
    return [grid for space in spaces for grid in ([space] if isinstance(space, dict) else space)]


def parts(estimator: Any, parameters: dict[str, Any] | None = None) -> list[Any]:
    """An estimator and all that are fitted inside it, including those that a search will try."""
    parameters = parameters_of(estimator) if parameters is None else parameters
    found = [estimator, *(value for value in parameters.values() if _is_estimator(value))]
    for grid in spaces_in(parameters):
        options = (
            option
            for values in grid.values()
            if isinstance(values, list | tuple)
            for option in values
        )
        found += [part for option in options if _is_estimator(option) for part in parts(option)]
    frozen = {id(part.estimator) for part in found if traits_of(part).frozen}
    return [part for part in found if id(part) not in frozen]


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "fit") and not isinstance(value, type)


def _with_defaults(estimator: Any, seed: int) -> Any:
    """Give the seed and one thread to it and to all inside it, unless they have their own."""
    parameters = parameters_of(estimator)
    if not hasattr(estimator, "get_params") and getattr(estimator, "random_state", 0) is None:
        estimator.random_state = seed
    for part in parts(estimator, parameters):
        if not hasattr(part, "get_params"):
            continue
        own, traits = (
            parameters if part is estimator else part.get_params(deep=False),
            traits_of(part),
        )
        seed_names = traits.seed or (("random_state",) if "random_state" in own else ())
        defaults = {seed_names: seed, traits.threads: 1} | traits.quiet
        unset = {
            names[0]: value
            for names, value in defaults.items()
            if names and all(own.get(name) is None for name in names)
        }
        if unset:
            part.set_params(**unset)
    return estimator


def build(fit_spec: FitSpec, seed: int) -> Any:
    key = f"models.{fit_spec.name}"
    params, source = instantiate(fit_spec.params, f"{key}.params"), fit_spec.estimator
    source = locate(source, key) if isinstance(source, str) else source
    if _is_estimator(source):
        estimator = _unfitted_copy(source)
    else:
        direct = {name: params.pop(name) for name in list(params) if "__" not in str(name)}
        direct.pop("_partial_", None)  # Whatever it would wait for is in `params` already.
        estimator = _made(source, _as_preferred(direct, source), f"{key}.params")
    if params:
        valid = parameters_of(estimator)
        for name in params.keys() - valid.keys():
            owner = valid.get(name.rpartition("__")[0], estimator)
            if traits_of(owner).keywords == "signature":  # The others are checked before any fit.
                raise unknown_parameter(name, list(valid), type(estimator), f"{key}.params")
        estimator.set_params(**params)
    return _with_defaults(estimator, seed)


def _as_preferred(params: dict[str, Any], factory: Any) -> dict[str, Any]:
    """So that one search space serves every release, with no warning."""
    old, new = traits_of(factory).inverse or ("", "")
    value = params.get(old)
    if not isinstance(value, int | float) or value <= 0 or new in params:
        return params
    if new not in _signature(factory).parameters:
        return params
    return {name: given for name, given in params.items() if name != old} | {new: 1 / value}


def steps(fit_spec: FitSpec, seed: int) -> list[Any]:
    """The user's own preprocessing steps."""
    key = f"models.{fit_spec.name}.preprocess"
    own = (step for step in fit_spec.preprocess if step != "standard")
    return [_with_defaults(instantiate(step, key), seed) for step in own]


def class_parameters(parameters: dict[str, Any], target: Target, key: str) -> dict[str, Any]:
    """The parameters that name classes, with each name turned into the dataset's own label."""

    def label(name: Any) -> Any:
        if (found := find_class(name, target.classes)) is None:
            raise InputError(f"{key}: there is no class {name!r}. {hint(name, target.classes)}")
        return target.labels.tolist()[found]

    named: dict[str, Any] = {}
    for name, value in parameters.items() if target.classes else ():
        last = name.rpartition("__")[2]
        if last == "class_weight" and isinstance(value, dict):
            named[name] = {label(given): weight for given, weight in value.items()}
        elif isinstance(value, str | int):
            answers_it = parameters.get(name.removesuffix(last) + "strategy") == "constant"
            if last == "pos_label" or (last == "constant" and answers_it):
                named[name] = label(value)
    return named
