"""Macro F1 on two public tables: `fit` against FLAML and default extra trees, on the same splits.

Each gets the same training rows, the same time and all cores. Needs `pip install -e '.[bench]'`.
"""

import argparse
import tempfile
import time

import pandas as pd
from flaml import AutoML
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split

import faultsearch as fs

from harness import DATA, machine

GIVE_AWAYS = ["UDI", "Product ID", "TWF", "HDF", "PWF", "OSF", "RNF"]
TABLES = {
    "cwru": (DATA / "cwru-features/feature_time_48k_2048_load_1.csv", "fault"),
    "ai4i": (DATA / "ai4i2020/ai4i2020.csv", "Machine_failure"),
}


def ours(x, y, new, seconds, seed):
    with tempfile.TemporaryDirectory() as out:
        run = fs.fit(x.assign(label=y), out=out, time=seconds, seed=seed, quiet=True)
        return run.predict(new)["label"]


def flaml(x, y, new, seconds, seed):
    tuner = AutoML(metric="macro_f1", time_budget=seconds, seed=seed, verbose=0)
    tuner.fit(pd.get_dummies(x, dtype=float).to_numpy(), y.to_numpy(object), task="classification")
    return tuner.predict(pd.get_dummies(new, dtype=float).to_numpy())


def extra_trees(x, y, new, seconds, seed):
    trees = ExtraTreesClassifier(random_state=seed, n_jobs=-1)
    return trees.fit(pd.get_dummies(x), y).predict(pd.get_dummies(new))


TOOLS = {tool.__name__: tool for tool in (ours, flaml, extra_trees)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=60)
    options, rows = parser.parse_args(), []
    for name in options.tables:
        path, label = TABLES[name]
        x = pd.read_csv(path).drop(columns=GIVE_AWAYS, errors="ignore")
        y = x.pop(label).astype(str)
        for seed in range(options.seeds):
            parts = train_test_split(x, y, test_size=0.2, stratify=y, random_state=seed)
            for way in map(TOOLS.get, options.tools):
                started = time.perf_counter()
                found = way(parts[0], parts[2], parts[1], options.seconds, seed)
                score = f1_score(parts[3], found, labels=y.unique(), average="macro")
                rows.append((name, way.__name__, seed, score, time.perf_counter() - started))
                print(*rows[-1], flush=True)
    table = pd.DataFrame(rows, columns=["table", "tool", "seed", "macro_f1", "seconds"])
    print(machine())
    print(table.groupby(["table", "tool"])[["macro_f1", "seconds"]].agg(["mean", "std", "max"]))


if __name__ == "__main__":
    main()
