"""From a job's plain config to specs, with one clear message for whatever is wrong."""

import math
import os
import re
from collections.abc import Sequence
from functools import cache
from itertools import product
from numbers import Integral
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec
import numpy as np

from runner.config.compose import (
    DATASET_KEYS,
    ESTIMATORS,
    FOR_EVERY_MODEL,
    JOB_KEYS,
    SOURCES,
    Config,
    as_list,
    misplaced,
)
from runner.config.literal import NAME_LISTS, TEXTS
from runner.core.errors import InputError, closest, hint
from runner.metrics import registry
from runner.specs import (
    MAX_CANDIDATES,
    TUNED,
    BySpec,
    DatasetSpec,
    ExecutorSpec,
    GateSpec,
    MetricSpec,
    ModelSpec,
    SearchSpec,
    Settings,
    Spec,
    SplitSpec,
)

S = TypeVar("S", bound=Spec)
_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
_WORDS = {
    "`int`": "a whole number",
    "`float`": "a number",
    "`str`": "text",
    "`bool`": "true or false",
    "`array`": "a list",
    "`object`": "a mapping of keys to values",
}


@cache
def _types(spec: type[Spec]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(spec)}


def _mapping(value: Any, key: str) -> Config:
    if not isinstance(value, dict):
        raise InputError(f"{key}: expected a mapping of keys to values, got {value!r}.")
    return dict(value)


def _build(spec: type[S], keys: Config, prefix: str, also: tuple[str, ...] = (), **ready: Any) -> S:
    """A spec from `keys`, which are checked, and `ready`, which already were."""
    types = _types(spec)
    for key, value in keys.items():
        if key not in types:
            raise InputError(f"{prefix}{key}: unknown key. {hint(key, [*types, *also])}")
        if value is not None:
            ready[key] = converted(value, types[key], f"{prefix}{key}")
    try:
        return spec(**ready)
    except TypeError:
        missing = next(key for key in types if key not in ready)
        raise InputError(f"{prefix}{missing}: needs a value.") from None


def converted(value: Any, kind: Any, key: str) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if bool in (kind, *get_args(kind)) and isinstance(value, str):
        value = _SWITCHES.get(value.lower(), value)
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        literals = [option for option in (kind, *get_args(kind)) if get_origin(option) is Literal]
        if literals and isinstance(value, str):
            raise InputError(
                f"{key}: {value!r} is not valid. {hint(value, get_args(literals[0]))}"
            ) from None
        expected = re.sub(r"^Expected |, got .*| - at .*| \| null", "", str(error))
        for name, words in _WORDS.items():
            expected = expected.replace(name, words)
        raise InputError(f"{key}: expected {expected}, got {value!r}.") from None


def dataset(name: str, value: Any) -> DatasetSpec:
    key = f"datasets.{name}"
    if name in DATASET_KEYS and not isinstance(value, dict):
        raise InputError(f"{key}: a dataset's keys go under its name, as in datasets.mine.{name}.")
    keys = _mapping(value, key)
    keys |= _name_lists(keys, {*NAME_LISTS, "skip_rows"})
    for field in keys.keys() & TEXTS:
        if isinstance(keys[field], int | float | os.PathLike):
            keys[field] = str(keys[field])
    for field in ("path", "test_path"):
        if isinstance(keys.get(field), str):
            keys[field] = os.path.abspath(os.path.expanduser(keys[field]))
    if isinstance(header := keys.get("header"), bool | str):
        keys["header"] = {"true": 1, "yes": 1, "false": 0, "no": 0}.get(str(header).lower(), header)
    keys.pop("name", None)
    by = _by(keys.pop("by", None), f"{key}.by")
    spec = _build(DatasetSpec, keys, f"{key}.", name=str(name), by=by)
    sources = [source for source in SOURCES if getattr(spec, source) is not None]
    if len(sources) != 1:
        found = " and ".join(sources) or "none"
        raise InputError(f"{key}: needs one of path, url, openml or loader, and has {found}.")
    return spec


