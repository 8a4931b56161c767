"""`runner.run`, which takes the command line's path."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from runner.api import arguments
from runner.api.fork_servers import idle_fork_servers
from runner.api.result import Result
from runner.config.experiment import load
from runner.core.errors import InputError
from runner.workflow import evaluate


def run(
    experiment: str | None = None,
    overrides: Sequence[str] = (),
    *,
    data: Any = None,
    datasets: Sequence[str] | Mapping[str, Any] | None = None,
    models: Sequence[Any] | Mapping[str, Any] | None = None,
    metrics: Any = None,
    split: Any = None,
    multirun: bool = False,
    config_dir: str | Path | None = None,
    progress: Callable[[int, int], None] | None = None,
    **keys: Any,
) -> Result:
    """Evaluate models, save the report, and return the results.

    Args:
        experiment: The name of a shipped experiment, or of one in ./conf.
        overrides: Words as on the command line, such as "models.knn.params.n_neighbors=3".
        data: A DataFrame, an (X, y) pair or a file's path.
        datasets: Names, or a mapping of names to DataFrames or to dataset keys.
        models: Names and estimators, or a mapping of names to estimators or to model keys.
        metrics: Names, scorers, or mappings such as {"name": "cost", "fp": 1, "fn": 5}.
        split: A name, keys such as {"folds": 5}, a splitter, or pairs of row positions.
        multirun: Sweep the overrides' comma-separated values, as -m does.
        config_dir: A folder of your own YAML; ./conf is found without it.
        progress: Called now and then with the fits that have ended and the fits to do.
        **keys: Any other key, such as target, group, seed, jobs, timeout or output.

    Raises:
        InputError: The config or data was refused, before any fit. A fit that fails raises
            nothing; see `Result.status` and `Result.failures`.
    """
    if experiment is not None and not isinstance(experiment, str):
        raise InputError(
            "The first argument is an experiment's name. Pass a table as data=…, and the command "
            "line's words as overrides=[…]."
        )
    words: list[Any] = list(overrides) if isinstance(overrides, list | tuple) else [overrides]
    if not all(isinstance(word, str) for word in words):
        raise InputError("overrides: expected words such as ['split.folds=5', 'seed=1'].")
    if not (progress is None or callable(progress)):
        raise InputError("progress: expected a function of the fits ended and the fits to do.")
    if np.ndim(keys.get("target", "")):
        raise InputError("target: expected a column's name. Pass its values as data=(X, y).")
    named = {
        "data": data,
        "datasets": datasets,
        "models": models,
        "metrics": metrics,
        "split": split,
    }
    given = {key: value for key, value in named.items() if value is not None} | keys
    options = {"overrides": words, "multirun": multirun, "config_dir": config_dir}
    loaded = load(
        words,
        multirun=multirun,
        config_dir=str(config_dir) if config_dir else None,
        values=arguments.overrides(experiment, given),
        command=arguments.shown(experiment, {k: v for k, v in options.items() if v} | given),
    )
    loaded = msgspec.structs.replace(
        loaded, from_python=True, sklearn_config=arguments.sklearn_config()
    )
    with idle_fork_servers.lent() as fork_servers:
        fork_servers.fits.preload()
        with evaluate.prepare(loaded, fork_servers) as prepared:
            published = evaluate.evaluate(prepared, fork_servers, progress or (lambda *_: None))
    return Result(published, loaded)
