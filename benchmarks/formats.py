"""CPU time to read text waveforms beside `numpy.loadtxt`, and to write results."""

import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from pulsegate.files.recordings import open_recording
from pulsegate.files.results import result_table
from pulsegate.files.spectra import Spectrum, write_spectra

SAMPLES = 1_000_000
FRAMES = 1000


def cpu_seconds(call: Callable[[], object]) -> str:
    return f"{min(timeit.repeat(call, timer=time.process_time, number=1, repeat=3)):.2f}"


def main(folder: Path) -> None:
    codes = np.random.default_rng(0).integers(900, 4000, SAMPLES)
    scope = "".join(f"{i * 2e-9:.7e},{code / 1e4}\n" for i, code in enumerate(codes.tolist()))
    texts = {
        "a sample a line": "".join(f"{code}\n" for code in codes),
        "a record a line": "".join(",".join(map(str, r)) + "\n" for r in codes.reshape(-1, 1000)),
        "one line": ",".join(map(str, codes)),
        "time and volts": scope,
        "time and volts, decimal commas": scope.replace(",", ";").replace(".", ","),
    }
    print(f"| Reading {SAMPLES:,} samples | pulsegate (s) | `numpy.loadtxt` (s) |\n|---|---|---|")
    path = folder / "waveform.csv"
    for name, text in texts.items():
        path.write_text(text)
        peer = "cannot" if ";" in text else cpu_seconds(partial(np.loadtxt, path, delimiter=","))
        print(f"| {name} | {cpu_seconds(partial(open_recording, path))} | {peer} |")
    print(f"\n| Writing {FRAMES:,} frames of 1,024 bins | pulsegate (s) |\n|---|---|")
    frames = [Spectrum(codes[:1024] / 7, np.arange(1025.0), 0.2, 0.2)] * FRAMES
    for suffix in ("csv", "n42", "spe"):
        write = partial(write_spectra, folder / f"{suffix}.{suffix}", frames)
        print(f"| {suffix.upper()} | {cpu_seconds(write)} |")
    columns = {"record": np.arange(SAMPLES), "score": codes / 7, "good": codes > 999}

    def write_results() -> None:
        with result_table(folder / "results.csv", []) as table:
            table.add(columns)

    peer = cpu_seconds(
        partial(np.savetxt, path, np.column_stack([*columns.values()]), "%.17g", ",")
    )
    print(f"\n| Writing {SAMPLES:,} rows | pulsegate (s) | `numpy.savetxt` (s) |\n|---|---|---|")
    print(f"| a number, a score and a flag | {cpu_seconds(write_results)} | {peer} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
