"""CPU time to read text waveforms beside `numpy.loadtxt`, and to write results."""

import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from doc_tables import publish
from pulsegate.files.recordings import open_recording
from pulsegate.files.results import result_table
from pulsegate.files.spectra import Spectrum, write_spectra

PAGE = "formats.md"
SAMPLES = 1_000_000
FRAMES = 1000
Row = dict[str, object]


def cpu_seconds(call: Callable[[], object]) -> str:
    return f"{min(timeit.repeat(call, timer=time.process_time, number=1, repeat=3)):.2f}"


def reading(folder: Path, codes: np.ndarray) -> Iterator[Row]:
    scope = "".join(f"{i * 2e-9:.7e},{code / 1e4}\n" for i, code in enumerate(codes.tolist()))
    texts = {
        "a sample a line": "".join(f"{code}\n" for code in codes),
        "a record a line": "".join(",".join(map(str, r)) + "\n" for r in codes.reshape(-1, 1000)),
        "one line": ",".join(map(str, codes)),
        "time and volts": scope,
        "time and volts, decimal commas": scope.replace(",", ";").replace(".", ","),
    }
    path = folder / "waveform.csv"
    for name, text in texts.items():
        path.write_text(text)
        peer = "cannot" if ";" in text else cpu_seconds(partial(np.loadtxt, path, delimiter=","))
        yield {
            f"Reading {SAMPLES:,} samples": name,
            "pulsegate (s)": cpu_seconds(partial(open_recording, path)),
            "`numpy.loadtxt` (s)": peer,
        }


def spectra(folder: Path, codes: np.ndarray) -> Iterator[Row]:
    frames = [Spectrum(codes[:1024] / 7, np.arange(1025.0), 0.2, 0.2)] * FRAMES
    for suffix in ("csv", "n42", "spe"):
        write = partial(write_spectra, folder / f"{suffix}.{suffix}", frames)
        yield {
            f"Writing {FRAMES:,} frames of 1,024 bins": suffix.upper(),
            "pulsegate (s)": cpu_seconds(write),
        }


def rows(folder: Path, codes: np.ndarray) -> Iterator[Row]:
    columns = {"record": np.arange(SAMPLES), "score": codes / 7, "good": codes > 999}
    stacked = np.column_stack([*columns.values()])

    def write() -> None:
        with result_table(folder / "results.csv", []) as table:
            table.add(columns)

    peer = partial(np.savetxt, folder / "peer.csv", stacked, "%.17g", ",")
    yield {
        f"Writing {SAMPLES:,} rows": "a number, a score and a flag",
        "pulsegate (s)": cpu_seconds(write),
        "`numpy.savetxt` (s)": cpu_seconds(peer),
    }


def main(folder: Path) -> None:
    codes = np.random.default_rng(0).integers(900, 4000, SAMPLES)
    for table in (reading, spectra, rows):
        publish(PAGE, table.__name__, list(table(folder, codes)), "CPU time, best of three.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
