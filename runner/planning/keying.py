"""Giving keys to what is fitted on one dataset."""

import msgspec

from runner.core.keys import digest
from runner.data.table import Dataset
from runner.models.fingerprint import Fingerprints
from runner.models.fit_spec import FitSpec
from runner.models.own_code import Watch
from runner.models.traits import traits_of
from runner.planning.requests import KeyedSpec

_USUAL_SIZE = 100


class Keying:
    """A maker of one dataset's `KeyedSpec`s. A key is a folder of the store and a name in it."""

    def __init__(self, dataset: Dataset, fingerprints: Fingerprints) -> None:
        self.dataset, self.fingerprints = dataset, fingerprints

    def folder_of(self, fit_spec: FitSpec, *more: object) -> str:
        return digest(self.dataset.digest, self.fingerprints.of(fit_spec, *more).digest)

    def inner_folder_of(self, fit_spec: FitSpec) -> str:
        """Where the fits of any search over this model go, so that a run can claim them at once."""
        return self.folder_of(
            msgspec.structs.replace(fit_spec, params={}, target_transform=None), "inner"
        )

    def keyed(self, fit_spec: FitSpec, inner_folder: str | None = None) -> KeyedSpec:
        hashed, code = self.fingerprints.of(fit_spec)
        own = digest(self.dataset.digest, hashed)
        traits, size, family = traits_of(fit_spec.estimator), fit_spec.size, None
        seconds = traits.cost[0] + traits.cost[1] * self.dataset.cells / 1e6
        if traits.sharing and size:
            unsized = fit_spec.by_class().with_params({traits.sharing.parameter: None})
            family = self.fingerprints.of(unsized).digest
            seconds *= size / _USUAL_SIZE if traits.sharing.time_grows else 1
        files = frozenset(source.file for source in code.modules.values())
        steps = [fit_spec.preprocess, fit_spec.bare, fit_spec.config, fit_spec.hidden]
        return KeyedSpec(
            fit_spec=fit_spec,
            dataset=self.dataset.digest,
            key_prefix=f"{inner_folder}/{own}-" if inner_folder else f"{own}/",
            preprocessing=digest(self.fingerprints.describe(steps)),
            family=family,
            size=size or 0,
            seconds=seconds,
            watch=Watch(files, code.incomplete) if files or code.incomplete else None,
        )
