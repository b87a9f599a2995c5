"""One conformance suite for the readers of recordings, and the formats' own sample files."""

from pathlib import Path

import h5py
import nptdms
import numpy as np
import pandas as pd
import pytest
import pyuff
from numpy.testing import assert_allclose
from scipy.io import savemat, wavfile

from faultsearch import InputError
from faultsearch.data.catalog import Entry
from faultsearch.data.readers import RECORDING_READERS
from faultsearch.data.recordings import read_recording
from faultsearch.specs.recipe import Reading

from support.workspace import hum

RATE = 12_800
FIRST, SECOND = (hum(hertz, hertz, RATE, 0.05).round(5) for hertz in (300, 900))
TABLE = pd.DataFrame({"Time (s)": np.arange(640).round(7) / RATE, "de": FIRST, "fe": SECOND})


def write_mat73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in {"rig/de": FIRST, "rig/fe": SECOND, "rig/Fs": [RATE]}.items():
            file.create_dataset(name, data=[value]).attrs["MATLAB_class"] = np.bytes_("double")
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_tdms(path):
    with nptdms.TdmsWriter(path) as writer:
        properties = {"wf_increment": 1 / RATE}
        channels = [
            nptdms.ChannelObject("rig", n, TABLE[n].to_numpy(), properties) for n in ("de", "fe")
        ]
        writer.write_segment(channels)


def write_uff(path):
    about = {"type": 58, "func_type": 1, "binary": 0, "abscissa_spacing": 1}
    about |= dict.fromkeys(["rsp_node", "rsp_dir", "ref_node", "ref_dir"], 1)
    about |= {f"{each}_spec_data_type": 0 for each in ("abscissa", "ordinate", "orddenom")}
    x = TABLE["Time (s)"].to_numpy()
    sets = [about | {"id1": name, "x": x, "data": TABLE[name].to_numpy()} for name in ("de", "fe")]
    pyuff.UFF(str(path)).write_sets(sets, mode="overwrite")


# Each has two channels, and states its rate.
WRITERS = {
    "r.csv": lambda path: TABLE.to_csv(path, index=False, float_format="%.6f"),
    "r.xlsx": lambda path: TABLE.to_excel(path, index=False),
    "r.parquet": TABLE.to_parquet,
    "r.mat": lambda path: savemat(path, {"de": FIRST, "fe": SECOND, "fs": RATE}),
    "struct.mat": lambda path: savemat(
        path, {"s": {"de": FIRST, "fe": SECOND, "sr": RATE, "rate": 25}}
    ),
    "packed.mat": lambda path: savemat(
        path, {"de": FIRST, "fe": SECOND, "t": TABLE["Time (s)"].to_numpy()}, do_compression=True
    ),
    "v73.mat": write_mat73,
    "r.npz": lambda path: np.savez(path, signals=[FIRST, SECOND], sample_rate=RATE),
    "r.wav": lambda path: wavfile.write(path, RATE, np.int32(np.c_[FIRST, SECOND] * 2**31)),
    "r.tdms": write_tdms,
    "r.uff": write_uff,
}


@pytest.fixture(params=WRITERS)
def file(request, tmp_path):
    WRITERS[request.param](tmp_path / request.param)
    return tmp_path / request.param


def read(path, *channels, rate=None):
    return read_recording(Path(path), Entry("r"), Reading(channels=channels, source_rate=rate))


def test_every_reader_is_in_the_suite():
    assert {RECORDING_READERS[Path(name).suffix] for name in WRITERS} == set(
        RECORDING_READERS.values()
    )


def test_gives_the_named_channels_and_the_files_own_rate(file):
    recording = read(file.rename(file.with_suffix(file.suffix.upper())), "2", "1", rate=999)
    assert recording.rate == RATE
    assert_allclose(recording.signal, [SECOND, FIRST], atol=1e-6)


@pytest.mark.parametrize("name", [name for name in WRITERS if name not in ("r.wav", "r.npz")])
def test_gives_a_channel_by_its_name(name):
    WRITERS[name](name)
    recording = read(name, "FE")
    assert recording.rate == RATE
    assert_allclose(recording.signal, [SECOND], atol=1e-6)


def test_never_guesses_the_channel(file):
    with pytest.raises(InputError, match=f"{file.name} holds the signals .*, .*--channel"):
        read(file)
    with pytest.raises(InputError, match="not base"):
        read(file, "base")


@pytest.mark.parametrize("share", [0, 0.03, 0.7])
def test_an_empty_or_truncated_file_is_named(file, share):
    content = file.read_bytes()[: int(share * file.stat().st_size)]
    # A text file that is cut within its last number looks whole.
    file.write_bytes(content.rpartition(b",")[0] if file.suffix == ".csv" else content)
    with pytest.raises(InputError, match=file.name):
        read(file, "de" if file.suffix == ".mat" else "1")


