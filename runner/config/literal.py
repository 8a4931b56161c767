"""Reading values as people meant them: labels and names stay text, whatever they look like."""

import re
from pathlib import Path
from typing import Any

import yaml

from runner.core.errors import InputError

MISSING = "???"
"""OmegaConf's mark for a value that must be given later."""
NAME_LISTS = {
    *("drop", "features", "categorical", "numeric", "dates", "text", "identifiers"),
    *("columns", "missing"),
}
PATHS = {"path", "test_path", "output", "store", "against", "templates", "predictions"}
TEXTS = {
    *("data", "url", "sha256", "target", "positive", "group", "time", "weight", "fold", "sheet"),
    *("sep", "decimal", "encoding", "name", "label", "description", "credit", "notice"),
    *("dataset", "model", "address", "match", "title", "control"),
    *PATHS,
}
# Below these keys are a class's or a function's own arguments, which may have any name.
_ARGUMENTS = {
    "params",
    "args",
    "grid",
    "tune",
    "space",
    "preprocess",
    "classifier",
    "regressor",
    "hydra",
    "by",
}
_NAMED = (("models",), ("datasets",))
_SWEPT = ("hydra", "sweeper", "params")
_NULLS = {"", "~", "null", "Null", "NULL", "None"}
# Far more than any config has. A few lines of aliases can stand for billions.
MOST_VALUES = 1_000_000
_WHOLE = r"[-+]?(0|[1-9]\d*(_\d{3})*)"
_FRACTION = rf"({_WHOLE}(\.\d*)?|[-+]?\.\d+)([eE][-+]?\d+)?"


def _in_arguments(path: tuple[str, ...]) -> bool:
    # A dataset or a model may itself be called `grid` or `params`.
    return bool(_ARGUMENTS & set(path[2:] if path[:1] in _NAMED else path))


def is_text(path: tuple[str, ...]) -> bool:
    """Whether the value at this key is a name, a label or a path."""
    if path in (("hydra", "run", "dir"), ("hydra", "sweep", "dir")):
        return True
    if not path or _in_arguments(path):
        return False
    if "metrics" in path or "metric" in path:
        return path[-1] in ("name", "label")  # The other keys are a function's options.
    if path[0] == "models" and path[2:3] == ("column",):
        return True
    return path == ("experiment",) or path[-1] in TEXTS or path[-1] in NAME_LISTS


def key_of(text: str, path: tuple[str, ...]) -> str | int:
    """An unquoted key of the mapping at `path`. Among arguments, `{0: 1}` is keyed by a number."""
    return int(text) if _in_arguments(path) and re.fullmatch(r"0|-?[1-9]\d{0,17}", text) else text


def scalar(text: str) -> Any:
    """An unquoted value. YAML 1.1 would also turn `no`, `010` and `1:30` into False, 8 and 90."""
    if text in _NULLS:
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(_WHOLE, text):
        return int(text)
    if re.fullmatch(_FRACTION, text):
        return float(text)
    if re.fullmatch(r"[-+]?(\.?inf|\.nan)", text.lower()):
        return float(text.replace(".", ""))
    if re.fullmatch(rf"\(({_FRACTION}, *)+({_FRACTION})?\)", text):
        return [scalar(item) for item in split_items(text[1:-1]) if item]
    return text


def _plain(text: str, path: tuple[str, ...], in_list: bool) -> Any:
    if is_text(path):
        return None if text in ("", "~", "null") and not in_list else text
    return text if path in _NAMED and text not in _NULLS else scalar(text)


def load_yaml(file: Path, place: tuple[str, ...] = ()) -> Any:
    """`place` is where the file's keys belong in the whole config."""
    try:
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        node = yaml.compose(file.read_bytes(), loader)
        if node is not None and _size(node, {}) > MOST_VALUES:
            raise InputError(
                f"{file}: with its aliases written out it has over {MOST_VALUES:,} values, "
                "which is the limit."
            )
        return {} if node is None else _value(node, place)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line = f", line {mark.line + 1}" if mark else ""
        cause = " ".join(filter(None, [error.problem, error.context]))
        advice = "Indent with spaces, and quote text that holds ': ', '#' or brackets."
        raise InputError(f"{file}{line}: not valid YAML: {cause}. {advice}") from None
    except (yaml.YAMLError, RecursionError, OSError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{file}: cannot be read as UTF-8 YAML: {cause}.") from None


def _size(node: yaml.Node, known: dict[int, int]) -> int:
    """How many values it stands for, with each alias counted in full."""
    if id(node) not in known:
        children = [] if isinstance(node, yaml.ScalarNode) else node.value
        if isinstance(node, yaml.MappingNode):
            children = [child for pair in children for child in pair]
        known[id(node)] = 1 + sum(_size(child, known) for child in children)
    return known[id(node)]


def _value(node: yaml.Node, path: tuple[str, ...], in_list: bool = False) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, path, in_list=True) for item in node.value]
    if not isinstance(node, yaml.MappingNode):
        return node.value if getattr(node, "style", None) else _plain(node.value, path, in_list)
    seen = set()
    for key, _ in node.value:
        if not isinstance(key, yaml.ScalarNode) or key.value in seen:
            problem = "a key must be a name, and stand only once"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        seen.add(key.value)
    yaml.constructor.SafeConstructor().flatten_mapping(node)
    return {
        key.value if key.style else key_of(key.value, path): _value(value, _below(path, key.value))
        for key, value in node.value
    }


def _below(path: tuple[str, ...], key: str) -> tuple[str, ...]:
    return tuple(key.lstrip("+").split(".")) if path == _SWEPT else (*path, key)


def split_items(text: str) -> list[str]:
    """Split at the commas that are outside quotes and brackets."""
    items, start, depth, quote = [], 0, 0, ""
    for index, char in enumerate(text):
        if quote:
            quote = "" if char == quote else quote
        elif char in "'\"" and text[start:index].rstrip()[-1:] in ("", ":", "[", ","):
            quote = char
        elif char in "[{()}]":
            depth += 1 if char in "[{(" else -1
        elif char == "," and depth == 0:
            items.append(text[start:index].strip())
            start = index + 1
    return [*items, text[start:].strip()]


def typed(text: str, path: tuple[str, ...], in_list: bool = False) -> Any:
    """A value from the command line. Unlike Hydra's grammar, this takes any letter."""
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1].replace("\\" + text[0], text[0])
    one_name = is_text(path) and (in_list or path[-1] in TEXTS)
    if text[:1] + text[-1:] == "[]" and not one_name:
        return [typed(item, path, in_list=True) for item in split_items(text[1:-1]) if item]
    if text[:1] + text[-1:] == "{}" and not one_name:
        pairs = [item.partition(":") for item in split_items(text[1:-1]) if item]
        if not all(colon for _, colon, _ in pairs):
            raise InputError(f"{'.'.join(path)}: expected {{key:value,key:value}}, got {text}.")
        mapping: dict[str | int, Any] = {}
        for key, _, value in pairs:
            name = key.strip().strip("'\"")
            quoted = name != key.strip()
            mapping[name if quoted else key_of(name, path)] = typed(value.strip(), (*path, name))
        return mapping
    return _plain(text, path, in_list)
