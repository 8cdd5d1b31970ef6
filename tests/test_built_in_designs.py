import pytest

from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.members import members_of
from pulsegate.instruments import instrument_of, open_design
from pulsegate.lowering import vitis_advice


@pytest.mark.parametrize("name", ["tes-redpitaya", "gamma", "gamma-redpitaya"])
@pytest.mark.slow
def test_vitis_has_no_slow_loop_no_warning_and_no_ram_to_reset(name):
    design = open_design(name)
    core = instrument_of(design).build_core(design, {})
    size_fifos(core)
    assert vitis_advice(core) == []
    reset = [m for members in members_of(core).values() for m in members if not (m.ram or m.opened)]
    assert max(len(member.span) for member in reset) <= 4096  # bytes
