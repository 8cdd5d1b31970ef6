"""Unbounded proofs of the only Verilog that is written by hand, and faults that they must find."""

import shutil
from pathlib import Path

import pytest

from pulsegate.lowering import write_verilog
from pulsegate.tools.processes import run_tool
from pulsegate.tools.toolchain import package_folder
from pulsegate.tools.yosys import run_script
from support.cores import tiny_core

PROOFS = Path(__file__).with_name("proofs")


def holds(folder, module, fault=None, **parameters):
    """Whether ABC proves the module's assertions for all time; false if it finds a breach."""
    write_verilog(tiny_core(), folder)
    shutil.copy(PROOFS / f"{module}.sv", folder)
    if fault:
        source = folder / f"tiny_{module}.v"
        assert fault[0] in source.read_text()
        source.write_text(source.read_text().replace(*fault))
    chosen = " ".join(f"-chparam {name} {value}" for name, value in parameters.items())
    script = [
        f"read_verilog -formal -sv tiny_{module}.v {module}.sv",
        f"hierarchy -top {module}_proof {chosen}",
        "proc; flatten; memory_collect; memory_map; async2sync; chformal -lower",
        "setundef -undriven -anyseq; opt -fast -nodffe -nosdff; techmap; dffunmap; aigmap",
        "opt_clean; write_aiger -zinit proof.aig",  # a register with no initial value gets any
    ]
    run_script(script, folder)
    # The register slice is so simple that `scorr` would leave nothing to give a verdict on.
    passes = "pdr" if parameters.get("ADDRESS_BITS") == 0 else "scorr; dc2; pdr -t"
    command = [package_folder("pyosys") / "yosys-abc", "-c", f"read proof.aig; {passes}"]
    verdict = run_tool("ABC", command, folder / "abc.log")
    assert ("Property proved" in verdict) != ("was asserted in frame" in verdict), verdict
    return "Property proved" in verdict


PIPELINE = {"CLAIMS": 1, "SLACK": 1, "LATENCY": 2, "ADDRESS_BITS": 2}
FIFOS = {
    "a port's register slice": {"ADDRESS_BITS": 0},
    "one register": {"ADDRESS_BITS": 1, "SLACK": 1, "LATENCY": 1},
    "two registers": {"ADDRESS_BITS": 1},
    "LUTs behind a port": {"ADDRESS_BITS": 2},
    "LUTs behind a pipeline": PIPELINE,
    "block RAM behind a port": {"ADDRESS_BITS": 2, "BLOCK": 1},
    "block RAM behind a pipeline": {**PIPELINE, "BLOCK": 1},
}


@pytest.mark.parametrize("kind", FIFOS)
def test_a_fifo_keeps_order_and_never_overflows(tmp_path, kind):
    assert holds(tmp_path, "fifo", **FIFOS[kind])


@pytest.mark.parametrize(
    ("fault", "parameters"),
    [
        (None, {**PIPELINE, "SLACK": 0}),
        (("head <= spare_valid ? spare : landed", "head <= landed"), {"BLOCK": 1}),
    ],
)
def test_a_broken_fifo_is_found(tmp_path, fault, parameters):
    assert not holds(tmp_path, "fifo", fault, **parameters)


def test_the_axi_lite_slave_obeys_the_handshake_rules(tmp_path):
    assert holds(tmp_path, "control")


@pytest.mark.parametrize(
    "fault",
    [
        (" && s_axi_control_BREADY", ""),
        ("if (reading == DATA) begin", "if (reading[1] || reading[0]) begin"),
    ],
)
def test_a_broken_slave_is_found(tmp_path, fault):
    assert not holds(tmp_path, "control", fault)
