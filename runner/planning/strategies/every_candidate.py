"""The simplest strategy: every candidate on a fold, and nothing that depends on a score."""

from collections.abc import Sequence
from dataclasses import dataclass

from runner.core.fold import Fold
from runner.planning.candidate import Candidate
from runner.planning.requests import Read, Steps, Strategy


@dataclass(frozen=True, eq=False)
class EveryCandidate(Strategy):
    """The candidates of one fold. It asks for all their fits at once, to share preprocessing."""

    candidates: Sequence[Candidate]
    fold: Fold

    @property
    def most_fits(self) -> int:
        return sum(candidate.request(self.fold).most_fits for candidate in self.candidates)

    def steps(self, read: Read) -> Steps:
        yield [candidate.request(self.fold) for candidate in self.candidates]
        return None
