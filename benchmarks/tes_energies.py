"""The firmware's heights beside float optimal filters, and its trigger."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from doc_tables import publish_tables
from pulsegate.instruments.tes.config import Generator
from pulsegate.instruments.tes.firmware.tagging import FirmwareArray
from pulsegate.instruments.tes.signals.simulator import Detector
from pulsegate.instruments.tes.training.survey import Pulse
from tes_baselines import optimal_filter
from tes_common import (
    FWHM_PER_SIGMA,
    MANGANESE_EV,
    Channel,
    Trained,
    as_codes,
    core_fwhm,
    generated_line,
    recordings,
    tes_design,
    unsaturated,
)

Rows = Iterator[dict[str, object]]
MAIN_LINE_CODES, LINE_REACH_CODES = 4790, 40  # of regress_chan3
SATURATED_EV = (22_000, 32_000, 50_000)
TRIGGER_SIGMAS = (5, 6, 8)


def noise_widths(channel: Channel, with_noise: bool = True) -> list[float]:
    """The FWHM of a line on a real noise run: the firmware's, then two float filters'.

    The second float filter is blind to a tail, as the firmware is.
    """
    clean, rng = channel.pulses[channel.clean], np.random.default_rng(0)
    pulse, samples = Pulse.of(clean), clean.shape[1]
    rise, decay = pulse.rise / 3 / samples, np.clip(pulse.decay / samples, 0.03, 0.2)
    keys = Generator(record_samples=samples, rise_share=min(rise, 0.02), decay_share=decay)
    detector, height = Detector(keys, presamples=channel.presamples), np.median(channel.peaks)
    windows = np.lib.stride_tricks.sliding_window_view(channel.noise.ravel(), samples)

    def line(phases: np.ndarray) -> np.ndarray:
        pulses = unsaturated(detector, np.full(len(phases), height), channel.presamples + phases)
        return as_codes(pulses + windows[rng.integers(len(windows), size=len(phases))])

    quiet = channel.noise if with_noise else None
    tagger = Trained(line(rng.random(1000)), channel.presamples, noise=quiet)
    records = line(np.full(2000, 0.5))
    shape = unsaturated(detector, np.ones(1), np.array([channel.presamples + 0.5]))[0]
    tail = np.exp(-np.arange(samples) / detector.decay)
    heights = [
        tagger.tag(records)["height"],
        *(records @ optimal_filter(shape, channel.noise, *blind) for blind in ([], [tail])),
    ]
    return [float(FWHM_PER_SIGMA * height * own.std() / own.mean()) for own in heights]


def saturated_widths(count: int = 1000) -> np.ndarray:
    """SATURATED_EV x 3 of FWHM in eV: the firmware's, and two float filters' made for that energy.

    One is made from the average pulse, and the other from its change with energy.
    """
    keys, noise = {"position_spread": 0}, Channel.generated(2000).noise
    energies = (6000, 12_000, *SATURATED_EV)
    training = np.vstack([generated_line(e, 400, seed=e, **keys) for e in energies])
    tagger, widths = Trained(np.random.default_rng(0).permutation(training), 256, noise=noise), []
    for energy in SATURATED_EV:
        # With one seed, the two lines differ in nothing but their energy.
        low, high = (generated_line(energy * s, count, **keys) for s in (1, 1.002))
        shape = Pulse.of(low).shape
        filters = [
            optimal_filter(wanted, noise, np.gradient(shape), blind_to_delay=False)
            for wanted in (shape, (high - low).mean(0))
        ]
        pairs = [
            [tagger.tag(line)["height"] for line in (low, high)],
            *([low @ weights, high @ weights] for weights in filters),
        ]
        widths.append([core_fwhm(a) * 0.002 * energy / np.mean(b - a) for a, b in pairs])
    return np.array(widths)


def line_widths(channel: Channel, tagger: Trained, count: int = 4000) -> tuple[float, float]:
    """The firmware's and a float filter's FWHM of a generated line that arrives at any phase."""
    records = as_codes(generated_line(MANGANESE_EV, count, record_samples=channel.pulses.shape[1]))
    weights = optimal_filter(Pulse.of(records).shape, channel.noise)
    heights = (tagger.tag(records)["height"], records @ weights)
    fixed, floating = (FWHM_PER_SIGMA * float(height.std()) for height in heights)
    return fixed, floating


def main_line(channel: Channel, tagger: Trained) -> list[dict[str, object]]:
    """regress_chan3's, by each filter after each cut."""
    tags, clean = tagger.tag(channel.pulses), channel.pulses[channel.clean]
    floating = channel.pulses @ optimal_filter(Pulse.of(clean).shape, channel.noise)
    rows = []
    for cut, kept in (("none", tags.flags == 0), ("MASS", channel.clean), ("`tes`", tags.whole)):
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
    good = channel.pulses[tagger.tag(channel.pulses).whole]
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


def noise_table(_: Path) -> Rows:
    """FWHM in ADC codes of a generated pulse, with the recording's height, rise and decay, added to
    2,000 stretches of that detector's noise run (±1.6%; the ratios are closer). The float filters
    use every sample and the true shape, and ignore an offset and a delay. All take their noise from
    that run.
    """
    for name, channel in recordings().items():
        fixed, floating, blind = noise_widths(channel)
        yield {
            "Noise": name,
            "Firmware": f"{fixed:.2f}",
            "Float filter": f"{floating:.2f}",
            "Float filter, blind to tails": f"{blind:.2f}",
            "Firmware without `--noise`": f"{noise_widths(channel, False)[0]:.2f}",
        }


def saturation_table(_: Path) -> Rows:
    """FWHM in eV of 1,000 generated records (±4%), on a sensor that saturates at 24 keV and has no
    position dependence. One design is trained on five lines. Each float filter is made for its
    line.
    """
    for energy, (fixed, average, tangent) in zip(SATURATED_EV, saturated_widths(), strict=True):
        yield {
            "keV": energy // 1000,
            "Firmware": f"{fixed:.1f}",
            "Float filter of the average pulse": f"{average:.1f}",
            "Float filter of its change with energy": f"{tangent:.1f}",
        }


def main_line_table(_: Path) -> Rows:
    """regress_chan3's main line in ADC codes, within 40 of its centre and with no correction for
    drift. The core's width is that of a Gaussian with the same quartiles (±6%).
    """
    channel = recordings()["regress_chan3"]
    yield from main_line(channel, Trained(channel.pulses, channel.presamples, noise=channel.noise))


def trigger_table(_: Path) -> Rows:
    """The share of a recording's pulses that an array's trigger finds, when they are scaled to so
    many sigmas of its noise run and added to that.
    """
    for name, channel in recordings().items():
        tagger = Trained(channel.pulses, channel.presamples, noise=channel.noise)
        results = {n: trigger_test(channel, tagger, n) for n in TRIGGER_SIGMAS}
        yield {
            "Recording": name,
            **{f"{n} sigmas": f"{found:.1%}" for n, (found, *_) in results.items()},
            "Triggers on noise alone": "{1} in {2:,} samples".format(*results[TRIGGER_SIGMAS[0]]),
        }


TABLES = {
    "noise": noise_table,
    "saturation": saturation_table,
    "main-line": main_line_table,
    "trigger": trigger_table,
}

if __name__ == "__main__":
    publish_tables("tes-heights.md", TABLES)
