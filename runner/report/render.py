"""Rendering templates. A file of the same name in the user's folder replaces a shipped one."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from jinja2.bccache import Bucket
from markupsafe import Markup

from runner.core.errors import InputError, counted, described, hint
from runner.report import escaping
from runner.resources import TEMPLATES

_ESCAPES: dict[str, Callable[[Any], str]] = {
    "md": escaping.markdown,
    "tex": escaping.latex,
    "yaml": str,
}


_CODE_MARKS = {"html": ("<code>", "</code>"), "md": ("`", "`")}


def _html(text: str) -> str:
    return str(Markup.escape(escaping.printable(text, lines=True)))


def _breakable(name: str) -> Markup:
    """A long name, with places at which a browser may wrap it."""
    parts = re.split(r"(?<=[_,=])|(?=\[)", name) if len(name) > 14 else [name]
    return Markup(
        "<wbr>".join(_html(part).replace(" ↑", "\xa0↑").replace(" ↓", "\xa0↓") for part in parts)
    )


class _Compiled(jinja2.BytecodeCache):
    """Spares a notebook's later runs the compiling. Jinja itself notices an edited template."""

    def __init__(self) -> None:
        self._known: dict[str, bytes] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        if bucket.key in self._known:
            bucket.bytecode_from_string(self._known[bucket.key])

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._known[bucket.key] = bucket.bytecode_to_string()


_COMPILED: defaultdict[str, _Compiled] = defaultdict(_Compiled)
"""By format, as escaping is compiled in."""


class Renderer:
    """Renders the shipped templates, or those in the user's folder `own`."""

    def __init__(self, own: str | None = None) -> None:
        if own is not None and not os.path.isdir(own):
            raise InputError(f"templates: there is no folder {own}.")
        shipped = jinja2.FileSystemLoader(TEMPLATES)
        self._own = own
        self._loader = jinja2.ChoiceLoader(
            [jinja2.FileSystemLoader(own or []), shipped, jinja2.PrefixLoader({"shipped": shipped})]
        )
        self._environments: dict[str, jinja2.Environment] = {}

    def _environment(self, name: str) -> jinja2.Environment:
        kind = name.split(".")[-2]
        if kind not in self._environments:
            escape = _ESCAPES.get(kind)

            def finalize(value: Any) -> Any:
                """Every value is escaped for its format, unless it is marked `safe`."""
                if isinstance(value, Markup):
                    return value
                return escape(value) if escape else escaping.printable(value, lines=True)

            environment = self._environments[kind] = jinja2.Environment(
                loader=self._loader,
                bytecode_cache=_COMPILED[kind],
                autoescape=escape is None,
                finalize=finalize,
                undefined=jinja2.StrictUndefined,
                trim_blocks=True,
                lstrip_blocks=True,
                keep_trailing_newline=True,
            )
            environment.filters |= {
                "fenced": lambda *arguments: Markup(escaping.fenced(*arguments)),
                "inline_svg": escaping.inline_svg,
                "counted": counted,
                "breakable": _breakable,
                "with_code": partial(
                    escaping.with_code,
                    escaped=escape or _html,
                    marks=_CODE_MARKS.get(kind, ("", "")),
                ),
            }
        return self._environments[kind]

    def check(self) -> None:
        """Refuse a template of the user's that cannot be compiled, before any fit."""
        if self._own is None:
            return
        shipped = {file.relative_to(TEMPLATES).as_posix() for file in TEMPLATES.rglob("*.*")}
        own = [file.relative_to(self._own).as_posix() for file in Path(self._own).rglob("*.*")]
        if not shipped & set(own):
            advice = hint(own[0] if own else "", sorted(shipped))
            raise InputError(f"templates: no file in {self._own} has a template's name. {advice}")
        for name in (
            template for template in own if template.endswith(".j2") and template.count(".") > 1
        ):
            try:
                self._environment(name).get_template(name)
            except jinja2.TemplateSyntaxError as error:
                raise InputError(
                    f"templates: {name}, line {error.lineno}: {error.message}"
                ) from None

    def load(self, *names: str) -> None:
        for name in names:
            self._environment(name).get_template(name)

    def render(self, name: str, /, **values: Any) -> bytes:
        try:
            return (
                self._environment(name)
                .get_template(name)
                .render(values)
                .encode(errors="backslashreplace")
            )
        except Exception as error:
            if self._own is None:
                raise
            raise InputError(f"templates: rendering {name} failed: {described(error)}") from None
