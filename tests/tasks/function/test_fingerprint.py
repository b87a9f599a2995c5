"""What the hash of an objective sees, and what it leaves out."""

import pytest

from faultsearch.tasks.function.fingerprint import Fingerprint

HEAD = """
import argparse, dataclasses, functools, logging, math, threading
from pathlib import Path
import numpy as np, pandas as pd, scipy.sparse, torch
from sklearn.model_selection import KFold
from torch.utils.data import DataLoader, TensorDataset
"""
USE = "\ndef f(p): return k"
SEEN = {
    "sparse": "k = scipy.sparse.csr_matrix(np.eye(3) * @@)" + USE,
    "splitter": "k = KFold(@@)" + USE,
    "loader": "k = DataLoader(TensorDataset(torch.ones(4) * @@))" + USE,
    "loss": "k = torch.nn.CrossEntropyLoss(label_smoothing=0.@@)" + USE,
    "path": "k = Path('@@.csv')" + USE,
    "absolute": "k = '/data/@@.csv'" + USE,
    "columns": "k = pd.DataFrame({'a@@': [1]})" + USE,
    "builtin": "k = [0, 0, math.sin, math.cos][@@]" + USE,
    "ufunc": "k = [0, 0, np.sin, np.cos][@@]" + USE,
    "column_key": "LABEL_KEY = 'a@@'\ndef f(p): return LABEL_KEY",
    "slots": "@dataclasses.dataclass(slots=True)\nclass C: a: int\nk = C(@@)" + USE,
    "private": "class k:\n @staticmethod\n def _a(): return @@" + USE,
    "cached": "class k:\n @functools.cached_property\n def a(self): return @@" + USE,
    "closures": "def m(n): return lambda: n\nk = m(1), m(@@)" + USE,
    "partials": "k = functools.partial(max, 1), functools.partial(max, @@)" + USE,
    "decorator": "def g(p): pass\n@functools.wraps(g)\ndef f(p): return @@ * g(p)",
    "decorated": "@torch.no_grad()\ndef k(): return @@" + USE,
    "attribute": "a = argparse.Namespace(depth=@@)\ndef f(p): return a.depth",
}
UNSEEN = {
    "budget": "a = argparse.Namespace(trials=@@, depth=1)\ndef f(p): return a.depth",
    "local": "def m(a): return lambda p: a.depth\nf = m(argparse.Namespace(trials=@@, depth=1))",
    "home": "k = '/home/@@/data.csv'" + USE,
    "secret": "k = {'password': 'a@@', 'service_key': 20 * '@@'}" + USE,
    "process": "k = threading.Lock(), logging.getLogger('a'), np.random.default_rng()" + USE,
}


def digests(source):
    exec(HEAD + source, names := {"__name__": "__main__"})
    return Fingerprint(names["f"], {}).digests


@pytest.mark.parametrize("name", SEEN)
def test_it_changes_with_whatever_the_function_uses(name):
    first, same, other = (digests(SEEN[name].replace("@@", each)) for each in "223")
    assert first == same != other


@pytest.mark.parametrize("name", UNSEEN)
def test_it_does_not_change_with_the_machine_or_the_budget(name):
    assert digests(UNSEEN[name].replace("@@", "2")) == digests(UNSEEN[name].replace("@@", "3"))


def test_it_changes_when_a_statement_moves_into_a_branch():
    source = "def f(p):\n if p:\n  p += 1\n{}p *= 2\n return p"
    assert digests(source.format(" ")) != digests(source.format("  "))
