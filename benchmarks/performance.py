"""`make bench`: measure every figure of docs/performance.md, and write its tables."""

import platform
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import stock_hls4ml
from commands import Cost, pulsegate, repeated
from doc_tables import publish, verdict
from pulsegate import hls
from pulsegate.firmware.depths import fifo_bits, size_fifos
from pulsegate.firmware.emulator import Emulator
from pulsegate.flows.pace import measure_pace
from pulsegate.flows.stimulus import random_stimulus
from pulsegate.instruments import INSTRUMENTS, open_design
from pulsegate.instruments.custom.inputs import first_codes
from pulsegate.network import load_network
from pulsegate.network.diagnosis import bare_core

PAGE = "performance.md"
SMALL_FILES = {"tes": "pulses.ljh", "gamma": "stream.npy"}
AREA_TARGETS = {"tes": (180, 15_000, 70), "gamma": (64, 25_000, 120)}
Row = dict[str, object]


def row(
    figure: str, measured: str, target: str = "", met: bool | None = None, peer: str = ""
) -> Row:
    outcome = "" if met is None else verdict(met)
    return {
        "Figure": figure,
        "Measured": measured,
        "Target": target,
        "": outcome,
        "Stock hls4ml": peer,
    }


def hardware(work: Path, stock: dict[str, Any]) -> list[Row]:
    rows, cores = [], {}
    for name, targets in AREA_TARGETS.items():
        report = hls(name, out=work / "timed" / name, flow="open", timing=True)
        core = cores[name] = INSTRUMENTS[name].build_core(open_design(name), {})
        size_fifos(core)
        # Enough records for the FIFOs to fill, if any kernel were a clock too slow.
        paced = measure_pace(core, random_stimulus(core, 300 if name == "tes" else 3))
        pace, latency, fmax = paced.clocks_per_sample, paced.latency_clocks, report["fmax_mhz"]
        assert latency is not None
        limit = 2800 if name == "tes" else open_design(name).config.frame_samples
        used = [report["resources"][kind] for kind in ("dsp", "lut", "bram36")]
        fits = all(count <= most for count, most in zip(used, targets, strict=True))
        area, multipliers = (
            "{:,g} DSP, {:,g} LUT, {:,g} BRAM36",
            stock_hls4ml.multipliers(stock[name]),
        )
        rows += [
            row(
                f"`{name}`, clocks a sample",
                f"{pace:.2f}",
                "1.00",
                pace <= 1,
                "about 2 (read)" * (name == "tes"),
            ),
            row(
                f"`{name}`, last sample in to result out",
                f"{latency:,} clocks",
                f"<= {limit:,}",
                latency <= limit,
            ),
            row(
                f"`{name}`, area",
                area.format(*used),
                "<= " + area.format(*targets),
                fits,
                f"{multipliers:,} multipliers (read)",
            ),
            row(f"`{name}`, Fmax", f"{fmax:.0f} MHz", ">= 100", fmax >= 100),
        ]
    slow = hls("tes-138k", out=work / "timed" / "slow", flow="open")["resources"]["dsp"]
    core = cores["gamma"]
    ours = fifo_bits(core.only([k.name for k in core.kernels if k.name.startswith("net_")], "unet"))
    theirs = stock_hls4ml.fifo_bits(stock["gamma"])
    return [
        *rows,
        row("`tes-138k`, area", f"{slow:g} DSP", "<= 16", slow <= 16),
        row(
            "U-Net FIFO bits",
            f"{ours:,} ({ours / theirs:.1%})",
            "<= 5%",
            ours <= theirs / 20,
            f"{theirs:,} (read)",
        ),
    ]


def emulator(name: str, label: str, stock: Any, items: int, factor: int) -> Row:
    """The network alone on one core, from real values to real values, as `predict` works."""
    network = load_network(open_design(name).quantized_model)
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
        raise SystemExit(f"our {label} and stock hls4ml's give different outputs")
    fast, slow = items / fastest(ours), items / fastest(theirs)
    measured = f"{fast:,.0f} a second ({fast / slow:.0f}x)"
    return row(
        f"emulator, {label}, one core",
        measured,
        f">= {factor}x",
        fast >= factor * slow,
        f"{slow:,.0f} a second (measured)",
    )


