"""What a fit can be asked to leave in the store, by name."""

from collections.abc import Callable
from typing import Any

from runner.models.training import PreparedFold, Trained

OUTPUTS: dict[str, Callable[[Trained, PreparedFold], Any]] = {
    "test": lambda model, fold: model.predict(fold.test),
    "train": lambda model, fold: model.predict(fold.train_as_new),
}
"""Those in `core.fit.PREDICTIONS` give a `Predicted`, and any other plain values and arrays."""
