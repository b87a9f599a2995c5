"""`prepare` on copies of the CWRU recordings against a plain loop, and `predict` on one of them.

Each is a whole process, timed turn about. The recordings are in FAULTSEARCH_DATA/cwru.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd

import faultsearch as fs
from faultsearch.data.catalog import ORDERS
from faultsearch.data.dataset import Dataset
from faultsearch.specs.files import read_spec
from faultsearch.storage import open_folder

from harness import DATA, REPOSITORY, machine, measure_python

RECIPE = REPOSITORY / "datasets/cwru.yaml"
CATALOG = RECIPE.with_suffix(".csv")


def copy_recordings(folder: Path, copies: int) -> None:
    catalog = pd.read_csv(CATALOG)
    catalog = catalog[[(DATA / "cwru" / file).is_file() for file in catalog["file"]]]
    for number in range(copies):
        shutil.copytree(DATA / "cwru", folder / str(number), copy_function=shutil.copyfile)
    parts = [catalog.assign(file=f"{number}/" + catalog["file"]) for number in range(copies)]
    pd.concat(parts).to_csv(folder / "cwru.csv", index=False)
    # The plain loop computes the general features alone.
    recipe = read_spec(RECIPE)
    recipe["recordings"]["features"] = ["general"]
    (folder / RECIPE.name).write_text(json.dumps(recipe))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        store, plain, run = scratch / "store", scratch / "plain", scratch / "run"
        copy_recordings(scratch, options.copies)
        job, changes = REPOSITORY / "jobs/cwru.yaml", {"models": "mlp", "training.rungs": False}
        fs.run(job, source=DATA / "cwru", store=run, out=run, set=changes, quiet=True)
        prepare = ("-m", "faultsearch", "prepare", scratch / "cwru.yaml", "--source", scratch)
        predict = ("-m", "faultsearch", "predict", run, scratch / "0/105.mat", "--rate", 12000)
        predict += ("--bearing", ",".join(map(str, pd.read_csv(CATALOG).loc[0, list(ORDERS)])))
        commands = {
            "plain loop": (
                REPOSITORY / "benchmarks/peers/plain_prepare.py",
                scratch / "cwru.csv",
                plain,
            ),
            "prepare": (*prepare, "--store", store),
            "prepare again": (*prepare, "--store", store),
            "predict, mlp": (*predict, "--channel", "DE", "--model", "mlp"),
            "predict, forest": (*predict, "--channel", "DE", "--model", "forest"),
        }
        rounds = []
        for _ in range(options.rounds):
            for folder in (store, plain):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
            rounds.append({name: measure_python(*command) for name, command in commands.items()})
        ours = Dataset(open_folder(next(store.glob("datasets/*/*")))).features()
        theirs = pd.read_parquet(plain / "rows.parquet")[ours.columns].reset_index(drop=True)

    print(f"{options.copies} copies on {machine()}; medians of {options.rounds} rounds")
    seconds = {name: median(each[name].seconds for each in rounds) for name in commands}
    for name in commands:
        print(f"{name:16} {seconds[name]:6.2f} s {max(e[name].mebibytes for e in rounds):6.0f} MiB")
    print(f"plain loop / prepare: {seconds['plain loop'] / seconds['prepare']:.2f}")
    # The two resamplers' filters differ at the top of the band.
    print(f"median correlation of their features: {ours.corrwith(theirs).median():.4f}")


if __name__ == "__main__":
    main()
