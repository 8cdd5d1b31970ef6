import csv

import numpy as np
import pytest

import pulsegate
from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording
from pulsegate.instruments.tes.commands.generation import generate
from pulsegate.instruments.tes.signals.records import goes_negative
from support.tes import tes_design


def test_labels_belong_to_their_records_across_chunks(tmp_path):
    generate(tes_design(), tmp_path / "a.ljh", records=1100)
    recording = open_recording(tmp_path / "a.ljh")
    labels = list(csv.DictReader((tmp_path / "a.labels.csv").read_text().splitlines()))
    assert (recording.samples.shape, recording.presamples) == ((1100, 1024), 256)
    assert [int(row["record"]) for row in labels] == list(range(1100))
    clipped = [row["fault"] == "clipping" for row in labels]
    assert np.array_equal(recording.samples.max(1) == 65535, clipped)


def test_records_have_the_polarity_of_the_design(tmp_path):
    generate(tes_design(adc={"polarity": "negative"}), tmp_path / "a.ljh", records=20)
    assert goes_negative(open_recording(tmp_path / "a.ljh").samples)


@pytest.mark.parametrize(("name", "records"), [("a.ljh", 0), ("a.npy", 5), ("a.off", 5)])
def test_a_bad_request_writes_nothing(tmp_path, name, records):
    with pytest.raises(PulsegateError):
        pulsegate.generate("tes", out=tmp_path / name, records=records)
    assert not list(tmp_path.iterdir())
