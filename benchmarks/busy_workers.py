"""How busy the workers are during one `transformer-lstm` search on the CWRU feature table.

With a single search, nothing fills in at the end of a generation, so this is the worst case.
"""

import argparse
import tempfile
import time

import faultsearch as fs

from harness import FEATURES_JOB, FEATURES_SOURCE, busy_share, machine


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--generations", type=int, default=12)
    options = parser.parse_args()
    changes = {"models": "transformer-lstm", "optimizers": "rbso-mrfo", **vars(options)}
    with tempfile.TemporaryDirectory() as store:
        started = time.perf_counter()
        run = fs.run(FEATURES_JOB, source=FEATURES_SOURCE, store=store, set=changes)
        wall = time.perf_counter() - started
        trials, costs = run.trials, run.table("costs")
    worked = costs[["search_seconds", "final_seconds"]].to_numpy().sum()
    print(f"{len(trials)} trials in {trials['worker'].nunique()} processes on {machine()}")
    print(f"busy during the search:                   {busy_share(trials, options.workers):.1%}")
    print(
        f"with start-up and the final fit ({wall:3.0f} s):  {worked / options.workers / wall:.1%}"
    )


if __name__ == "__main__":
    main()
