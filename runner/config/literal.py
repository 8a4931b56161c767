"""Reading values as people meant them: labels and names stay text, whatever they look like."""

import re
from pathlib import Path
from typing import Any

import yaml

from runner.errors import InputError

NAME_LISTS = {"drop", "categorical", "numeric", "dates", "identifiers", "columns", "missing"}
PATHS = {"path", "test_path", "output", "store", "against", "templates"}
TEXTS = {
    *("data", "url", "sha256", "target", "positive", "group", "time", "weight", "fold", "sheet"),
    *("sep", "decimal", "encoding", "name", "label", "description", "credit", "notice"),
    *("dataset", "model", "address"),
    *PATHS,
}
# Below these keys are a class's or a function's own arguments, which may have any name.
_ARGUMENTS = {"params", "args", "grid", "tune", "preprocess", "classifier", "regressor", "hydra"}
_NULLS = {"", "~", "null", "Null", "NULL", "None"}
_WHOLE = r"[-+]?(0|[1-9]\d*(_\d{3})*)"
_FRACTION = rf"({_WHOLE}(\.\d*)?|[-+]?\.\d+)([eE][-+]?\d+)?"


def is_text(path: tuple[str, ...]) -> bool:
    """Whether the value at this key is a name, a label or a path."""
    return bool(path) and path[-1] in TEXTS | NAME_LISTS and not _ARGUMENTS & set(path)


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
    if re.fullmatch(r"[-+]?\.(inf|nan)", text.lower()):
        return float(text.replace(".", ""))
    return text


def _plain(text: str, path: tuple[str, ...], in_list: bool) -> Any:
    if is_text(path):
        return None if text in ("", "~", "null") and not in_list else text
    return scalar(text)


def load_yaml(file: Path) -> Any:
    try:
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        node = yaml.compose(file.read_bytes(), loader)
        return {} if node is None else _value(node, ())
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f", line {mark.line + 1}" if mark else ""
        cause = " ".join(filter(None, [error.problem, error.context]))
        advice = "Indent with spaces, and quote text that holds ': ', '#' or brackets."
        raise InputError(f"{file}{place}: not valid YAML: {cause}. {advice}") from None
    except (yaml.YAMLError, RecursionError, OSError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{file}: cannot be read as UTF-8 YAML: {cause}.") from None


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
    return {_key(key, path): _value(value, (*path, key.value)) for key, value in node.value}


def _key(node: yaml.ScalarNode, path: tuple[str, ...]) -> str | int:
    numbered = (
        _ARGUMENTS & set(path) and not node.style and re.fullmatch(r"0|-?[1-9]\d*", node.value)
    )
    return int(node.value) if numbered else str(node.value)


def split_items(text: str) -> list[str]:
    """Split at the commas that are outside quotes and brackets."""
    items, start, depth, quote = [], 0, 0, ""
    for at, char in enumerate(text):
        if quote:
            quote = "" if char == quote else quote
        elif char in "'\"" and text[start:at].rstrip()[-1:] in ("", ":", "[", ","):
            quote = char
        elif char in "[{()}]":
            depth += 1 if char in "[{(" else -1
        elif char == "," and depth == 0:
            items.append(text[start:at].strip())
            start = at + 1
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
        keys = [key.strip().strip("'\"") for key, _, _ in pairs]
        return {k: typed(v.strip(), (*path, k)) for k, (_, _, v) in zip(keys, pairs, strict=True)}
    return _plain(text, path, in_list)
