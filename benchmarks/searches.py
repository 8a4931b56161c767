"""Tuning, shared fits and racing, each beside the other way to do it.

Usage: python benchmarks/searches.py [--runs N] [--trials N] [--seed N] [tuned|paths|raced ...]
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

import pandas as pd
from measure import FOLDBOARD, compile_bytecode, seconds
from search_peers import NEIGHBOURS, ROUNDS
from workloads import table

PEERS = [sys.executable, str(Path(__file__).resolve().with_name("search_peers.py"))]
COMMON = ["data=table.csv", "target=y", "metrics=roc_auc", "jobs=2", "output=run"]


def peer(folder, name):
    took = seconds([*PEERS, name], folder)
    return took, pd.Series(json.loads((folder / "log.txt").read_text().splitlines()[-1]))


def ours(folder, *words):
    with tempfile.TemporaryDirectory() as store:
        took = seconds([*FOLDBOARD, *COMMON, *words, f"store={store}"], folder)
    return took, pd.read_csv(folder / "run/leaderboard.csv").set_index("model")["mean"]


def side_by_side(runs, **ways):
    """Each way's median time and its scores. They run in turn."""
    rounds = [{name: way() for name, way in ways.items()} for _ in range(runs)]
    return {
        name: (statistics.median(each[name][0] for each in rounds), rounds[0][name][1])
        for name in ways
    }


def tuned(folder, options):
    table(1000, 12, seed=options.seed).to_csv(folder / "table.csv", index=False)
    names = ["svm", "hist_gradient_boosting"]
    words = [f"models=[{','.join(names)}]"]
    shipped = [
        f"models.{name}.{key}" for name in names for key in ("tune=auto", "search.trials=20")
    ]
    same = [
        "models.svm.tune={C:{low:0.1,high:100.0,log:true},gamma:{low:0.001,high:1.0,log:true}}",
        "models.hist_gradient_boosting.tune={learning_rate:{low:0.01,high:0.3,log:true},"
        "max_leaf_nodes:{low:4,high:32},min_samples_leaf:{low:5,high:50}}",
        *(f"models.{name}.search.method=race" for name in names),
    ]
    found = side_by_side(
        options.runs,
        RandomizedSearchCV=lambda: peer(folder, "random"),
        HalvingRandomSearchCV=lambda: peer(folder, "halving"),
        race=lambda: ours(folder, *words, *same),
        auto=lambda: ours(folder, *words, *shipped),
    )
    quicker = min(took for name, (took, _) in found.items() if name.endswith("CV"))
    for name, (took, means) in found.items():
        print(f"tuned, {name}: {took:.1f} s, {quicker / took:.2f}×, AUC {means.mean():.4f}")


def paths(folder, options):
    table(10_000, 12, seed=options.seed).to_csv(folder / "table.csv", index=False)
    words = [
        "models=[knn,lightgbm]",
        "split.folds=5",
        f"models.knn.grid.n_neighbors={NEIGHBOURS}",
        f"models.lightgbm.grid.n_estimators={ROUNDS}",
    ]
    (slow, theirs), (quick, mine) = side_by_side(
        options.runs, theirs=lambda: peer(folder, "paths"), mine=lambda: ours(folder, *words)
    ).values()
    gap = (theirs - mine).abs().max(skipna=False)
    print(
        f"paths: {slow:.1f} s against {quick:.1f} s, {slow / quick:.2f}×, scores within {gap:.0e}"
    )


def raced(folder, options):
    import runner

    grid = {
        "max_depth": [2, 3, 4, 5, 6, 8, 10, 12, 16, 20],
        "min_samples_leaf": [1, 3, 6, 12, 25, 50],
    }
    found = []
    for trial in range(options.trials):
        settings = {
            "data": table(600, 6, seed=options.seed + trial),
            "target": "y",
            "models": {"decision_tree": {"grid": grid}},
            "metrics": ["roc_auc"],
            "split": {"folds": 10, "repeats": 3},
            "store": str(folder / "store"),
        }
        short = runner.run(**settings, race=True)
        full = runner.run(**settings).leaderboard.set_index("model")
        leader = full.loc[short.leaderboard.query("rank == 1").model.iloc[0]]
        fitted = (short.scores.status == "ok").mean()
        found.append((fitted, leader["rank"] == 1, not leader.p_vs_best < 0.05))
    fitted, same, close = map(statistics.fmean, zip(*found, strict=True))
    print(
        f"raced: {fitted:.0%} of the fits; the same leader in {same:.0%}, within noise in "
        f"{close:.0%}"
    )


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (tuned, paths, raced)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(benchmarks))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--trials", type=int, default=20, help="tables for raced")
    parser.add_argument("--seed", type=int, default=0, help="of the generated tables")
    options = parser.parse_args()
    compile_bytecode()
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            benchmarks[name](Path(folder), options)
