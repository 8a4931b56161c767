"""Telling free text from names, codes and categories."""

import re
from collections.abc import Sequence

UNSPACED = "\\u0e00-\\u0eff\\u3040-\\u30ff\\u3400-\\u9fff\\uf900-\\ufaff"
"""Thai, Lao, Japanese and Chinese, which put no space between words, as a regular expression."""
_UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")
_LETTER = re.compile(rf"[^\W\d_{UNSPACED}]")
_SAMPLE = 300
_FEWEST_TEXTS, _MANY_TEXTS = 10, 200
_PHRASE_WORDS, _SENTENCE_WORDS = 3, 6


def are_sentences(texts: Sequence[str], rows: int) -> bool:
    """Whether the distinct texts of so many rows are prose. A few that repeat are categories.

    Names and places have several words too, but in capitals.
    """
    if len(texts) < max(_FEWEST_TEXTS, min(rows / 2, _MANY_TEXTS)):
        return False
    sample = texts[:: 1 + len(texts) // _SAMPLE]
    joined = " ".join(sample)
    initials = [letter[0] for word in joined.split() if (letter := _LETTER.search(word))]
    words = len(initials) + len(_UNSPACED_LETTER.findall(joined)) / 2
    is_names = sum(map(str.isupper, initials)) > words / 2
    return words / len(sample) >= (_SENTENCE_WORDS if is_names else _PHRASE_WORDS)
