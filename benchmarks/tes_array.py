"""An array of 240 channels that differ, from training to RTL: docs/tes-array.md.

python benchmarks/tes_array.py
"""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

import pulsegate
from doc_tables import publish
from pulsegate import dispatch
from pulsegate.flows.harness import Harness
from pulsegate.instruments.tes.verification.benches import array_trial

PAGE = "tes-array.md"
CHANNELS, FEW_CHANNELS, RECORDS, FRAMES = 240, 32, 1000, 400_000
CONFIG = {"instrument": "tes", "generator": {"channel_spread": 0.3}}


def timed(action: Callable[[], Any]) -> tuple[Any, float]:
    """Its result, and its CPU seconds."""
    before = sum(os.times()[:4])
    return action(), sum(os.times()[:4]) - before


def size(designs: Path, out: Path) -> dict[str, object]:
    report = pulsegate.hls(designs, out=out, flow="open")
    used = report["resources"]
    return {
        "Channels": report["channels"],
        "Part": report["part"].partition("clg")[0],
        "Clocks a sample": f"{report['clocks_per_sample']:.2f}",
        "LUT": f"{used['lut']:,}",
        "DSP": used["dsp"],
        "BRAM36": f"{used['bram36']:g}",
    }


def in_rtl(designs: Path, data: Path) -> list[dict[str, object]]:
    """Each scenario raises at a stall, a mismatch or a loss that is not counted."""
    design, rows = dispatch.design_for("sim", designs), []
    trial = array_trial(design, [data], None, 3)
    with Harness(trial.core) as rtl:
        before = rtl.driver.counters()
        for scenario in (trial.weights_load, *trial.scenarios()):
            scenario(rtl)
            now = rtl.driver.counters()
            counts = {name: now[name] - before[name] for name in now}
            rows.append(
                {
                    "Scenario": scenario.__name__.replace("_", " "),
                    "Samples": f"{counts['samples_taken']:,}",
                    "Results": f"{counts['results_sent']:,}",
                    "Dropped and counted": counts["results_dropped"],
                    "Loads taken": counts["loads_accepted"],
                    "Refused": counts["loads_refused"],
                }
            )
            before = now
    print(f"{trial.most_on_one_frame} channels triggered on one frame")
    return rows


def main(work: Path) -> None:
    (config := work / "array.yaml").write_text(yaml.safe_dump(CONFIG))
    data, designs, stream = work / "data", work / "designs", work / "stream.npy"
    for number in range(1, CHANNELS + 1):
        pulsegate.generate(config, out=data / f"run_chan{number}.ljh", records=RECORDS, seed=number)
    trained, training_s = timed(lambda: pulsegate.train(config, data, out=designs, jobs=1))
    pulsegate.generate(designs, out=stream, frames=FRAMES)
    ran = pulsegate.run(designs, stream, out=work / "tags.csv")
    figures = {
        f"`train`, {CHANNELS} channels of {RECORDS:,} records": f"{training_s:.0f} CPU s",
        "Channels that failed": trained["failed"],
        f"Records that `run` finds in {FRAMES:,} frames": f"{ran['records']:,}",
        "Of those, good": f"{ran['good_fraction']:.1%}",
    }
    publish(PAGE, "host", [{"Step": step, "Measured": value} for step, value in figures.items()])
    publish(PAGE, "rtl", in_rtl(designs, data))
    for number in range(1, FEW_CHANNELS + 1):
        shutil.copytree(designs / f"run_chan{number}", work / "few" / f"run_chan{number}")
    publish(PAGE, "size", [size(work / "few", work / "ip")])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
