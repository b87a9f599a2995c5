"""The time to train a generation of 14 candidates for 6 epochs: ours against a clean PyTorch loop.

One thread, no Ray, no early stopping. On CUDA the peer has TF32, and bfloat16 where that is faster.
"""

import argparse
import time
from functools import partial
from statistics import median

import pandas as pd
import torch

import faultsearch as fs

from harness import machine
from peers.plain_torch import best_losses
from workers import NETWORKS, RECIPES, evaluate, tensors_of, worker_for


def seconds_each(train, candidates: list[dict]) -> float:
    started = time.perf_counter()
    train(candidates)
    return (time.perf_counter() - started) / len(candidates)


def compare(model: str, kind: str, device: str, rounds: int) -> dict:
    worker = worker_for(model, kind, device)
    resolved = worker.trainers[model].resolved

    def ours(candidates):
        outcomes = evaluate(worker, candidates, 0)
        assert all(each.epochs == 6 for each in outcomes), outcomes

    def plain(candidates, bfloat16=False):
        for each in candidates:
            list(best_losses(model, each, tensors_of(worker), bfloat16))

    ways = {"ours": ours, "plain": plain}
    if resolved.model.stack:
        ways["ours, unstacked"] = lambda candidates: [ours([each]) for each in candidates]
    if device == "cuda":
        ways["plain, bfloat16"] = partial(plain, bfloat16=True)
    times = {name: [] for name in ways}
    for seed in range(rounds + 1):
        candidates = fs.optimizers.create("scout", resolved.space.dimensions, seed=seed).ask()
        for name, train in ways.items():
            times[name].append(seconds_each(train, candidates if seed else candidates[:1]))
    # The first round only warms up.
    row = {name: 1000 * median(each[1:]) for name, each in times.items()}
    peer = min(ms for name, ms in row.items() if name.startswith("plain"))
    return {"input": kind, "model": model, "ratio": peer / row["ours"]} | row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--models", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--inputs", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    where = machine()
    torch.set_num_threads(1)
    if options.device == "cuda":
        torch.set_float32_matmul_precision("high")
        where = torch.cuda.get_device_name()
    rows = [
        compare(model, kind, options.device, options.rounds)
        for kind in options.inputs
        for model in options.models
    ]
    print(f"Milliseconds a candidate on {where}, torch {torch.__version__}")
    print(pd.DataFrame(rows).round(2).to_string(index=False, na_rep=""))


if __name__ == "__main__":
    main()
