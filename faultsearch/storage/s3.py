"""A folder on S3. Credentials and the endpoint come from the standard AWS variables and files."""

import base64
import hashlib
import logging
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from http import HTTPStatus
from typing import Any, TypeVar

import s3fs
from aiohttp import ClientError
from botocore.exceptions import BotoCoreError, NoCredentialsError

from faultsearch.errors import FaultsearchError, InputError
from faultsearch.storage.folder import Folder

log = logging.getLogger(__name__)
T = TypeVar("T")

OUTAGE_SECONDS = 300
FIRST_ANSWER_SECONDS = 5
FAULTS = (OSError, BotoCoreError, ClientError)
PASSING_STATUSES = (408, 409, 429, 500, 502, 503, 504)
CHECK = "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."

_buckets_seen: set[str] = set()


class S3Folder(Folder):
    """A bucket that never answered is a mistake. One that stops answering is waited for."""

    is_remote = True

    def __init__(self, url: str) -> None:
        super().__init__(url.rstrip("/"))
        self._bucket, _, self._prefix = self.url.removeprefix("s3://").partition("/")
        if not re.fullmatch(r"[\w.-]+", self._bucket) or "?" in url or re.search(":.*:.*@", url):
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
        self._put(name, content, "overwrite")

    def create(self, name: str, content: bytes) -> bool:
        try:
            self._put(name, content, "create")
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

    def delete(self) -> None:
        if paths := self._request(lambda s3: s3.find(self.url)):
            self._request(lambda s3: s3.rm(paths))

    def read_many(self, names: Sequence[str]) -> list[bytes | None]:
        with ThreadPoolExecutor(16) as pool:
            return list(pool.map(self.read, names))

    def wait_until_reachable(self) -> None:
        self._through_outages(self._look_for_bucket)

    def _put(self, name: str, content: bytes, mode: str) -> None:
        # Without the digest, SeaweedFS stores an empty object if the writer dies after the headers.
        md5 = base64.b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode()
        path = f"{self.url}/{name}"
        self._request(lambda s3: s3.pipe_file(path, content, mode=mode, ContentMD5=md5))

    def _request(self, send: Callable[[Any], T]) -> T:
        try:
            self._look_for_bucket()
        except FAULTS as error:
            cause = str(error) or f"no answer within {FIRST_ANSWER_SECONDS} s"
            raise InputError(f"Cannot reach {self.url}: {cause}. {CHECK}") from None
        return self._through_outages(lambda: send(_client()))

    def _look_for_bucket(self) -> None:
        if self._bucket in _buckets_seen:
            return
        listing = {"Bucket": self._bucket, "Prefix": f"{self._prefix}/".lstrip("/"), "MaxKeys": 1}
        try:
            _client().call_s3("list_objects_v2", **listing, timeout=FIRST_ANSWER_SECONDS)
        except FileNotFoundError:
            raise InputError(f"The S3 bucket '{self._bucket}' does not exist.") from None
        except (PermissionError, NoCredentialsError, ValueError) as error:
            cause = str(error).rstrip(".")
            raise InputError(f"No access to {self.url}: {cause}. {CHECK}") from None
        _buckets_seen.add(self._bucket)

    def _through_outages(self, attempt: Callable[[], T]) -> T:
        started, reported = time.monotonic(), False
        while True:
            try:
                return attempt()
            except (FileNotFoundError, FileExistsError):
                raise
            except FAULTS as error:
                status = _http_status(error)
                if status == HTTPStatus.PRECONDITION_FAILED:
                    raise FileExistsError from error
                if status and status not in PASSING_STATUSES:
                    raise FaultsearchError(
                        f"S3 refused a request for {self.url}: {error}"
                    ) from None
                waited = time.monotonic() - started
                if waited > OUTAGE_SECONDS:
                    raise FaultsearchError(f"{self.url} is out of reach: {error}") from None
                if waited > 2 and not reported:
                    reported = True
                    log.warning("S3 is not answering; trying for %d s: %r", OUTAGE_SECONDS, error)
                time.sleep(min(waited + 0.1, 2))


def _http_status(error: Exception) -> int | None:
    """Of the server's refusal, if that is what the error is. s3fs makes an OSError of each."""
    response = getattr(error.__cause__, "response", None)
    return response["ResponseMetadata"]["HTTPStatusCode"] if isinstance(response, dict) else None


@cache
def _client() -> Any:
    timeouts = {"connect_timeout": 5, "read_timeout": 30, "retries": {"max_attempts": 0}}
    s3 = s3fs.S3FileSystem(
        use_listings_cache=False, skip_instance_cache=True, config_kwargs=timeouts
    )
    s3.retries = 1
    s3.connect()
    return s3