def _by(value: Any, key: str) -> tuple[BySpec, ...]:
    """From names, and mappings of names to their cuts."""
    specs = []
    for item in as_list(value):
        for column, given in item.items() if isinstance(item, dict) else [(item, None)]:
            cuts = converted(
                _sequence(given) or as_list(given), tuple[float, ...], f"{key}.{column}"
            )
            if not all(map(math.isfinite, cuts)):
                raise InputError(f"{key}.{column}: expected numbers to cut at, got {given!r}.")
            specs.append(BySpec(str(column), tuple(sorted(set(cuts)))))
    return tuple({spec.column: spec for spec in specs}.values())


def _name_lists(keys: Config, fields: set[str]) -> Config:
    """One name stands for a list of it, and a number from Python for a column of that name."""
    return {
        field: [
            str(item) if field in NAME_LISTS and isinstance(item, int | float) else item
            for item in (as_list(value) if np.ndim(value) == 0 else _sequence(value))
        ]
        for field, value in keys.items()
        if field in fields and value is not None
    }


def _sequence(value: Any) -> list[Any]:
    """The items of a list, or of a range, an array or a table's columns from the Python API."""
    if getattr(value, "ndim", None) == 1 and hasattr(value, "tolist"):
        return list(value.tolist())
    return list(value[: MAX_CANDIDATES + 1]) if isinstance(value, list | tuple | range) else []


def split(value: Any) -> SplitSpec:
    keys = _mapping(value, "split")
    if "_target_" in keys:
        # The other keys are the splitter's arguments, less those of the split that it replaces.
        arguments = {
            k: v for k, v in keys.items() if k not in ("kind", "folds", "repeats", "stratify")
        }
        return SplitSpec("splitter", splitter=arguments)
    spec = _build(SplitSpec, keys, "split.")
    if (spec.kind == "splitter") != (spec.splitter is not None):
        raise InputError("split._target_: name a splitter, as in sklearn.model_selection.KFold.")
    if not spec.shuffle and spec.repeats > 1:
        raise InputError("split.repeats: with shuffle=false, every repeat would be the same.")
    for key in keys:
        if error := misplaced(keys, key):
            raise InputError(error)
    return spec


def metric(value: Any, key: str = "metrics") -> MetricSpec:
    if isinstance(value, str) or callable(value):
        value = {"name" if isinstance(value, str) else "function": value}
    if not isinstance(value, dict) or not value.keys() & {"name", "function"}:
        raise InputError(
            f"{key}: expected a name, or a mapping such as {{name: fbeta, beta: 2}}, got {value!r}."
        )
    keys = _from_scorer(value) if hasattr(value.get("function"), "_score_func") else dict(value)
    function = keys.get("function")
    if not (isinstance(function, str | None) or callable(function)):
        raise InputError(f"{key}.function: expected a function's import path, got {function!r}.")
    if isinstance(function, str):
        keys.setdefault("name", function.rpartition(".")[2])
    elif function is not None:
        keys.setdefault("name", getattr(function, "__name__", None))
    options = _mapping(keys.pop("options", None) or {}, f"{key}.options")
    options |= {
        option: keys.pop(option) for option in list(keys) if option not in _types(MetricSpec)
    }
    spec = _build(MetricSpec, keys | {"options": options}, f"{key}.")
    if spec != registry.DEFAULT:
        registry.resolve(spec)
    return spec


def _from_scorer(given: Config) -> Config:
    """The keys that stand for what `make_scorer` gave. A loss gets its usual sign back."""
    scorer, name = given["function"], given.get("name")
    function, methods = scorer._score_func, as_list(scorer._response_method)
    options = {key: value for key, value in given.items() if key not in ("function", "name")}
    options |= {"options": dict(scorer._kwargs)}
    own_name = getattr(function, "__name__", "score")
    if str(getattr(function, "__module__", "")).startswith("sklearn.") and registry.is_known(
        own_name
    ):
        return {"name": own_name, "label": name} | options
    needs = "probabilities" if methods == ["predict_proba"] else "scores"
    return {
        "name": name or own_name,
        "function": function,
        "needs": "predictions" if methods == ["predict"] else needs,
        "better": "higher" if scorer._sign > 0 else "lower",
    } | options


