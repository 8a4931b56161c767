"""Free text as TF-IDF of words and of pairs of words, or as a few columns made of that."""

import re
import unicodedata
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from runner.core.arrays import Array
from runner.data.sentences import UNSPACED
from runner.data.table import Column

MOST_TERMS, COMPACT_COLUMNS = 20_000, 64
_MOST_TEXTS_FOR_SVD = 20_000
# Where no space parts the words, each character is one, and the pairs make up most real words.
# Indic scripts write vowels as marks, which \w leaves out.
_WORD = re.compile(rf"[{UNSPACED}]|(?:[^\W{UNSPACED}]|[\u0900-\u0dff])+|[^\s.,]")
_COUNTS: WeakKeyDictionary[Column, tuple[Any, Array]] = WeakKeyDictionary()


def terms_of(text: str) -> list[str]:
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return [*words, *map(" ".join, pairwise(words))]


def _counted(column: Column) -> tuple[Any, Array]:
    """Counting learns nothing, so it is done once for all folds."""
    if column not in _COUNTS:
        _COUNTS[column] = _count(column.levels)
    return _COUNTS[column]


def _count(texts: tuple[str, ...]) -> tuple[Any, Array]:
    """How often each text holds each term, with a last row for a blank; and the sorted terms."""
    from scipy import sparse
    from sklearn.feature_extraction.text import CountVectorizer

    if not any(map(_WORD.search, texts)):
        return sparse.csr_matrix((len(texts) + 1, 1), dtype=np.float32), np.array([""], object)
    counter = CountVectorizer(analyzer=terms_of, dtype=np.float32)
    return counter.fit_transform([*texts, ""]), counter.get_feature_names_out()


class TextEncoder:
    """The weights of one column's terms, learnt from the distinct texts of the training rows.

    It is scikit-learn's TfidfVectorizer(min_df=2, sublinear_tf=True) and, if `compact`, then
    TruncatedSVD.
    """

    def __init__(self, column: Column, rows: Array, compact: bool) -> None:
        counts, terms = _counted(column)
        texts = np.unique(column.values[rows])
        texts = texts[texts >= 0]
        holders = np.bincount(counts[texts].indices, minlength=len(terms))
        commonest = np.argsort(-holders, kind="stable")[:MOST_TERMS]
        # Among a few texts that share no word, each must still be told from the others.
        kept = np.sort(commonest[holders[commonest] >= np.clip(holders.max(), 1, 2)])
        self.terms = terms[kept]
        self._idf = np.log((1 + len(texts)) / (1 + holders[kept])) + 1
        self._axes: Array | None = None
        if compact and len(kept) > COMPACT_COLUMNS:
            from sklearn.utils.extmath import randomized_svd

            sample = self._weighted(column, texts[:: 1 + len(texts) // _MOST_TEXTS_FOR_SVD])
            self._axes = randomized_svd(sample, COMPACT_COLUMNS, n_iter=2, random_state=0)[2].T

    def _weighted(self, column: Column, texts: Array) -> Any:
        counts, terms = _counted(column)
        place = np.minimum(np.searchsorted(terms, self.terms), len(terms) - 1)
        table = counts[texts][:, place].astype(float)
        weights = self._idf * (terms[place] == self.terms)
        table.data = (1 + np.log(table.data)) * weights[table.indices]
        table.eliminate_zeros()
        lengths = np.sqrt(np.asarray(table.power(2).sum(axis=1)).ravel())
        table.data /= np.repeat(lengths, np.diff(table.indptr))
        return table.sorted_indices()

    def sparse(self, column: Column, rows: Array) -> Any:
        return self._weighted(column, column.values[rows])

    def compact(self, column: Column, rows: Array) -> Array:
        table = self.sparse(column, rows)
        return np.asarray(table.toarray() if self._axes is None else table @ self._axes)

    def names(self, column: str) -> list[str]:
        if self._axes is None:
            return [f"{column}_{term}" for term in self.terms]
        return [f"{column}_svd{number}" for number in range(self._axes.shape[1])]
