"""The features, against SciPy and closed forms, and the simulated rig, against its physics."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

from faultsearch.data.rig import simulate
from faultsearch.features import window_features
from faultsearch.features.envelope import envelope
from faultsearch.specs.recipe import Rig

RATE = 12_000
TIME = np.arange(RATE) / RATE


def features_of(x):
    return {name: values[0] for name, values in window_features(x[None, None], RATE).items()}


def test_a_sine_has_its_textbook_statistics():
    found = features_of(5 + 2 * np.sin(2 * np.pi * 10 * TIME))
    expected = {
        "rms": np.sqrt(2),
        "peak": 2,
        "kurtosis": 1.5,
        "crest_factor": np.sqrt(2),
        "shape_factor": np.pi / np.sqrt(8),
        "impulse_factor": np.pi / 2,
        "spectral_centroid": 10,
        "band_1": 0,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("samples", [1000, 1001])
def test_noise_agrees_with_scipy(samples):
    x = np.random.default_rng(0).gamma(2, size=samples)
    found = features_of(x)
    hertz, power = signal.periodogram(x, RATE, "hann", return_onesided=False)
    kept = slice(samples // 2 + 1)
    assert found["skewness"] == pytest.approx(stats.skew(x))
    assert found["kurtosis"] == pytest.approx(stats.kurtosis(x, fisher=False))
    assert found["spectral_entropy"] == pytest.approx(stats.entropy(power[kept]))
    assert found["spectral_centroid"] == pytest.approx(
        np.average(abs(hertz[kept]), weights=power[kept])
    )
    assert_allclose(envelope(x), abs(signal.hilbert(x)))


def test_the_envelope_band_finds_a_modulation():
    found = features_of(
        (1 + 0.5 * np.cos(2 * np.pi * 110 * TIME)) * np.sin(2 * np.pi * 3000 * TIME)
    )
    # A Hann window leaves two thirds of a line's power in its own bin.
    assert found["envelope_101hz"] == pytest.approx(np.log10(2 / 3), abs=1e-6)
    assert found["envelope_160hz"] < -9


def test_a_silent_window_has_finite_features():
    assert np.isfinite(list(features_of(np.zeros(64)).values())).all()


def test_the_rig_strikes_at_the_defect_frequencies():
    # Nine balls at a fifth of the pitch diameter.
    orders = {"inner": 4.5 * 1.2, "outer": 4.5 * 0.8, "ball": 5 * (1 - 0.2**2)}
    rig = Rig(bearings_per_class=3, recordings_per_bearing=1, noise=0.3)
    recordings = [each for each in simulate(rig) if each.entry.label != "healthy"]
    assert len({each.entry.unit for each in recordings}) == 9
    for each in recordings:
        hertz, power = signal.periodogram(abs(signal.hilbert(each.signal[0])), RATE)
        within = (hertz > 80) & (hertz < 190)
        order = hertz[within][power[within].argmax()] / (each.rpm / 60)
        assert order == pytest.approx(orders[each.entry.label], rel=0.01)
