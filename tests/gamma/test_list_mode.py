import numpy as np
import pytest
from scipy.signal import lfilter

import pulsegate
from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording
from pulsegate.instruments.gamma.commands import running
from support.detectors import GERMANIUM, Detector
from support.hpge import pieces
from support.spectrometer import builtin, changed, stream

DESIGN = "gamma-labr3"


def test_events_have_each_pulse_s_time_and_energy(tmp_path):
    [piece] = pieces("labr3", 2e5, [6_000_001], lines={662: 0.5})
    np.save(tmp_path / "s.npy", piece.codes)
    summary = pulsegate.run(
        DESIGN, tmp_path / "s.npy", out=tmp_path / "s.csv", events=tmp_path / "e.csv"
    )
    events = np.genfromtxt(tmp_path / "e.csv", delimiter=",", names=True)
    assert events.dtype.names == (
        "time_s",
        "sample",
        "channel",
        "energy_kev",
        "flags",
        "tail_ratio",
        "weight",
    )
    assert summary["frames"] == 2
    assert summary["events"] == len(events) == pytest.approx(len(piece.times), rel=0.01)
    nearest = np.searchsorted(piece.times, events["sample"] + 1) - 1
    lone = events["flags"] == 0
    assert np.quantile(np.abs(events["time_s"] / 2e-9 - piece.times[nearest])[lone], 0.99) < 3
    assert np.quantile(np.abs(events["energy_kev"] - piece.energies_kev[nearest])[lone], 0.98) < 3
    assert events["weight"].sum() == pytest.approx(len(piece.times), rel=0.015)
    assert summary["rate_cps"] == pytest.approx(len(piece.times) / 0.012, rel=0.01)
    assert (tmp_path / "s.csv").read_text().startswith("frame,energy_kev,counts,sigma,systematic\n")


