"""Features from the physics: against equations, on simulated machines, and through a whole run."""

import io
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from scipy.io import savemat, wavfile
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import faultsearch as fs
from faultsearch.data.catalog import ORDERS, Entry
from faultsearch.data.dataset import Windowing
from faultsearch.data.recordings import Recording
from faultsearch.data.rig import simulate
from faultsearch.data.windows import Extent, as_recorded, cut, describe, usual_window
from faultsearch.features import FEATURE_SETS, sets_of_columns, window_features
from faultsearch.features.defects import envelopes_and_speed
from faultsearch.features.demodulation import demodulate, whitened_spectrum
from faultsearch.features.machine import Machine, in_parts
from faultsearch.features.orders import noise_floor, padded_power
from faultsearch.specs.recipe import Rig

from support.workspace import command, write_yaml

# Twelve balls at a quarter of the pitch diameter, and the nine of an SKF 6205.
TWELVE, NINE = (7.5, 4.5, 1.875, 0.375), (5.4152, 3.5848, 2.3568, 0.39828)
FAULTS, RATE = ("inner", "outer", "ball"), 12_000
PHYSICS = ["impacts", "shaft", "bearing", "bearing_halves"]


def vibration(fault, rpm=1500, bearing=TWELVE, rate=RATE, ring_hz=3000, seconds=1, seed=0):
    """Strikes with jitter that ring a resonance, in noise whose density is the same at any rate."""
    rng, turns = np.random.default_rng(seed), rpm / 60
    time = np.arange(round(rate * seconds)) / rate
    force = np.zeros(len(time))
    bpfi, bpfo, bsf, ftf = bearing
    rhythms = {"inner": (bpfi, 1), "outer": (bpfo, 0), "ball": (2 * bsf, ftf), "knock": (1, 0)}
    if fault in rhythms:
        order, swell = rhythms[fault]
        strikes = np.cumsum(rng.normal(1, 0.004, int(order * turns * seconds * 0.99)))
        strikes /= order * turns
        force[(strikes * rate).astype(int)] = 1 + 0.8 * np.sin(2 * np.pi * swell * turns * strikes)
    ring = (np.exp(-900 * time) * np.sin(2 * np.pi * ring_hz * time))[: rate // 100]
    noise = rng.normal(0, 0.2 * np.sqrt(rate / RATE), len(time))
    shaft = sum(0.3 / n * np.sin(2 * np.pi * n * turns * time + n) for n in (1, 2, 3))
    return (signal.fftconvolve(force, ring)[: len(time)] + noise + shaft).astype(np.float32)


def features_of(x, sets=("bearing",), rpm=1500, bearing=TWELVE, rate=RATE):
    found = window_features(x[None, None], rate, sets, Machine(rpm, bearing))
    return pd.Series({name: values[0] for name, values in found.items()})


def combs(features):
    return pd.Series({fault: features[f"{fault}_comb_narrow"] for fault in FAULTS})


def test_the_padded_spectrum_is_scipys_periodogram():
    x = np.random.default_rng(0).normal(size=500)
    power = signal.periodogram(x, nfft=1000, detrend=False, return_onesided=False)[1]
    assert_allclose(padded_power(x, 500, 100), 500 * power[:200])


def test_the_noise_floor_follows_a_slope_and_ignores_lines():
    slope = np.linspace(1, 2, 33 * 12)
    lined = slope + 1000 * (np.arange(len(slope)) % 33 == 30)
    assert_allclose(noise_floor(lined, 33)[16:-16], slope[16:-16])


def test_whitening_flattens_colour_and_cuts_tones_down():
    x = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=RATE))
    x += 30 * np.sin(2 * np.pi * 2000 * np.arange(RATE) / RATE)
    size = np.abs(whitened_spectrum(x, RATE))
    assert size[200:1000].mean() == pytest.approx(size[5000:].mean(), rel=0.03)
    assert size[2000] == pytest.approx(1)


