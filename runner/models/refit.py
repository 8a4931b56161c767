"""A model fitted on all rows, which takes a table like the original and answers in its labels."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NoReturn

import cloudpickle
import msgspec
import numpy as np
from sklearn import metrics
from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

from runner.core.arrays import Array
from runner.core.errors import InputError
from runner.core.fit import Predicted
from runner.core.fold import Fold
from runner.data.roles import LoadedDataset
from runner.data.table import Conventions
from runner.models.calibration import Calibration
from runner.models.fit_spec import FitSpec, configured
from runner.models.new_rows import NewRows, Unseen, Usual
from runner.models.training import PreparedFold, train
from runner.specs import HOW_TO_READ, DatasetSpec

_CELLS_AT_ONCE = 5_000_000


class NoSuchAnswer(InputError, AttributeError):
    """scikit-learn asks with `hasattr` what a model can give."""


class Refitted:
    """A model fitted on all rows, with its preprocessing and its threshold.

    Its methods take a file's path, or a pandas or polars table with the original's feature
    columns in any order. They warn of unseen levels, new blanks and a shifted scale.

    Attributes:
        label_: The model's name on the leaderboard.
        classes_: The target's own labels, in the order of `predict_proba`'s columns.
        chosen_: The parameters that tuning chose.
        threshold_: The score from which the positive class is predicted, or None.
        estimator_: The fitted estimator, which takes the table after preprocessing.
    """

    # An export is a pickle of this class, so an attribute that is added needs a default here.
    label_ = ""
    _config: dict[str, Any] = {}
    _calibration: Calibration | None = None
    _usual: Mapping[str, Usual] = {}
    _conventions = Conventions()
    _exact_spellings = False

    def __init__(
        self,
        fit_spec: FitSpec,
        loaded: LoadedDataset,
        spec: DatasetSpec,
        all_rows: Fold,
        *,
        setting: dict[str, Any],
        threshold: float | None,
        calibration: Calibration | None = None,
    ) -> None:
        target, self._config, self._calibration = (
            loaded.dataset.target,
            fit_spec.config,
            calibration,
        )
        self.chosen_, self.threshold_ = setting, threshold
        with fit_spec.configured():
            prepared = PreparedFold(loaded.dataset, all_rows, fit_spec)
            self._learner = next(train([fit_spec.with_params(setting)], prepared)).learner
        self._preprocessor = prepared.preprocessor
        # Levels are kept to match new cells to them, which whole texts never are.
        self._columns = [
            replace(column, values=np.zeros(0), levels=column.levels * (column.kind != "text"))
            for column in prepared.columns
        ]
        self._usual = {column.name: Usual.of(column) for column in prepared.columns}
        # A bare estimator knows only its own categories. The user's steps get new text as it is.
        standard = fit_spec.uses_standard
        self._unseen: Unseen = "ignored" if standard else "missing" if fit_spec.bare else None
        # Only how to read a table is kept, and not where it came from, which may hold secrets.
        reading = {key: getattr(spec, key) for key in ("target", *HOW_TO_READ)}
        self._spec = DatasetSpec(spec.name, spelling="keep", **reading)
        self._exact_spellings, self._conventions = spec.spelling == "keep", loaded.conventions
        self._positive = target.positive
        self.classes_ = target.labels
        self.estimator_ = self._learner.estimator

    def predict(self, data: Any) -> Array:
        """The predicted labels or numbers."""
        values = self._warning_of_differences(data).values
        return self.classes_[values] if len(self.classes_) else values

    @property
    def predict_proba(self) -> Callable[[Any], Any]:
        """A function that gives the probability of each of `classes_`, a column each."""
        if not self._gives("predict_proba"):
            raise NoSuchAnswer("This model gives no probabilities.")

        def predict_proba(data: Any) -> Array | None:
            return self._warning_of_differences(data).probabilities

        return predict_proba

    @property
    def decision_function(self) -> Callable[[Any], Any]:
        """As in scikit-learn, for a model that has one in place of probabilities."""
        if self._gives("predict_proba") or not self._gives("decision_function"):
            raise NoSuchAnswer("This model has no decision function.")

        def decision_function(data: Any) -> Array:
            decisions = np.asarray(self._warning_of_differences(data).decisions)
            return decisions[:, 1] if len(self.classes_) == 2 else decisions

        return decision_function

    def score(self, data: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy or R², as scikit-learn's own estimators give."""
        metric = metrics.accuracy_score if len(self.classes_) else metrics.r2_score
        return float(metric(y, self.predict(data), sample_weight=sample_weight))

    @property
    def feature_names_in_(self) -> Array:
        """The columns that it needs."""
        return np.array([column.name for column in self._columns], dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The encoded columns, in the order of `estimator_`'s coefficients or importances."""
        return np.array(self._preprocessor.names(tuple(self._columns)), dtype=object)

    def fit(self, *_: Any, **__: Any) -> NoReturn:
        """scikit-learn's inspection functions ask that it exist."""
        raise InputError("This model is fitted already. To fit on other rows, run again on them.")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        has_classes = bool(len(self.classes_))
        return Tags(
            estimator_type="classifier" if has_classes else "regressor",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags() if has_classes else None,
            regressor_tags=None if has_classes else RegressorTags(),
            input_tags=InputTags(allow_nan=True, string=True, categorical=True),
        )

    def __str__(self) -> str:
        """Which model it is, and at what threshold it decides."""
        name = self.label_ or type(self.estimator_).__name__
        if self._positive is None:
            return name
        positive = str(self.classes_[self._positive])
        if self.threshold_ is not None:
            return f"{name}, which predicts {positive!r} from a threshold of {self.threshold_:.4g}"
        usual = " of 0.5" if self._gives("predict_proba") else ""
        return f"{name}, which predicts {positive!r} at the default threshold{usual}"

    def dumps(self) -> bytes:
        """The model as a pickle."""
        return bytes(cloudpickle.dumps(self))

    def read(self, data: Any, **keys: Any) -> NewRows:
        """`keys` are a dataset's, for a file that is written otherwise than the training table."""
        spec = msgspec.structs.replace(self._spec, **keys)
        return NewRows(data, spec, names=self.feature_names_in_.tolist(), usual=self._conventions)

    def answers(self, rows: NewRows) -> Predicted:
        """Calibrated, and cut at the threshold."""
        answers = self._uncalibrated(rows)
        answers = self._calibration.applied(answers) if self._calibration else answers
        return answers.cut_at(self.threshold_, self._positive)

    def _warning_of_differences(self, data: Any) -> Predicted:
        rows = self.read(data)
        answers = self.answers(rows)
        for text in rows.differences:
            warnings.warn(text, stacklevel=3)
        return answers

    def _gives(self, method: str) -> bool:
        is_calibrated = self._calibration is not None and method == "predict_proba"
        return bool(len(self.classes_)) and (is_calibrated or hasattr(self.estimator_, method))

    def _uncalibrated(self, rows: NewRows) -> Predicted:
        features = tuple(
            rows.like(fitted, self._usual.get(fitted.name), self._unseen, self._exact_spellings)
            for fitted in self._columns
        )
        count = len(rows.table.rows)
        parts = np.array_split(
            np.arange(count), min(count, 1 + count * len(features) // _CELLS_AT_ONCE)
        )
        with configured(self._config):
            tables = (self._preprocessor.transform(features, part) for part in parts)
            return Predicted.joined([self._learner.predict(table) for table in tables])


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
        self._spec, self._conventions = first._spec, first._conventions
        self.estimator_, self.chosen_, self.threshold_ = members, weights, threshold
        self._to_probabilities, self._calibration = to_probabilities, calibration

    @property
    def feature_names_in_(self) -> Array:
        names = (name for member in self.estimator_.values() for name in member.feature_names_in_)
        return np.array(list(dict.fromkeys(names)), dtype=object)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        raise NoSuchAnswer("Each member of an ensemble has its own; see `estimator_`.")

    def _gives(self, method: str) -> bool:
        return bool(len(self.classes_)) and method == "predict_proba"

    def _uncalibrated(self, rows: NewRows) -> Predicted:
        answers = []
        for label, member in self.estimator_.items():
            own, calibration = member.answers(rows), self._to_probabilities[label]
            answers.append(calibration.applied(own) if calibration else own)
        return Predicted.averaged(answers, [self.chosen_[label] for label in self.estimator_])
