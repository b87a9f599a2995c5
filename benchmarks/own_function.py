"""What a search costs beside its objective: `fs.optimize` against Optuna, on a free function.

Each is a whole process that stores every trial in a journal on disk. Ours also writes its report.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd

from harness import machine, measure_python

OURS = """
import sys, faultsearch as fs
out, trials, workers = sys.argv[1], *map(int, sys.argv[2:])
space = dict.fromkeys("abcd", fs.Float(-5, 5))
objective = lambda params: sum((x - 1) ** 2 for x in params.values())
assert len(fs.optimize(objective, space, out=out, trials=trials, workers=workers).trials) == trials
"""
OPTUNA = """
import sys, optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
optuna.logging.set_verbosity(optuna.logging.WARNING)
sampler = optuna.samplers.TPESampler(multivariate=True, seed=0)
storage = JournalStorage(JournalFileBackend(sys.argv[1]))
study = optuna.create_study(storage=storage, sampler=sampler)
objective = lambda trial: sum((trial.suggest_float(name, -5, 5) - 1) ** 2 for name in "abcd")
study.optimize(objective, int(sys.argv[2]))
"""
WAYS = {"workers=0": (OURS, 0), "workers=2": (OURS, 2), "Optuna": (OPTUNA, 0)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, nargs="+", default=[168, 1680])
    parser.add_argument("--rounds", type=int, default=3)
    options, rows = parser.parse_args(), []
    for trials in options.trials * options.rounds:
        for name, (script, workers) in WAYS.items():
            with tempfile.TemporaryDirectory() as scratch:
                cost = measure_python("-c", script, Path(scratch, "run"), trials, workers)
            rows.append({"trials": trials, "way": name, "seconds": cost.seconds})
    table = pd.DataFrame(rows).pivot_table("seconds", "trials", "way", median)
    print(f"Seconds on {machine()}; medians of {options.rounds} rounds")
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
