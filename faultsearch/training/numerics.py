"""The settings of torch and of the allocator while networks train."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        # It would hand a step's memory back to the system, and fault it in again for the next.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 256 << 20)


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
