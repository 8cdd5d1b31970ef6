import pytest

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.depths import size_fifos
from pulsegate.flows.hls_project import write_hls_project
from pulsegate.flows.stimulus import Stimulus
from pulsegate.instruments.gamma.firmware.core import PARTS, build_core
from pulsegate.instruments.gamma.firmware.front_end import settings
from support.c_simulation import run_test_bench
from support.spectrometer import builtin, changed, stream


@pytest.mark.parametrize("name", ["gamma-pynq-z2", "gamma-zcu104"])
def test_a_boards_design_differs_only_in_its_target(name):
    board, others = builtin(name), {"target"}
    assert board.folder == builtin().folder
    assert board.config.model_dump(exclude=others) == builtin().config.model_dump(exclude=others)


@pytest.mark.parametrize(
    ("part", "inputs", "outputs"),
    [
        ("front-end", {"samples"}, {"raw_matrix", "short_matrix", "fast_matrix"}),
        ("segmenter", {"samples"}, {"segments", "totals"}),
        ("histogram", {"segments"}, {"raw_matrix"}),
    ],
)
def test_parts_need_no_weights(part, inputs, outputs):
    core = PARTS[part](Design("untrained", builtin().config))
    assert {port.name for port in core.inputs} == inputs
    assert {port.name for port in core.outputs} == outputs


def test_a_frame_too_short_for_the_network_is_refused():
    with pytest.raises(PulsegateError, match="cannot keep up"):
        build_core(changed(builtin(), frame_samples=20_000))


@pytest.mark.slow
def test_no_fifo_holds_a_matrix():
    core = build_core(builtin())
    size_fifos(core)
    inner = [fifo for fifo in core.fifos if not fifo.name.endswith("_kept")]  # a port's packet
    assert max(fifo.depth for fifo in inner) < core.stream("fast_bins").item_beats / 2


@pytest.mark.slow
def test_amds_own_integer_types_give_the_same_packets(tmp_path):
    design = builtin()
    registers = settings(design.config) | {"frame_samples": 20_000}
    stimulus = Stimulus({"samples": stream()[:40_000]}, settings=registers)
    write_hls_project(build_core(design), stimulus, tmp_path)
    run_test_bench(tmp_path)  # raises at the first beat or counter that differs
