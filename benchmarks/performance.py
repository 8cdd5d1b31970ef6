"""The built-in cores' size and speed, and the commands' run times.

Name tables as arguments to measure only those.
"""

import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from commands import pulsegate, repeated
from doc_tables import ROOT, publish_tables
from programs import put_compiler_on_path
from pulsegate import Core, Emulator, hls, load_network
from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.parts import part_family, part_resources
from pulsegate.instruments import instrument_of, open_design
from pulsegate.instruments.custom.inputs import first_codes
from pulsegate.instruments.gamma.firmware.core import NETWORK_SHARE
from pulsegate.network.standalone import bare_core
from pulsegate.tools import yosys
from pulsegate.tools.nextpnr import measure_timing
from pulsegate.tools.synth_xilinx import NO_PINS

PAGE = "performance.md"
CORES = ("tes", "tes-array", "gamma", "gamma-hpge", "gamma-labr3")
SIZED = (*CORES, "gamma-500msps")
SIMULATED = CORES
ROUTED = ("tes", "gamma-hpge", "gamma")
ON_BOARDS = ("tes-redpitaya", "gamma-redpitaya")
# Not `tes-paper`, whose sigmoid stock hls4ml only approximates.
DENSE_VAE = str(ROOT / "tests" / "tes" / "designs" / "format-1")
Row = dict[str, object]


def built(name: str) -> Core:
    design = open_design(name)
    core = instrument_of(design).build_core(design, {})
    size_fifos(core)
    return core


def fifo_luts(core: Core) -> float:
    others = " ".join(f"{core.top}_{name}" for name in ["control", *(k.name for k in core.kernels)])
    synthesis = f"synth_xilinx -family {part_family(core.target.part)} {NO_PINS} -flatten"
    script = [f"hierarchy -top {core.top}", f"blackbox {others}", f"{synthesis} -top {core.top}"]
    cells = yosys.read_cells(yosys.run_yosys(core, [*script, yosys.WRITE_CELLS]))
    return yosys.count_resources({k: n for k, n in cells.items() if core.top not in k})["lut"]


def area_of(name: str) -> Row:
    core = built(name)
    found, fifos = yosys.measure_area(core), fifo_luts(core)
    used = found.resources
    return {
        "Core": f"`{name}`",
        "Part": re.split("clg|fbg|-", core.target.part)[0],
        "MHz": f"{core.target.clock_mhz:g}",
        **{k.upper(): f"{used.get(k, 0):,g}" for k in ("lut", "ff", "dsp", "bram36", "uram")},
        "LUT in FIFOs": f"{fifos:,g} ({fifos / used['lut']:.0%})",
        "Logic delay (ns)": f"{found.logic_delay_ns:.2f}" if found.logic_delay_ns else "",
    }


def area(work: Path) -> Iterator[Row]:
    """Yosys's `synth_xilinx` on the whole core, with its ports and registers, as `hls` runs it.

    The logic delay is that of the slowest path with no routing, and Yosys has it only for the
    7 series. The FIFOs are also synthesised alone, which keeps any bits that no kernel uses.
    """
    return map(area_of, SIZED)


def clocks(work: Path) -> Iterator[Row]:
    """From `hls --flow open`, on Verilator.

    Latency runs from a record's or frame's last sample in to its last result out.
    """
    for name in SIMULATED:
        report = hls(name, out=work / "ip", flow="open")
        latency = report["latency_clocks"]
        yield {
            "Core": f"`{name}`",
            "Clocks a sample": f"{report['clocks_per_sample']:.2f}",
            "MS/s": f"{report['clock_mhz'] / report['clocks_per_sample']:.0f}",
            "Latency in clocks": "" if latency is None else f"{latency:,}",
        }


def boards(work: Path) -> Iterator[Row]:
    """From `hls --board redpitaya --flow open`: Yosys's figures for the core and its shell."""
    for name in ON_BOARDS:
        report = hls(name, out=work / name, flow="open", board="redpitaya")
        used, available = report["board"]["resources"], part_resources(report["board"]["part"])
        yield {
            "Design": f"`{name}`",
            "MS/s": f"{report['clock_mhz'] / report['clocks_per_sample']:.0f}",
            **{k.upper(): f"{used[k]:,g} of {available[k]:,}" for k in ("lut", "dsp", "bram36")},
            "LUTs free": f"{1 - used['lut'] / available['lut']:.0%}",
            "Logic delay (ns)": f"{report['board']['logic_delay_ns']:.2f}",
        }


def fmax(work: Path) -> Iterator[Row]:
    """nextpnr on an ECP5-85k of speed grade 8, with one seed."""
    for name in ROUTED:
        core = built(name)
        routed = measure_timing(core)
        columns = {"LUT4": "lut", "Flip-flops": "ff", "Multipliers": "mult18", "RAMs": "bram18"}
        yield {
            "Core": f"`{name}`",
            "Scheduled for (MHz)": f"{core.target.clock_mhz:g}",
            "Fmax (MHz)": f"{routed.fmax_mhz:.1f}",
            **{title: f"{routed.resources[kind]:,}" for title, kind in columns.items()},
        }


