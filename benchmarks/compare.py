"""Foldboard against plain scikit-learn, side by side, with a check that the scores agree.

Usage: python benchmarks/compare.py [--runs N] [--seed N] [--memory] [WORKLOAD ...]
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import pandas as pd
from measure import FOLDBOARD, compile_bytecode, peak_megabytes, seconds
from workloads import METRICS, WORKLOADS

from runner.store import runs

BASELINE = [sys.executable, str(Path(__file__).resolve().with_name("baseline.py")), "workload.json"]


def largest_difference(folder, folds):
    theirs = pd.read_csv(folder / "baseline.csv", index_col=0)
    ours = pd.read_csv(runs.find(folder / "outputs" / "table") / "scores.csv")
    assert set(ours.model) == set(theirs.index) and ours.value.notna().all()
    return max(
        abs(
            row.value
            - theirs.at[row.model, f"split{row.repeat * folds + row.fold}_test_{row.metric}"]
        )
        for row in ours.itertuples()
    )


def estimator_seconds(folder):
    (board,) = runs.load(runs.find(folder / "outputs" / "table")).boards
    infos = [fit.info for model in board.models for fit in model.fits()]
    return sum(info.fit_seconds * (not info.shared) + info.predict_seconds for info in infos)


def compare(name, folder, options):
    workload = WORKLOADS[name]
    ours = [*FOLDBOARD, *workload.write(folder, options.seed)]

    def reset():
        shutil.rmtree(folder / "outputs", ignore_errors=True)
        if workload.one_more_metric:
            seconds([*ours, f"metrics=[{','.join(METRICS)}]"], folder)

    pairs = []
    for _ in range(options.runs):
        reset()
        pairs.append((seconds(BASELINE, folder), seconds(ours, folder)))
    theirs, mine = map(statistics.median, zip(*pairs, strict=True))
    difference = largest_difference(folder, workload.folds)
    cells = [name, f"{theirs:.2f} s", f"{mine:.2f} s", f"{theirs / mine:.2f}×", f"{difference:.0e}"]
    cells.append(f"{estimator_seconds(folder) / 2:.2f} s")
    if options.memory:
        reset()
        cells += [f"{peak_megabytes(each, folder):,.0f} MB" for each in (BASELINE, ours)]
    print("| " + " | ".join(cells) + " |", flush=True)
    return difference <= 1e-9


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(WORKLOADS)[:5], metavar="WORKLOAD")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0, help="of the generated tables")
    parser.add_argument("--memory", action="store_true", help="measured in a run of its own")
    options = parser.parse_args()
    compile_bytecode()
    header = [
        "workload",
        "scikit-learn",
        "Foldboard",
        "ratio",
        "largest difference",
        "estimators ÷ 2",
    ]
    header += ["scikit-learn's peak", "Foldboard's peak"] * options.memory
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    agreed = []
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            agreed.append(compare(name, Path(folder), options))
    sys.exit(0 if all(agreed) else "The scores differ by more than 1e-9.")
