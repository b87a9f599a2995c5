"""The one door to local folders and S3."""

import io
import os
import re
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from platformdirs import user_cache_path

from faultsearch.errors import FaultsearchError, InputError

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")
Location = str | os.PathLike[str]
OUTAGE_SECONDS = 300


class StorageError(FaultsearchError):
    """The store refused a request, or stayed away for too long."""


class Folder(ABC):
    """Whole files by relative name. A reader never sees one half written."""

    url: str
    is_remote: bool

    def __truediv__(self, name: str) -> "Folder":
        return open_folder(f"{self.url}/{name}")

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

    def read_many(self, names: Sequence[str]) -> list[bytes | None]:
        return [self.read(name) for name in names]


class LocalFolder(Folder):
    is_remote = False

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.url = str(self.path)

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


class S3Folder(Folder):
    """Credentials and the endpoint come from the standard AWS variables."""

    is_remote = True

    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        self.bucket = self.url.removeprefix("s3://").partition("/")[0]
        if not re.fullmatch(r"[\w.-]+", self.bucket) or "?" in url:
            raise InputError(
                "An S3 location is s3://bucket/folder and nothing more. Give credentials in "
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a server in AWS_ENDPOINT_URL."
            )

    def read(self, name: str) -> bytes | None:
        try:
            return self._request(lambda s3: s3.cat_file(f"{self.url}/{name}"))
        except FileNotFoundError:
            return None

    def write(self, name: str, content: bytes) -> None:
        self._request(lambda s3: s3.pipe_file(f"{self.url}/{name}", content))

    def create(self, name: str, content: bytes) -> bool:
        try:
            self._request(lambda s3: s3.pipe_file(f"{self.url}/{name}", content, mode="create"))
        except FileExistsError:
            # A retried request meets its own first attempt, if only the answer to that was lost.
            return self.read(name) == content
        return True

    def names(self) -> list[str]:
        try:
            paths = self._request(lambda s3: s3.ls(self.url))
        except FileNotFoundError:
            return []
        return sorted(name for path in paths if (name := path.rpartition("/")[2]))

    def read_many(self, names: Sequence[str]) -> list[bytes | None]:
        with ThreadPoolExecutor(16) as pool:
            return list(pool.map(self.read, names))

    def _request(self, send: Callable[[Any], T]) -> T:
        """Waits out an outage of a bucket that has answered before. Any other fault is final."""
        s3 = _connect(self.bucket)
        give_up = time.monotonic() + OUTAGE_SECONDS
        while True:
            try:
                return send(s3)
            except (FileNotFoundError, FileExistsError):
                raise
            except PermissionError as error:
                raise StorageError(f"S3 refused access to {self.url}: {error}") from None
            except _s3_errors() as error:
                if time.monotonic() > give_up:
                    raise StorageError(f"{self.url} is out of reach: {error}") from None
                time.sleep(1)


def _s3_errors() -> tuple[type[Exception], ...]:
    from aiohttp import ClientError
    from botocore.exceptions import BotoCoreError

    return OSError, BotoCoreError, ClientError


@cache
def _connect(bucket: str) -> Any:
    """A client that has shown that it can list the bucket."""
    import s3fs

    s3 = s3fs.S3FileSystem(
        use_listings_cache=False,
        skip_instance_cache=True,
        config_kwargs={"connect_timeout": 4, "read_timeout": 30, "retries": {"max_attempts": 0}},
    )
    s3.retries = 1
    refusals: tuple[type[Exception], ...] = (*_s3_errors(), ValueError)
    try:
        s3.call_s3("list_objects_v2", Bucket=bucket, MaxKeys=1)
    except FileNotFoundError:
        raise InputError(f"The S3 bucket '{bucket}' does not exist. Create it first.") from None
    except refusals as error:
        raise InputError(
            f"Cannot open the S3 bucket '{bucket}': {str(error).rstrip('.')}. "
            "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        ) from None
    return s3


def open_folder(location: Location) -> Folder:
    text = os.fspath(location)
    scheme, is_url, _ = text.partition("://")
    if not is_url:
        return LocalFolder(Path(text))
    if scheme != "s3":
        raise InputError(f"'{scheme}://' is not supported. Give a local folder or an s3:// URL.")
    return S3Folder(text)


def cache_folder() -> LocalFolder:
    """Where this machine keeps downloads and its copies of remote shards. Safe to delete."""
    return LocalFolder(Path(os.environ.get("FAULTSEARCH_CACHE") or user_cache_path("faultsearch")))


def parquet_bytes(table: "pa.Table", **options: Any) -> bytes:
    import pyarrow.parquet as pq

    buffer = io.BytesIO()
    # fastparquet reads list columns only from version 1 pages.
    pq.write_table(table, buffer, data_page_version="1.0", **options)
    return buffer.getvalue()
