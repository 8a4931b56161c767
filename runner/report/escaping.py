"""Keeping names from data and config as text, in every format."""

import re
from collections.abc import Callable

from markupsafe import Markup, escape

# Figures are drawn in these colours, which the page swaps for its own in the dark.
INK, MUTED, RULE, PAPER, BLUE = "#1f2933", "#66727f", "#e3e7eb", "#ffffff", "#0072b2"
_THEMED = {INK: "ink", MUTED: "muted", RULE: "rule", PAPER: "paper", BLUE: "blue"}
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKDOWN = re.compile(
    r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?= )|:(?=//|\w+:)|(?<=www)\."
)
_GREEK = "alpha beta gamma delta epsilon theta lambda mu pi rho sigma tau omega"
_LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "−": "$-$",
    "–": "--",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "×": r"$\times$",
    "χ": r"$\chi$",
    "²": "$^2$",
    "…": r"\ldots{}",
    "±": r"$\pm$",
    "§": r"\S{}",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "→": r"$\to$",
    "`": r"\textasciigrave{}",
    **{letter: f"$\\{name}$" for letter, name in zip("αβγδεθλμπρστω", _GREEK.split(), strict=True)},
}


def printable(text: object, lines: bool = False) -> str:
    """Control characters as escapes, so that they cannot steer a terminal or break a table."""

    def shown(char: re.Match[str]) -> str:
        return char[0] if lines and char[0] == "\n" else ascii(char[0])[1:-1]

    return _UNPRINTABLE.sub(shown, str(text))


def markdown(text: object) -> str:
    text = _MARKDOWN.sub(r"\\\g<0>", printable(text))
    # Before a space, < starts no tag. The empty comment keeps GitHub from making @name a mention.
    text = re.sub("<(?! )", "&lt;", text.replace("&", "&amp;"))
    return text.replace(">", "&gt;").replace("@", "@<!---->")


def with_code(text: str, escaped: Callable[[str], str], marks: tuple[str, str]) -> Markup:
    """A sentence in which a `key` stands between backticks. Anything else in them stays text."""
    parts = re.split(r"`(\w[\w .:=-]*)`", text)
    return Markup(
        "".join(part.join(marks) if odd % 2 else escaped(part) for odd, part in enumerate(parts))
    )


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`+", text + " `")))
    return f"{fence}{language}\n{printable(text.rstrip(), lines=True)}\n{fence}"


def latex(text: object) -> str:
    return "".join(_LATEX.get(char, char) for char in printable(text))


def spreadsheet(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running a cell as a formula."""
    if text.lstrip()[:1] in ("=", "+", "-", "@") and not re.fullmatch(r"[-+]?\d+\.?\d*", text):
        return "'" + text
    return text


def inline_svg(svg: str, label: str, prefix: str) -> Markup:
    """A figure inside the page: in the page's colours, and with ids that no other figure has."""

    def tag(found: re.Match[str]) -> str:
        text = re.sub(r'( id="|href="#|url\(#)', rf"\g<1>{prefix}", found[0])
        return re.sub("|".join(_THEMED), lambda colour: f"var(--{_THEMED[colour[0]]})", text)

    box = re.search(r'viewBox="[^"]*"', svg)
    body = re.sub(r"<[^>]*(?:#|id=)[^>]*>", tag, svg[svg.index(">") + 1 :])
    return Markup(f'<svg {box[0] if box else ""} role="img" aria-label="{escape(label)}">{body}')
