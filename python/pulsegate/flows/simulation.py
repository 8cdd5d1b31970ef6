"""Run cocotb benches from sim/ on Verilator."""

import os
import pickle
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from numpy.typing import ArrayLike

from pulsegate.errors import PulsegateError
from pulsegate.files.output import atomic_file
from pulsegate.firmware.core import Core
from pulsegate.locations import SIM
from pulsegate.parallel import in_order
from pulsegate.tools.processes import Command, first_error, run_logged
from pulsegate.tools.verilator import build_model

from .harness import Harness
from .rtl import Rtl, stage_rtl, verilog_folder
from .stimulus import Last, Stimulus

BENCH_FILE = "bench.pickle"  # in the simulator's private working directory


@dataclass(frozen=True)
class Bench:
    """A core, the cocotb module in sim/ that tests it, and that module's data."""

    name: str
    core: Core
    module: str
    data: Mapping[str, Any] = field(default_factory=dict)
    tests: Sequence[str] = ()  # all of the module's, if none is named
    # In place of a module, for runs too long for cocotb. They share one Harness, in this order.
    checks: Mapping[str, Callable[[Harness], None]] = field(default_factory=dict)


def emulator_bench(
    name: str,
    core: Core,
    inputs: Mapping[str, ArrayLike],
    *,
    last: Last = None,
    settings: Mapping[str, int] | None = None,
    stalls: Collection[bool] = (False, True),
    unchecked: Collection[str] = (),
) -> Bench:
    """Every port, FIFO and counter equals the emulator's; `unchecked` ones depend on timing."""
    data = {"stimulus": Stimulus(inputs, last, settings or {}), "unchecked": unchecked}
    tests = [f"rtl_equals_emulator/stalls={stalled}" for stalled in stalls]
    return Bench(name, core, "equivalence", data, tests)


def run_benches(
    benches: Sequence[Bench],
    out: Path,
    *,
    waves: bool = False,
    rtl: Rtl = None,
    seed: int = 0,
    jobs: int | None = None,
) -> dict[str, Any]:
    """Write `junit.xml`, and each bench's log and waveform, to `out`. Raises if a test fails.

    `rtl` is "netlist", or a folder of Verilog to run in place of ours. A folder holds one core, so
    the benches of that core's parts are left out.
    """
    if isinstance(rtl, Path):
        benches = [bench for bench in benches if verilog_folder(bench.core, rtl)] or benches[-1:]
    out = Path(out).absolute()
    out.mkdir(parents=True, exist_ok=True)
    suites = list(in_order(lambda bench: _run(bench, out, waves, rtl, seed), benches, jobs))
    report = ElementTree.Element("testsuites", name="pulsegate")
    report.extend(suites)
    with atomic_file(out / "junit.xml") as path:
        ElementTree.ElementTree(report).write(path, encoding="utf-8", xml_declaration=True)

    cases = [(suite.attrib["name"], case) for suite in suites for case in suite.iter("testcase")]
    failures = [(name, case, fault) for name, case in cases for fault in _faults(case)]
    if failures:
        name, case, fault = failures[0]
        message = " ".join(fault.get("message", "").split()).removesuffix(" assert False")
        reason = message[:400] or fault.get("type")
        raise PulsegateError(
            f"{len(failures)} of {len(cases)} RTL tests failed. The first is {case.get('name')} "
            f"in bench {name}: {reason} (log: {out / name}.log)"
        )
    return {"benches": len(benches), "tests": len(cases), "junit": str(out / "junit.xml")}


