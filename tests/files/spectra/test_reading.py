import re
import struct

import numpy as np
import pytest
import SpecUtils
from hypothesis import given, settings
from hypothesis import strategies as st

from pulsegate.errors import PulsegateError
from pulsegate.files.spectra import Spectrum, read_library, read_spectrum, rebin, write_spectra
from support.waveform_files import saved

SPE = "$MEAS_TIM:\n1 1\n$DATA:\n0 63\n" + "5\n" * 64
RADIACODE = f"""<?xml version="1.0"?>
<ResultDataFile><FormatVersion>120920</FormatVersion><ResultDataList><ResultData>
<DeviceConfigReference><Name>RadiaCode-102</Name></DeviceConfigReference>
<StartTime>2024-05-01T10:00:00</StartTime><EndTime>2024-05-01T10:01:40</EndTime>
<EnergySpectrum><NumberOfChannels>1024</NumberOfChannels><ChannelPitch>1</ChannelPitch>
<EnergyCalibration><PolynomialOrder>2</PolynomialOrder><Coefficients><Coefficient>1.5</Coefficient>
<Coefficient>2.5</Coefficient><Coefficient>0</Coefficient></Coefficients></EnergyCalibration>
<MeasurementTime>100</MeasurementTime><Spectrum>{"<DataPoint>5</DataPoint>" * 1024}</Spectrum>
</EnergySpectrum></ResultData></ResultDataList></ResultDataFile>"""
CLEAN = "energy_kev,counts\n10.5,3\n12.5,-1\n14.5,40\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\n-,-\n", 1),
        "10.5 3\n12.5 -1\n14.5 40\n",
        "\ufeffCs-137 at 5 cm\r\n\r\nENERGY_KEV;COUNTS\r\n10,5;3\r\n12,5;-1\r\n14,5;40\r\n",
        "Counts,Channel,Energy (MeV)\n3,0,0.0105\n-1,1,0.0125\n40,2,0.0145\n",
        "Channel,E [eV],Sample A\n2,14500,40\n1,12500,-1\n0,10500,3\n",
        "energy_low_kev,energy_high_kev,counts\n9.5,11.5,3\n11.5,13.5,-1\n13.5,15.5,40\n",
        "Lower edge (MeV),Counts\n0.0095,3\n0.0115,-1\n0.0135,40\n",
        "Emax [keVee],Counts\n11.5,3\n13.5,-1\n15.5,40\n",
        "ENERGY (KILOELECTRONVOLTS),N\n10.5,3\n12.5,-1\n14.5,40\n",
        "frame,energy_kev,counts\n0,10.5,1\n0,12.5,0\n0,14.5,30\n1,10.5,2\n1,12.5,-1\n1,14.5,10\n",
    ],
)
def test_text_gives_raw_channels_about_their_centres(tmp_path, text):
    spectrum = read_spectrum(saved(tmp_path, "Cs-137.CSV", text))
    assert spectrum.counts.tolist() == [3, -1, 40] and spectrum.name == "Cs-137"
    assert spectrum.edges_kev == pytest.approx([9.5, 11.5, 13.5, 15.5])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "channel,counts\n5,3\n6,4\n", "no energy calibration"),
        ("a.csv", "Energy (ADC),Counts\n8,3\n24,4\n", "no energy calibration: `ADC` is not"),
        ("a.csv", "energy_ch,counts\n8,3\n24,4\n", "`ch` is not a unit of energy"),
        ("a.csv", "from_kev,to_kev,counts\n0,2,3\n3,5,4\n", "ends at 2 keV, and the next begins"),
        ("a.xml", RADIACODE.replace(">5<", ">5x<", 1), "count 0 is `5x`"),
        ("a.xml", RADIACODE[:-50], "cut off"),
        ("a.csv", "0,3\n1,4\n2,9\n", "no energy calibration"),
        ("a.txt", "3\n4\n9\n", "no energy calibration"),
        ("a.spe", SPE, "no energy calibration"),
        ("a.spe", SPE + "$ENER_FIT:\n0 1\n", "no energy calibration"),
        ("a.spe", SPE.replace("0 63", "0 2000000000"), "claims 2000000001 channels"),
        ("a.spe", SPE.replace("5", "NaN", 1), "channel 0 is `NaN`"),
        ("a.spe", SPE.replace("5", "-", 1), "channel 0 is `-`"),
        ("a.spe", SPE.replace("5", "", 1), "claims 64 channels, and the file has 63"),
        ("a.spe", SPE.replace("0 63", "10 73"), "begin at channel 10"),
        ("a.mca", "<<PMCA SPECTRUM>>\nGAIN - 2\n<<DATA>>\n5\n<<END>>\n", "MCA is not read"),
        ("a.csv", CLEAN + "12.5,2\n", "more than one row has the energy 12.5"),
        ("a.csv", CLEAN + "16.5,nan\n", "NaN"),
        ("a.csv", "energy,run1,run2\n1.5,2,3\n2.5,3,4\n", "no single column of counts"),
        pytest.param("a.n42", "<a>" * 10**5 + "</a>" * 10**5, "nested over 200", id="deep"),
        pytest.param(
            "a.xml", '<a b="/>"><!--</a>-->' * 10**5, "nested over 200", id="deep, hidden"
        ),
        ("a.n42", CLEAN, "not a readable N42"),
        ("a.chn", "", "empty"),
    ],
)
def test_refusals_name_the_file(tmp_path, name, text, cause):
    with pytest.raises(PulsegateError, match=f"{name}: .*{cause}"):
        read_spectrum(saved(tmp_path, name, text))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (" 200 ", " NaN ", "count 2 is `NaN`"),
        (" 200 ", " 2x0 ", "count 2 is `2x0`"),
        (">0.25 ", ">0,25 ", "coefficient 0 is `0,25`"),
        (" 5000 .*", "", "cut off"),
    ],
)
def test_a_damaged_n42_is_not_read_in_part(tmp_path, old, new, cause):
    spectrum = Spectrum(np.arange(64.0) * 100, np.arange(65) * 1.5 + 0.25, 1, 1)
    write_spectra(tmp_path / "a.n42", [spectrum])
    damaged = re.sub(old, new, (tmp_path / "a.n42").read_text(), flags=re.DOTALL)
    with pytest.raises(PulsegateError, match=cause):
        read_spectrum(saved(tmp_path, "a.n42", damaged))


