import numpy as np
import pytest

import pulsegate
from pulsegate.designs import load_design
from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording
from pulsegate.instruments.gamma.commands.filter_comparison import numpy_fault
from pulsegate.instruments.gamma.config import Config
from pulsegate.instruments.gamma.filter_reference import Sums
from pulsegate.instruments.gamma.firmware.filter_emulation import Processor
from pulsegate.instruments.gamma.signals.readout_survey import survey
from pulsegate.instruments.gamma.signals.readouts import SETUPS
from pulsegate.instruments.gamma.training.calibration import calibrate
from pulsegate.instruments.gamma.training.correction import Trial, better_method, errors_by_rate
from pulsegate.instruments.gamma.training.filter_calibration import Wishes
from pulsegate.instruments.gamma.training.filter_choice import Traces, choose_filters
from pulsegate.instruments.gamma.training.lines import fit_lines
from support.hpge import net, pieces
from support.spectrometer import builtin

RAILS = 0, 65_535


def low_rate(detector, pulses=600, spacing=5000, **changes):
    cps = 1 / spacing / SETUPS[detector].sample_period_s
    return pieces(detector, cps, [pulses * spacing], **changes)[0].codes


def calibrated(samples, tmp_path, *wishes, **options):
    np.save(tmp_path / "low.npy", samples)
    recordings = [open_recording(tmp_path / "low.npy")]
    return calibrate(builtin().config, recordings, Wishes(*wishes), **options)


@pytest.mark.parametrize(
    ("detector", "changes"),
    [
        ("hpge", {"decay_samples": 500}),
        ("hpge", {"decay_samples": 50_000, "longest_rise_samples": 60}),
        ("hpge-reset", {}),
        ("sdd", {"codes_per_kev": 0.4}),
        ("labr3", {}),
        ("labr3-ac", {"coupling_samples": 4000}),
        ("labr3-250", {"decay_samples": 115, "smoothing_samples": 6}),
    ],
)
def test_it_finds_the_circuit(detector, changes):
    setup, codes = SETUPS[detector], low_rate(detector, **changes)
    true = setup.readout.model_copy(update=changes)
    data = Traces([codes], setup.adc, setup.sample_period_s, triggered=False)
    choice = choose_filters(survey([codes], RAILS), data, lanes=1)
    found = choice.readout
    assert (found.kind, choice.adc.polarity) == (true.kind, setup.adc.polarity)
    assert found.noise_codes == pytest.approx(true.noise_codes, rel=0.12)
    errors = {
        "decay_samples": 0.005 + 0.025 * bool(true.coupling_samples),
        "coupling_samples": 0.2,
        "reset_codes": 0.05,
    }
    for key, error in errors.items():
        assert (getattr(found, key) or 0) == pytest.approx(getattr(true, key) or 0, rel=error), key
    assert found.leakage_codes == pytest.approx(true.leakage_codes, abs=5e-4)
    if true.decay_samples:
        assert choice.adc.baseline == pytest.approx(
            setup.adc.baseline, abs=12 + true.decay_samples / 5000
        )


def test_a_tail_that_is_rough_with_photoelectrons_stays_in_one_short_segment(tmp_path):
    rough = {"shot_noise_codes": 2, "fwhm_at_1_mev_kev": 15}
    config = calibrated(low_rate("labr3-250", 1500, 1000, **rough), tmp_path, [662, 1332]).config
    assert config.filters.tail_share > 0.05 and config.filters.single_samples < 10
    [piece] = pieces("labr3-250", 1e7, [2 * 10**6], **rough)
    processor = Processor.front_end(config)
    assert numpy_fault(processor, piece.codes[:50_000]) is None
    [found], truth = (
        processor.evidence([piece.codes]),
        np.histogram(piece.energies_kev, config.edges_kev)[0],
    )
    assert net(found.sums.counts(), config, 662, 35) == pytest.approx(
        net(truth, config, 662, 35), rel=0.04
    )


def test_records_in_volts_give_what_their_stream_does(tmp_path):
    [piece] = pieces("hpge", 5e3, [6 * 10**6])
    times = piece.times[(piece.times > 2000) & (piece.times < 5.9e6)].astype(int)
    volts = piece.codes[times[:, None] + np.arange(-1500, 1500)] * -1e-4
    found = calibrated(volts, tmp_path, [122, 662, 1332], 662, 4096, 2048)
    config = found.config
    assert "negative pulses of an RC preamplifier" in found.findings
    assert config.filters.decay_samples == pytest.approx(5000, rel=0.005)
    assert config.edges_kev[[0, 4096]] == pytest.approx([0, 2048], abs=0.3)
    held = config.filters.held_line.height_codes / config.filters.codes_per_channel
    assert held == pytest.approx(1324, abs=0.5)


def test_train_learns_calibrates_and_picks_the_better_method(tmp_path):
    folder, codes = tmp_path / "design", low_rate("labr3", 2000, 2000)
    summary = pulsegate.train(
        "gamma-labr3", data=codes, line=[662, 1332], frames=16, steps=2, out=folder
    )
    errors, config = summary["held_out_error_sigmas"], load_design(folder, lambda _: Config).config
    assert config.filters.method == better_method(errors)
    assert min(errors["classical"]["regions"] + errors["classical"]["one_source_regions"]) > 0
    assert config.kev_per_bin / config.filters.codes_per_channel == pytest.approx(1 / 4, rel=0.005)
    assert (config.samples_per_beat, config.filters.shortest_samples) == (4, 8)
    assert config.filters.single_samples == pytest.approx(22, abs=1)


