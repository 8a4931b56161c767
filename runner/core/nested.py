"""Walking the mappings and lists that config is made of."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

KeyPath = tuple[Any, ...]


def _items_of_a_mapping(_: KeyPath, value: Any) -> Mapping[Any, Any] | None:
    return value if isinstance(value, dict) else None


def items_of_any_container(_: KeyPath, value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else None


def leaves(
    value: Any,
    children: Callable[[KeyPath, Any], Mapping[Any, Any] | None] = _items_of_a_mapping,
    path: KeyPath = (),
) -> Iterator[tuple[KeyPath, Any]]:
    """Each innermost value with the keys that lead to it. `children` gives None for a leaf."""
    if (below := children(path, value)) is None:
        yield path, value
    else:
        for key, child in below.items():
            yield from leaves(child, children, (*path, key))


def flattened(
    value: Any, children: Callable[[KeyPath, Any], Mapping[Any, Any] | None] = _items_of_a_mapping
) -> dict[str, Any]:
    """`{"a": {"b": 1}}` as `{"a.b": 1}`."""
    return {".".join(map(str, path)): leaf for path, leaf in leaves(value, children)}


def has_params(value: Any) -> bool:
    """Whether it is an estimator in scikit-learn's manner, and no class."""
    return hasattr(value, "get_params") and not isinstance(value, type)
