"""Finds a recipe's source files in a folder, or downloads them."""

import hashlib
import logging
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import urlopen

from faultsearch.errors import InputError, UnavailableError, listing
from faultsearch.specs.recipe import Recipe
from faultsearch.storage import cache_folder

log = logging.getLogger(__name__)
DOWNLOAD_ATTEMPTS = 3
DOWNLOAD_TIMEOUT_SECONDS = 30


def locate_sources(recipe: Recipe, files: Sequence[str], source: Path | None) -> dict[str, Path]:
    """The path of each file that exists. Missing ones are an error unless the recipe allows it."""
    if source is None and recipe.url:
        place = recipe.url
        found = {file: _download(recipe.url, file) for file in files}
    else:
        folder = source or recipe.folder
        if not folder.is_dir():
            raise InputError(
                f"There is no folder {folder}. Name the sources' folder with --source."
            )
        place = str(folder)
        found = {file: find_file(folder / file) for file in files}
    present = {file: path for file, path in found.items() if path}
    if missing := [file for file in found if file not in present]:
        report = f"Missing from {place}: {listing(missing)}."
        if not present:
            raise UnavailableError(f"{report} A recipe's sources may be named with --source.")
        if not recipe.allow_missing:
            raise InputError(f"{report} Add them, or put 'allow_missing: true' in a recipe.")
        log.warning("%s Left out, as the recipe allows.", report)
    return present


def find_file(path: Path) -> Path | None:
    """The file, or the only one beside it whose name differs just in letter case."""
    if path.is_file():
        return path
    alike = [each for each in path.parent.glob("*") if each.name.casefold() == path.name.casefold()]
    return alike[0] if len(alike) == 1 and alike[0].is_file() else None


def _download(base_url: str, file: str) -> Path | None:
    url = f"{base_url.rstrip('/')}/{quote(file)}"
    cache = cache_folder()
    name = f"downloads/{hashlib.sha256(url.encode()).hexdigest()[:16]}/{PurePosixPath(file).name}"
    if (cache.path / name).is_file():
        return cache.path / name
    log.info("Downloading %s", url)
    for _ in range(DOWNLOAD_ATTEMPTS):
        try:
            with urlopen(url, timeout=DOWNLOAD_TIMEOUT_SECONDS) as response:
                if response.headers.get_content_type() == "text/html":
                    raise HTTPException("the server sent a web page")
                cache.write(name, response.read())
                return cache.path / name
        except (OSError, HTTPException) as error:
            if isinstance(error, HTTPError) and error.code == 404:
                return None
            cause = error
    raise UnavailableError(
        f"Cannot download {url}: {cause}. If you have the files, give --source FOLDER."
    )
