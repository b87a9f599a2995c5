"""The seeds and the threads of the process that evaluates candidates.

Torch is set up only where something else has imported it, so that no job pays for it needlessly.
"""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits


def seed_everything(seed: int, device: str) -> None:
    if torch := sys.modules.get("torch"):
        # `torch.manual_seed` visits every kind of device, which takes longer than a small network.
        torch.default_generator.manual_seed(seed)
        if device == "cuda":
            torch.cuda.manual_seed_all(seed)
    np.random.seed(seed)
    random.seed(seed)


def random_states(device: str = "cpu") -> dict[str, Any]:
    """Those of the global generators."""
    states = {"python": random.getstate(), "numpy": np.random.get_state()}
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state().numpy()
        if device == "cuda":
            states["cuda"] = [each.numpy() for each in torch.cuda.get_rng_state_all()]
    return states


def set_random_states(states: dict[str, Any]) -> None:
    random.setstate(states["python"])
    np.random.set_state(states["numpy"])
    if "torch" in states and (torch := sys.modules.get("torch")):
        torch.set_rng_state(torch.from_numpy(states["torch"]))
        if "cuda" in states:
            torch.cuda.set_rng_state_all(map(torch.from_numpy, states["cuda"]))


@contextmanager
def borrowed_process(threads: int) -> Iterator[None]:
    """Limits the libraries' threads. Afterwards those and the random generators are as before."""
    with ExitStack() as restore:
        restore.callback(set_random_states, random_states())
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        restore.enter_context(threadpool_limits(threads))
        yield
