"""What a store offers, wherever it is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self


class Folder(ABC):
    """Whole files by relative name. A reader never sees one half written."""

    is_remote: bool

    def __init__(self, url: str) -> None:
        self.url = url
        self.name = url.rpartition("/")[2]

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.url}/{name}")

    def __str__(self) -> str:
        return self.url

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """The file's content, or None if there is no such file."""

    @abstractmethod
    def write(self, name: str, content: bytes) -> None:
        """Creates or replaces a file."""

    @abstractmethod
    def create(self, name: str, content: bytes) -> bool:
        """Creates a file only if its name is free, and says whether it was."""

    @abstractmethod
    def names(self) -> list[str]:
        """The files and folders directly inside, sorted."""

    @abstractmethod
    def delete(self) -> None:
        """Removes the folder with all that is in it, if it is there."""

    def read_many(self, names: Sequence[str]) -> list[bytes | None]:
        return [self.read(name) for name in names]

    def wait_until_reachable(self) -> None:  # noqa: B027
        """For one who knows that the store exists. Otherwise a first request fails at once."""
