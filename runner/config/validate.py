"""From a job's plain config to specs, with one clear message for whatever is wrong."""

import math
import os
import re
from numbers import Integral
from typing import Any

from runner.config.compose import (
    DATASET_KEYS,
    JOB_KEYS,
    SOURCES,
    Config,
    as_list,
    misplaced,
)
from runner.config.conversion import (
    SWITCHES,
    as_mapping,
    as_sequence,
    build,
    converted,
    name_lists,
    types_of,
)
from runner.config.literal import NAME_LISTS, TEXTS
from runner.core.errors import InputError
from runner.metrics import registry
from runner.specs import (
    BySpec,
    DatasetSpec,
    ExecutorSpec,
    GateSpec,
    MetricSpec,
    Settings,
    SplitSpec,
)


def dataset(name: str, value: Any) -> DatasetSpec:
    key = f"datasets.{name}"
    if name in DATASET_KEYS and not isinstance(value, dict):
        raise InputError(f"{key}: a dataset's keys go under its name, as in datasets.mine.{name}.")
    keys = as_mapping(value, key)
    keys |= name_lists(keys, {*NAME_LISTS, "skip_rows"})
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
    spec = build(DatasetSpec, keys, f"{key}.", name=str(name), by=by)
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
                as_sequence(given) or as_list(given), tuple[float, ...], f"{key}.{column}"
            )
            if not all(map(math.isfinite, cuts)):
                raise InputError(f"{key}.{column}: expected numbers to cut at, got {given!r}.")
            specs.append(BySpec(str(column), tuple(sorted(set(cuts)))))
    return tuple({spec.column: spec for spec in specs}.values())


def split(value: Any) -> SplitSpec:
    keys = as_mapping(value, "split")
    if "_target_" in keys:
        # The other keys are the splitter's arguments, less those of the split that it replaces.
        arguments = {
            k: v for k, v in keys.items() if k not in ("kind", "folds", "repeats", "stratify")
        }
        return SplitSpec("splitter", splitter=arguments)
    spec = build(SplitSpec, keys, "split.")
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
    options = as_mapping(keys.pop("options", None) or {}, f"{key}.options")
    options |= {
        option: keys.pop(option) for option in list(keys) if option not in types_of(MetricSpec)
    }
    spec = build(MetricSpec, keys | {"options": options}, f"{key}.")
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


def seed(value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 <= int(value) < 2**32:
        raise InputError(f"seed: expected a whole number from 0 to {2**32 - 1}, got {value!r}.")
    return int(value)


def gate(value: Any) -> GateSpec:
    spec = build(GateSpec, as_mapping(value, "gates"), "gates.")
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
    executor = build(ExecutorSpec, as_mapping(keys.pop("executor", {}), "executor"), "executor.")
    if executor.address and executor.kind == "local":
        raise InputError("executor.address: add executor=dask to use a scheduler.")
    gates = tuple(gate(item) for item in as_list(keys.pop("gates", None)))
    if isinstance(explain := keys.get("explain"), str):
        keys["explain"] = SWITCHES.get(explain.lower(), [explain])
    keys["memory"] = _bytes(keys.get("memory"))
    for key, unlimited in (("jobs", -1), ("timeout", math.inf)):
        if keys.get(key) == unlimited:
            keys[key] = None
    for key in keys.keys() & types_of(SplitSpec).keys() - {"kind"}:
        raise InputError(f"{key}: unknown key. Did you mean 'split.{key}'?")
    for key in ("output", "store", "templates", "against"):
        if isinstance(keys.get(key), str | os.PathLike) and (key, keys[key]) != (
            "against",
            "previous",
        ):
            keys[key] = os.path.abspath(os.path.expanduser(keys[key]))
    also = (*JOB_KEYS, *sorted(DATASET_KEYS - {"frame"}), "data", "experiment")
    return build(Settings, keys, "", also, executor=executor, gates=gates)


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