def test_a_network_that_mends_the_continuum_and_adds_to_a_line_at_one_rate_is_not_the_default():
    rows = np.arange(1024)
    line = 3000 * np.exp(-0.5 * ((rows - 220) / 3) ** 2)
    truth = line + 400
    trials = [Trial(0.1, [], Sums.of(truth, truth, 0 * truth, 0), 0 * truth, truth, True)] * 8

    def default(*network):
        spectra = {"classical": [truth + 30 * np.sin(rows / 100)] * 8, "network": network}
        return better_method({method: errors_by_rate(trials, x) for method, x in spectra.items()})

    assert default(*[truth] * 8) == "network"
    assert default(*[truth] * 6, *[truth + 0.03 * line] * 2) == "classical"


def test_legend_s_records(data_folder):
    name = "waveforms/legend-testdata/LDQTA_r117_20200110T105115Z_cal_geds_raw.lh5"
    found = calibrate(builtin().config, [open_recording(data_folder / name, "all")])
    assert "positive pulses of an RC preamplifier" in found.findings
    assert found.pulses >= 100
    assert found.config.filters.decay_samples == pytest.approx(10_600, rel=0.03)
    assert found.config.edges_kev is None


def test_a_real_square_pulser_is_refused_as_one(data_folder):
    recording = open_recording(data_folder / "waveforms/legend-testdata/compass_test_data.BIN", 0)
    with pytest.raises(PulsegateError, match="like a square pulser"):
        calibrate(builtin().config, [recording], front_end="filters")


def square_wave():
    return (
        np.arange(10**5) // 500 % 2 * 900 + np.random.default_rng(0).normal(99, 2, 10**5)
    ).astype(int)


def short_records():
    [piece] = pieces("hpge", 5e3, [10**6])
    return piece.codes[piece.times[1:-1].astype(int)[:, None] + np.arange(-300, 50)]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: np.full(10**4, 7), "every sample is 7"),
        (lambda: low_rate("hpge", 5), "only [0-9] pulses stand 8 times clear"),
        (square_wave, "like a square pulser"),
        (short_records, "clear samples after them.*lengthen the records"),
        (
            lambda: low_rate("hpge", 100, codes_per_kev=200, decay_samples=500),
            "reach an end of the ADC's range",
        ),
        (lambda: low_rate("hpge", 2000, 100, codes_per_kev=0.8), "lower the rate|record at a rate"),
    ],
)
def test_a_recording_that_cannot_be_learned_is_refused_for_its_reason(make, words, tmp_path):
    with pytest.raises(PulsegateError, match=f"low.npy: .*({words})"):
        calibrated(make(), tmp_path)


def heights(lines, width, scale=lambda kev: 3 * kev):
    rng = np.random.default_rng(0)
    peaks = [rng.normal(line, width * np.sqrt(line), count) for line, count in lines.items()]
    return scale(np.concatenate([rng.uniform(20, 0.75 * max(lines), 4000), *peaks]))


@pytest.mark.parametrize("width", [0.02, 0.9])
def test_lines_are_found_by_their_ratios(width):
    found = heights({81: 900, 356: 700, 662: 500, 1461: 300}, width, lambda kev: 3 * kev + 4)
    scale = fit_lines(found, [662, 356, 81])
    assert scale.kev(3 * 662 + 4) == pytest.approx(662, abs=4 * width)
    assert scale.peaks[662].fwhm == pytest.approx(3 * 2.355 * width * np.sqrt(662), rel=0.2)
    assert scale.offset_kev == pytest.approx(-4 / 3, abs=0.05 if width < 0.1 else 1.5)


def test_one_line_is_the_peak_with_the_most_energy_unless_two_could_be():
    assert fit_lines(heights({32: 2000, 662: 800}, 0.02), [662]).kev_per_height == pytest.approx(
        1 / 3, rel=1e-3
    )
    cobalt = heights({1173: 500, 1332: 450}, 0.02)
    for lines, words in (
        ([1332], "give another line"),
        ([500, 1332], "no peaks are in the ratio"),
        ([1, 2, 3], "2 peaks stand out"),
    ):
        with pytest.raises(PulsegateError, match=words):
            fit_lines(cobalt, lines)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"line": 662}, "need --data"),
        ({"data": np.zeros(9), "line": 662, "hold": 511}, "--hold takes one of"),
        ({"data": np.zeros(9), "full_scale": 3000}, "--full-scale needs --line"),
        ({"data": np.zeros(9), "channels": 3000}, "--channels takes 1024"),
        ({"data": np.zeros(9), "front_end": "both"}, "filters or views"),
    ],
)
def test_a_bad_option_is_refused(options, words, tmp_path):
    with pytest.raises(PulsegateError, match=words):
        pulsegate.train("gamma", out=tmp_path / "design", **options)