def test_a_bands_envelope_is_that_of_its_hilbert_transform():
    parts = in_parts(vibration("outer")[None, None], RATE, Machine(1500))
    found = demodulate(parts, 30)
    low, high = found.hertz[1]
    spectrum, hertz = whitened_spectrum(parts.x, RATE)[0], np.arange(RATE // 2 + 1)
    band = np.fft.irfft(spectrum * ((hertz >= int(low)) & (hertz <= high)))
    outline = np.abs(signal.hilbert(band))[360:-360]
    kurtosis = np.mean(outline**4) / np.mean(outline**2) ** 2
    assert np.exp(found.log_kurtosis[0, 1]) == pytest.approx(kurtosis, rel=0.02)
    power = signal.periodogram(np.sqrt(outline), nfft=2 * RATE)[1][:1500]
    assert np.corrcoef(np.expm1(found.spectrum.values[0, 1, :1500]), power)[0, 1] > 0.98


@pytest.mark.parametrize("gain", [1e-12, 1e12])
def test_the_gain_changes_nothing(gain):
    x = vibration("inner")
    assert_allclose(features_of(x * gain, PHYSICS), features_of(x, PHYSICS), atol=0.02)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_rate_changes_little(fault):
    x = vibration(fault, rate=96_000)
    fast = combs(features_of(x, rate=96_000))
    slow = combs(features_of(signal.resample_poly(x, 5, 48), rate=10_000))
    assert_allclose(fast, slow, atol=0.5)
    assert fast[fault] > 2.5


@pytest.mark.parametrize("error", [-0.03, 0.03])
@pytest.mark.parametrize("fault", FAULTS)
def test_the_true_speed_is_found(fault, error):
    x, stated = vibration(fault), 1500 * (1 + error)
    _, speed = envelopes_and_speed(in_parts(x[None, None], RATE, Machine(stated, TWELVE)))
    assert stated * speed[0] == pytest.approx(1500, rel=0.01)
    assert_allclose(combs(features_of(x, rpm=stated)), combs(features_of(x)), atol=0.4)


def test_a_knock_at_each_turn_is_no_defect_whose_order_is_almost_whole():
    bearing = (4.9469, 3.053, 1.9937, 0.3817)
    knock, ball = (vibration(each, bearing=bearing) for each in ("knock", "ball"))
    assert combs(features_of(knock, bearing=bearing))["ball"] < 1.5
    assert combs(features_of(ball, bearing=bearing))["ball"] > 2.5


def test_the_shafts_harmonics_have_their_shares_of_power():
    time = np.arange(2 * RATE) / RATE
    x = sum(size * np.sin(2 * np.pi * 25 * n * time) for n, size in ((1, 1), (2, 3), (3, 0.5)))
    x += np.random.default_rng(0).normal(0, 0.1, len(time))
    found = features_of(x, ["shaft"], rpm=1545)
    assert found["shaft_2x_over_1x"] == pytest.approx(np.log10(9), abs=0.06)
    assert found["shaft_3x_share"] == pytest.approx(np.log10(0.25 / 10.25), abs=0.06)
    assert found["shaft_1x"] > 5 > found["shaft_4x"]


@pytest.mark.parametrize("rpm", [0.01, 1800, 1e9])
@pytest.mark.parametrize("x", [np.zeros(64), np.arange(65.0) % 7], ids=["silent", "odd"])
def test_tiny_windows_have_finite_features(x, rpm):
    assert np.isfinite(features_of(x.astype(np.float32), PHYSICS, rpm)).all()


@pytest.mark.parametrize("channels", [1, 3])
def test_each_column_has_its_set(channels):
    x = np.random.default_rng(0).normal(size=(2, channels, 256))
    for name in FEATURE_SETS:
        columns = window_features(x, RATE, [name], Machine(1500, NINE))
        assert sets_of_columns(columns) == dict.fromkeys(columns, name)


def described(recording, name):
    spec = Windowing(rate=RATE, samples=RATE, hop=RATE, channels=1, features=[name])
    windows, starts, _ = cut(recording, spec)
    own = as_recorded(recording, spec, starts)
    return pd.DataFrame(describe(windows, spec, recording.machine, own))


@cache
def taught_by_the_rig(name):
    recordings = list(simulate(Rig(bearings_per_class=5, recordings_per_bearing=1, noise=0.7)))
    rows = pd.concat(described(each, name) for each in recordings)
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1))
    return model.fit(rows, np.repeat([each.entry.label for each in recordings], 3))


@pytest.mark.parametrize(
    ("name", "rpm", "rate", "ring_hz"),
    [
        ("bearing", 900, 10_000, 2000),
        ("bearing", 4800, 51_200, 15_000),
        ("impacts", 1500, 51_200, 9000),
    ],
)
def test_what_the_rig_teaches_holds_on_another_machine(name, rpm, rate, ring_hz):
    for fault in ("healthy", *FAULTS):
        x = vibration(fault, rpm, TWELVE, rate, ring_hz, seconds=2)[None]
        rows = described(Recording(Entry("x"), x, rate, 1.03 * rpm, TWELVE), name)
        assert set(taught_by_the_rig(name).predict(rows)) == {fault}


