"""Runs what the manual shows, on small files of the names that it uses and with small budgets."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile
from typer.testing import CliRunner

import faultsearch as fs
from faultsearch.api import classify
from faultsearch.cli import app
from faultsearch.data import sources
from faultsearch.data.rig import simulate
from faultsearch.driver import job_files
from faultsearch.specs.recipe import Rig

from support.workspace import REPOSITORY, blobs

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
# What needs a cluster is run by the cluster's tests, and PopulationSearch by its own.
RUN_ELSEWHERE = re.compile(r"faultsearch (submit|k8s)|from ray import")
SMALL = {"population": 1, "trials": 2, "repeats": 1, "training": {"epochs": 1, "final_epochs": 1}}


def shown(page):
    for language, text in re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", page.read_text()):
        lines = [line for line in text.splitlines() if line.startswith("faultsearch ")]
        for each in [text] if language == "python" else lines:
            if not RUN_ELSEWHERE.search(each):
                yield language, each


@pytest.fixture
def users_files(public_data, monkeypatch):
    blobs(150).rename(columns={"label": "fault"}).to_csv("pump.csv", index=False)
    blobs(5, seed=1).drop(columns="label").to_csv("new.csv", index=False)
    for each in simulate(Rig(bearings_per_class=3, recordings_per_bearing=1, seconds=1)):
        (folder := Path("motor", each.entry.label)).mkdir(parents=True, exist_ok=True)
        for path in (folder / f"{each.entry.file}.wav", "take7.wav"):
            wavfile.write(path, int(each.rate), each.signal[0])
    monkeypatch.setattr(sources, "_download", lambda _, name: next(public_data.rglob(name), None))
    assert fs.optimize  # imported now, or it would keep the replacement for good
    for module in (classify, job_files):
        monkeypatch.setattr(module, "build_job", smaller(module.build_job))


def smaller(build_job):
    return lambda values, layers, origin: build_job(values, [*layers, SMALL], origin)


@pytest.mark.slow
@pytest.mark.usefixtures("in_process", "users_files")
def test_the_commands_and_the_python_run():
    examples = [example for page in PAGES for example in shown(page)]
    assert len(examples) > 20
    for language, text in dict.fromkeys(examples):
        if language == "python":
            exec(text, {"train": lambda candidate: np.log(candidate["lr"]) ** 2})
        else:
            done = CliRunner().invoke(app, shlex.split(text, comments=True)[1:])
            assert done.exit_code == 0, (text, done.exception)


def test_each_link_leads_to_a_file_and_a_heading():
    for page in [*PAGES, REPOSITORY / "CHANGELOG.md"]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_reference_is_that_of_the_specs():
    program = "import make_reference as m; assert m.page() == m.PAGE.read_text()"
    subprocess.run([sys.executable, "-c", program], cwd=REPOSITORY / "docs", check=True)
