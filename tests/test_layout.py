"""The boundaries that import-linter cannot see."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from faultsearch.tune.private import TESTED_VERSIONS

from support.workspace import REPOSITORY

ENGINE = [
    "search",
    "results",
    "tasks/function",
    "tasks/test_new_task.py",
    "optimizers/test_space.py",
]
PRIVATE = re.compile(r"ray\._private|\._internal|ray\.tune\.execution|ray\.dashboard\.modules")


@pytest.mark.slow
def test_the_engines_tests_pass_without_torch_scikit_learn_or_ray():
    blocked = "import sys; sys.modules.update(torch=None, sklearn=None, ray=None); import pytest"
    arguments = ["-q", "-m", "not ray", *(f"tests/{each}" for each in ENGINE)]
    arguments.append("--ignore=tests/tasks/function/test_fingerprint.py")  # it hashes their objects
    program = f"{blocked}; sys.exit(pytest.main({arguments}))"
    done = subprocess.run([sys.executable, "-c", program], cwd=REPOSITORY, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()


def test_only_one_package_names_rays_private_parts_and_none_reads_the_call_stack():
    sources = {path: path.read_text() for path in (REPOSITORY / "faultsearch").rglob("*.py")}
    assert {path.parent.name for path, text in sources.items() if PRIVATE.search(text)} == {
        "private"
    }
    assert not [p for p, text in sources.items() if re.search(r"currentframe|\.__class__ =", text)]


def test_the_supported_versions_of_ray_are_those_that_can_be_installed():
    oldest, newest = TESTED_VERSIONS[0], int(TESTED_VERSIONS[-1].partition(".")[2])
    assert f">={oldest},<2.{newest + 1}" in Path(REPOSITORY, "pyproject.toml").read_text()
    assert f"OLDEST_RAY := {oldest}." in Path(REPOSITORY, "Makefile").read_text()


def test_the_documented_imports_work():
    from faultsearch.models import Estimator, Model
    from faultsearch.models.network import Network, WaveformNetwork
    from faultsearch.optimizers import Algorithm
    from faultsearch.optimizers.fox import Fox
    from faultsearch.tune import PopulationSearch, connect

    assert issubclass(WaveformNetwork, Network)
    assert issubclass(Estimator, Model)
    assert issubclass(Fox, Algorithm)
    assert callable(connect)
    assert PopulationSearch("fox", population=14).mode is None