def _run(bench: Bench, out: Path, waves: bool, rtl: Rtl, seed: int) -> ElementTree.Element:
    if bench.checks:
        return _run_checks(bench, out, waves, rtl, seed)
    with tempfile.TemporaryDirectory(prefix="pulsegate-") as scratch:
        folder = Path(scratch)
        model = build_model(bench.core, stage_rtl(bench.core, rtl, folder), waves=waves)
        (folder / BENCH_FILE).write_bytes(pickle.dumps(bench))
        command: Command = [
            model.cocotb_simulator(),
            *("+trace=.", "+verilator+rand+reset+2", f"+verilator+seed+{seed + 1}"),
            *(["--trace", "--trace-file", "waves.vcd"] if waves else []),
        ]
        status = run_logged(command, folder / "bench.log", _environment(bench, seed))
        for made in (folder / "bench.log", folder / "waves.vcd"):
            if made.exists():
                with atomic_file(out / f"{bench.name}{made.suffix}") as path:
                    shutil.move(made, path)
        return _suite(bench, folder / "results.xml", status, out / f"{bench.name}.log")


def _run_checks(bench: Bench, out: Path, waves: bool, rtl: Rtl, seed: int) -> ElementTree.Element:
    """A check fails by raising PulsegateError. Later ones need its state, and do not run."""
    if waves:
        raise PulsegateError(f"bench {bench.name} runs millions of clocks, and has no --waves")
    suite, log = ElementTree.Element("testsuite", name=bench.name), []
    with Harness(bench.core, seed=seed, rtl=rtl) as harness:
        for name, check in bench.checks.items():
            case = ElementTree.SubElement(suite, "testcase", name=name, classname=bench.name)
            try:
                check(harness)
            except PulsegateError as error:
                ElementTree.SubElement(case, "failure", message=str(error))
                log.append(f"{name} failed at clock {harness.clock}: {error}\n")
                break
            log.append(f"{name} passed at clock {harness.clock}\n")
    with atomic_file(out / f"{bench.name}.log") as path:
        path.write_text("".join(log))
    return _counted(suite)


def _environment(bench: Bench, seed: int) -> dict[str, str]:
    import cocotb_tools.config
    from find_libpython import find_libpython

    libpython = os.environ.get("LIBPYTHON_LOC") or find_libpython()
    if libpython is None:
        raise PulsegateError("cocotb needs Python's shared library: `pulsegate doctor` says more")
    chosen = "|".join(map(re.escape, bench.tests))
    return {
        "GPI_USERS": f"{libpython};{cocotb_tools.config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join([str(SIM), *(str(Path(p).absolute()) for p in sys.path)]),
        "PYTHONWARNINGS": "ignore::DeprecationWarning",  # cocotbext-axi's
        "COCOTB_TOPLEVEL": bench.core.top,
        "COCOTB_TEST_MODULES": bench.module,
        "COCOTB_TEST_FILTER": rf"\.({chosen})($|/)" if chosen else ".",
        "COCOTB_RANDOM_SEED": str(seed),
        "COCOTB_RESULTS_FILE": "results.xml",
        "COCOTB_TRUST_INERTIAL_WRITES": "1",
        # By default cocotb parses every imported module again, NumPy's too.
        "COCOTB_REWRITE_ASSERTION_FILES": " ".join(
            [f"{bench.module}.py", *(file.name for file in SIM.glob("*.py"))]
        ),
        "COCOTB_ANSI_OUTPUT": "0",
    }


def _suite(bench: Bench, results: Path, status: int, log: Path) -> ElementTree.Element:
    """The bench's test cases. A simulator that crashed or ran nothing is one more, failed."""
    suite = ElementTree.Element("testsuite", name=bench.name)
    if results.exists():
        cases = ElementTree.parse(results).iter("testcase")
        suite.extend([case for case in cases if case.find("skipped") is None])
    if not len(suite) or (status and not any(map(_faults, suite))):
        reason = first_error(log.read_text(errors="replace"))
        case = ElementTree.SubElement(suite, "testcase", name="simulator", classname=bench.module)
        ElementTree.SubElement(case, "error", message=f"it stopped or ran no test: {reason}")
    return _counted(suite)


def _counted(suite: ElementTree.Element) -> ElementTree.Element:
    suite.set("tests", str(len(suite)))
    suite.set("failures", str(len(suite.findall("testcase/failure"))))
    suite.set("errors", str(len(suite.findall("testcase/error"))))
    return suite


def _faults(case: ElementTree.Element) -> list[ElementTree.Element]:
    return [child for child in case if child.tag in ("failure", "error")]
