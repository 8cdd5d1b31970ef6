import re

import numpy as np
import pytest

import pulsegate
from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording
from pulsegate.instruments import open_design
from pulsegate.instruments.gamma.events import Events
from pulsegate.instruments.gamma.firmware.frames import flags_in
from pulsegate.instruments.gamma.firmware.processor import Processor
from pulsegate.instruments.gamma.firmware.records import segments_of_records
from pulsegate.instruments.gamma.signals.readouts import SETUPS
from pulsegate.instruments.gamma.signals.survey import survey
from pulsegate.instruments.gamma.training import self_check
from pulsegate.instruments.gamma.training.calibration import calibrate
from pulsegate.instruments.gamma.training.lines import Wishes
from pulsegate.instruments.gamma.training.shaping import choose_filters
from pulsegate.instruments.gamma.training.traces import Traces
from pulsegate.instruments.gamma.verification.processor_benches import reference_fault
from support.detectors import DRIFT_DETECTOR, GERMANIUM, net_region, scintillator
from support.hpge import pieces
from support.spectrometer import builtin

RAILS = 0, 65_535


@pytest.fixture(autouse=True)
def brief_self_check(monkeypatch):
    monkeypatch.setattr(self_check, "MOST_SAMPLES", 1 << 22)


def low_rate(detector, pulses=600, spacing=5000, **changes):
    cps = 1 / spacing / SETUPS[detector].sample_period_s
    return pieces(detector, cps, [pulses * spacing], **changes)[0].codes


def saved(samples, tmp_path, sample_ns=None):
    np.save(tmp_path / "low.npy", samples)
    if sample_ns:
        (tmp_path / "low.npy.yaml").write_text(f"sample_rate_hz: {1e9 / sample_ns}")
    return open_recording(tmp_path / "low.npy")


def calibrated(samples, tmp_path, *wishes, sample_ns=None, **options):
    recordings = [saved(samples, tmp_path, sample_ns)]
    return calibrate(builtin().config, recordings, Wishes(*wishes), **options)


def measured(processor, signal):
    """Of all but its first quarter: the spectrum, the truth, and the lone events' energies."""
    config, quarter = processor.config, len(signal.codes) // 4
    found = list(processor.evidence(np.split(signal.codes, 4), most_starts=0))[1:]
    assert not any(flags_in(frame.counters) for frame in found)
    live = sum(frame.counters["live_samples"] for frame in found) / (3 * quarter)
    truth = live * np.histogram(signal.kev[signal.times > quarter], config.edges_kev)[0]
    events = Events.joined([frame.events for frame in found])
    return (
        sum(f.sums.counts() for f in found),
        truth,
        config.kev(events.channel[events.reasons == 0]),
    )


def area_error(config, counts, truth, line, reach):
    region = net_region(config.kev(np.arange(config.channels) + 0.5), line, reach)
    return region @ counts / (region @ truth) - 1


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
def test_it_finds_the_circuit(detector, changes, tmp_path):
    setup, codes = SETUPS[detector], low_rate(detector, **changes)
    true = setup.readout.model_copy(update=changes)
    data = Traces([saved(codes, tmp_path, 1e9 * setup.sample_period_s)], setup.adc)
    choice = choose_filters(survey([codes], RAILS, False), data, lanes=1)
    found = choice.readout
    assert (found.kind, choice.adc.polarity) == (true.kind, setup.adc.polarity)
    assert found.noise_codes == pytest.approx(true.noise_codes, rel=0.16)
    errors = {
        "decay_samples": 0.005 + 0.025 * bool(true.coupling_samples),
        "coupling_samples": 0.2,
        "reset_codes": 0.05,
    }
    for key, error in errors.items():
        assert (getattr(found, key) or 0) == pytest.approx(getattr(true, key) or 0, rel=error), key
    assert true.kind == "photomultiplier" or not choice.filters.sections
    assert found.leakage_codes == pytest.approx(true.leakage_codes, abs=5e-4)
    if true.decay_samples:
        assert choice.adc.baseline == pytest.approx(
            setup.adc.baseline, abs=12 + true.decay_samples / 5000
        )


def test_germanium_with_a_second_time_constant_keeps_its_lines_at_a_high_rate(tmp_path):
    low = GERMANIUM.record(1e4, 12_000_000).codes.astype(np.float32)
    config = calibrated(low, tmp_path, [122.06, 661.66, 1332.49], sample_ns=10).config
    assert config.filters.decay_samples == pytest.approx(4500, rel=0.005)
    assert (config.adc.baseline, config.adc.maps_floats) == (pytest.approx(1500, abs=4), False)
    processor, high = Processor.front_end(config), GERMANIUM.record(3e5, 8_000_000, seed=1)
    counts, truth, kev = measured(processor, high)
    first, middle, third = np.quantile(kev[np.abs(kev - 122.06) < 3], [0.25, 0.5, 0.75])
    assert middle == pytest.approx(122.06, abs=0.1)
    assert 1.75 * (third - first) < 0.68  # one pole-zero alone gives over 3 keV
    assert abs(area_error(config, counts, truth, 661.66, 4)) < 0.025
    assert reference_fault(processor, high.codes[:1_000_000]) is None


