from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultsearch import Choice, Float, InputError, Int
from faultsearch.optimizers import create
from faultsearch.optimizers.space import Space

from support.optimizing import run_out

shares = st.floats(0, 1)


@given(st.integers(1, 1000), st.integers(0, 1000), st.booleans(), shares)
def test_an_integer_is_in_range_and_survives_a_round_trip(low, width, log, share):
    dimension = Int(low, low + width, log)
    value = dimension.decode(share)
    assert type(value) is int
    assert low <= value <= low + width
    assert dimension.decode(dimension.encode(value)) == value


@given(st.floats(1e-9, 1e3), st.floats(1.01, 1e6), st.booleans(), shares)
def test_a_float_is_in_range_and_survives_a_round_trip(low, factor, log, share):
    dimension = Float(low, low * factor, log)
    assert low <= dimension.decode(share) <= low * factor
    assert dimension.encode(dimension.decode(share)) == pytest.approx(share, abs=1e-9)


@given(st.lists(shares, min_size=4, max_size=4))
def test_snapping_keeps_the_candidate_and_gives_its_one_position(position):
    space = Space(
        {
            "kind": Choice(["a", "b", "c"]),
            "n": Int(1, 50, log=True, when={"kind": ["a", "c"]}),
            "m": Int(0, 3, when={"n": [1, 2, 3]}),
            "x": Float(0, 1, when={"kind": ["b"]}),
        }
    )
    candidate, (snapped,) = space.decode(np.array(position)), space.snap(np.array([position]))
    assert space.decode(snapped) == candidate
    assert snapped == pytest.approx(space.encode(candidate))


def test_end_values_are_as_likely_as_any_other():
    grid = (np.arange(400) + 0.5) / 400
    assert Counter(map(Int(2, 5).decode, grid)) == {2: 100, 3: 100, 4: 100, 5: 100}
    assert Counter(map(Choice(["a", "b"]).decode, grid)) == {"a": 200, "b": 200}


def test_a_log_scale_is_even_in_decades():
    decoded = [Float(1e-5, 1e-1, log=True).decode(share) for share in (0, 0.25, 0.5, 1)]
    assert decoded == pytest.approx([1e-5, 1e-4, 1e-3, 1e-1])


def test_choices_may_be_lists_or_equal_across_types():
    space = Space({"c": Choice([1, True, 1.0, [2, 3], None, None])})
    assert len({space.key(candidate) for candidate in space.candidates()}) == space.size == 5


@pytest.mark.parametrize(
    "make",
    [
        lambda: Float(2, 1),
        lambda: Float(0, 1, log=True),
        lambda: Float(0, np.inf),
        lambda: Int(0.5, 3),
        lambda: Choice([]),
        lambda: Choice("abc"),
        lambda: Space({}),
        lambda: Space({"x": Int(0, 1, when={"y": [1]}), "y": Int(0, 1)}),
        lambda: Space({"y": Int(0, 1), "x": Int(0, 1, when={"y": [2]})}),
        lambda: Space({"x": (0, 1)}),
    ],
)
def test_a_space_that_makes_no_sense_is_refused(make):
    with pytest.raises(InputError):
        make()


@pytest.mark.parametrize(
    ("dimension", "values"),
    [
        (Int(16, 70, step=16), [16, 32, 48, 64]),
        (Int(-3, 3, step=3), [-3, 0, 3]),
        (Float(0, 0.3, step=0.1), [0.0, 0.1, 0.2, 0.3]),
        (Float(0.05, 0.5, step=0.2), [0.05, 0.25, 0.45]),
    ],
)
def test_a_step_gives_its_values_equally_often(dimension, values):
    shares = (np.arange(1200) + 0.5) / 1200
    assert Counter(map(dimension.decode, shares)) == dict.fromkeys(values, 1200 / len(values))
    assert [type(each) for each in dimension.every_value()] == list(map(type, values))
    with pytest.raises(InputError, match="between two values"):
        dimension.code(np.mean(values[:2]))


@given(
    st.sampled_from([Int, Float]),
    st.integers(1, 9),
    st.integers(1, 7),
    st.booleans(),
    st.floats(0, 1),
)
def test_a_stepped_value_survives_encoding_and_snapping(kind, low, step, log, share):
    scale = 1 if kind is Int else 0.01
    dimension = kind(low * scale, 50 * scale, log, step=step * scale)
    value = dimension.decode(share)
    assert dimension.code(value) == value == dimension.decode(dimension.encode(value))
    assert dimension.snap(np.array([share]))[0] == pytest.approx(dimension.encode(value))


@pytest.mark.parametrize("name", ["scout", "fox", "tpe"])
@pytest.mark.parametrize(
    "values", [[np.array([1.0, 2.0]), np.array([1.0, 5.0])], [float("nan"), 0.0, -1.0]]
)
def test_choices_of_arrays_or_nan_and_steps_are_searched_to_the_last(name, values):
    space = {"it": Choice(values), "x": Float(0, 1, step=0.5, when={"it": values[:1]})}
    proposed = [
        repr(c) for each in run_out(create(name, space, population=2, budget=99), len) for c in each
    ]
    assert len(proposed) == len(set(proposed)) == len(values) + 2
