from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultsearch import Choice, Float, InputError, Int
from faultsearch.optimizers.space import Space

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