@pytest.mark.slow
def test_sodium_iodide_on_a_photomultiplier_keeps_its_lines_at_half_a_million_a_second(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(self_check, "MOST_SAMPLES", 1 << 24)  # a brief check has errors of 2%
    detector = scintillator("NaI", "photomultiplier")
    low = detector.record(3e4, 6_000_000).codes
    found = calibrated(low, tmp_path, [122.06, 661.66], sample_ns=10)
    assert found.check["highest_rate"] > 3e5 * 1e-8  # for 2%, with the classical correction
    processor, high = Processor.front_end(found.config), detector.record(5e5, 6_000_000, seed=1)
    counts, truth, kev = measured(processor, high)
    assert np.median(kev[np.abs(kev - 122.06) < 25]) == pytest.approx(122.06, abs=2)
    for line, reach in (122.06, 30), (661.66, 70):
        assert abs(area_error(found.config, counts, truth, line, reach)) < 0.04
    assert reference_fault(processor, high.codes[:1_000_000]) is None


@pytest.mark.slow
def test_the_slow_trigger_counts_small_pulses_and_keeps_them_out_of_the_baseline(tmp_path):
    low = DRIFT_DETECTOR.record(5e4, 3_000_000).codes
    found = calibrated(low, tmp_path, [1.74, 5.899], sample_ns=12.5)
    config = found.config
    assert re.search(r"Only the slow trigger finds [234]\.\d% of the pulses", found.findings)
    assert config.filters.threshold_codes > 0.25 * 130 > config.filters.slow_threshold_codes
    processor, soft = Processor.front_end(config), DRIFT_DETECTOR.but(lines={0.25: 0.3, 5.899: 0.6})
    counts, truth, _ = measured(processor, soft.record(1e5, 4_000_000, seed=1))
    assert abs(area_error(config, counts, truth, 0.25, 0.07)) < 0.06
    high = soft.record(4e5, 4_000_000, seed=2)
    counts, truth, kev = measured(processor, high)
    assert counts[300:].sum() == pytest.approx(truth[300:].sum(), rel=0.02)
    assert np.median(kev[np.abs(kev - 5.899) < 0.12]) == pytest.approx(5.899, abs=0.008)
    assert reference_fault(processor, high.codes[:1_000_000]) is None


@pytest.mark.slow
def test_pulses_with_echoes_that_no_filter_cancels_are_refused(tmp_path):
    detector, rng = GERMANIUM.but(tails=((1, 45_000),)), np.random.default_rng(0)
    times = np.arange(5000, 3_000_000, 5000.0)
    echoes = times[::2] + rng.uniform(80, 160, len(times[::2]))
    kev = np.r_[detector.energies(len(times), rng) + 200, np.full(len(echoes), 40)]
    with pytest.raises(PulsegateError, match=r"[123]\d% of the segments are echoes"):
        calibrated(
            detector.record(0, 3_002_000, times=np.r_[times, echoes], kev=kev).codes, tmp_path
        )


@pytest.mark.slow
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


@pytest.mark.slow
def test_train_checks_its_design_and_run_flags_frames_above_the_rate_that_held(tmp_path):
    folder, codes = tmp_path / "design", low_rate("labr3", 2000, 2000)
    summary = pulsegate.train(
        "gamma-labr3", data=codes, line=[662, 1332], frames=16, steps=2, out=folder
    )
    config, highest = open_design(folder).config, summary["highest_rate_cps"]
    assert config.filters.method == "classical"
    assert config.edges_kev[-1] == pytest.approx(2.1 * 1360, rel=0.03)
    assert config.samples_per_beat == 4
    assert 2 < summary["threshold_kev"] < 12 and highest > 5e6
    assert f"{highest:,.0f} counts a second" in (folder / "index.html").read_text()
    rates = [0.9 * highest, 1.4 * highest]
    stream = np.concatenate(
        [codes[:400_000], *(p.codes for p in pieces("labr3", rates, [400_000] * 2))]
    )
    flagged = pulsegate.run(folder, stream, frame_samples=400_000)["flagged_frames"]
    assert flagged == {"rate_too_high": [2]}


@pytest.mark.slow
def test_legend_s_records(data_folder):
    name = "waveforms/legend-testdata/LDQTA_r117_20200110T105115Z_cal_geds_raw.lh5"
    recording = open_recording(data_folder / name, "all")
    found = calibrate(builtin().config, [recording])
    assert "positive pulses of an RC preamplifier" in found.findings
    assert found.config.filters.decay_samples == pytest.approx(11_500, rel=0.06)
    assert found.config.edges_kev is None
    records = segments_of_records(Processor.front_end(found.config), recording.codes())
    assert sum(events.reasons.tolist() == [0] for events, _, _ in records) >= 90


@pytest.mark.parametrize(
    ("path", "channel", "baseline", "polarity"),
    [
        ("redpitaya-daq/coincidence/waveforms.npy", 0, 51, "positive"),
        ("toward/SiPM_2006272158/wave0.dat", None, 45, "positive"),
        ("toward/history_run0/wave1.dat", None, 923, "negative"),
    ],
)
@pytest.mark.slow
def test_real_scintillators_and_sipms(data_folder, path, channel, baseline, polarity):
    recording = open_recording(data_folder / "waveforms" / path, channel)
    config = calibrate(builtin().config, [recording]).config
    assert config.filters
    assert (config.adc.baseline, config.adc.polarity) == (pytest.approx(baseline, abs=1), polarity)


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
