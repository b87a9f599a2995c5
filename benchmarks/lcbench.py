"""LCBench's learning curves of an MLP (Zimmer, Lindauer and Hutter), by YAHPO Gym's surrogate."""

import json
from functools import cache

import numpy as np
import onnxruntime

from harness import DATA

FOLDER, EPOCHS = DATA / "lcbench", 52
# Each parameter's bounds, and whether its scale is logarithmic, in the surrogate's order.
SPACE = {
    "batch_size": (16, 512, True),
    "learning_rate": (1e-4, 0.1, True),
    "momentum": (0.1, 0.99, False),
    "weight_decay": (1e-5, 0.1, False),
    "num_layers": (1, 5, False),
    "max_units": (64, 1024, True),
    "max_dropout": (0.0, 1.0, False),
}


def tasks() -> list[str]:
    """Every other one of the 34, which leaves the rest for checking what is developed on these."""
    task_ids, *_ = json.loads((FOLDER / "config_space.json").read_text())["hyperparameters"]
    return task_ids["choices"][::2]


@cache
def _surrogate() -> tuple[onnxruntime.InferenceSession, dict[str, int]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    codes = json.loads((FOLDER / "encoding.json").read_text())["OpenML_task_id"]
    return onnxruntime.InferenceSession(FOLDER / "model.onnx", options), codes


def training(task: str, params: dict) -> tuple[np.ndarray, float]:
    """One less the balanced validation accuracy after each epoch, and an epoch's mean seconds."""
    session, codes = _surrogate()
    rows = np.tile(np.float32([0, *(params[name] for name in SPACE)]), (EPOCHS, 1))
    rows[:, 0] = np.arange(1, EPOCHS + 1)
    inputs = {"x_cat": np.full((EPOCHS, 1), codes[task], np.int32), "x_cont": rows}
    (found,) = session.run(None, inputs)
    return 1 - found[:, 3].astype(float), float(found[-1, 0]) / EPOCHS
