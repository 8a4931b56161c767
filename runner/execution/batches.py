"""How fits travel to a worker: in groups that share one fit, in batches that share a fold."""

import pickle
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import cloudpickle

from runner.core.fold import Fold
from runner.models.fit_spec import FitSpec
from runner.models.own_code import Watch
from runner.planning.requests import FitRequest

# Where results come back only when a piece ends, it holds no more than this much expected work.
_PIECE_SECONDS = 0.5


@dataclass(frozen=True)
class _Sealed:
    """A pickled `FitSpec`."""

    content: bytes


@dataclass(frozen=True)
class FitGroup:
    """One fit, which serves several requests if the first is a larger version of the others."""

    fit_specs: tuple[FitSpec | _Sealed, ...]
    keys: tuple[str, ...]
    outputs: tuple[str, ...]
    kind: str
    """Equal for groups that take about as long: the same model on other rows of the same data."""
    seconds: float
    watch: Watch | None

    def opened(self) -> list[FitSpec]:
        return [
            pickle.loads(spec.content) if isinstance(spec, _Sealed) else spec
            for spec in self.fit_specs
        ]

    def without_largest(self) -> FitGroup:
        return replace(self, fit_specs=self.fit_specs[1:], keys=self.keys[1:])


@dataclass
class Batch:
    """Fits that need the same preprocessing of the same fold."""

    dataset: str
    fold: Fold
    preparation: str
    """Equal for two batches whose prepared folds are the same."""
    groups: list[FitGroup]

    def sealed(self) -> Batch:
        """The same, but so that processes on the way to a worker run none of the user's code."""
        groups = [
            replace(
                group, fit_specs=tuple(_Sealed(cloudpickle.dumps(spec)) for spec in group.fit_specs)
            )
            for group in self.groups
        ]
        return replace(self, groups=groups)

    @property
    def keys(self) -> list[str]:
        return [key for group in self.groups for key in group.keys]


def batched(requests: Iterable[FitRequest]) -> list[Batch]:
    families: dict[str, dict[Hashable, list[FitRequest]]] = {}
    for request in requests:
        spec = request.spec
        of_fold = families.setdefault(f"{spec.dataset}/{request.fold.key}/{spec.preprocessing}", {})
        of_fold.setdefault(request.family, []).append(request)
    batches = []
    for preparation, of_fold in families.items():
        first = next(iter(of_fold.values()))[0]
        batches.append(
            Batch(first.spec.dataset, first.fold, preparation, list(map(_group, of_fold.values())))
        )
    return batches


def _group(family: list[FitRequest]) -> FitGroup:
    family = sorted(family, key=lambda request: -request.spec.size)
    largest = family[0]
    return FitGroup(
        fit_specs=tuple(request.spec.fit_spec for request in family),
        keys=tuple(request.key for request in family),
        outputs=largest.outputs,
        kind=largest.spec.key_prefix,
        seconds=largest.spec.seconds,
        watch=largest.spec.watch,
    )


def in_pieces(
    batch: Batch, measured: Mapping[str, float] | None = None, most_groups: int | None = None
) -> Iterator[Batch]:
    """Parts of a batch for workers to take as they come free, the longest fits first.

    `measured` may fill meanwhile; a fit that it lacks may be slow, and goes alone. Without it,
    the rough guesses are trusted.
    """
    piece: list[FitGroup] = []
    seconds = 0.0
    for group in sorted(batch.groups, key=lambda group: -group.seconds):
        cost = group.seconds if measured is None else measured.get(group.kind, _PIECE_SECONDS)
        if piece and (seconds + cost > _PIECE_SECONDS or len(piece) == most_groups):
            yield replace(batch, groups=piece)
            piece, seconds = [], 0.0
        piece.append(group)
        seconds += cost
    yield replace(batch, groups=piece)
