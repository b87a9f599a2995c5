"""A candidate's parameters as a dict that notes which of them are read."""

from collections.abc import Callable
from typing import Any


def _reading_one(method: Callable[..., Any]) -> Any:
    def read(self: "WatchedParams", name: str, *default: Any) -> Any:
        self.read.add(name)
        return method(self, name, *default)

    return read


def _reading_all(method: Callable[..., Any]) -> Any:
    def read(self: "WatchedParams", *arguments: Any) -> Any:
        self.read.update(dict.keys(self))
        return method(self, *arguments)

    return read


class WatchedParams(dict[str, Any]):
    """Whatever copies, unpacks or lists the values counts as reading them all."""

    def __init__(self, *arguments: Any, **values: Any) -> None:
        super().__init__(*arguments, **values)
        self.read: set[str] = set()

    __getitem__ = _reading_one(dict.__getitem__)
    get = _reading_one(dict.get)
    pop = _reading_one(dict.pop)
    setdefault = _reading_one(dict.setdefault)
    items = _reading_all(dict.items)
    values = _reading_all(dict.values)
    popitem = _reading_all(dict.popitem)

    def __iter__(self) -> Any:
        # With an iterator of its own, a dict is copied and unpacked through `__getitem__`.
        return super().__iter__()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
