"""A cache for the costly first stage of a model, which the next candidate may need again."""

import hashlib
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from cachetools import LRUCache
from torch import Tensor

T = TypeVar("T")
_cache: LRUCache[Hashable, Any] = LRUCache(16)


def cached(x: Tensor, settings: Hashable, make: Callable[[], T]) -> T:
    """`make` must depend on nothing but `x` and `settings`."""
    key = hashlib.sha256(x.cpu().contiguous().numpy().data).digest(), x.shape, x.device, settings
    if key not in _cache:
        _cache[key] = make()
    return _cache[key]
