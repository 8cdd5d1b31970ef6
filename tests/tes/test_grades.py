"""Pulses with neighbours: each gets a result, a grade, and a height on one scale."""

import shutil

import numpy as np
import pytest

import pulsegate
import tes_busy_streams as busy
from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording, write_ljh
from pulsegate.instruments.tes.firmware.agreement import FloatTagger, score_errors
from pulsegate.instruments.tes.firmware.tagging import FirmwareArray, FirmwareTagger
from pulsegate.instruments.tes.weight_files import read_weights
from support.tes import photon_trace, tes_design
from tes_common import MANGANESE_EV, Channel, core_fwhm

GRADES = read_weights(tes_design()).grades
APART = 4096  # between groups of pulses


def tagged(codes):
    return FirmwareArray(tes_design(array={"channels": 1})).tag(codes)


def pairs(gaps, first_ev=MANGANESE_EV, second_ev=MANGANESE_EV):
    """The pulses' times, and a stream that holds a pair for each gap."""
    starts = APART * (1 + np.arange(len(gaps))) + np.random.default_rng(0).random(len(gaps))
    times, energies_ev = np.c_[starts, starts + gaps].ravel(), [first_ev, second_ev] * len(gaps)
    return times, photon_trace(times, energies_ev, APART * (len(gaps) + 2))


def as_records(times, codes):
    return codes[times[::2, None].astype(int) - 256 + np.arange(1024)]


@pytest.mark.parametrize(("first_ev", "second_ev"), [(5900, 5900), (8000, 1500), (1500, 8000)])
def test_a_pulse_on_a_tail_gets_a_result_with_its_time(first_ev, second_ev):
    times, codes = pairs(np.geomspace(40, 1500, 40), first_ev, second_ev)
    assert tagged(codes)["frame"] == pytest.approx(times, abs=6)


def test_each_pulse_takes_the_longest_filter_that_has_room():
    after, before = GRADES.least_after - 256, GRADES.least_before
    gaps = [2000, (after[0] + after[1]) // 2, (after[1] + after[2]) // 2, before[0] + 20, 20]
    first, second = tagged(pairs(gaps)[1])["grade"].reshape(-1, 2).T
    assert first[:4].tolist() == [0, 2, 3, 2]
    assert second[[0, 2, 3, 4]].tolist() == [0, 4, 1, 4]


def test_a_pulse_with_no_room_is_counted_and_never_good():
    tags = tagged(pairs([200] * 4)[1]).only(slice(1, None, 2))
    assert tags.flags.tolist() == [128] * 4 and not tags.good.any() and not tags["height"].any()


@pytest.mark.parametrize("energy_ev", [1486.7, MANGANESE_EV, 8047.8])
def test_a_line_does_not_move_with_the_grade(energy_ev):
    after = GRADES.least_after - 256
    gaps = np.repeat([2000, GRADES.least_before[0] + 150, after[2] + 15], 100)
    tags = tagged(pairs(gaps, energy_ev, energy_ev)[1])
    each = [tags["height"][tags.good & (tags["grade"] == grade)] for grade in range(4)]
    assert min(map(len, each)) >= 90
    assert np.ptp([np.median(own) for own in each]) < 0.6 * core_fwhm(each[0])


def test_the_vae_judges_what_it_can_see_of_a_short_record():
    times, codes = pairs([400] * 20)
    assert tagged(codes).good[::2].sum() >= 19
    for start in times[::2].astype(int):  # crosstalk, too slow and faint for the trigger
        codes[start + 40 : start + 120] -= (150 * np.hanning(80)).astype(np.uint16)
    tags = tagged(codes)
    first = np.isin(tags["frame"], times[::2, None].astype(int) + np.arange(-2, 3))
    assert first.sum() == 20 and not tags.good[first].any()


def test_a_triggered_record_with_a_second_pulse_is_graded_too(tmp_path):
    records = as_records(*pairs(np.repeat([2000, 500, GRADES.least_after[2] - 256 + 60], 30)))
    write_ljh(tmp_path / "in.ljh", records, presamples=256, sample_period_s=7.2e-6)
    columns = pulsegate.run("tes", tmp_path / "in.ljh", good_records=tmp_path / "good.ljh")[
        "columns"
    ]
    grade, good, height = (columns[name].reshape(3, -1) for name in ("grade", "good", "height"))
    assert np.all(grade == [[0], [2], [3]]) and good.mean() > 0.95
    assert np.ptp(np.median(height, axis=1)) < core_fwhm(height[0])
    assert np.array_equal(open_recording(tmp_path / "good.ljh").codes(), records[:30][good[0]])


def test_the_firmware_follows_float_at_every_grade():
    records = as_records(*pairs(np.geomspace(10, 900, 100), 4510.8, 2622.4))
    firmware, reference = FirmwareTagger(tes_design()), FloatTagger(tes_design())
    tags, floating = firmware.tag(records), reference.measure(records)
    assert np.array_equal(tags["grade"], floating.grade) and {0, 2, 3} == {*floating.grade}
    gaps = (tags["height"] - floating.height)[tags.good]
    assert np.abs(gaps).max() < 1 and gaps.std() < 0.15 * floating.height[tags.good].std()
    errors = score_errors(reference.scores(records, tags.score), tags.score, firmware.settings)
    assert errors.max() < 0.05


def test_damaged_grades_are_refused(tmp_path):
    design = shutil.copytree(tes_design().folder, tmp_path / "design")
    np.savez(design / "grades.npz", **vars(GRADES) | {"stop": GRADES.stop + 64})
    with pytest.raises(PulsegateError, match=r"grades\.npz is not what `train` wrote"):
        pulsegate.run(design, as_records(*pairs([2000])))


@pytest.mark.slow
def test_most_real_pulses_are_good_and_right_at_high_rates(data_folder, tmp_path):
    source = busy.Recorded(Channel.recorded(data_folder, "regress_chan3"))
    designs = busy.trained(source, tmp_path)
    quiet = busy.Outcome.of(designs, busy.stream(source, busy.QUIET, 1000, 3)).error_ev
    for rate, least in ((0.3, 0.85), (1, 0.55)):
        errors = busy.Outcome.of(designs, busy.stream(source, rate, 10_000, 4)).error_ev
        near = np.abs(errors[~np.isnan(errors)]) < 3 * core_fwhm(quiet[~np.isnan(quiet)])
        assert near.sum() >= least * 10_000 and near.mean() > 0.98