@pytest.mark.slow
def test_the_papers_signal_is_listed_too_and_its_spectrum_stays_the_same(tmp_path):
    rng, samples = np.random.default_rng(0), 400_000
    times, bins = 20 * np.arange(1, samples // 20), rng.uniform(100, 900, samples // 20 - 1)
    slow = rng.random(len(times)) < 0.02
    level = rng.normal(0, 3.2, samples)
    for chosen, decay in (~slow, 3), (slow, 3.3):
        kept = np.exp(-1 / decay)
        charge = np.bincount(times[chosen], 32 * bins[chosen], samples)
        level += lfilter([1 - kept], [1, -kept], charge)
    codes = np.rint(level).astype(np.int16)
    options = {"frame_samples": samples // 2, "force": True}  # a pulser is no Poisson source
    listed = pulsegate.run("gamma", codes, events=tmp_path / "e.csv", **options)
    plain = pulsegate.run("gamma", codes, **options)
    np.testing.assert_array_equal(listed["columns"]["counts"], plain["columns"]["counts"])
    events = np.genfromtxt(tmp_path / "e.csv", delimiter=",", names=True)
    _, ours, true = np.intersect1d(events["sample"], times, return_indices=True)
    assert len(ours) > 0.97 * max(len(times), len(events))
    events, bins, slow = events[ours], bins[true], slow[true]
    assert np.std(events["channel"] - bins) < 1.5
    whole = 1 - np.exp(-18.5 / 3)  # the design's pulses end after 19 samples
    assert np.mean(events["channel"] - whole * bins) == pytest.approx(0.5, abs=0.3)
    assert np.ptp(np.quantile(events["time_s"] / 1e-7 - events["sample"], [0.05, 0.95])) < 0.1
    assert events["weight"].mean() == pytest.approx(20 / 13, rel=0.05)  # one blocks 7 samples
    ratios = events["tail_ratio"]
    assert ratios[slow].mean() - ratios[~slow].mean() > 4 * ratios[~slow].std()


def test_frames_change_no_event_and_no_count():
    [piece] = pieces("labr3", 5e6, [400_000])
    whole, parts = (
        pulsegate.run(DESIGN, piece.codes, frame_samples=n, summed=True, method="classical")
        for n in (400_000, 30_000)
    )
    for name, values in whole["event_columns"].items():
        np.testing.assert_array_equal(parts["event_columns"][name], values)
    np.testing.assert_array_equal(parts["columns"]["counts"], whole["columns"]["counts"])


def test_triggered_records_give_events_and_a_plain_count():
    [piece] = pieces("labr3", 1e5, [200_000], lines={662: 0.9})
    times = piece.times[(piece.times > 200) & (piece.times < 199_000)].astype(int)
    records = piece.codes[times[:, None] + np.arange(-128, 128)] - 700  # another baseline
    summary = pulsegate.run(DESIGN, records)
    events = summary["event_columns"]
    assert set(events["record"]) == set(range(len(records)))
    assert np.median(events["energy_kev"]) == pytest.approx(662, abs=4)
    assert summary["columns"]["counts"].sum() == (events["flags"] == 0).sum()
    assert summary["frame_columns"]["live_time_s"] == 0
    with pytest.raises(PulsegateError, match="no record holds a negative pulse"):
        pulsegate.run(DESIGN, records[:, :60].copy() * 0 + 9000)


def test_the_time_is_finer_than_a_sample_and_does_not_walk_with_the_height():
    detector = GERMANIUM.but(
        codes_per_kev=2, tails=((1, 50_000),), baseline=2000, drift_ns=(150, 150)
    )
    times, kev = 3000.37 * np.arange(1, 121), np.tile([50, 300, 1500, 3500], 30)
    events = pulsegate.run("gamma-hpge", detector.record(0, 365_000, times=times, kev=kev).codes)
    events = events["event_columns"]
    late = (events["time_s"] / 1e-8 - times).reshape(-1, 4)
    assert np.ptp((events["sample"] - times).reshape(-1, 4).mean(axis=0)) > 3
    assert np.ptp(late.mean(axis=0)) < 0.3 and late[:, 2].std() < 0.05
    assert events["flags"].tolist() == [0, 0, 0, 64] * 30  # the last is above full scale


def test_the_tail_ratio_tells_two_kinds_of_pulse_apart():
    quick = Detector(2, 4, ((1, 18),), 2.5, 15_000, -1, drift_ns=(6, 6), low_pass_ns=(4,))
    pulses = {"times": 1000.3 * np.arange(1, 100), "kev": np.linspace(300, 1500, 99)}
    ratios = [
        pulsegate.run(DESIGN, kind.record(0, 100_000, **pulses).codes)["event_columns"][
            "tail_ratio"
        ]
        for kind in (quick, quick.but(tails=((0.85, 18), (0.15, 28))))
    ]
    assert ratios[1].mean() - ratios[0].mean() > 2.355 * sum(map(np.std, ratios))


def test_records_on_a_tail_or_with_a_short_pretrigger_are_right_and_the_rest_are_flagged():
    detector = GERMANIUM.but(codes_per_kev=2, tails=((1, 50_000),), baseline=2000, noise_codes=2)
    cases = [(0, 500), (700, 500), (3000, 500), (3000, 60), (0, 900), (0, 8), (0, 1015)]
    records = [
        detector.record(0, 2024, seed, np.array([10.0, 1000 + at]), [earlier, 662]).codes[1000:]
        for seed, (earlier, at) in enumerate(cases)
    ]
    events = pulsegate.run("gamma-hpge", np.array(records))["event_columns"]
    assert events["record"].tolist() == list(range(7))
    assert events["flags"].tolist() == [0, 0, 0, 0, 0, 8, 16]
    assert events["energy_kev"][:5] == pytest.approx(662, abs=1.6)


def test_an_uncalibrated_design_writes_channels(tmp_path):
    design = changed(builtin(DESIGN), kev_per_bin=None)
    np.save(tmp_path / "s.npy", pieces("labr3", 1e6, [100_000])[0].codes)
    running.run(design, tmp_path / "s.npy", tmp_path / "s.csv", events=tmp_path / "e.csv")
    assert (tmp_path / "s.csv").read_text().startswith("frame,channel,counts,sigma,systematic\n")
    assert "energy" not in (tmp_path / "e.csv").read_text()


@pytest.mark.parametrize(
    ("design", "make", "options", "words"),
    [
        (DESIGN, lambda x: 30_000 - x, {}, "its pulses are not negative"),
        ("gamma-hpge", lambda x: 30_000 - x, {}, "decay much faster"),
        (DESIGN, lambda x: x, {"known_rate": 0.1}, "takes no known rate"),
        (DESIGN, lambda x: x, {"method": "inversion"}, "choose from network, classical"),
        ("gamma", lambda _: stream(), {"method": "inversion"}, "measures no single pulses"),
        (
            "gamma-hpge",
            lambda _: pieces("hpge", 3e5, [10**5])[0].codes.clip(0, 16_383),
            {},
            "--adc-bits 14",
        ),
    ],
)
def test_a_refusal_writes_nothing(design, make, options, words, tmp_path):
    codes = make(pieces("labr3", 1e6, [100_000])[0].codes)
    with pytest.raises(PulsegateError, match=words):
        pulsegate.run(design, codes, out=tmp_path / "s.csv", events=tmp_path / "e.csv", **options)
    assert not list(tmp_path.iterdir())


def test_generate_then_compare(tmp_path):
    file = tmp_path / "s.npy"
    pulsegate.generate(DESIGN, out=file, source="Cs-137", rate_cps=5e6)
    assert open_recording(file).sample_period_s == pytest.approx(2e-9)
    summary = pulsegate.compare(DESIGN, file, out=tmp_path / "report", baselines=True)
    assert summary["passed"]
    methods = summary["streams"][0]["methods"]
    line = methods["fixed point"]["peaks"][-1]
    assert line["energy_kev"] == pytest.approx(662, abs=3)
    assert abs(line["pull"]) < 3
    assert methods["uncorrected"]["peaks"][-1]["net_area"] < 0.8 * line["net_area"]
    with pytest.raises(PulsegateError, match="it has 500 MS/s, and the design 100"):
        pulsegate.run("gamma-hpge", file)
