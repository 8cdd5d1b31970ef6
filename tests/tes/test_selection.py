import numpy as np
import pytest

from pulsegate.instruments.tes.layout import Layout
from pulsegate.instruments.tes.signals.records import goes_negative
from pulsegate.instruments.tes.signals.simulator import FAULTS
from pulsegate.instruments.tes.training.dense.subspace import median_pulse
from pulsegate.instruments.tes.training.selection import select
from pulsegate.instruments.tes.training.training_set import TrainingSet
from support.tes import simulate


def typical_records(pulses):
    data = TrainingSet("records", None, len(pulses), False, "positive", pulses)
    rows = select(data, Layout(pulses.shape[1], pulses.shape[1] // 4)).rows
    return np.isin(np.arange(len(pulses)), rows)


@pytest.mark.parametrize("count", [150, 1000])
def test_good_records_are_found_when_a_fifth_are_bad(count):
    data = simulate(count, fault_fraction=0.2, record_samples=500, source="manganese")
    typical = typical_records(data.codes.astype(float))
    assert typical[data.fault == 0].mean() > 0.98
    gross = np.isin(data.fault, [FAULTS.index(f) for f in ("pile-up", "tail", "flux jump")])
    assert typical[gross].mean() < 0.02


def test_a_jump_of_the_baseline_between_records_changes_nothing():
    pulses = simulate(200, record_samples=256).codes.astype(float)
    jumped = pulses + 12000 * (np.arange(200) > 90)[:, None]
    assert np.array_equal(typical_records(pulses), typical_records(jumped))


def test_polarity_and_onset_come_from_the_data():
    codes = simulate(100, fault_fraction=0.2).codes
    assert not goes_negative(codes) and goes_negative(~codes)
    shape, onset = median_pulse(codes.astype(float))
    assert onset == 256 and shape.max() == 1 and abs(shape[:onset]).max() < 0.002
