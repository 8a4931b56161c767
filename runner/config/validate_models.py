"""From the `models` of a job's plain config to specs."""

import math
import os
from collections.abc import Sequence
from itertools import product
from typing import Any

import msgspec

from runner.config.compose import (
    ESTIMATORS,
    FOR_EVERY_MODEL,
    Config,
    as_list,
)
from runner.config.conversion import as_mapping, as_sequence, build, converted, name_lists, types_of
from runner.config.literal import NAME_LISTS
from runner.config.validate import metric
from runner.core.errors import InputError, closest, hint
from runner.specs import (
    MAX_CANDIDATES,
    TUNED,
    ModelSpec,
    SearchSpec,
)


def models(
    name: str, value: Any, files: Sequence[str] = ()
) -> list[tuple[ModelSpec, tuple[str, ...]]]:
    """A spec for each setting of the model's grid, with the names of the grid's parameters."""
    key = f"models.{name}"
    keys = as_mapping(value, key)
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
        key: converted(config[key], types_of(ModelSpec)[key], key)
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
    keys = {key: item for key, item in as_mapping(value, f"models.{name}").items() if key != "grid"}
    if not keys.get("space") or keys.get("tune"):
        return []
    spec = _model(name, keys | {"tune": "auto"}, ())
    title = spec.title and f"{spec.title} (tuned)"
    return [(msgspec.structs.replace(spec, name=name + TUNED, title=title), ())]


def _grids(value: Any, key: str) -> list[Config]:
    """One grid, or a list of them as scikit-learn takes it."""
    grids = [_with_lists(as_mapping(grid, key)) for grid in as_list(value) or [{}]]
    for parameter, values in (pair for grid in grids for pair in grid.items()):
        if not isinstance(values, list) or not values:
            raise InputError(f"{key}.{parameter}: expected a list of values, got {values!r}.")
    if (size := sum(math.prod(map(len, grid.values())) for grid in grids)) > MAX_CANDIDATES:
        raise InputError(f"{key} has {size:,} settings, and the limit is {MAX_CANDIDATES:,}.")
    return grids


def _with_lists(space: Config) -> Config:
    return {parameter: as_sequence(values) or values for parameter, values in space.items()}


def _model(name: str, keys: Config, files: Sequence[str]) -> ModelSpec:
    key, also = f"models.{name}", ("grid", "space", "base")
    for given in keys:
        if not closest(given, [*types_of(ModelSpec), *also], 0.8):
            raise InputError(f"{key}.{given}: unknown key. A parameter is {key}.params.{given}.")
    space, search = (
        keys.pop("space", None),
        as_mapping(keys.pop("search", None) or {}, f"{key}.search"),
    )
    if isinstance(keys.get("tune"), str) and keys["tune"] == "auto":
        if space is None:
            raise InputError(
                f"{key}.tune: auto searches the model's `space`, and {name} has none. Give "
                f"the values, as in tune={{C:[0.1,1,10]}}."
            )
        keys["tune"], search = space, {"method": "race"} | search
    keys["tune"] = _with_lists(as_mapping(keys.get("tune") or {}, f"{key}.tune"))
    if isinstance(keys.get("members"), str) and keys["members"] != "all":
        keys["members"] = [keys["members"]]
    chosen = search.pop("metric", None)
    chosen = None if chosen is None else metric(chosen, f"{key}.search.metric")
    keys.pop("name", None)
    keys |= name_lists(keys, NAME_LISTS)
    if isinstance(column := keys.get("column"), dict):
        keys["column"] = {str(label): str(own) for label, own in column.items()}
    elif column is not None:
        keys["column"] = list(map(str, as_list(column)))
    if isinstance(keys.get("predictions"), str):
        keys["predictions"] = os.path.abspath(os.path.expanduser(keys["predictions"]))
    spec = build(
        ModelSpec,
        keys | {"preprocess": _steps(keys.get("preprocess", "standard"), f"{key}.preprocess")},
        f"{key}.",
        also=also,
        name=str(name),
        search=build(SearchSpec, search, f"{key}.search.", metric=chosen),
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
    if spec.threshold == "tune":
        given.append("threshold: tune")
    if given:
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