@pytest.mark.parametrize(
    ("rpm", "seconds", "window"), [(1730, 10, 12_000), (600, 10, 24_000), (600, 0.75, 9000)]
)
def test_the_usual_window_holds_enough_turns_if_it_can(rpm, seconds, window):
    extents = [Extent(label, RATE, seconds, rpm) for label in "ab" * 12]
    assert usual_window(extents, RATE, by_turns=True) == window
    assert usual_window(extents, RATE, by_turns=False) == 4096


def write_catalog(folder):
    """Each class has both geometries and several speeds. One class's name looks like a formula."""
    rows = []
    for label, fault in (("ok", "healthy"), (r"$\worn{$", "outer")):
        for seed in range(6):
            file, rpm, bearing = f"{fault}{seed}.wav", 1300 + 97.3 * seed, (TWELVE, NINE)[seed % 2]
            wavfile.write(
                folder / file,
                RATE,
                vibration(fault, rpm, bearing, seconds=3, seed=[seed, len(fault)]),
            )
            rows.append((str(folder / file), label, rpm, *bearing))
    return pd.DataFrame(rows, columns=["file", "label", "rpm", *ORDERS])


def test_the_sets_are_those_that_every_recording_allows(tmp_path):
    def prepared(catalog, **keys):
        catalog.to_csv("catalog.csv", index=False)
        recipe = write_yaml(tmp_path / "r.yaml", recordings={"catalog": "catalog.csv", **keys})
        facts = fs.prepare(recipe, quiet=True).manifest
        return facts.windows.features, " ".join(f"{f.found} {f.action}" for f in facts.findings)

    catalog = write_catalog(tmp_path).iloc[[0, 1, 6]].copy()
    assert prepared(catalog) == (["general", "shaft", "bearing", "bearing_halves"], "")
    sets, said = prepared(catalog.drop(columns=list(ORDERS)))
    assert sets == ["general", "impacts", "shaft"]
    assert "--bearing" in said
    assert "--rpm" not in said
    catalog.loc[6, "rpm"] = None
    sets, said = prepared(catalog)
    assert sets == ["general", "impacts"]
    assert re.search(r"speed \(as for .*outer0\.wav", said)
    with pytest.raises(fs.InputError, match=r"speed for .*outer0\.wav.*--rpm"):
        prepared(catalog, features=["shaft"])
    savemat("own.mat", {"x": vibration("outer"), "fs": RATE, "rpm": 1500})
    catalog.loc[6, "file"] = "own.mat"
    assert "bearing" in prepared(catalog, rate=RATE, seconds=0.5)[0]


@pytest.mark.usefixtures("in_process")
def test_a_run_serves_each_recording_by_its_own_speed_and_geometry(tmp_path, capsys):
    catalog = write_catalog(tmp_path)
    train, test = catalog[catalog.index % 6 > 1], catalog[catalog.index % 6 <= 1]
    run = fs.fit(train, test=test, out="run", model="tree", trials=8, rpm=1300, quiet=True)
    stored = run.table("predictions").head(3 * len(test)).filter(regex="^p_")
    stored = stored.to_numpy().reshape(len(test), 3, -1).mean(axis=1)
    found = run.predict(test)
    assert list(found["label"]) == list(test["label"])
    assert_allclose(found.filter(regex="^p_"), stored, atol=1e-6)
    for scores in (run.evaluate(snr=[30, -30]), run.evaluate(test, snr=[30, -30])):
        assert list(scores["accuracy"] == 1) == [True, True, False]

    with pytest.raises(fs.InputError, match=r"geometry for outer0\.wav.*--bearing"):
        run.predict("outer0.wav")
    capsys.readouterr()
    alone = run.predict("outer0.wav", bearing=TWELVE).filter(regex="^p_")
    assert "as in training: --rpm 1300" in capsys.readouterr().err
    assert_allclose(alone, stored[2:3], atol=1e-6)

    assert run.export("deploy")["accuracy"][0] == 1
    options = ("outer1.wav", "--rpm", 1397.3, "--bearing", ",".join(map(str, NINE)))
    printed = command("deploy/example.py", *options, cwd=tmp_path, program="python").stdout
    assert_allclose(pd.read_csv(io.StringIO(printed)).filter(regex="^p_"), stored[3:], atol=1e-4)

    figure = run.explain("outer1.wav", rpm=1440, bearing=NINE)
    figure.savefig("plot.png")
    assert r"The model: $\worn{$" in figure.get_suptitle()
    orders, decibels = figure.axes[1].lines[0].get_data()
    marked = [line[0, 0] for line in figure.axes[1].collections[0].get_segments()]
    assert orders[decibels.argmax()] == pytest.approx(marked[0], rel=0.01)
    assert_allclose(marked, NINE[1] * np.arange(1, 6))
    with pytest.raises(fs.InputError, match="several recordings"):
        run.explain(test)
