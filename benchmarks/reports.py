"""How long a report takes, and how large it is, for made-up runs of each kind of size.

PYTHONPATH=tests python benchmarks/reports.py
"""

import tempfile
import time
from pathlib import Path

from support.made_up import made_up_run

RUNS = {
    "3 searches": {"trials": 84},
    "10,000 trials": {"trials": 5000},
    "55 searches, 10 classes": {
        "models": ["mlp", "lstm", "gru-tcn", "cnn-bilstm", "transformer-lstm"],
        "seeds": 5,
        "trials": 168,
        "classes": [f"class {number}" for number in range(10)],
        "rows": 2000,
    },
    "1,000 classes": {"classes": [f"class {number}" for number in range(1000)], "rows": 10_000},
    "1,000,000 test rows": {"rows": 1_000_000, "units": 0},
}

if __name__ == "__main__":
    for name, sizes in RUNS.items():
        with tempfile.TemporaryDirectory() as folder:
            run = made_up_run(folder, **sizes)
            started, used = time.perf_counter(), time.process_time()
            page = Path(run.report())
            seconds, used = time.perf_counter() - started, time.process_time() - used
            print(
                f"{name}: {seconds:.2f} s ({used:.2f} s of CPU), {page.stat().st_size // 1000} kB"
            )
