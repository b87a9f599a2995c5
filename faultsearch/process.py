"""The seeds and the threads of the process that evaluates candidates.

Torch is set up only where something else has imported it, so that no job pays for it needlessly.
"""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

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


@contextmanager
def borrowed_process(threads: int) -> Iterator[None]:
    """Limits the libraries' threads. Afterwards those and the random generators are as before."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        restore.enter_context(threadpool_limits(threads))
        yield
