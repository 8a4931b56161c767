"""From what earlier formats stored to what today's does. Each function lifts by one version."""

from typing import Any

import msgspec
import numpy as np


def fit_from_1(content: list[Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Format 1 had a place for test predictions and one for training predictions."""
    info, test, train = content
    return info, {"test": test} | ({"train": train} if train else {})


def board_from_1(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept no times, no row identities, and no flags for what it left unrecorded."""
    record, times = content["record"], None
    if record["by_time"]:
        # A split by time lists its test rows in the order of time. Given folds do not, so their
        # rows stay at one time, and are not resampled.
        times = np.zeros(len(content["rows"]), dtype=np.int32)
        if record["split_spec"]["kind"] != "given":
            tested = np.concatenate([f["test"] for f in content["folds"] if f["repeat"] == 0])
            times[tested] = np.arange(len(tested))
    models = [model | {"unrecorded": _unrecorded(model, record)} for model in content["models"]]
    # It took no date apart, and a model that is exported must not.
    content["record"] = record | {"spec": record["spec"] | {"date_parts": False}}
    return content | {"target": content["truth"], "times": times, "row_ids": None, "models": models}


def _unrecorded(model: dict[str, Any], board: dict[str, Any]) -> list[str]:
    """Format 1 shows only the text that it put in their place."""
    fitted_with = [
        model["spec"].get(key)
        for key in ("classifier", "regressor", "params", "preprocess", "tune")
    ]
    marks = {
        "object": (b"_object_", [model["spec"], model["tuned_on"], board["spec"]]),
        "credential": (b"***", fitted_with),
    }
    return [kind for kind, (mark, values) in marks.items() if mark in msgspec.json.encode(values)]
