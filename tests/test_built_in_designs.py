import pytest

from pulsegate.firmware.depths import size_fifos
from pulsegate.instruments import instrument_of, open_design
from pulsegate.lowering import vitis_advice


@pytest.mark.parametrize("name", ["tes-redpitaya", "gamma", "gamma-redpitaya"])
def test_no_feedback_path_is_too_long_for_vitis(name):
    design = open_design(name)
    core = instrument_of(design).build_core(design, {})
    size_fifos(core)
    assert vitis_advice(core) == []
