"""What pulsegate reads in a file, as facts and as a plot."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError

from .output import atomic_file
from .recordings import Recording, open_recording
from .recordings.text import HoldsASpectrumError
from .reports.figures import keep_labels_plain, styled_figure
from .spectra import SPECTRUM_SUFFIXES, Spectrum, read_spectrum

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_PLOTTED_RECORDS = 20
_PLOTTED_SAMPLES = 5000


def describe_file(
    path: str | Path, channel: str | int | None = None, plot: str | Path | None = None
) -> dict[str, Any]:
    """The facts of a recording or spectrum, with every sample checked. `plot`: a file to draw."""
    if plot is not None and Path(plot).suffix.lower() not in _PLOT_SUFFIXES:
        raise PulsegateError(f"{plot}: a plot is saved as {', '.join(_PLOT_SUFFIXES)}")
    with ExitStack() as stack:
        picture = None if plot is None else stack.enter_context(atomic_file(plot, inputs=[path]))
        content = _read(Path(path), channel)
        facts = (
            _spectrum_facts(content) if isinstance(content, Spectrum) else _recording_facts(content)
        )
        if picture:
            _draw(content, Path(path).name, picture)
    return {name: value for name, value in facts.items() if value is not None}


def _read(path: Path, channel: str | int | None) -> Recording | Spectrum:
    if path.suffix.lower() not in SPECTRUM_SUFFIXES:
        try:
            return open_recording(path, channel)
        except PulsegateError as error:
            if not isinstance(error.__cause__, HoldsASpectrumError):
                raise
    if channel is not None:
        raise PulsegateError(f"{path} is a spectrum, and --channel is for recordings")
    return read_spectrum(path, need_calibration=False)


def _recording_facts(recording: Recording) -> dict[str, Any]:
    samples, period_s = recording.samples, recording.sample_period_s
    whole = samples.dtype.kind != "f"
    low, high = (int(value) if whole else value for value in recording.value_range)
    if whole:  # these are ADC codes, so they must fit one
        limits = np.iinfo(np.int16 if low < 0 else np.uint16)
        for rows in recording.slices() if low < limits.min or high > limits.max else ():
            recording.codes(rows, signed=low < 0)
    duration_s = None if recording.triggered or not period_s else len(samples) * period_s
    if times_s := recording.read_timestamps_s:
        duration_s = float(times_s(slice(-1, None))[0] - times_s(slice(1))[0])
    return {
        "format": recording.format,
        "kind": "triggered records" if recording.triggered else "continuous stream",
        "channel": recording.channel,
        "records": len(samples) if recording.triggered else None,
        "samples_per_record" if recording.triggered else "samples": samples.shape[-1],
        "presamples": recording.presamples,
        "sample_period_s": period_s,
        "duration_s": duration_s,
        "sample_type": samples.dtype.name,
        "minimum": low,
        "maximum": high,
        "notes": "; ".join(recording.notes) or None,
    }


def _spectrum_facts(spectrum: Spectrum) -> dict[str, Any]:
    total, calibrated = float(spectrum.counts.sum()), spectrum.edges_kev is not None
    return {
        "kind": "spectrum",
        "channels": len(spectrum.counts),
        "calibration": None if calibrated else "none",
        "first_energy_kev": float(spectrum.centres_kev[0]) if calibrated else None,
        "last_energy_kev": float(spectrum.centres_kev[-1]) if calibrated else None,
        "counts": int(total) if total.is_integer() else total,
        "sigma": None if spectrum.variance is None else float(spectrum.variance.sum() ** 0.5),
        "negative_channels": int((spectrum.counts < 0).sum()) or None,
        "live_time_s": spectrum.live_time_s,
        "real_time_s": spectrum.real_time_s,
    }


def _draw(content: Recording | Spectrum, title: str, path: Path) -> None:
    with styled_figure(4.0) as figure:
        axes = figure.subplots()
        if isinstance(content, Spectrum):
            label, positions = "Channel", np.arange(len(content.counts))
            if content.edges_kev is not None:
                label, positions = "Energy (keV)", content.centres_kev
            axes.plot(positions, content.counts, drawstyle="steps-mid", linewidth=0.7)
            axes.set(xlabel=label, ylabel="Counts per channel", title=title)
            axes.set_yscale("log" if (content.counts > 0).any() else "linear")
        else:
            _draw_samples(axes, content, title)
        keep_labels_plain(figure)
        figure.savefig(path)


def _draw_samples(axes: Any, recording: Recording, title: str) -> None:
    samples, period_s = recording.samples, recording.sample_period_s
    if recording.triggered:
        shown = samples[:: -(-len(samples) // _PLOTTED_RECORDS), : 20 * _PLOTTED_SAMPLES]
        part = f"{len(shown)} of {len(samples):,} records"
    else:
        shown = samples[None, :_PLOTTED_SAMPLES]
        part = f"the first {shown.size:,} of {len(samples):,} samples"
    positions = np.arange(shown.shape[1]) - (recording.presamples or 0)
    axes.plot(positions * (period_s * 1e6 if period_s else 1), shown.T, linewidth=0.7)
    origin = " from the trigger" if recording.presamples else ""
    axes.set_xlabel(f"Time{origin} (µs)" if period_s else f"Sample{origin}")
    axes.set_ylabel("Signal (the file's units)" if samples.dtype.kind == "f" else "ADC code")
    axes.set_title(f"{title}: {part}")
