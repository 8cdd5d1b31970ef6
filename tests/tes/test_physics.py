"""The benchmarks' own experiments, in fixed point: on generated data, and on any recordings."""

import numpy as np
import pytest

import tes_energies as energies
import tes_verdicts as verdicts
from support.tes import simulate
from tes_common import (
    DETECTORS,
    MANGANESE_EV,
    RECORDINGS,
    RISING_EDGE_RECORDS,
    Channel,
    Trained,
    generated_line,
)
from tes_sensitivity import SensitivityTest

slow = pytest.mark.slow


@pytest.fixture(
    scope="module", params=["generated", *(pytest.param(name, marks=slow) for name in RECORDINGS)]
)
def trained(request):
    if request.param == "generated":
        channel = Channel.generated(500, record_samples=verdicts.FAST_SAMPLES, fault_fraction=0)
    else:
        channel = Channel.recorded(request.getfixturevalue("data_folder"), request.param)
    return channel, Trained(channel.pulses, channel.presamples, noise=channel.noise)


@slow
def test_lines_that_training_hardly_held_are_kept(trained):
    channel, _ = trained
    assert verdicts.rare_line(channel) >= 0.9
    assert min(verdicts.unseen_line(channel, side) for side in ("low", "high")) >= 0.9


def test_shifted_records_are_kept_and_rising_edge_pile_up_is_not(trained):
    assert verdicts.shifted(*trained) >= 0.95
    assert verdicts.rising_edge(trained[0]) <= 0.2


@pytest.mark.slow
def test_a_generated_line_is_as_narrow_as_a_float_filter_makes_it():
    channel = Channel.generated(500, record_samples=verdicts.FAST_SAMPLES, fault_fraction=0)
    fixed, floating = energies.line_widths(
        channel, Trained(channel.pulses, 128, noise=channel.noise)
    )
    assert fixed <= 1.02 * floating


@slow
@pytest.mark.parametrize("name", RECORDINGS)
def test_heights_on_real_noise_are_within_2_percent_of_a_tail_blind_float_filter(data_folder, name):
    fixed, _, blind = energies.noise_widths(Channel.recorded(data_folder, name))
    assert fixed <= 1.02 * blind


@slow
def test_saturated_heights_are_within_30_percent_of_a_filter_made_for_their_energy():
    fixed, *floating = energies.saturated_widths().T
    assert np.all((fixed > 0) & (fixed <= 1.3 * np.abs(floating).min(0)))


@slow
def test_training_on_a_busy_run_keeps_the_line_narrow(caplog):
    (_, quiet, _), (kept, width, outliers) = (verdicts.busy_run(rate, 2000) for rate in (0, 0.5))
    assert kept > 0.3 and width < 1.2 * quiet and outliers < 0.02
    assert "reads too weak" not in caplog.text


def test_the_trigger_finds_pulses_of_8_sigmas_and_little_else(trained):
    found, false, samples = energies.trigger_test(*trained, sigmas=8)
    assert found >= 0.99 and false < 1e-5 * samples


@pytest.mark.parametrize(
    "name", [name if "fast" in name else pytest.param(name, marks=slow) for name in DETECTORS]
)
def test_after_training_on_one_element_every_clean_line_is_kept_through_drift(name):
    kept, judged = verdicts.other_lines(**DETECTORS[name]).T
    assert kept.min() >= 0.97 and judged[verdicts.LINE_RATIOS.index(1)].min() > 0.95


@slow
@pytest.mark.parametrize("ratio", [0.15, 2.5])
def test_a_line_far_from_the_rest_is_learned_from_1_percent_of_the_data(ratio):
    channel = Channel.generated(600, source="mn-kalpha", fault_fraction=0.3)
    line = generated_line(ratio * MANGANESE_EV, 106)
    assert Trained(np.vstack([channel.pulses, line[:6]]), 256).kept(line[6:]) >= 0.9


@slow
def test_a_narrow_line_is_as_narrow_as_a_float_filter_makes_it():
    channel = Channel.generated(500, source="mn-kalpha")
    fixed, floating = energies.line_widths(channel, Trained(channel.pulses, 256), 1000)
    assert fixed <= 1.02 * floating


@slow
def test_data_of_which_60_percent_are_bad_train():
    data, fresh = (simulate(800, seed, fault_fraction=0.6) for seed in (1, 2))
    good = Trained(data.codes, 256).tag(fresh.codes).whole
    assert good[fresh.fault == 0].mean() > 0.95 and good[fresh.fault != 0].mean() < 0.02


def test_a_tail_that_is_kept_moves_the_height_by_under_half_a_line_width(trained):
    assert verdicts.tail_error(*trained) < 0.5


def test_real_pile_up_and_tails_are_rejected_and_the_main_line_is_narrow(data_folder):
    channel = Channel.recorded(data_folder, "regress_chan3")
    tagger = Trained(channel.pulses, channel.presamples, noise=channel.noise)
    tags = tagger.tag(channel.pulses)
    assert not tags.good[RISING_EDGE_RECORDS].any()
    restless = tags.whole & (channel.pulses[:, : channel.quiet].std(1) > 10)
    assert restless.sum() <= 2 and not tags["judged"][restless].any()
    assert verdicts.mostly_bad(channel, 0.6) >= 0.9
    _, mass, ours = energies.main_line(channel, tagger)
    assert float(ours["From the rms, firmware"]) <= float(mass["From the rms, float filter"])
    # With this short pre-trigger, being blind to tails costs 3%.
    assert float(ours["Core FWHM, firmware"]) <= 1.05 * float(mass["Core FWHM, float filter"])


@slow
def test_second_pulses_of_7_sigmas_are_caught(data_folder):
    sizes = []
    for name in RECORDINGS:
        channel = Channel.recorded(data_folder, name)
        clean = channel.pulses[channel.clean]
        test, scores = (
            SensitivityTest(clean[1::2], channel.quiet),
            Trained(clean[::2], channel.presamples).scores,
        )
        sizes.append(test.smallest_caught(scores))
    assert np.exp(np.log(sizes).mean()) < 7
