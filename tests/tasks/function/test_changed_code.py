"""Which changes to a script refuse its run, and which do not."""

import sys
from pathlib import Path

import pytest

import faultsearch as fs

pytestmark = pytest.mark.usefixtures("in_process")
FILES = {
    "script": """
import functools, logging
from dataclasses import dataclass
import numpy as np, pandas as pd
import faultsearch as fs
from own.layers import width

SCALE, API_KEY, TRIALS = 2, "first-key", 4
SETTINGS = {"shift": 1, "kinds": {"a", "b"}}
DATA, TABLE = np.arange(5.0), pd.DataFrame({"a": [1, 2]})
calls, count, log = [], 0, logging.getLogger("own")

@dataclass
class Config:
    depth: int = 3

class Net:
    def forward(self, x):
        return x * SCALE

@functools.cache
def load():
    return 10

def unused():
    return 1

config = Config(depth=4)

def objective(params, offset=0):
    global count
    import late
    count += 1
    calls.append(log.name and API_KEY)
    assert late.is_fine(params["x"])
    parts = [Net().forward(params["x"]), DATA.sum(), TABLE["a"].sum(), SETTINGS["shift"]]
    return sum(parts) + load() + width() + config.depth + offset

def main(**options):
    return fs.optimize(objective, {"x": fs.Float(0, 1)}, out="run", trials=TRIALS, **options)
""",
    "own/layers.py": "from .sizes import WIDE\ndef width():\n    return WIDE",
    "own/sizes.py": "WIDE = 64\nif __name__ == '__main__':\n    print('sizes')",
    "own/plots.py": "COLOUR = 'red'",
    "late.py": "def is_fine(x):\n    return True",
}


@pytest.fixture
def script(monkeypatch):
    """Writes the files with one change, and runs the script as a new process would."""
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("own").mkdir()

    def forget():
        for name in ("own", "own.layers", "own.sizes", "late"):
            sys.modules.pop(name, None)

    def load(old="", new=""):
        assert any(old in text for text in FILES.values())
        forget()
        texts = {name: text.replace(old, new) for name, text in FILES.items()}
        for name, text in texts.items():
            Path(name).write_text(text)
        exec(texts["script"], names := {"__name__": "__main__"})
        return lambda **options: names["main"](quiet=True, set={"report": False}, **options)

    yield load
    forget()


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("sum(parts) +", "sum(parts) -", "the objective"),
        ("offset=0", "offset=1", "the defaults of objective"),
        ("x * SCALE", "x / SCALE", "'Net'"),
        ("= 2,", "= 3,", "'SCALE'"),
        ('"shift": 1', '"shift": 2', "'SETTINGS'"),
        ("arange(5.0)", "ones(5)", "'DATA'"),
        ("[1, 2]", "[1, 3]", "'TABLE'"),
        ("return 10", "return 11", "'load'"),
        ("depth=4", "depth=5", "'config.depth'"),
        ("WIDE = 64", "WIDE = 128", "'own.sizes'"),
        ("return True", "return 1", "'late'"),
    ],
)
def test_a_change_that_the_objective_reaches_is_refused_unless_it_is_a_fix(script, old, new, named):
    before = script()().trials
    with pytest.raises(fs.InputError, match=f": {named} has changed"):
        script(old, new)()
    assert script(old, new)(retry=True).trials.equals(before)
    assert script(old, new)().state == "finished"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    global count\n", '    """Words."""\n\n    global count  # and a comment\n'),
        ("first-key", "second-key"),
        ("return 1\n", "return 2\n"),
        ("'red'", "'blue'"),
        ("print('sizes')", "print(WIDE)"),
        ("WIDE = 64", "# The width.\nWIDE = (64)"),
    ],
)
def test_any_other_change_is_not(script, old, new):
    script()()
    assert script(old, new)().state == "finished"


def test_a_notebook_may_call_again_although_the_objective_has_counted_its_calls(script):
    (main := script())()
    assert len(main(repeats=2).trials) == len(main(repeats=2).trials) == 8
    assert len(script('key", 4', 'key", 6')(repeats=2).trials) == 12


def test_after_a_fix_only_the_failed_trials_run_again(script):
    broken = script("return True", "return x < 0.5")(optimizer="random").trials
    assert set(broken["status"]) == {"ok", "failed"}
    mended = script()(optimizer="random", retry=True).trials
    assert list(mended["status"]) == ["ok"] * 4
    assert list(mended["started"] == broken["started"]) == list(broken["status"] == "ok")


def test_a_run_without_any_result_takes_a_fix_without_being_asked(script):
    with pytest.raises(fs.FaultsearchError, match=r"All 4 trials .* failed"):
        script("return True", "return False")()
    assert list(script()().trials["status"]) == ["ok"] * 4
