import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from support.workspace import REPOSITORY, go_without

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAULTSEARCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def _ray_only_where_marked(request, monkeypatch):
    """So that `-m 'not ray'` stays true. An address of this kind is refused before any contact."""
    if not request.node.get_closest_marker("ray"):
        monkeypatch.setenv("RAY_ADDRESS", "unmarked://this-test-needs-the-mark-ray")


@pytest.fixture
def in_process(monkeypatch):
    """Runs jobs in this process, for what does not depend on Ray. Commands still use Ray."""

    monkeypatch.setenv("FAULTSEARCH_WORKERS", "0")


def pytest_configure():
    # The tests never reach a developer's own cluster.
    os.environ.pop("RAY_ADDRESS", None)
    os.environ.pop("FAULTSEARCH_WORKERS", None)
    # Pretrained weights are those that `make install` has fetched.
    os.environ["HF_HUB_OFFLINE"] = "1"
    # A shell's background job ignores Ctrl-C, and would pass that on to the commands under test.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "public_data" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.data)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")
    if "resnet-svm" in item.name:
        from huggingface_hub import try_to_load_from_cache

        if not try_to_load_from_cache("microsoft/resnet-50", "model.safetensors"):
            go_without("'make install' could not fetch the weights of ResNet-50")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which are not part of the repository."""
    folder = REPOSITORY / Path(os.environ.get("FAULTSEARCH_DATA", "../shared/data"))
    if not folder.is_dir():
        go_without("FAULTSEARCH_DATA does not name a folder with the public data sets")
    return folder