def test_spe_with_a_title_and_decimal_commas(tmp_path):
    text = "\ufeffMy run\r\n" + SPE.lower() + "$ENER_FIT:\n0,5 2,25\n"
    spectrum = read_spectrum(saved(tmp_path, "a.SPE", text))
    assert spectrum.edges_kev[[0, -1]].tolist() == [0.5, 144.5] and spectrum.counts.sum() == 320


def test_a_library_is_its_spectra_and_nothing_else(tmp_path):
    with pytest.raises(PulsegateError, match="holds no spectra"):
        read_library(tmp_path)
    for name in ("b.csv", "b.txt", "a.CSV"):
        saved(tmp_path, name, CLEAN)
    for name in ("LICENSE.txt", "README.md", "._a.csv"):
        saved(tmp_path, name, "words")
    assert list(read_library(tmp_path)) == ["a", "b.csv", "b.txt"]
    saved(tmp_path, "c.csv", "energy,counts\n1.5,0\n2.5,0\n")
    with pytest.raises(PulsegateError, match=r"c\.csv: the spectrum has no counts"):
        read_library(tmp_path)


def test_a_channel_is_shared_by_overlap():
    spectrum = Spectrum(np.array([8, 4]), np.array([0.0, 4.0, 6.0]))
    assert rebin(spectrum, np.array([-2, -1, 1, 5, 9])).tolist() == [0, 2, 8, 2]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    channels=st.lists(st.tuples(st.integers(0, 10**6), st.floats(0.01, 9)), min_size=1),
    bins=st.integers(1, 50),
)
def test_rebinning_conserves_counts(channels, bins):
    counts, widths = np.array(channels).T
    spectrum = Spectrum(counts, np.cumsum([3.0, *widths]))
    rebinned = rebin(spectrum, np.linspace(0, spectrum.edges_kev[-1], bins + 1))
    assert rebinned.sum() == pytest.approx(counts.sum()) and rebinned.min() > -1e-6


def chn(folder):
    header = struct.pack(
        "<hhh2sii8s4shh", -1, 1, 1, b"00", 5000, 5000, b"01MAY241", b"1000", 0, 1024
    )
    trailer = struct.pack("<hh3f", -102, 0, 1.5, 2.5, 0).ljust(512, b"\0")
    return saved(folder, "a.chn", header + np.full(1024, 5, "<i4").tobytes() + trailer)


def pcf(folder):
    file = SpecUtils.SpecFile()
    file.loadFile(str(saved(folder, "a.xml", RADIACODE)), SpecUtils.ParserType.RadiaCode)
    with (folder / "a.pcf").open("wb") as out:
        file.writePcf(out)
    return folder / "a.pcf"


def iec(folder):
    records = ["SYS SUB 1 1 0", "100 100 1024", "01/05/24 10:00:00", "1.5e+00 2.5e+00", *[""] * 54]
    records += [f"{channel} 5 5 5 5" for channel in range(0, 1024, 4)]
    return saved(folder, "a.iec", "".join(f"A004{record:64}\r\n" for record in records))


def radiacode(folder):
    return saved(folder, "a.xml", RADIACODE.encode("utf-16"))


@pytest.mark.parametrize("write", [chn, pcf, pytest.param(iec, marks=pytest.mark.slow), radiacode])
def test_analysers_formats_keep_every_channel(tmp_path, write):
    spectrum = read_spectrum(write(tmp_path))
    assert spectrum.counts.tolist() == [5] * 1024
    assert spectrum.edges_kev == pytest.approx(1.5 + 2.5 * np.arange(1025), abs=0.01)
    assert spectrum.real_time_s == 100


def test_times_add_over_measurements_and_not_over_detectors(tmp_path):
    write_spectra(
        tmp_path / "a.n42", [Spectrum(np.full(64, 5.0), np.arange(65) * 2.0, 90, 100)] * 2
    )

    def doubled(found):
        return found[0] + found[0].replace('"detector"', '"other"').replace('m" ', 'm2" ')

    text = (tmp_path / "a.n42").read_text()
    text = re.sub(r"(?s)<(Spectrum|RadDetectorInformation) .*?</\1>", doubled, text)
    spectrum = read_spectrum(saved(tmp_path, "a.n42", text))
    assert (spectrum.counts[0], spectrum.live_time_s, spectrum.real_time_s) == (20, 180, 200)
