import os
import signal
from contextlib import nullcontext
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


@pytest.fixture
def in_process(monkeypatch):
    """Runs a job's packs here, one after another, for tests of what does not depend on Ray."""
    from faultsearch.training.worker import start_worker

    from faultsearch.driver import execution

    def run_packs(job, plan, folder, recorder, *_):
        worker = start_worker(job, folder.url, granted_gpu=False)
        plan.listeners.append(recorder.record)
        while pack := plan.take():
            plan.settle(pack, list(worker.evaluate(pack)))

    monkeypatch.setattr(execution, "nursery", lambda *_: nullcontext())
    monkeypatch.setattr(execution, "_run_on_ray", run_packs)


def pytest_configure():
    # The tests never reach a developer's own cluster.
    os.environ.pop("RAY_ADDRESS", None)
    # Pretrained weights are those that `make install` has fetched.
    os.environ["HF_HUB_OFFLINE"] = "1"
    # A shell's background job ignores Ctrl-C, and would pass that on to the commands under test.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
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
