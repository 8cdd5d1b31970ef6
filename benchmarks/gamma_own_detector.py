"""`train --data` on half of a real recording, tested on pile-up built from the other half."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import gamma_protocol as protocol
from doc_tables import DOCS, publish, verdict
from gamma_protocol import PAGE, WORK, at, best_classical, mean
from pulsegate.designs import Design
from pulsegate.files.recordings import open_recording
from pulsegate.files.reports.figures import styled_figure
from pulsegate.instruments.gamma import metrics
from pulsegate.instruments.gamma.config import SPECTRUM_BINS, Config
from pulsegate.instruments.gamma.signals.detector import detector_of
from pulsegate.instruments.gamma.signals.simulator import pile_up
from pulsegate.instruments.gamma.training import pulses

RECORDINGS = {
    "Red Pitaya": ("waveforms/redpitaya-daq/coincidence/waveforms.npy", 0),
    "WaveDump SiPM": ("waveforms/toward/SiPM_2006272158/wave0.dat", None),
}
BUDGET = {"frames": 2000, "steps": 6000}
DUTY_CYCLES = (1, 2, 3)
FRAMES = 3
GROUP_BINS = 16


def grouped(counts: np.ndarray) -> np.ndarray:
    return metrics.normalise(counts).reshape(-1, GROUP_BINS).sum(axis=1)


def grouped_kl(truth: np.ndarray, estimate: np.ndarray) -> float:
    return metrics.kl(grouped(truth), grouped(estimate))


def streams(
    design: Design[Config], held_out: pulses.Measured
) -> Iterator[tuple[str, float, np.ndarray, np.ndarray]]:
    """The held-out pulses, as recorded, at Poisson times on the design's noise."""
    config, rng = design.config, np.random.default_rng(0)
    energies = held_out.areas / config.adc.codes_per_unit
    detector = replace(detector_of(design), shapes=held_out.pulses / held_out.areas[:, None])
    truth = np.histogram(energies, np.arange(SPECTRUM_BINS + 1) - 0.5)[0]
    for duty in DUTY_CYCLES:
        rate = duty / held_out.lobe_samples
        for _ in range(FRAMES):
            chosen = rng.integers(len(energies), size=rng.poisson(rate * config.frame_samples))
            codes = pile_up(config, detector, chosen, energies[chosen], config.frame_samples, rng)
            yield "held out", rate, truth, codes


def main() -> None:
    data, rows, shown = protocol.data_folder(__doc__), [], {}
    WORK.mkdir(parents=True, exist_ok=True)
    for name, (path, channel) in RECORDINGS.items():
        records = np.asarray(open_recording(data / path, channel).samples)
        folder = "gamma-" + name.lower().replace(" ", "-")
        np.save(WORK / f"{folder}.npy", records[::2])
        design = protocol.trained(
            folder, protocol.load("gamma"), [WORK / f"{folder}.npy"], **BUDGET
        )
        adc = design.config.adc
        held_out = pulses.measure(list(records[1::2]), (adc.lowest, adc.highest))
        results = protocol.measure(design, streams(design, held_out))
        for duty in DUTY_CYCLES:
            found = at(results, duty / held_out.lobe_samples)
            row = {
                "Recording": f"{name}: {len(held_out.pulses)} pulses of {held_out.lobe_samples}",
                "Duty cycle": duty,
                "Rate error": f"{protocol.rate_error(found):.1%}",
            }
            for bins, metric in ((SPECTRUM_BINS // GROUP_BINS, grouped_kl), (1024, metrics.kl)):
                fixed, floating, raw = (
                    mean(found, metric, method) for method in ("fixed", "float", "uncorrected")
                )
                row[f"KL in {bins} bins: fixed (float)"] = f"{fixed:.2f} ({floating:.2f})"
                row[f"Uncorrected (best classical), {bins}"] = (
                    f"{raw:.2f} ({best_classical(found, metric):.2f})"
                )
                row[f"Half of uncorrected, {bins}"] = verdict(fixed <= raw / 2)
            blurred = detector_of(design).resolved(found[0].truth)
            rows.append(row | {"No pile-up, 1024": f"{metrics.kl(found[0].truth, blurred):.2f}"})
        shown[name] = at(results, 2 / held_out.lobe_samples)[0]
    publish(PAGE, "own-detector", rows)

    with styled_figure(3.4) as figure:
        edges = np.arange(0, SPECTRUM_BINS + 1, GROUP_BINS)
        for axes, (name, trial) in zip(figure.subplots(1, len(shown)), shown.items(), strict=True):
            axes.stairs(
                grouped(trial.truth), edges, fill=True, color="0.8", label="held-out pulses"
            )
            axes.stairs(
                grouped(trial.spectra["uncorrected"]), edges, color="C0", label="uncorrected"
            )
            axes.stairs(grouped(trial.spectra["fixed"]), edges, color="C1", label="fixed point")
            axes.set(
                title=f"{name}, duty cycle 2", xlabel="energy (bins)", ylabel="share of counts"
            )
            axes.legend()
        figure.savefig(DOCS / "img" / "gamma-own-detector.png")


if __name__ == "__main__":
    main()