def fastest(action: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return min(once() for _ in range(5))


def first_and_repeated_use(work: Path, name: str) -> list[Row]:
    """Each command in the order that a new user types them, from an empty cache and then again."""
    file = work / SMALL_FILES[name]
    rows: list[Row] = []
    commands: dict[str, list[object]] = {
        "generate": ["--out", file],
        "run": [file, "--out", work / f"{name}.csv"],
        "compare": [file, "--out", work / "compare" / name],
        "hls": ["--flow", "open", "--out", work / "hls" / name],
        "sim": ["--out", work / "sim" / name],
    }
    for command, words in commands.items():
        cold, warm = (pulsegate(command, name, *words, cache=work / "cache") for _ in range(2))
        rows.append(
            {
                "Command": f"`{command} {name}`",
                "First use (s)": f"{cold.seconds:.1f}",
                "Again (s)": f"{warm.seconds:.1f}",
            }
        )
    return rows


def start_up(work: Path) -> list[Row]:
    seconds = pulsegate("--help", repeats=5).seconds
    rows = [row("`pulsegate --help`", f"{seconds:.2f} s", "< 0.3", seconds < 0.3)]
    for name, file in SMALL_FILES.items():
        seconds = pulsegate(
            "run", name, work / file, "--out", work / f"{name}.csv", repeats=4
        ).seconds
        rows.append(
            row(f"`run {name}`, 4 MB, warm cache", f"{seconds:.2f} s", "< 1.5", seconds < 1.5)
        )
    return rows


def large_files(work: Path, name: str) -> list[Row]:
    costs: dict[str, list[Cost]] = {"run": [], "compare": []}
    file = work / "large.npy"
    for size_bytes in (0.5e9, 4e9):
        samples = repeated(work / SMALL_FILES[name], file, size_bytes)
        for command, out in (("run", "large.csv"), ("compare", "large")):
            costs[command].append(pulsegate(command, name, file, "--out", work / out))
    file.unlink()
    rows = []
    for command, (small, large) in costs.items():
        measured = f"{small.seconds:.1f} s, {large.seconds:.1f} s; {large.megabytes:,.0f} MB"
        linear = large.seconds <= 8 * 1.15 * small.seconds
        target, met = (
            ("linear; < 500 MB", large.megabytes < 500) if command == "run" else ("linear", True)
        )
        rows.append(row(f"`{command} {name}`, 0.5 GB and 4 GB", measured, target, linear and met))
    speed = samples / costs["run"][1].seconds / 1e6
    target_speed: tuple[Any, ...] = (">= 50", speed >= 50) if name == "gamma" else ()
    return [
        *rows,
        row(f"`run {name}`, throughput", f"{speed:.0f} million samples/s", *target_speed),
    ]


def training_and_generation(work: Path) -> list[Row]:
    large = work / "many.ljh"
    commands: dict[str, list[object]] = {
        "`generate tes`, 100,000 records": [
            "generate",
            "tes",
            "--records",
            100_000,
            "--out",
            large,
        ],
        "`generate gamma`, 100 frames": [
            "generate",
            "gamma",
            "--frames",
            100,
            "--out",
            work / "long.npy",
        ],
        "`train tes`, 2,000 records": [
            "train",
            "tes",
            "--data",
            work / SMALL_FILES["tes"],
            "--out",
            work / "few",
        ],
        "`train tes`, 100,000 records": ["train", "tes", "--data", large, "--out", work / "many"],
    }
    return [row(label, f"{pulsegate(*words).seconds:.1f} s") for label, words in commands.items()]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        models = {name: open_design(name).quantized_model for name in SMALL_FILES}
        stock = {
            name: stock_hls4ml.convert(file, work / "stock" / name) for name, file in models.items()
        }
        publish(
            PAGE, "commands", [r for name in models for r in first_and_repeated_use(work, name)]
        )
        software = [
            emulator("tes", "VAE", stock["tes"], items=500, factor=25),
            emulator("gamma", "U-Net", stock["gamma"], items=8, factor=10),
            *start_up(work),
            *(r for name in models for r in large_files(work, name)),
            *training_and_generation(work),
        ]
        publish(PAGE, "software", software)
        publish(PAGE, "hardware", hardware(work, stock))
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = {
        "Processor": processors[0],
        "Cores": len(processors),
        "Python": platform.python_version(),
    }
    publish(PAGE, "machine", [machine])


if __name__ == "__main__":
    main()