CLEAN = TABLE[["de", "fe"]].to_csv(index=False)
BODY = CLEAN.partition("\n")[2]
VARIANTS = {
    "no header": BODY,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "the same without a header": BODY.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": BODY.replace(",", "   "),
    "title and units": f"Rig 4, run 7\nOperator,A\n\nde,fe\ng,g\n{BODY}",
    "title without a header": f"Rig 4\n{BODY}",
    "empty rows and columns": CLEAN.replace("\n", ",\n\n,,\n"),
    "row numbers": TABLE[["de", "fe"]].to_csv(),
    "numbered columns": f"0,1\n{BODY}",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_text_variant_gives_the_clean_signal(variant, encoding):
    Path("r.txt").write_text(
        VARIANTS[variant].replace("Rig", "Prüfstand"), encoding, newline="\r\n"
    )
    names = ("de", "fe") if "de" in VARIANTS[variant] else ("1", "2")
    names = ("0", "1") if variant == "numbered columns" else names
    assert_allclose(read("r.txt", *names, rate=RATE).signal, [FIRST, SECOND], atol=1e-6)


@pytest.mark.parametrize("header", ["", "acc\n"])
def test_one_column_with_decimal_commas_is_not_two(header):
    Path("r.csv").write_text(header + "\n".join(f"{x:.5f}".replace(".", ",") for x in FIRST))
    assert_allclose(read("r.csv", rate=RATE).signal, [FIRST], atol=1e-6)


def test_a_units_row_an_offset_and_a_single_row_are_understood():
    rows = "".join(f"{n / 102.4:.6f},{x}\n" for n, x in enumerate(FIRST))
    Path("ms.csv").write_text(f"Time,acc\nms,g\n{rows}")
    assert read("ms.csv").rate == 102_400
    Path("offset.csv").write_text("acc\n" + "9,51\n9,49\n9,75\n" * 9)
    assert_allclose(read("offset.csv", rate=RATE).signal[0, :3], [9.51, 9.49, 9.75], 1e-6)
    np.savetxt("row.csv", [FIRST], delimiter=",")
    assert_allclose(read("row.csv", rate=RATE).signal, [FIRST], atol=1e-6)


@pytest.mark.parametrize("time", [{}, {"time": np.arange(640) / 12.8}, {"n": np.arange(640)}])
def test_a_rate_that_is_not_plainly_stated_is_asked_for(time):
    pd.DataFrame(time | {"acc": FIRST}).to_csv("r.csv", index=False)
    with pytest.raises(InputError, match=r"r\.csv has 640 samples.*--rate"):
        read("r.csv")


def test_a_channel_is_found_by_a_word_or_a_pattern_unless_several_match():
    savemat(
        "r.mat", {"X1_DE_time": FIRST, "X1_FE_time": SECOND, "X2_FE_time": FIRST, "X1RPM": 1750}
    )
    recording = read("r.mat", "de", "X1_F*", rate=RATE)
    assert_allclose(recording.signal, [FIRST, SECOND], atol=1e-6)
    assert recording.rpm == 1750
    with pytest.raises(InputError, match="several match 'FE'"):
        read("r.mat", "FE", rate=RATE)


def test_nothing_is_unpickled():
    np.save("r.npy", np.array([{}, {}], object))
    with pytest.raises(InputError, match=r"r\.npy"):
        read("r.npy", rate=RATE)


@pytest.mark.parametrize(
    ("name", "channel", "rate", "samples"),
    [
        ("tdms/raw1.tdms", "Second", 50_000, 2000),
        ("tdms/big_endian.tdms", "Phase", 1000, 3500),
        ("uff/Sample_UFF58b_bin.uff", "1", 65_536, 79_292),
        ("uff/MPSTD#Set001_2024_10_08_10_27_07.uff", "Dof2", 3200, 222_400),
        ("wav/test-44100Hz-le-1ch-4bytes-rf64.wav", "1", 44_100, 4410),
        ("wav/test-44100Hz-2ch-32bit-float-be.wav", "2", 44_100, 441),
        ("femto/Bearing1_1_acc_00001.csv", "5", 25_600, 2560),
        ("femto/Bearing1_4_acc_00001.csv", "6", 25_600, 2560),
        ("mat73/testhdf5_7.4_GLNX86.mat", "testdouble", 25_600, 9),
    ],
)
def test_files_from_other_programs(public_data, name, channel, rate, samples):
    recording = read(public_data / "formats" / name, channel, rate=25_600)
    assert (recording.rate, recording.signal.shape) == (rate, (1, samples))


def test_a_spectrum_is_no_recording(public_data):
    with pytest.raises(InputError, match="spectra"):
        read(public_data / "formats/uff/sample_dataset58_psd.uff")