def metrics(value: Any) -> list[MetricSpec]:
    return [metric(item) for item in as_list(value)] or [registry.DEFAULT]


def models(
    name: str, value: Any, files: Sequence[str] = ()
) -> list[tuple[ModelSpec, tuple[str, ...]]]:
    """A spec for each setting of the model's grid, with the names of the grid's parameters."""
    key = f"models.{name}"
    keys = _mapping(value, key)
    grids = _grids(keys.pop("grid", None), f"{key}.grid")
    spec = _model(name, keys, files)
    for parameter in {parameter for grid in grids for parameter in grid} & spec.tune.keys():
        raise InputError(f"{key}: {parameter} is in both `grid` and `tune`. Keep one.")
    if grids != [{}] and spec.members is not None:
        raise InputError(f"{key}.grid: an ensemble has no parameters.")
    return [
        (
            msgspec.structs.replace(
                spec, params=spec.params | dict(zip(grid, values, strict=True))
            ),
            tuple(grid),
        )
        for grid in grids
        for values in product(*grid.values())
    ]


def with_shared_keys(config: Config) -> Config:
    """The models, with the keys that the run sets for all that it fits but the baseline."""
    shared = {
        key: converted(config[key], _types(ModelSpec)[key], key)
        for key in FOR_EVERY_MODEL
        if config.get(key) is not None
    }
    return {
        name: shared | keys
        if isinstance(keys, dict) and name != "baseline" and "column" not in keys
        else keys
        for name, keys in config["models"].items()
    }


def tunes_all(value: Any) -> bool:
    if value not in (None, False, "auto"):
        raise InputError(
            f"tune: expected auto or null, got {value!r}. One model's values go in "
            "models.NAME.tune."
        )
    return bool(value)


def tuned_twin(name: str, value: Any) -> list[tuple[ModelSpec, tuple[str, ...]]]:
    """The model with its space searched, if it has one and is not tuned already."""
    keys = {key: item for key, item in _mapping(value, f"models.{name}").items() if key != "grid"}
    if not keys.get("space") or keys.get("tune"):
        return []
    spec = _model(name, keys | {"tune": "auto"}, ())
    title = spec.title and f"{spec.title} (tuned)"
    return [(msgspec.structs.replace(spec, name=name + TUNED, title=title), ())]


def _grids(value: Any, key: str) -> list[Config]:
    """One grid, or a list of them as scikit-learn takes it."""
    grids = [_with_lists(_mapping(grid, key)) for grid in as_list(value) or [{}]]
    for parameter, values in (pair for grid in grids for pair in grid.items()):
        if not isinstance(values, list) or not values:
            raise InputError(f"{key}.{parameter}: expected a list of values, got {values!r}.")
    if (size := sum(math.prod(map(len, grid.values())) for grid in grids)) > MAX_CANDIDATES:
        raise InputError(f"{key} has {size:,} settings, and the limit is {MAX_CANDIDATES:,}.")
    return grids


def _with_lists(space: Config) -> Config:
    return {parameter: _sequence(values) or values for parameter, values in space.items()}