def networks(work: Path) -> Iterator[Row]:
    """Each network in its instrument's core, beside stock hls4ml with as many clocks an item."""
    import stock_hls4ml

    put_compiler_on_path()
    frame_clocks = int(NETWORK_SHARE * open_design("gamma").config.frame_samples)
    for name, label, items, clocks in (
        (DENSE_VAE, "VAE on 1,024 samples, 32 wide", 500, None),
        ("gamma", "U-Net of `gamma`", 8, frame_clocks),
    ):
        design = open_design(name)
        stock = stock_hls4ml.convert(design.quantized_model, work / Path(name).name)
        core = built(name)
        network = core.only([k.name for k in core.kernels if k.name.startswith("net_")], "network")
        fast, slow = items_a_second(design.quantized_model, stock, items)
        multipliers = sum(kernel.multipliers for kernel in network.kernels)
        yield {
            "Network (ours / stock)": label,
            "Multipliers": f"{multipliers:,} / {stock_hls4ml.multipliers(stock, clocks):,}",
            "FIFO bits": f"{sum(s.depth * s.word.bits for s in network.fifos):,} "
            f"/ {stock_hls4ml.fifo_bits(stock):,}",
            "Emulated items a second": f"{fast:,.0f} / {slow:,.1f} ({fast / slow:.0f}x)",
        }


def items_a_second(model: Path, stock: Any, items: int) -> tuple[float, float]:
    """Ours and stock's, on one core, from real values to real values as `predict` works."""
    network = load_network(model)
    pairs = zip(network.inputs, first_codes(network, [], items), strict=True)
    values = [codes / 2.0**tensor.fraction for tensor, codes in pairs]
    firmware = Emulator(bare_core(network))
    stock.compile()

    def ours() -> list[Any]:
        inputs = {t.name: t.codes(x) for t, x in zip(network.inputs, values, strict=True)}
        streams = firmware.run(inputs).streams
        return [streams[t.name] / 2.0**t.fraction for t in network.outputs]

    def theirs() -> list[Any]:
        return stock.predict(values) if len(values) > 1 else [stock.predict(values[0])]

    if any((a != b.ravel()).any() for a, b in zip(ours(), theirs(), strict=True)):
        raise SystemExit(f"{model}: our outputs and stock hls4ml's differ")
    return items / fastest(ours), items / fastest(theirs)


def fastest(action: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        action()
        return time.process_time() - start

    return min(once() for _ in range(5))


def generated(work: Path, name: str) -> Path:
    return work / (f"{name}.ljh" if name == "tes" else f"{name}.npy")


def throughput(work: Path) -> Iterator[Row]:
    """CPU seconds of the whole `run` command, with a warm cache.

    The small file is what `generate` writes, and the large one 0.5 GB of copies of it. Memory is
    the peak resident size less mapped files. The peer is dspeed's `pole_zero` and `trap_norm`,
    which find no pulses and write nothing.
    """
    import dspeed_peer

    large, out = work / "large.npy", work / "result.csv"
    for name in CORES:
        small = generated(work, name)
        pulsegate("generate", name, "--out", small)
        short = pulsegate("run", name, small, "--out", out, repeats=2)
        samples = repeated(small, large, 0.5e9)
        long = pulsegate("run", name, large, "--out", out)
        peer = dspeed_peer.samples_a_second(large) if name == "gamma-hpge" else None
        yield {
            "`run`": f"`{name}`",
            "Small file": f"{short.seconds:.2f} s for {small.stat().st_size / 1e6:.0f} MB",
            "0.5 GB (s)": f"{long.seconds:.1f}",
            "Million samples a CPU second": f"{samples / long.seconds / 1e6:.0f}",
            "dspeed's": f"{peer / 1e6:.0f}" if peer else "",
            "Memory (MB)": f"{long.megabytes:.0f}",
        }


def commands(work: Path) -> Iterator[Row]:
    """CPU seconds, in the order that a new user types them, from an empty cache and then again."""

    def timed(label: str, *words: object) -> Row:
        cold, warm = (pulsegate(*words, cache=work / "cache").seconds for _ in range(2))
        return {"Command": f"`{label}`", "First use (s)": f"{cold:.1f}", "Again (s)": f"{warm:.1f}"}

    yield timed("--help", "--help")
    for name in ("tes", "gamma"):
        file = generated(work, name)
        arguments: dict[str, list[object]] = {
            "generate": ["--out", file],
            "run": [file, "--out", work / f"{name}.csv"],
            "compare": [file, "--out", work / "compare" / name],
        }
        for command, words in arguments.items():
            yield timed(f"{command} {name}", command, name, *words)
    yield timed("hls tes", "hls", "tes", "--flow", "open", "--out", work / "ip")
    yield timed("sim tes", "sim", "tes", "--out", work / "sim")


def make(work: Path) -> Iterator[Row]:
    """`make` in a clone of the last commit, with an empty cache."""
    clone = work / "clone"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    outside = ("PYTHONPATH", "OBJCACHE", "MAKEFLAGS", "DESIGN", "DATA")
    environment = {name: value for name, value in os.environ.items() if name not in outside}
    environment |= {"PULSEGATE_CACHE": str(work / "cache"), "PYTHON": sys.executable}
    seconds = {}
    for goal in ("setup", "hls", "sim", "compare"):
        before = os.times()
        subprocess.run(["make", goal], cwd=clone, env=environment, check=True)
        after = os.times()
        used = after.children_user + after.children_system
        used -= before.children_user + before.children_system
        seconds[f"`make {goal}`"] = np.array([used, after.elapsed - before.elapsed])
    seconds["All of these"] = np.sum(list(seconds.values()), axis=0)
    for step, (cpu, wall) in seconds.items():
        yield {"Step": step, "CPU minutes": f"{cpu / 60:.1f}", "Minutes": f"{wall / 60:.1f}"}


def machine(work: Path) -> Iterator[Row]:
    """Where the times were measured."""
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    yield {
        "Processor": processors[0],
        "Cores": len(processors),
        "Python": platform.python_version(),
    }


TABLES = {
    "machine": machine,
    "commands": commands,
    "throughput": throughput,
    "make": make,
    "networks": networks,
    "area": area,
    "clocks": clocks,
    "boards": boards,
    "fmax": fmax,
}

if __name__ == "__main__":
    publish_tables(PAGE, TABLES)
