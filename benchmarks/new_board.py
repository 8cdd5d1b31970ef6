"""From a new Red Pitaya to a calibrated spectrum, and the speed of its link; all in simulation."""

import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import psutil
import yaml

import pulsegate
from doc_tables import publish_tables
from pulsegate.boards import SimulatedBoard, protocol
from pulsegate.boards.build import write_server
from pulsegate.boards.link import Link
from pulsegate.boards.protocol import OWN, PortRegister, Register
from pulsegate.instruments import instrument_of, open_design

DESIGN, PERIOD_S, PATIENT_S = "gamma-redpitaya", 8e-9, 3600
KNOWN, KNOWN_KEV = "Cs-137+Co-60", [661.66, 1173.23]  # 600 records hardly show 1332 keV
# Rates and lines. The fast source is soft, so that its pulses' tails stay within the ADC's range.
RUNS = {KNOWN: (100_000, [*KNOWN_KEV, 1332.49]), "Ba-133": (700_000, [81.0, 356.01])}
SECONDS, FRAME_SAMPLES = 0.02, 625_000  # a run ends with four frames' silence, simulated too
Row = dict[str, object]


def board_with(design: str | Path, adc: np.ndarray, pause_s: float) -> SimulatedBoard:
    opened = open_design(design)
    core = instrument_of(opened).build_core(opened, {})
    return SimulatedBoard(core, "redpitaya", adc=adc, server=True, pause_s=pause_s)


def signal(work: Path, source: str, rate_cps: float, seed: int) -> np.ndarray:
    """A detector that the design does not know: the other polarity, and 0.8 of the gain."""
    path = work / f"signal{seed}.npy"
    pulsegate.generate(DESIGN, out=path, source=source, rate_cps=rate_cps, frames=1, seed=seed)
    return np.rint(-0.8 * np.load(path)).astype(np.int16)


def spectrum(work: Path) -> Iterator[Row]:
    """Sources played into the ADC's pins of the board's Verilog, on Verilator.

    `acquire --record` takes 600 records through the server, `train` learns from them and
    calibrates on 661.66 and 1173.23 keV, and `acquire` then takes 20 ms of a spectrum with its
    events. The server is away for 1 ms between polls. Seconds are simulated ones.
    """
    raw, own = work / "raw.npy", work / "own"
    with board_with(DESIGN, signal(work, KNOWN, 20_000, 1), pause_s=0) as board:
        options = {"records": 600, "record_samples": 2048}
        print(pulsegate.acquire(DESIGN, port=board.port, timeout=PATIENT_S, record=raw, **options))  # type: ignore[arg-type]
    pulsegate.train(DESIGN, raw, out=own, line=KNOWN_KEV)
    keys = yaml.safe_load((own / "config.yaml").read_text())
    (own / "config.yaml").write_text(yaml.safe_dump(keys | {"frame_samples": FRAME_SAMPLES}))

    for source, (rate_cps, lines) in RUNS.items():
        with board_with(own, signal(work, source, rate_cps, 2), pause_s=1e-3) as board:
            events, link = work / f"{rate_cps}.csv", {"port": board.port, "timeout": PATIENT_S}
            got = pulsegate.acquire(own, seconds=SECONDS, summed=True, events=events, **link)  # type: ignore[arg-type]
        row: Row = {
            "Source": source,
            "Rate (cps)": f"{rate_cps:,}",
            "Events listed a second": f"{got['events'] / SECONDS:,.0f}",
            "Packets lost": got["packets_lost"],
            "Samples lost": got["samples_lost"],
            "Lines (keV)": "; ".join(found(got["columns"], line) for line in lines),
        }
        print(row, flush=True)
        yield row


def found(columns: Mapping[str, np.ndarray], line_kev: float) -> str:
    near = abs(columns["energy_kev"] - line_kev) < 10
    counts = columns["counts"][near]
    centroid = np.average(columns["energy_kev"][near], weights=counts)
    return f"{line_kev} at {centroid:.1f}, {counts.sum():.0f} counts"


def server(work: Path) -> Iterator[Row]:
    """The server on one x86 core, over loopback. A file stands for a bus that always has events."""
    words = np.memmap(work / "bus", "<u4", "w+", shape=protocol.END)
    data, level = (OWN + protocol.numbered_register(1, r) for r in list(PortRegister)[:2])
    words[[OWN + Register.VERSION, OWN + Register.PORTS, level]] = protocol.VERSION, 0x10001, 8192
    words[protocol.WINDOW :] = np.random.default_rng(0).integers(2**32, size=2**14)
    write_server(work / "server.pyz")
    command = [sys.executable, "server.pyz", "--device", "bus", "--port", "0"]
    with subprocess.Popen(command, cwd=work, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            link, replies = Link(process.stdout.readline().split()[-1], 3_000_000, 5), 3000
            cpu = psutil.Process(process.pid).cpu_times
            start, cpu_start = time.perf_counter(), sum(cpu()[:2])
            for _ in range(replies):
                link.read_several([(data, 8190), (level, 1)])
            wall_s, cpu_s = time.perf_counter() - start, sum(cpu()[:2]) - cpu_start
        finally:
            process.kill()
    events = replies * 8190 / 2
    yield {
        "64-bit events a CPU second of the server": f"{events / cpu_s:,.0f}",
        "Events a second at the host": f"{events / wall_s:,.0f}",
    }


TABLES = {"spectrum": spectrum, "server": server}

if __name__ == "__main__":
    publish_tables("boards.md", TABLES)
