"""A folder on a disk."""

import os
import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from faultsearch.errors import InputError
from faultsearch.storage.folder import Folder


class LocalFolder(Folder):
    is_remote = False

    def __init__(self, url: str) -> None:
        self.path = Path(url).expanduser().resolve()
        super().__init__(str(self.path))

    def read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, name: str, content: bytes) -> None:
        self._publish(name, content, os.replace)

    def create(self, name: str, content: bytes) -> bool:
        try:
            self._publish(name, content, os.link)
        except FileExistsError:
            return False
        return True

    def names(self) -> list[str]:
        found = self.path.iterdir() if self.path.is_dir() else ()
        return sorted(entry.name for entry in found if not entry.name.startswith("."))

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.path)

    def _publish(
        self, name: str, content: bytes, put_in_place: Callable[[Path, Path], None]
    ) -> None:
        target = self.path / name
        draft = target.with_name(f".{uuid.uuid4().hex}.part")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot make the folder {target.parent}: {error.strerror}."
            ) from error
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            put_in_place(draft, target)
        finally:
            draft.unlink(missing_ok=True)
