import os
from pathlib import Path

import pytest
from hypothesis import settings

from workspace import REPOSITORY

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAULTSEARCH_CACHE", str(tmp_path / "cache"))


def pytest_configure():
    # The tests never reach a developer's own cluster.
    os.environ.pop("RAY_ADDRESS", None)


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which are not part of the repository."""
    folder = REPOSITORY / Path(os.environ.get("FAULTSEARCH_DATA", "../shared/data"))
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("FAULTSEARCH_DATA does not name a folder with the public data sets")
    return folder