def _model(name: str, keys: Config, files: Sequence[str]) -> ModelSpec:
    key, also = f"models.{name}", ("grid", "space", "base")
    for given in keys:
        if not closest(given, [*_types(ModelSpec), *also], 0.8):
            raise InputError(f"{key}.{given}: unknown key. A parameter is {key}.params.{given}.")
    space, search = (
        keys.pop("space", None),
        _mapping(keys.pop("search", None) or {}, f"{key}.search"),
    )
    if isinstance(keys.get("tune"), str) and keys["tune"] == "auto":
        if space is None:
            raise InputError(
                f"{key}.tune: auto searches the model's `space`, and {name} has none. Give "
                f"the values, as in tune={{C:[0.1,1,10]}}."
            )
        keys["tune"], search = space, {"method": "race"} | search
    keys["tune"] = _with_lists(_mapping(keys.get("tune") or {}, f"{key}.tune"))
    if isinstance(keys.get("members"), str) and keys["members"] != "all":
        keys["members"] = [keys["members"]]
    chosen = search.pop("metric", None)
    chosen = None if chosen is None else metric(chosen, f"{key}.search.metric")
    keys.pop("name", None)
    keys |= _name_lists(keys, NAME_LISTS)
    if isinstance(column := keys.get("column"), dict):
        keys["column"] = {str(label): str(own) for label, own in column.items()}
    elif column is not None:
        keys["column"] = list(map(str, as_list(column)))
    if isinstance(keys.get("predictions"), str):
        keys["predictions"] = os.path.abspath(os.path.expanduser(keys["predictions"]))
    spec = _build(
        ModelSpec,
        keys | {"preprocess": _steps(keys.get("preprocess", "standard"), f"{key}.preprocess")},
        f"{key}.",
        also=also,
        name=str(name),
        search=_build(SearchSpec, search, f"{key}.search.", metric=chosen),
    )
    if spec.column or spec.predictions or spec.match:
        _check_made_elsewhere(spec, key)
    else:
        _check_estimators(spec, key, files)
    if isinstance(spec.threshold, float) and not math.isfinite(spec.threshold):
        raise InputError(f"{key}.threshold: expected a number or tune, got {spec.threshold}.")
    _check_space(spec.tune, spec.search, f"{key}.tune")
    return spec


def _check_made_elsewhere(spec: ModelSpec, key: str) -> None:
    if not spec.column:
        raise InputError(f"{key}.column: name the column that holds the predictions.")
    if spec.match and not spec.predictions:
        raise InputError(f"{key}.match: it pairs the rows of a file, so name one in `predictions`.")
    fitting = ("members", "params", "tune", "calibrate", "drop", "features", *ESTIMATORS)
    given = [name for name in fitting if getattr(spec, name)]
    if given := given + ["threshold: tune"] * (spec.threshold == "tune"):
        raise InputError(f"{key}: predictions that were made elsewhere take no `{given[0]}`.")


def _check_estimators(spec: ModelSpec, key: str, files: Sequence[str]) -> None:
    has_estimator = spec.classifier is not None or spec.regressor is not None
    if spec.members is not None and (
        has_estimator or spec.params or spec.tune or spec.drop or spec.features
    ):
        raise InputError(
            f"{key}: an ensemble has `members`, and no estimator, parameters or columns of its own."
        )
    if spec.members is None and not has_estimator:
        near = None if spec.name in files else closest(spec.name, files)
        advice = f" Did you mean {near!r}?" if near else ""
        raise InputError(f"{key}: needs a `classifier` or a `regressor`.{advice}")
    for task in ESTIMATORS:
        _check_class(getattr(spec, task), f"{key}.{task}")


def _check_class(value: Any, key: str) -> None:
    if isinstance(value, int | float | list) or (
        isinstance(value, dict) and not isinstance(value.get("_target_"), str)
    ):
        raise InputError(
            f"{key}: expected a class's import path, alone or as `_target_`, got {value!r}."
        )


def _steps(value: Any, key: str) -> list[Any]:
    steps = []
    for step in as_list(value):
        if isinstance(step, str) and "." in step:
            step = {"_target_": step}
        if isinstance(step, str) and step not in ("standard", "none"):
            raise InputError(f"{key}: unknown step {step!r}. {hint(step, ['standard', 'none'])}")
        _check_class(step, key)
        if step is not None and step != "none":
            steps.append(step)
    if "standard" in steps[1:]:
        raise InputError(f"{key}: `standard` reads the table itself, so it must be the first step.")
    return steps


