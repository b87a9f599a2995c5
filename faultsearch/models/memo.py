"""Keeps the costly first stage of a model for the next candidate on the same rows."""

import hashlib
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from torch import Tensor

T = TypeVar("T")
MOST_KEPT = 16
_kept: dict[Hashable, Any] = {}


def remembered(x: Tensor, settings: Hashable, make: Callable[[], T]) -> T:
    """`make` must depend on nothing but `x` and `settings`."""
    key = hashlib.sha256(x.cpu().contiguous().numpy().data).digest(), x.shape, x.device, settings
    _kept[key] = _kept.pop(key) if key in _kept else make()
    if len(_kept) > MOST_KEPT:
        del _kept[next(iter(_kept))]
    return _kept[key]
