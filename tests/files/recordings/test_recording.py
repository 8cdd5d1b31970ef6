from pathlib import Path

import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import Recording


def recording_of(samples, dtype=None):
    return Recording(Path("a.npy"), "NumPy", np.array(samples, dtype))


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "i4", "u8", "f4", "f8"])
def test_codes_are_the_same_from_any_type(dtype):
    codes = recording_of([0, 40000, 65535], dtype).codes()
    assert codes.dtype == np.uint16 and codes.tolist() == [0, 40000, 65535]


def test_signed_samples_need_a_signed_adc():
    recording = recording_of([[5, 6], [-32768, 32767]], np.int16)
    assert recording.signed and not recording_of([5], np.int16).signed
    assert recording.codes(signed=True).tolist() == [[5, 6], [-32768, 32767]]
    with pytest.raises(PulsegateError, match=r"record 1, sample 0 is -32768, beyond .* unsigned"):
        recording.codes(np.array([1]))
    with pytest.raises(PulsegateError, match=r"sample 1 is 32768, beyond .* signed"):
        recording_of([0, 32768], np.uint16).codes(signed=True)


@pytest.mark.parametrize(("value", "shown"), [(np.nan, "NaN"), (-np.inf, "-inf"), (7e4, "70000")])
def test_a_bad_sample_is_named_by_its_place_in_the_file(value, shown):
    samples = np.full((9, 4), 100.0)
    samples[7, 2] = value
    with pytest.raises(PulsegateError, match=f"a.npy: record 7, sample 2 is {shown}"):
        recording_of(samples).codes(slice(5, 9))


def test_scaling_rounds_and_saturates_only_on_request():
    recording = recording_of([-0.26, 0.0, 1e9])
    assert recording.codes(scale=10, offset=100, clip=True).tolist() == [97, 100, 65535]
    with pytest.raises(PulsegateError, match=r"sample 2 is 1e.09, beyond"):
        recording.codes(scale=10, offset=100)


def test_volts_are_not_rounded_to_nothing():
    with pytest.raises(PulsegateError, match="codes_per_unit"):
        recording_of([0.01, 0.45, 0.2]).codes()
    assert recording_of([250.067, 673.067]).codes().tolist() == [250, 673]
    assert recording_of([7.0, 7.0]).codes().tolist() == [7, 7]


def test_slices_cover_each_row_once():
    assert list(recording_of(np.zeros(5)).slices(2)) == [slice(0, 2), slice(2, 4), slice(4, 5)]
