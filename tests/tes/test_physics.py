"""The benchmarks' own experiments, in fixed point: on generated data, and on any recordings."""

import numpy as np
import pytest

import tes_energies as energies
import tes_verdicts as verdicts
from support.tes import simulate
from tes_common import RECORDINGS, RISING_EDGE_RECORDS, Channel, Trained
from tes_sensitivity import SensitivityTest


@pytest.fixture(scope="module", params=["generated", *RECORDINGS])
def trained(request):
    if request.param == "generated":
        channel = Channel.generated(500, record_samples=verdicts.FAST_SAMPLES, fault_fraction=0)
    else:
        channel = Channel.recorded(request.getfixturevalue("data_folder"), request.param)
    return channel, Trained(channel.pulses, channel.presamples, noise=channel.noise)


def test_lines_that_training_hardly_held_are_kept(trained):
    channel, _ = trained
    assert verdicts.rare_line(channel) >= 0.9
    assert min(verdicts.unseen_line(channel, side) for side in ("low", "high")) >= 0.9


def test_shifted_records_are_kept_and_rising_edge_pile_up_is_not(trained):
    assert verdicts.shifted(*trained) >= 0.95
    assert verdicts.rising_edge(trained[0]) <= 0.2


def test_heights_are_within_2_percent_of_a_float_optimal_filter(trained):
    made = trained[0].pulses.shape[1] == verdicts.FAST_SAMPLES  # so a true line can be made too
    fixed, floating = (energies.line_widths if made else energies.noise_widths)(*trained)
    assert fixed <= 1.02 * floating


def test_the_trigger_finds_pulses_of_8_sigmas_and_little_else(trained):
    found, false, samples = energies.trigger_test(*trained, sigmas=8)
    assert found >= 0.99 and false < 1e-5 * samples


def test_after_one_line_others_are_kept_within_the_range_and_flagged_beyond_it():
    shares = verdicts.other_lines(samples=verdicts.FAST_SAMPLES)
    assert shares.pop("0.2") == shares.pop("2") == "0%, 100% flagged"
    assert min(int(share.rstrip("%")) for share in shares.values()) >= 90


@pytest.mark.parametrize("ratio", [0.15, 2.5])
def test_a_line_far_from_the_rest_is_learned_from_1_percent_of_the_data(ratio):
    channel = Channel.generated(600, source="mn-kalpha", fault_fraction=0.3)
    line = verdicts.generated_line(ratio * np.median(channel.peaks), 106)
    assert Trained(np.vstack([channel.pulses, line[:6]]), 256).kept(line[6:]) >= 0.9


def test_a_narrow_line_is_as_narrow_as_a_float_filter_makes_it():
    channel = Channel.generated(500, source="mn-kalpha")
    fixed, floating = energies.line_widths(channel, Trained(channel.pulses, 256), 1000)
    assert fixed <= 1.02 * floating


def test_data_of_which_60_percent_are_bad_train():
    data, fresh = (simulate(800, seed, fault_fraction=0.6) for seed in (1, 2))
    good = Trained(data.codes, 256).tag(fresh.codes).good
    assert good[fresh.fault == 0].mean() > 0.95 and good[fresh.fault != 0].mean() < 0.02


def test_a_tail_that_is_kept_moves_the_height_by_under_half_a_line_width():
    channel = Channel.generated(300, fault_fraction=0)
    assert verdicts.tail_error(channel, Trained(channel.pulses, 256)) < 0.5


def test_real_pile_up_and_tails_are_rejected_and_the_main_line_is_narrow(data_folder):
    channel = Channel.recorded(data_folder, "regress_chan3")
    tagger = Trained(channel.pulses, channel.presamples, noise=channel.noise)
    tags = tagger.tag(channel.pulses)
    assert not tags.good[RISING_EDGE_RECORDS].any()
    assert tags.good[channel.pulses[:, : channel.quiet].std(1) > 10].sum() <= 1
    assert verdicts.mostly_bad(channel, 0.6) >= 0.9
    _, mass, ours = energies.main_line(channel, tagger)
    assert float(ours["Core FWHM, firmware"]) <= float(mass["Core FWHM, float filter"])


def test_second_pulses_of_5_8_sigmas_are_caught(data_folder):
    sizes = []
    for name in RECORDINGS:
        channel = Channel.recorded(data_folder, name)
        clean = channel.pulses[channel.clean]
        test, scores = (
            SensitivityTest(clean[1::2], channel.quiet),
            Trained(clean[::2], channel.presamples).scores,
        )
        sizes.append(test.smallest_caught(scores))
    assert np.exp(np.log(sizes).mean()) <= 5.8
