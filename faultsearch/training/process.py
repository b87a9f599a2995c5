"""The settings of a process that trains."""

import ctypes
import platform
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def set_up_process(threads: int) -> None:
    torch.set_num_threads(threads)
    if platform.libc_ver()[0] == "glibc":
        # It would hand a step's memory back to the system, and fault it in again for the next.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 256 << 20)


def seed_everything(seed: int, device: str) -> None:
    # `torch.manual_seed` visits every kind of device, which takes longer than building a network.
    torch.default_generator.manual_seed(seed)
    if device == "cuda":
        torch.cuda.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)


@contextmanager
def training_numerics(device: str) -> Iterator[None]:
    precision = torch.get_float32_matmul_precision()
    # Saturated gates make denormal numbers, which slow a CPU many times over.
    torch.set_flush_denormal(True)
    if device == "cuda":
        torch.set_float32_matmul_precision("high")  # TF32 products, summed in float32
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_float32_matmul_precision(precision)
