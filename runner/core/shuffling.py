"""Which rows are predicted again with a column shuffled, for permutation importance."""

from dataclasses import dataclass

import numpy as np

from runner.core.arrays import Array
from runner.core.fold import Fold

_MOST_ROWS, _MOST_SHUFFLES = 5000, 5
# More shuffles steady the score of a small fold, and add little to that of a large one.
_ENOUGH_ROWS, _ENOUGH_CELLS = 600, 100_000
_FEWEST_DONORS = 30


@dataclass(frozen=True)
class Shuffling:
    """The output `shuffled` predicts `rows` for each column, once for each set of donors."""

    positions: Array
    """Among the fold's test rows."""
    rows: Array
    donors: list[Array]
    """For each shuffle, the rows whose cells take the place of the rows' own."""

    @classmethod
    def of(cls, fold: Fold, columns: int, grouped: bool) -> Shuffling:
        random = np.random.RandomState(fold.seed)
        positions = np.arange(len(fold.test))
        if len(positions) > _MOST_ROWS:
            positions = np.sort(random.permutation(positions)[:_MOST_ROWS])
        rows = fold.test[positions]
        count = min(-(-_ENOUGH_ROWS // len(rows)), _ENOUGH_CELLS // (len(rows) * columns))
        shuffles = range(int(np.clip(count, 1, _MOST_SHUFFLES)))
        # A few rows, or a few groups, may all have the same value.
        if grouped or len(rows) < _FEWEST_DONORS:
            random = np.random.RandomState([fold.seed, rows[0]])
            return cls(
                positions, rows, [random.randint(fold.rows, size=len(rows)) for _ in shuffles]
            )
        return cls(positions, rows, [random.permutation(rows) for _ in shuffles])
