"""Simulated plants, as tables whose columns' names say nothing."""

from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter


class Plant(NamedTuple):
    """`leaks` are the columns that must not be trained on."""

    table: pd.DataFrame
    leaks: list[str]


def _named(rng, y, columns, leaks=(), order=None):
    """With random names, and the columns in a random order."""
    columns = [*columns, *leaks]
    names = ["q" + "".join(rng.choice(list(ascii_lowercase), 7)) for _ in columns]
    table = pd.DataFrame(dict(zip(names, columns, strict=True))).round(4)
    table = table.assign(label=np.char.add("class", y.astype(str))).sample(
        frac=1, axis=1, random_state=rng
    )
    rows = table if order is None else table.iloc[order].reset_index(drop=True)
    return Plant(rows, names[len(columns) - len(leaks) :])


def _any_order(rng, y):
    orders = [np.arange(len(y)), rng.permutation(len(y)), np.argsort(y, kind="stable")]
    return orders[rng.integers(3)]


def hidden_units(rng):
    """Each machine has its own offsets and one class. A new machine's class is anyone's guess."""
    classes, count = rng.integers(2, 5), rng.integers(48, 90)
    machine = np.repeat(np.arange(count), rng.integers(4, 16, count))
    of_machine = np.arange(count) % classes
    y = (np.sort(of_machine) if rng.random() < 0.3 else rng.permutation(of_machine))[machine]
    width = rng.integers(3, 8)
    sensors = rng.normal(0, 2, (count, width))[machine] + rng.normal(0, 0.4, (len(y), width))
    tags = [
        machine + 1,
        rng.choice(90_000, count, replace=False)[machine],
        np.char.add("T-", rng.permutation(count).astype(str))[machine],
    ]
    position = rng.choice(["top", "side", "end"], len(y))
    return _named(rng, y, [*sensors.T, position], [tags[rng.integers(3)]], _any_order(rng, y))


def hidden_series(rng):
    """Sensors that wander, and a class that changes now and then for no reason."""
    classes, count = rng.integers(2, 4), rng.integers(60, 100)
    y = np.repeat(np.arange(count) % classes, rng.integers(20, 40, count))
    noise = rng.normal(size=(rng.integers(3, 7), len(y)))
    sensors = lfilter([1], [1, -rng.choice([0.97, 0.99, 1])], noise)
    clock = rng.uniform(0.5, 1.5, len(y)).cumsum()
    kind = rng.integers(3)
    order = rng.permutation(len(y)) if kind == 2 else None
    return _named(rng, y, sensors, [clock] if kind else [], order)


def hidden_target(rng):
    """Noise, and columns that between them spell the class."""
    rows, kind = rng.integers(400, 800), rng.integers(4)
    if kind == 0:  # the other flags of a one-hot label
        cause = rng.integers(count := rng.integers(3, 7), size=rows) * (rng.random(rows) < 0.6)
        y, leaks = (cause > 0).astype(int), [(cause == n) * 1 for n in range(1, count)]
        leaks = [1 - each for each in leaks] if rng.random() < 0.5 else leaks
        y = y if rng.random() < 0.5 else 1 - y
    elif kind == 1:  # a place and a size
        y = rng.integers(6, size=rows)
        leaks = [np.array(["in", "out"])[y % 2], np.array([7, 14, 21])[y // 2]]
    elif kind == 2:
        leaks = list(rng.integers(2, size=(2, rows)))
        y = leaks[0] ^ leaks[1]
    else:
        y = rng.integers(3, size=rows)
        leaks = [np.array(["A7", "C1", "B2"])[y]]
    return _named(rng, y, rng.normal(size=(4, rows)), leaks, _any_order(rng, y))


def honest(rng):
    """Independent rows. Sensors, some of them coarse, follow the class and the settings."""
    rows, classes = rng.integers(150, 1500), rng.integers(2, 6)
    y = rng.choice(classes, rows, p=rng.dirichlet(np.full(classes, 8)))
    load = rng.integers(loads := rng.integers(2, 9), size=rows)
    # Faults are likelier under load.
    load = np.where(rng.random(rows) < rng.uniform(0, 0.4), y * (loads - 1) // (classes - 1), load)
    speed = 300 * rng.integers(2, rng.integers(4, 30), rows)
    width = rng.integers(2, 8)
    sensors = (
        rng.normal(0, rng.choice([0.5, 2, 4]), (width, classes))[:, y]
        + rng.normal(0, 1, (width, classes, loads))[:, y, load] * rng.choice([0, 0.3])
        + rng.normal(0, 0.4, (width, 1)) * load
        + rng.normal(0, 1e-3, (width, 1)) * speed
        + rng.normal(size=(width, 1)) * rng.normal(size=rows)
        + rng.normal(size=(width, rows))
    )
    sensors = [(each * rng.choice([3, 10])).round(rng.choice([0, 1, 3])) for each in sensors]
    sensors[0][rng.random(rows) < rng.choice([0, 0.1])] = np.nan
    shift = rng.choice(["early", "late", "night"], rows)
    keys = [[], [y], [load, y], [y, load], [speed], [speed, load, y], [sensors[1]], [sensors[1], y]]
    order = np.lexsort([np.arange(rows), *keys[rng.integers(len(keys))]])
    return _named(rng, y, [*sensors, load, speed, shift], order=order)


LEAKY = [hidden_units, hidden_series, hidden_target]
