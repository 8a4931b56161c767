"""Times of the other features, each on a small and a large input.

Usage: python benchmarks/features.py [GROUP ...]
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measure import FOLDBOARD, compile_bytecode, seconds
from workloads import table

import runner

DATA = ["data=t.csv", "target=y"]


def cold(folder, *words, status=0):
    shutil.rmtree(folder / "outputs", ignore_errors=True)
    return seconds([*FOLDBOARD, *words], folder, status)


def start_up(folder):
    yield "--help", cold(folder, "--help")
    yield "list", cold(folder, "list")
    yield "a config typo", cold(folder, "+experiment=pima", "seeed=1", status=2)


def readers(folder):
    for rows in (2_000, 200_000):
        frame = table(rows, 7, 3, seed=11)
        frame.to_csv(folder / "t.csv", index=False)
        frame.to_csv(folder / "commas.csv", index=False, sep=";", decimal=",", encoding="utf-16")
        frame.to_csv(folder / "t.csv.gz", index=False)
        frame.to_csv(folder / "spaces.txt", index=False, sep=" ", na_rep="?")
        frame.to_parquet(folder / "t.parquet")
        frame.to_json(folder / "t.jsonl", orient="records", lines=True)
        frame.to_excel(folder / "t.xlsx", index=False)
        kinds = [f"@attribute {name} {'string' if name[0] == 't' else 'real'}" for name in frame]
        body = frame.to_csv(index=False, header=False, na_rep="?")
        (folder / "t.arff").write_text("\n".join(["@relation t", *kinds, "@data", body]))
        for name in (
            "t.csv",
            "commas.csv",
            "t.csv.gz",
            "spaces.txt",
            "t.parquet",
            "t.jsonl",
            "t.xlsx",
            "t.arff",
        ):
            yield f"check {name}, {rows:,} rows", cold(folder, "check", f"data={name}", "target=y")


def shapes(folder):
    for rows, columns in ((100_000, 20), (1_000_000, 20), (200, 2_000), (200, 20_000)):
        table(rows, columns - 3, 3, seed=16).to_csv(folder / "t.csv", index=False)
        yield f"check, {rows:,} × {columns:,}", cold(folder, "check", *DATA)


def sweeps(folder):
    table(1000, 8, seed=12).to_csv(folder / "t.csv", index=False)
    knn = [*DATA, "models=knn"]
    for size in (100, 1000):
        values = ",".join(str(1 + at / 100) for at in range(size))
        yield (
            f"grid of {size:,}",
            cold(folder, *DATA, "models=ridge", f"models.ridge.grid.alpha=[{values}]"),
        )
        yield (
            f"-m of {size:,}",
            cold(folder, "-m", *DATA, "models=ridge", f"models.ridge.params.alpha={values}"),
        )
    yield "tune of 20", cold(folder, *knn, f"models.knn.tune.n_neighbors={list(range(1, 21))}")
    yield "threshold: tune", cold(folder, *knn, "models.knn.threshold=tune")


def datasets(folder):
    models = "models=[baseline,logistic,lda,knn,decision_tree]"
    for count in (5, 50, 200):
        for at in range(count):
            table(500, 6, 2, seed=at).to_csv(folder / f"d{at}.csv", index=False)
        yield f"{count} datasets", cold(folder, "data=d*.csv", "target=y", models, "name=all")
        for kind in ("latex", "pdf"):
            export = [*FOLDBOARD, "export", "outputs/all", f"format={kind}"]
            yield f"export as {kind}, {count} datasets", seconds(export, folder)


def published(folder):
    for count, models in ((50, 20), (500, 20), (500, 200)):
        random = np.random.default_rng(count)
        rows = [
            (f"d{d}", f"m{m}", "auc", random.uniform()) for d in range(count) for m in range(models)
        ]
        frame = pd.DataFrame(rows, columns=["dataset", "model", "metric", "value"])
        frame.to_csv(folder / "s.csv", index=False)
        yield (
            f"report of {count} datasets × {models} models",
            cold(folder, "report", "scores=s.csv"),
        )


def deciding(folder):
    for rows in (2_000, 200_000):
        frame = table(rows, 7, 3, seed=17)
        frame.to_csv(folder / "t.csv", index=False)
        words = [*FOLDBOARD, *DATA, "models=[baseline,logistic,lda,naive_bayes]"]
        cold(folder, *words[len(FOLDBOARD) :])
        for more in ("by=[t1,n1]", "explain=true"):
            yield f"again with {more}, {rows:,} rows", seconds([*words, more], folder)
        table(rows + 100, 7, 3, seed=17)[rows:].to_csv(
            folder / "t.csv", index=False, header=False, mode="a"
        )
        gates = ["against=previous", "gates=[{metric:roc_auc,max_drop:1}]"]
        yield f"a gated night, {rows:,} rows", seconds([*words, *gates], folder)
    seconds([*FOLDBOARD, "export", "outputs/t", "model=logistic", "output=m.pkl"], folder)
    for rows in (2_000, 1_000_000):
        table(rows, 7, 3, seed=18).to_csv(folder / "new.csv", index=False)
        command = [*FOLDBOARD, "predict", "m.pkl", "data=new.csv", "keep=[t1]"]
        yield f"predict, {rows:,} rows", seconds(command, folder)


def stored_runs(folder):
    for rows in (2_000, 200_000):
        table(rows, 7, 3, seed=13).to_csv(folder / "t.csv", index=False)
        words = [*DATA, "models=[baseline,logistic,lda,naive_bayes]"]
        yield f"holdout with bootstrap, {rows:,} rows", cold(folder, *words, "split=holdout")
        yield f"10 folds, {rows:,} rows", cold(folder, *words, "output=a")
        seconds([*FOLDBOARD, *words, "output=b", "models.logistic.params.max_iter=3"], folder)
        for command in (
            "report a",
            "compare a b",
            "export a",
            "export a model=lda",
            "history .",
            "prune",
        ):
            yield f"{command}, {rows:,} rows", seconds([*FOLDBOARD, *command.split()], folder)


def python(folder):
    for name, rows in (("first call", 2_000), ("later call", 2_001), ("later call", 200_000)):
        frame, start = table(rows, 7, 3, seed=14), time.perf_counter()
        places = {"output": folder / "run", "store": folder / "store"}
        runner.run(
            data=frame, target="y", models=["baseline", "logistic", "lda", "naive_bayes"], **places
        )
        yield f"runner.run, {name}, {rows:,} rows", time.perf_counter() - start


def many_fits(folder):
    table(300, 4, seed=15).to_csv(folder / "t.csv", index=False)
    words = [*DATA, "models=naive_bayes", "metrics=roc_auc", "split.repeats=10"]
    for size, executor in ((100, "local"), (100, "dask"), (1000, "local")):
        grid = f"models.naive_bayes.grid.var_smoothing={[at / 1000 for at in range(1, size + 1)]}"
        yield f"{size * 100:,} fits, {executor}", cold(folder, *words, grid, f"executor={executor}")


GROUPS = (
    start_up,
    readers,
    shapes,
    sweeps,
    datasets,
    published,
    deciding,
    stored_runs,
    python,
    many_fits,
)

if __name__ == "__main__":
    compile_bytecode()
    for group in (each for each in GROUPS if each.__name__ in sys.argv[1:] or not sys.argv[1:]):
        with tempfile.TemporaryDirectory() as place:
            for label, taken in group(Path(place)):
                print(f"| {label} | {taken:.2f} s |", flush=True)
