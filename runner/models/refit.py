"""A model fitted on all rows, which takes a table like the original and answers in its labels."""

from pathlib import Path
from typing import Any

import cloudpickle
import msgspec
import numpy as np
import pandas as pd

from runner.data import formats, sources
from runner.data.columns import Typer
from runner.data.layout import tidy
from runner.data.table import Column, Dataset, Table
from runner.errors import InputError
from runner.models import tuning
from runner.models.recipe import Recipe
from runner.models.training import Prepared, train
from runner.predictions import Array, Predicted
from runner.specs import DatasetSpec


class Refitted:
    def __init__(
        self,
        recipe: Recipe,
        dataset: Dataset,
        spec: DatasetSpec,
        seed: int,
        threshold: float | None,
    ) -> None:
        truth = dataset.truth
        rows = (
            np.arange(len(truth.y))
            if dataset.times is None
            else np.argsort(dataset.times, kind="stable")
        )
        self.chosen_: dict[str, Any] = {}
        self.threshold_ = threshold
        if recipe.tuning:
            self.chosen_, tuned = tuning.choose(recipe, dataset, rows, seed, lambda: None)
            self.threshold_ = threshold if tuned is None else tuned
        prepared = Prepared(dataset, rows, rows[:0], recipe, seed)
        self._learner = next(train(recipe, [self.chosen_], prepared)).learner
        self._preprocessor = prepared.preprocessor
        self._columns = [(c.name, c.kind, c.levels, c.declared) for c in dataset.features]
        self._spec = msgspec.structs.replace(
            spec, frame=None, loader=None, url=None, openml=None, skip_rows=(), spelling="keep"
        )
        self._merges = spec.spelling == "merge"
        self._positive = truth.positive
        self.classes_ = truth.labels
        self.estimator_ = self._learner.estimator

    def predict(self, data: pd.DataFrame | str | Path) -> Array:
        """`data` is a DataFrame or a file with the original's feature columns, in any order."""
        values = self._answers(data).cut_at(self.threshold_, self._positive).values
        return self.classes_[values] if len(self.classes_) else values

    def predict_proba(self, data: pd.DataFrame | str | Path) -> Array:
        """A column for each of `classes_`."""
        probabilities = self._answers(data).probabilities
        if probabilities is None:
            raise InputError("This model gives no probabilities.")
        return probabilities

    def dumps(self) -> bytes:
        return bytes(cloudpickle.dumps(self))

    def _answers(self, data: pd.DataFrame | str | Path) -> Predicted:
        if isinstance(data, str | Path):
            table = sources.read(msgspec.structs.replace(self._spec, path=str(data)), Path())
        else:
            table = formats.from_frame(
                data, msgspec.structs.replace(self._spec, columns=()), "the table"
            )
        typer = Typer(table, self._spec)
        features = tuple(self._column(table, typer, *each) for each in self._columns)
        return self._learner.predict(
            self._preprocessor.transform(features, np.arange(len(table.rows)))
        )

    def _column(
        self,
        table: Table,
        typer: Typer,
        name: str,
        kind: Any,
        levels: tuple[str, ...],
        declared: bool,
    ) -> Column:
        names = {tidy(each).casefold(): each for each in table.names}
        if name not in table.names and name.casefold() not in names:
            raise InputError(
                f"{table.source} has no column {name!r}, which the model was fitted on."
            )
        column = typer.column(name if name in table.names else names[name.casefold()], kind)
        if kind != "category":
            return Column(name, kind, column.values)
        form = str.casefold if self._merges else str
        position = {form(level): at for at, level in enumerate(levels)}
        codes = np.array([*(position.get(form(level), len(levels)) for level in column.levels), -1])
        return Column(name, kind, codes[column.values], (*levels, "(unseen)"), declared)
