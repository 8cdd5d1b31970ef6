"""Timing the `pulsegate` command as a user runs it, on small and large inputs."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from pulsegate.files.recordings import open_recording


@dataclass(frozen=True)
class Cost:
    seconds: float  # of CPU time, with that of the processes that it starts
    megabytes: float  # the most resident beyond mapped files


def pulsegate(*words: object, cache: Path | None = None, repeats: int = 1) -> Cost:
    """The best of `repeats` runs."""
    environment = os.environ | ({"PULSEGATE_CACHE": str(cache)} if cache else {})
    line = [sys.executable, "-m", "pulsegate", *map(str, words)]
    costs = []
    for _ in range(repeats):
        start, peak = _children_seconds(), 0
        process = psutil.Popen(line, env=environment, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            memory = process.memory_info()
            peak = max(peak, memory.rss - memory.shared)
            time.sleep(0.01)
        if process.returncode:
            raise SystemExit(f"failed: {' '.join(line)}")
        costs.append(Cost(_children_seconds() - start, peak / 1e6))
    best = min(costs, key=lambda cost: cost.seconds)
    print(f"{best.seconds:8.2f} s {best.megabytes:6.0f} MB  {' '.join(line[2:])}", flush=True)
    return best


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def repeated(recording: Path, out: Path, size_bytes: float) -> int:
    """Write a .npy file of about this size from copies of a recording. Returns its samples."""
    samples = np.asarray(open_recording(recording).samples)
    copies = max(1, round(size_bytes / samples.nbytes))
    shape = (copies * len(samples), *samples.shape[1:])
    with out.open("wb") as file:
        header = {"descr": samples.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        block = samples.tobytes()
        for _ in range(copies):
            file.write(block)
    os.sync()  # or writing it back would compete with the command being timed
    return copies * samples.size
