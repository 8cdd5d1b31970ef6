from xml.etree import ElementTree

import numpy as np
import pytest

from pulsegate.errors import PulsegateError
from pulsegate.flows.simulation import Bench, emulator_bench, run_benches


def outcomes(out):
    cases = ElementTree.parse(out / "junit.xml").iter("testcase")
    return {c.get("name"): c.find("failure") is None and c.find("error") is None for c in cases}


@pytest.mark.parametrize("waves", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_benches_pass_and_leave_junit_and_waves(core, samples, tmp_path, waves):
    out = tmp_path / "with a space"
    summary = run_benches([emulator_bench("tiny", core, {"samples": samples})], out, waves=waves)
    assert summary["tests"] == 2
    assert outcomes(out) == {f"rtl_equals_emulator/stalls={s}": True for s in (False, True)}
    assert ["results_TDATA" in file.read_text() for file in out.glob("*.vcd")] == [True] * waves


def test_the_bench_fails_on_a_flipped_weight_bit(core, verilog, flip_weight_bit, tmp_path):
    flip_weight_bit(21)
    bench = emulator_bench("tiny", core, {"samples": np.arange(64)})
    with pytest.raises(
        PulsegateError, match=r"2 of 2 .*record 2, beat 5, in stage look .*tiny.log"
    ):
        run_benches([bench], tmp_path / "out", rtl=verilog)
    assert list(outcomes(tmp_path / "out").values()) == [False, False]


def test_a_bench_must_read_all_that_comes_out(core, tmp_path, monkeypatch):
    (tmp_path / "careless.py").write_text(
        "import cocotb\n"
        "from bench import CoreBench\n"
        "@cocotb.test()\n"
        "async def reads_one_packet_of_two(dut):\n"
        "    bench = await CoreBench.start(dut)\n"
        "    bench.send('samples', range(16))\n"
        "    await bench.packets('results', 1)\n"
        "    await bench.finish()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(PulsegateError, match="results has output that the test did not expect"):
        run_benches([Bench("careless", core, "careless")], tmp_path / "out")


@pytest.mark.parametrize(("module", "tests"), [("absent", []), ("equivalence", ["absent"])])
def test_a_bench_that_runs_no_test_fails(core, tmp_path, module, tests):
    with pytest.raises(PulsegateError, match="stopped or ran no test"):
        run_benches([Bench("empty", core, module, tests=tests)], tmp_path)


def test_a_folder_runs_only_the_benches_of_its_own_core(core, samples, verilog, tmp_path):
    cores = (core.only(["look"], "part"), core)
    benches = [emulator_bench(c.top, c, {"samples": samples}, stalls=[False]) for c in cores]
    assert run_benches(benches, tmp_path / "out", rtl=verilog)["benches"] == 1


def test_a_folder_without_the_top_module_is_refused(core, tmp_path):
    with pytest.raises(PulsegateError, match=r"holds no tiny\.v"):
        run_benches([Bench("tiny", core, "equivalence")], tmp_path / "out", rtl=tmp_path)
