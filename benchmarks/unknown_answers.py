"""How many of the test rows that a model names rightly become `unknown`, on public data."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

import faultsearch as fs

from harness import DATA
from unseen_bearings import present

CWRU_TABLE = "cwru-features/feature_time_48k_2048_load_1.csv"


def sources(data: Path, scratch: Path) -> dict[str, dict]:
    """The arguments of `fit`."""
    present("cwru").to_csv(scratch / "cwru.csv", index=False)
    plant = data / "tennessee-eastman"
    return {
        "CWRU table": {"data": data / CWRU_TABLE, "label": "fault"},
        "AI4I": {"data": data / "ai4i2020/ai4i2020.csv", "label": "Machine failure"},
        "Tennessee Eastman": {"data": plant / "train.parquet", "test": plant / "test.parquet"},
        "CWRU catalog": {"data": scratch / "cwru.csv"},
        "Paderborn catalog": {"data": data / "paderborn/catalog.csv"},
        "ADI catalog": {"data": data / "adi/catalog.csv"},
    }


def counts(run) -> dict[str, int]:
    scores = run.evaluate().iloc[0]
    right, kept = (round(scores[name] * scores["rows"]) for name in ("forced_accuracy", "accuracy"))
    return {"named_rightly": right, "of_those_unknown": right - kept}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="of the split")
    given, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        for name, options in sources(DATA, Path(scratch)).items():
            # A table's test rows are its last ones, whatever the seed.
            for seed in range(given.seeds if "catalog" in name else 1):
                changes = {"split.seed": seed, "report": False}
                out = Path(scratch, f"{name} {seed}")
                run = fs.fit(**options, out=out, trials=4, set=changes, quiet=True)
                rows.append({"data": name, **counts(run)})
    table = pd.DataFrame(rows).groupby("data", sort=False).sum()
    print(table.assign(percent=100 * table["of_those_unknown"] / table["named_rightly"]).round(2))


if __name__ == "__main__":
    main()
