"""The one kind of work: a fit is what to fit, training rows and test rows.

A strategy asks for fits, reads what they left, and asks for more. Both have a key, under which
their result is stored, so equal work is done once and a killed run goes on where it stopped.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Hashable, Sequence
from dataclasses import dataclass

from runner.core.fit import FitResult
from runner.core.fold import Fold
from runner.models.fit_spec import FitSpec
from runner.models.own_code import Watch
from runner.models.traits import traits_of


@dataclass(frozen=True, eq=False)
class KeyedSpec:
    """What to fit on one dataset, with the hashes that tell equal work from other work."""

    fit_spec: FitSpec
    dataset: str
    key_prefix: str
    """Equal for the same model on any rows of the dataset."""
    preprocessing: str
    family: str | None
    """Equal for specs that differ only in size, and so can share a fit."""
    size: int
    seconds: float
    """A rough guess at one fit's time."""
    watch: Watch | None
    """None if none of the user's code is in it."""

    tuning = None

    @property
    def folder(self) -> str:
        return self.key_prefix.partition("/")[0]

    def most_fits(self, folds: int) -> int:
        return folds

    def claims(self, folds: Sequence[Fold]) -> list[str]:
        return [self.key_prefix + fold.key for fold in folds]

    def request(
        self, fold: Fold, outputs: tuple[str, ...] = ("test",), fewer: Fold | None = None
    ) -> FitRequest:
        """`fewer` is the fold with only some of its training rows."""
        # A search's fit may be asked for twice in one run, and not with the same outputs.
        extra = "-train" if "train" in outputs and self.key_prefix.endswith("-") else ""
        key = self.key_prefix + fold.key + extra + variant(outputs, fewer)
        return FitRequest(key, self, fewer or fold, outputs)


def variant(outputs: tuple[str, ...], fewer: Fold | None) -> str:
    """What sets a key apart from that of the leaderboard's own fit on the fold."""
    return ("-shuffled" if "shuffled" in outputs else "") + (f"-{fewer.key}" if fewer else "")


@dataclass(frozen=True, eq=False)
class FitRequest:
    """One fit, and the outputs that it is to leave."""

    key: str
    spec: KeyedSpec
    fold: Fold
    outputs: tuple[str, ...]
    most_fits = 1

    @property
    def family(self) -> Hashable:
        """Equal for the requests on one fold that a single fit can serve."""
        sharing = traits_of(self.spec.fit_spec.estimator).sharing if self.spec.family else None
        if sharing is None:
            return self.key
        return self.spec.family, sharing.regime(self.spec.size, self.fold.train_size), self.outputs


Read = Callable[[str], FitResult]
"""Gives the result under a key, once it has been asked for and has ended."""
Steps = Generator[Sequence["FitRequest | Strategy"], None, FitResult | None]


class Strategy(ABC):
    """Work that depends on the results of other work."""

    key = ""
    """Where its result is stored; empty if it has none, and then no other may ask for it."""
    outputs: tuple[str, ...] = ()
    """Those that a stored result must have to stand in for it."""

    @property
    @abstractmethod
    def most_fits(self) -> int:
        """The most fits that it may ask for, itself or through other strategies."""

    @abstractmethod
    def steps(self, read: Read) -> Steps:
        """Yield what is needed next, and go on once all of that has ended. Return the result.

        What it asks for and returns must depend on those results alone, never on timing.
        """


Request = FitRequest | Strategy
