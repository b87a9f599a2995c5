"""The default model on CWRU bearings that it has never seen, and on another rig.

The benchmark follows Vieira and others (github.com/gama-ufsc/bearing-data-leakage). It takes
FAULTSEARCH_DATA/cwru, with files.csv and unseen_bearings_splits.csv, and FAULTSEARCH_DATA/mfpt.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import faultsearch as fs
from faultsearch.data.catalog import ORDERS
from faultsearch.specs.recipe import load_recipe

from harness import DATA, REPOSITORY, machine

FAULTS, HEALTHY = ("inner", "outer", "ball"), "healthy"
CHANNELS = {"drive": "DE", "fan": "FE"}
SCORED_SECONDS = 10
# The features and the default model were developed on the first ten.
PARTS = {"splits 0-9": range(10), "splits 10-29": range(10, 30), "all splits": range(30)}


def present(name: str) -> pd.DataFrame:
    """The rows of one of the repository's catalogs whose files are here."""
    catalog = pd.read_csv(REPOSITORY / f"datasets/{name}.csv")
    catalog["file"] = [str(DATA / name / file) for file in catalog["file"]]
    return catalog[[Path(file).is_file() for file in catalog["file"]]]


def signals() -> pd.DataFrame:
    """Two for each file. That of the faulty end has the fault's label, and the other is healthy."""
    files = pd.read_csv(DATA / "cwru/files.csv").query("unseen_bearings == 1")
    geometry = present("cwru").groupby("end")[list(ORDERS)].first().reset_index()
    both = files.merge(geometry, how="cross")
    is_faulty = both["end"] == both["faulty_end"]
    kind = both["faulty_end"] + "_" + both["fault"]
    faulty_bearing = kind + "_" + both["size_mil"].astype(int).astype(str)
    return both.assign(
        file=[str(DATA / "cwru" / file) for file in both["file"]],
        label=both["fault"].where(is_faulty, HEALTHY),
        # One healthy bearing stays at each end while the faulty ones at the other are exchanged.
        unit=faulty_bearing.where(is_faulty, both["end"] + "_" + HEALTHY),
        rate=both["rate_hz"],
        rpm=both["rpm_nominal"],
        channels=both["end"].map(CHANNELS),
        kind=kind,
    )


def sides(every: pd.DataFrame, split: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    is_tested = every["size_mil"] == every["kind"].map(split)
    is_faulty, trains = every["label"] != HEALTHY, every["end"] == split["healthy_train_end"]
    catalog = every[["file", "label", "unit", "rate", "rpm", "channels", *ORDERS]]
    return catalog[~is_tested & (is_faulty | trains)], catalog[is_tested & (is_faulty | ~trains)]


def timed_fit(catalog: pd.DataFrame, scratch: Path, **options):
    catalog.to_csv(scratch / "train.csv", index=False)
    started = time.perf_counter()
    run = fs.fit(scratch / "train.csv", out=scratch / "run", quiet=True, **options)
    return run, time.perf_counter() - started


def score_split(train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        run, seconds = timed_fit(train, Path(scratch), window=1)
        windows = run.predict(test.drop(columns=["label", "unit"]), per="window")
    # Both signals of a file may be tested, so they are told by their order.
    windows["truth"] = test["label"].to_numpy()[(windows["start_seconds"] == 0).cumsum() - 1]
    windows = windows[windows["start_seconds"] < SCORED_SECONDS]
    scores = {
        each: roc_auc_score(windows["truth"] == each, windows[f"p_{each}"]) for each in FAULTS
    }
    return {"AUROC": np.mean(list(scores.values())), **scores, "fit seconds": seconds}


def show(name: str, scores: dict[str, float] | pd.Series) -> None:
    print(
        f"{name:14}", *(f"{key} {value:.3f}" for key, value in scores.items()), sep="  ", flush=True
    )


def unseen_bearings(numbers: list[int]) -> None:
    splits = pd.read_csv(DATA / "cwru/unseen_bearings_splits.csv", index_col="split")
    every, scores = signals(), {}
    for number in numbers:
        scores[number] = score_split(*sides(every, splits.loc[number]))
        show(f"split {number}", scores[number])
    table = pd.DataFrame(scores).T
    for name, part in PARTS.items():
        if set(part) <= set(numbers):
            show(name, table.loc[list(part)].mean())
    show(f"the {len(table)} run", table.mean())
    print(f"The longest fit took {table['fit seconds'].max():.0f} s")


def another_rig() -> None:
    cwru, mfpt = present("cwru"), present("mfpt")
    rig = load_recipe(REPOSITORY / "datasets/mfpt.yaml").recordings
    with tempfile.TemporaryDirectory() as scratch:
        run, seconds = timed_fit(cwru, Path(scratch))
        print(f"fit on {len(cwru)} CWRU recordings: {seconds:.0f} s", flush=True)
        found = run.predict(mfpt[["file"]], channel=rig.channels, rpm=rig.rpm, bearing=rig.bearing)
    found.insert(1, "truth", mfpt["label"].to_numpy())
    found["file"] = [Path(file).name for file in found["file"]]
    print(found.round(3).to_string(index=False))
    print(f"MFPT recordings named: {sum(found['label'] == found['truth'])} of {len(found)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    every = list(PARTS["all splits"])
    parser.add_argument("--splits", type=int, nargs="*", choices=every, default=every, metavar="N")
    parser.add_argument("--mfpt", action="store_true", help="also fit all of CWRU and name MFPT's")
    options = parser.parse_args()
    print(machine())
    if options.splits:
        unseen_bearings(options.splits)
    if options.mfpt:
        another_rig()


if __name__ == "__main__":
    main()
