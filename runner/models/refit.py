"""A model fitted on all rows, which takes a table like the original and answers in its labels."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import cloudpickle
import msgspec
import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from runner.core.arrays import Array
from runner.core.errors import InputError, listed
from runner.core.fit import Predicted
from runner.core.fold import Fold
from runner.data import formats, sources
from runner.data.columns import ColumnParser
from runner.data.layout import tidy
from runner.data.table import Column, Dataset
from runner.models.calibration import Calibration
from runner.models.fit_spec import FitSpec, configured
from runner.models.training import PreparedFold, train
from runner.specs import DatasetSpec

_HOW_TO_READ = (
    "target",
    "columns",
    "header",
    "sheet",
    "sep",
    "decimal",
    "encoding",
    "missing",
    "dayfirst",
)


class Refitted:
    """A model fitted on all rows, with its preprocessing and its threshold.

    Attributes:
        classes_: The target's own labels, in the order of `predict_proba`'s columns.
        chosen_: The parameters that tuning chose.
        threshold_: The score from which the positive class is predicted, or None.
        estimator_: The fitted estimator, which takes the table after preprocessing.
    """

    # An export is a pickle of this class, so an attribute that is added needs a default here.
    _config: dict[str, Any] = {}
    _calibration: Calibration | None = None

    def __init__(
        self,
        fit_spec: FitSpec,
        dataset: Dataset,
        spec: DatasetSpec,
        all_rows: Fold,
        *,
        setting: dict[str, Any],
        threshold: float | None,
        calibration: Calibration | None = None,
    ) -> None:
        target, self._config, self._calibration = dataset.target, fit_spec.config, calibration
        self.chosen_, self.threshold_ = setting, threshold
        with fit_spec.configured():
            prepared = PreparedFold(dataset, all_rows, fit_spec)
            self._learner = next(train([fit_spec.with_params(setting)], prepared)).learner
        self._preprocessor = prepared.preprocessor
        self._columns = [replace(column, values=np.zeros(0)) for column in dataset.features]
        # A bare estimator knows only its own categories. The user's steps get new text as it is.
        standard = fit_spec.uses_standard
        self._unseen = "ignored" if standard else "missing" if fit_spec.bare else None
        # Only how to read a table is kept, and not where it came from, which may hold secrets.
        reading = {key: getattr(spec, key) for key in _HOW_TO_READ}
        self._spec = DatasetSpec(spec.name, spelling="keep", **reading)
        self._merges = spec.spelling == "merge"
        self._positive = target.positive
        self.classes_ = target.labels
        self.estimator_ = self._learner.estimator

    def predict(self, data: pd.DataFrame | str | Path) -> Array:
        """The predicted labels or numbers.

        `data` is a DataFrame or a file with the original's feature columns, in any order.
        """
        values = self._answers(data).cut_at(self.threshold_, self._positive).values
        return self.classes_[values] if len(self.classes_) else values

    def predict_proba(self, data: pd.DataFrame | str | Path) -> Array:
        """The probability of each of `classes_`, a column each."""
        probabilities = self._answers(data).probabilities
        if probabilities is None:
            raise InputError("This model gives no probabilities.")
        return probabilities

    def dumps(self) -> bytes:
        """The model as a pickle."""
        return bytes(cloudpickle.dumps(self))

    def _answers(self, data: pd.DataFrame | str | Path) -> Predicted:
        answers = self._uncalibrated(data)
        return self._calibration.applied(answers) if self._calibration else answers

    def _uncalibrated(self, data: pd.DataFrame | str | Path) -> Predicted:
        converted = set()
        if isinstance(data, str | Path):
            table = sources.read(msgspec.structs.replace(self._spec, path=str(data)), Path())
        else:
            table = formats.from_frame(
                data, msgspec.structs.replace(self._spec, columns=()), "the table"
            )
            # A named index comes first among the table's columns.
            pairs = zip(table.names[-data.shape[1] :], data.items(), strict=True)
            converted = {name for name, (_, cells) in pairs if not is_string_dtype(cells.dropna())}
        parser, features = ColumnParser(table, self._spec), []
        names = {tidy(name).casefold(): name for name in table.names}
        for fitted in self._columns:
            name = fitted.name if fitted.name in table.names else names.get(fitted.name.casefold())
            if name is None:
                raise InputError(
                    f"{table.source} has no column {fitted.name!r}, which the model was fitted on."
                )
            column = parser.column(name, fitted.kind)
            if column.unit not in ("", fitted.unit):
                raise InputError(
                    f"{table.source}: {name!r} is in {column.unit}, and the model was fitted on "
                    f"{fitted.unit or 'plain numbers'}."
                )
            if fitted.kind == "category":
                features.append(self._recoded(column, fitted, name in converted))
            else:
                features.append(replace(fitted, values=column.values))
        rows = np.arange(len(table.rows))
        with configured(self._config):
            return self._learner.predict(self._preprocessor.transform(tuple(features), rows))

    def _recoded(self, column: Column, fitted: Column, converted: bool) -> Column:
        """The column in the codes of the fit. pandas has `converted` 01 to 1, or TRUE to True."""
        form = _value if converted else str.casefold if self._merges else str
        positions = defaultdict(list)
        for index, level in enumerate(fitted.levels):
            positions[form(level)].append(index)
        codes: list[int] = []
        unseen: list[str] = []
        for level in column.levels:
            found = positions.get(form(level), [])
            if len(found) > 1:
                raise InputError(
                    f"column {column.name!r}: {level} could be any of "
                    f"{listed(fitted.levels[index] for index in found)}. Read the column as "
                    "text, or pass the file's path."
                )
            if found:
                codes.append(found[0])
            elif self._unseen is not None:
                codes.append(len(fitted.levels) if self._unseen == "ignored" else -1)
            else:
                codes.append(len(fitted.levels) + len(unseen))
                unseen.append(level)
        values = np.array([*codes, -1])[column.values]
        return replace(fitted, values=values, levels=(*fitted.levels, *unseen))


class RefittedEnsemble(Refitted):
    """A weighted average of models that were each fitted on all rows.

    `chosen_` has the weights, and `estimator_` the members, both by their labels.
    """

    def __init__(
        self,
        members: dict[str, Refitted],
        weights: dict[str, float],
        to_probabilities: dict[str, Calibration | None],
        *,
        threshold: float | None,
        calibration: Calibration | None,
    ) -> None:
        first = next(iter(members.values()))
        self.classes_, self._positive = first.classes_, first._positive
        self.estimator_, self.chosen_, self.threshold_ = members, weights, threshold
        self._to_probabilities, self._calibration = to_probabilities, calibration

    def _uncalibrated(self, data: pd.DataFrame | str | Path) -> Predicted:
        answers = []
        for label, member in self.estimator_.items():
            own, calibration = member._answers(data), self._to_probabilities[label]
            answers.append(calibration.applied(own) if calibration else own)
        return Predicted.averaged(answers, [self.chosen_[label] for label in self.estimator_])


def _value(level: str) -> Decimal | str:
    with suppress(InvalidOperation):
        if (number := Decimal(level)).is_finite():
            return number
    return level.casefold()
