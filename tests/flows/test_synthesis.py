import pytest

from pulsegate.flows.simulation import Bench, run_benches
from pulsegate.instruments.gamma.config import Config
from pulsegate.instruments.gamma.firmware.core import histogram_core, segmenter_core
from pulsegate.instruments.gamma.verification.cases import miniature
from pulsegate.tools.yosys import write_netlist


@pytest.mark.slow
def test_the_netlists_of_segmenter_and_histogram_pass_their_benches(tmp_path):
    config = miniature(Config(instrument="gamma"))
    cores = [segmenter_core(config), histogram_core(config)]
    netlist = write_netlist(cores[0], tmp_path)[0].read_text()
    assert all(cell in netlist for cell in ("LUT6", "FDRE", "CARRY4", "DSP48E1"))

    benches = [Bench(core.top, core, core.top, {"config": config}) for core in cores]
    assert run_benches(benches, tmp_path / "out", rtl="netlist", jobs=1)["tests"] >= 4
