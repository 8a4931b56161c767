"""The table as read, in the form that a booster with categories of its own can take."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from runner.models.traits import traits_of

_NOT_PLAIN = re.compile(r'[][{}<>:,"\s]')


@dataclass(frozen=True)
class NativeTable:
    """What to change in a DataFrame, both for the fit and for every prediction."""

    names: list[str]
    as_text: list[str]
    """Columns whose cells must be text, with no blanks."""

    def of(self, frame: Any) -> Any:
        texts = {name: _without_blanks(frame[name]) for name in self.as_text}
        return frame.assign(**texts).set_axis(self.names, axis=1)


def _without_blanks(column: Any) -> Any:
    """Still a category, as another booster of the same model may get it too."""
    if column.dtype != "category":
        column = column.astype("str").astype("category")
    return column.cat.add_categories([""]).fillna("")


def _plain(name: str, position: int) -> str:
    """The position keeps `a[1]` apart from `a{1}`."""
    is_plain = not _NOT_PLAIN.search(name.replace(" ", ""))
    return name if is_plain else f"{_NOT_PLAIN.sub('_', name)}_{position}"


def announce_categories(parts: Sequence[Any], frame: Any) -> NativeTable | None:
    """Tell each booster which columns are categories. A pipeline sees to that itself."""
    if not hasattr(frame, "iloc") or any(hasattr(part, "steps") for part in parts):
        return None
    names, as_text = list(map(str, frame.columns)), []
    if any(traits_of(part).plain_names for part in parts):
        names = [_plain(name, position) for position, name in enumerate(names)]
    renamed = dict(zip(frame.columns, names, strict=True))
    categories = list(frame.select_dtypes(exclude=["number", "bool"]))
    for part, traits in ((part, traits_of(part)) for part in parts):
        if traits.categories == "switch" and categories:
            part.set_params(enable_categorical=True)
        elif traits.categories == "list":
            given = part.get_params().get(traits.category_list) or ()
            listed = [name if isinstance(name, str) else frame.columns[name] for name in given]
            if missing := [name for name in listed if name not in frame]:
                raise ValueError(
                    f"{traits.category_list} names {missing[0]!r}, which is no feature"
                )
            if own := list(dict.fromkeys([*listed, *categories])):
                part.set_params(**{traits.category_list: tuple(map(renamed.get, own))})
                as_text += own
    return NativeTable(names, as_text) if as_text or names != list(frame.columns) else None
