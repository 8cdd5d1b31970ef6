import awkward
import numpy as np
import pytest
import uproot

from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import open_recording
from support.waveform_files import pulses, saved

RECORDS = pulses(6).astype(np.int16)
COLUMNS = {"Channel": np.uint16([0, 1] * 3), "Timestamp": np.arange(6, dtype="u8") * 10**9}


def tree(folder, name="Data_R", **branches):
    with uproot.recreate(folder / "a.root") as file:
        file.mktree(name, branches)
    return folder / "a.root"


@pytest.mark.parametrize("form", [np.array, awkward.from_regular])
def test_a_compass_tree_gives_one_channel_and_its_times(tmp_path, form):
    path = tree(tmp_path, Samples=form(RECORDS), **COLUMNS)
    found = open_recording(path, 1)
    assert np.array_equal(found.samples, RECORDS[1::2]) and found.samples.dtype == np.int16
    assert found.timestamps_s.tolist() == [0.001, 0.003, 0.005]
    assert np.array_equal(open_recording(path, "all").samples, RECORDS)
    with pytest.raises(PulsegateError, match="2 channels; choose one"):
        open_recording(path)


def test_a_branch_is_chosen_by_its_name(tmp_path):
    path = tree(tmp_path, "events", anode=RECORDS, dynode=-RECORDS, **COLUMNS)
    found = open_recording(path, "dynode:0")
    assert np.array_equal(found.samples, -RECORDS[::2])
    assert (found.channel, found.timestamps_s) == ("events/dynode:0", None)
    with pytest.raises(PulsegateError, match="events/anode, events/dynode"):
        open_recording(path)


def test_what_holds_no_records_is_refused_with_the_cause(tmp_path):
    with pytest.raises(PulsegateError, match="saved without them"):
        open_recording(tree(tmp_path, **COLUMNS))
    with pytest.raises(PulsegateError, match="entry 1 has 2 samples, and those before it 3"):
        open_recording(tree(tmp_path, Samples=awkward.Array([[1, 2, 3], [4, 5]])))
    content = tree(tmp_path, Samples=RECORDS).read_bytes()
    with pytest.raises(PulsegateError, match="damaged, or was not closed"):
        open_recording(saved(tmp_path, "cut.root", content[:1500]))