def _check_space(space: Config, search: SearchSpec, key: str) -> None:
    for parameter, values in space.items():
        if parameter in ESTIMATORS and isinstance(values, dict):  # For that task alone.
            _check_space(values, search, f"{key}.{parameter}")
        elif not (isinstance(values, list) and values):
            if not hasattr(values, "rvs") and not _is_range(values):
                raise InputError(
                    f"{key}.{parameter}: expected a list of values, or a range such as "
                    f"{{low: 0.01, high: 10, log: true}}, got {values!r}."
                )
            if search.method == "grid":
                raise InputError(f"{key}.{parameter}: a range needs `search: {{method: random}}`.")


def _is_range(value: Any) -> bool:
    if not isinstance(value, dict) or value.keys() - {"low", "high", "log"}:
        return False
    low, high, log = value.get("low"), value.get("high"), value.get("log", False)
    if not (
        isinstance(low, int | float) and isinstance(high, int | float) and isinstance(log, bool)
    ):
        return False
    return math.isfinite(high - low) and low < high and not (log and low <= 0)


def seed(value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 <= int(value) < 2**32:
        raise InputError(f"seed: expected a whole number from 0 to {2**32 - 1}, got {value!r}.")
    return int(value)


def gate(value: Any) -> GateSpec:
    spec = _build(GateSpec, _mapping(value, "gates"), "gates.")
    if spec.finding is not None:
        if spec != GateSpec(finding=spec.finding, dataset=spec.dataset):
            raise InputError(
                f"gates: the gate on {spec.finding} takes no other key than `dataset`."
            )
        return spec
    if not spec.metric:
        raise InputError("gates.metric: needs a value.")
    if (spec.min, spec.max, spec.max_drop) == (None, None, None):
        raise InputError(f"gates: the gate on {spec.metric} needs a min, a max or a max_drop.")
    if any(limit is not None and math.isnan(limit) for limit in (spec.min, spec.max)):
        raise InputError(f"gates: the gate on {spec.metric} has a limit that is no number.")
    own = registry.canonical(spec.metric)
    if spec.metric.lower().startswith("neg_") and own != spec.metric:
        raise InputError(
            f"gates: {spec.metric} is reported as {own}, with its usual sign. Write the gate as "
            f"{{metric: {own}, max: …}}, or with max_drop."
        )
    if spec.min is not None and spec.max is not None and spec.min > spec.max:
        raise InputError(f"gates: the gate on {spec.metric} has a min above its max.")
    return spec


def settings(config: Config, name: str) -> Settings:
    keys = {"name": name} | {key: value for key, value in config.items() if key not in JOB_KEYS}
    executor = _build(ExecutorSpec, _mapping(keys.pop("executor", {}), "executor"), "executor.")
    if executor.address and executor.kind == "local":
        raise InputError("executor.address: add executor=dask to use a scheduler.")
    gates = tuple(gate(item) for item in as_list(keys.pop("gates", None)))
    if isinstance(explain := keys.get("explain"), str):
        keys["explain"] = _SWITCHES.get(explain.lower(), [explain])
    keys["memory"] = _bytes(keys.get("memory"))
    for key, unlimited in (("jobs", -1), ("timeout", math.inf)):
        if keys.get(key) == unlimited:
            keys[key] = None
    for key in keys.keys() & _types(SplitSpec).keys() - {"kind"}:
        raise InputError(f"{key}: unknown key. Did you mean 'split.{key}'?")
    for key in ("output", "store", "templates", "against"):
        if isinstance(keys.get(key), str | os.PathLike) and (key, keys[key]) != (
            "against",
            "previous",
        ):
            keys[key] = os.path.abspath(os.path.expanduser(keys[key]))
    also = (*JOB_KEYS, *sorted(DATASET_KEYS - {"frame"}), "data", "experiment")
    return _build(Settings, keys, "", also, executor=executor, gates=gates)


def _bytes(value: Any) -> int | None:
    if value is None:
        return None
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?)b?|b)?", str(value).lower())
    size = 0.0
    if found:
        size = float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ")
    if size < 1e6:
        raise InputError(f"memory: expected a size such as 500MB or 4GiB, got {value!r}.")
    return int(size)
