"""The firmware's heights beside a float optimal filter, and its trigger: docs/tes-physics.md.

python benchmarks/tes_energies.py DATA_FOLDER
"""

import sys
from pathlib import Path

import numpy as np

from doc_tables import publish
from pulsegate.instruments.tes.config import Generator
from pulsegate.instruments.tes.firmware.tagging import FirmwareArray
from pulsegate.instruments.tes.signals.simulator import Detector, saturated
from pulsegate.instruments.tes.training.survey import Pulse
from tes_baselines import optimal_filter
from tes_common import FWHM_PER_SIGMA, RECORDINGS, Channel, Trained, as_codes, core_fwhm, tes_design

PAGE = "tes-physics.md"
MAIN_LINE_CODES, LINE_REACH_CODES = 4790, 40  # of regress_chan3
TRIGGER_SIGMAS = (5, 6, 8)


def noise_widths(channel: Channel, tagger: Trained) -> tuple[float, float]:
    """The FWHM of the firmware's and the float filter's heights, for one pulse on much noise."""
    good = channel.pulses[tagger.tag(channel.pulses).good]
    peaks = np.ptp(good, axis=1)
    typical = good[np.abs(peaks / np.sort(peaks)[len(peaks) // 2] - 1) < 0.02].mean(0)
    records = typical + channel.noise - channel.noise.mean(1, keepdims=True)
    weights = optimal_filter(Pulse.of(good).shape, channel.noise)
    heights = (tagger.tag(records)["height"], as_codes(records) @ weights)
    fixed, floating = (FWHM_PER_SIGMA * float(height.std()) for height in heights)
    return fixed, floating


def line_widths(channel: Channel, tagger: Trained, count: int = 4000) -> tuple[float, float]:
    """The same for a generated line of one energy, whose pulses arrive at any phase."""
    detector = Detector(Generator(record_samples=channel.pulses.shape[1]))
    rng, heat = np.random.default_rng(1), np.full(count, 5898.75 * detector.codes_per_ev)
    pulses = saturated(detector.pulse(heat, detector.presamples + rng.random(count)))
    records = as_codes(6000 + pulses + detector.noise(count, rng))
    weights = optimal_filter(Pulse.of(records).shape, channel.noise)
    heights = (tagger.tag(records)["height"], records @ weights)
    fixed, floating = (FWHM_PER_SIGMA * float(height.std()) for height in heights)
    return fixed, floating


def main_line(channel: Channel, tagger: Trained) -> list[dict[str, object]]:
    """regress_chan3's, by each filter after each cut."""
    tags, clean = tagger.tag(channel.pulses), channel.pulses[channel.clean]
    floating = channel.pulses @ optimal_filter(Pulse.of(clean).shape, channel.noise)
    rows = []
    for cut, kept in (("none", tags.flags == 0), ("MASS", channel.clean), ("`tes`", tags.good)):
        row: dict[str, object] = {"Cut": cut}
        for name, height in (("float filter", floating), ("firmware", tags["height"])):
            centre = np.median(height[kept & (np.abs(height - MAIN_LINE_CODES) < 100)])
            line = height[kept & (np.abs(height - centre) < LINE_REACH_CODES)]
            row["Records"] = len(line)
            row[f"Core FWHM, {name}"] = f"{core_fwhm(line):.2f}"
            row[f"From the rms, {name}"] = f"{FWHM_PER_SIGMA * line.std():.2f}"
        rows.append(row)
    return rows


def trigger_test(channel: Channel, tagger: Trained, sigmas: float) -> tuple[float, int, int]:
    """The share found of pulses so many sigmas high; false triggers; and the noise's length."""
    samples, rng = channel.pulses.shape[1], np.random.default_rng(0)
    noise, sigma = channel.noise.ravel(), np.median(channel.noise.std(1))
    good = channel.pulses[tagger.tag(channel.pulses).good]
    good = good - good[:, : channel.quiet].mean(1, keepdims=True)
    design = tes_design(tagger.folder, array={"channels": 1})

    def frames(stream: np.ndarray) -> np.ndarray:
        return FirmwareArray(design).tag(as_codes(stream))["frame"]

    found = []
    for offset in range(3):  # a pulse in every third record, so that each finds the channel live
        stream, starts = noise.copy(), np.arange(2 + offset, len(channel.noise) - 3, 3) * samples
        starts += rng.integers(0, samples // 2, len(starts))
        for start, pulse in zip(starts, rng.choice(good, len(starts)), strict=True):
            stream[start : start + samples] += pulse * sigmas * sigma / pulse.max()
        late = frames(stream) - (starts + channel.presamples)[:, None]
        found += list(np.any(np.abs(late) < samples // 8, axis=1))
    return float(np.mean(found)), len(frames(noise)), len(noise)


def main(data: Path) -> None:
    channels = {name: Channel.recorded(data, name) for name in RECORDINGS}
    channels["generated Mn K-alpha"] = Channel.generated(2000, source="mn-kalpha")
    widths, triggers = [], []
    for name, channel in channels.items():
        measure = noise_widths if name in RECORDINGS else line_widths
        tagger = Trained(channel.pulses, channel.presamples, noise=channel.noise)
        fixed, floating = measure(channel, tagger)
        plain = Trained(channel.pulses, channel.presamples)
        widths.append(
            {
                "Data": name,
                "Float filter": f"{floating:.2f}",
                "Firmware": f"{fixed:.2f}",
                "Difference": f"{fixed / floating - 1:+.1%}",
                "Firmware without `--noise`": f"{measure(channel, plain)[0]:.2f}",
            }
        )
        if name == "regress_chan3":
            publish(PAGE, "main-line", main_line(channel, tagger))
            print("without --noise:", main_line(channel, plain)[-1])
        if name in RECORDINGS:
            results = [trigger_test(channel, tagger, sigmas) for sigmas in TRIGGER_SIGMAS]
            shares = {
                f"{n} sigmas": f"{r[0]:.1%}" for n, r in zip(TRIGGER_SIGMAS, results, strict=True)
            }
            false = "{1} in {2:,} samples".format(*results[0])
            triggers.append({"Recording": name, **shares, "Triggers on noise alone": false})
    publish(PAGE, "widths", widths)
    publish("tes-array.md", "trigger", triggers)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]))
