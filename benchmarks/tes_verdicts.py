"""Whether the tagger's verdicts distort a spectrum, in fixed point."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from doc_tables import publish_tables
from pulsegate.instruments.tes.training.survey import Pulse
from tes_common import (
    DENSE,
    DETECTORS,
    FWHM_PER_SIGMA,
    MANGANESE_EV,
    RISING_EDGE_RECORDS,
    Channel,
    Trained,
    busy_line,
    core_fwhm,
    generated_line,
    recordings,
)
from tes_sensitivity import tail_of

Rows = Iterator[dict[str, object]]
Train = Callable[[np.ndarray, int], Trained]
LINE_RATIOS = (0.2, 0.44, 0.63, 0.76, 0.84, 0.92, 1, 1.1, 1.17, 1.27, 1.36, 2)
DRIFTS = (0, 0.005, -0.005)
FAST_SAMPLES = 512  # a generated detector with records of this length rises in 6 samples


def rare_line(channel: Channel, train: Train = Trained) -> float:
    """Kept of the highest quarter, up to 1.5 times the higher of the two of it in training."""
    peaks = channel.peaks
    high = peaks > np.quantile(peaks[channel.clean], 0.75)
    seen, unseen = np.split(np.flatnonzero(high & channel.clean), [2])
    tagger = train(np.vstack([channel.pulses[~high], channel.pulses[seen]]), channel.presamples)
    return tagger.kept(channel.pulses[unseen[peaks[unseen] <= 1.5 * peaks[seen].max()]])


def unseen_line(channel: Channel, side: str, train: Train = Trained) -> float:
    """Kept of the lowest or highest 15%, which training lacked, from 0.3 to 1.5 times its range."""
    peaks, sign = channel.peaks, 1 if side == "high" else -1
    unseen = sign * peaks > np.quantile(sign * peaks[channel.clean], 0.85)
    known = peaks[channel.clean & ~unseen]
    tested = unseen & channel.clean & (0.3 * known.min() <= peaks) & (peaks <= 1.5 * known.max())
    return train(channel.pulses[~unseen], channel.presamples).kept(channel.pulses[tested])


def moved(records: np.ndarray, samples: int) -> np.ndarray:
    """So many samples later."""
    margin = abs(samples)
    padded = np.pad(records, ((0, 0), (margin, margin)), "edge")
    return padded[:, margin - samples :][:, : records.shape[1]]


def shifted(channel: Channel, tagger: Trained) -> float:
    """Kept of the good records, 2 samples early or 2 late, whichever is worse."""
    good = channel.pulses[tagger.tag(channel.pulses).whole]
    return min(tagger.kept(moved(good, samples)) for samples in (-2, 2))


def rising_edge(channel: Channel, train: Train = Trained) -> float:
    """Kept of high pulses averaged with themselves half a rise later; 2% of training is such."""
    peaks, clean = channel.peaks, channel.pulses[channel.clean]
    high = channel.pulses[channel.clean & (peaks > np.quantile(peaks[channel.clean], 0.75))]
    doubles = (high + moved(high, round(Pulse.of(clean).rise / 2))) / 2
    training = np.vstack([channel.pulses, doubles[: len(channel.pulses) // 50]])
    return train(training, channel.presamples).kept(doubles)


def tail_error(channel: Channel, tagger: Trained) -> float:
    """The greatest mean error of height, in line widths, of a size of tail of which 5% are kept."""
    good = channel.pulses[tagger.tag(channel.pulses).whole]
    before, tail = tagger.tag(good)["height"], tail_of(channel.pulses[channel.clean])
    width = (
        FWHM_PER_SIGMA * tagger.tag(good[0] + channel.noise - channel.noise.mean())["height"].std()
    )
    noise, errors = np.median(good[:, : channel.quiet].std(1)), [0.0]
    for size in 2.0 ** np.arange(0, 9, 0.5):
        tags = tagger.tag(good + size * noise * tail)
        if tags.whole.mean() >= 0.05:
            errors.append(abs(np.mean((tags["height"] - before)[tags.whole])))
    return float(max(errors) / width)


def other_lines(**keys: Any) -> np.ndarray:
    """DRIFTS x LINE_RATIOS: the shares kept and judged, after training on manganese alone."""
    channel = Channel.generated(2000, source="manganese", bath_drift=0, **keys)
    tagger = Trained(channel.pulses, channel.presamples)

    def shares(ratio: float, bath: float) -> tuple[float, float]:
        tags = tagger.tag(generated_line(ratio * MANGANESE_EV, 1000, bath, **keys))
        return tags.whole.mean(), tags["judged"].mean()

    return np.array([[shares(ratio, bath) for ratio in LINE_RATIOS] for bath in DRIFTS])


def busy_run(rate: float, count: int = 4000) -> tuple[float, float, float]:
    """Trained and run at this rate: the share kept, its FWHM, and its share over 3 FWHM off."""
    noise = Channel.generated(500).noise
    tags = Trained(busy_line(rate, count, 1), 256, noise=noise).tag(busy_line(rate, count, 2))
    heights = tags["height"][tags.whole]
    width = core_fwhm(heights)
    return tags.whole.mean(), width, np.mean(np.abs(heights - np.median(heights)) > 3 * width)


def mostly_bad(channel: Channel, share: float) -> float:
    """Kept of the clean records, after training on data of which this share is not."""
    bad, clean = channel.pulses[~channel.clean], channel.pulses[channel.clean]
    count = round(len(bad) * (1 - share) / share)
    training = np.vstack([bad, clean[np.linspace(0, len(clean) - 1, count).astype(int)]])
    return Trained(np.random.default_rng(0).permutation(training), channel.presamples).kept(clean)


def shares_kept(channel: Channel, whole: Trained, train: Train) -> dict[str, float]:
    return {
        "clean records": whole.kept(channel.pulses[channel.clean]),
        "rare line": rare_line(channel, train),
        "unseen low line": unseen_line(channel, "low", train),
        "unseen high line": unseen_line(channel, "high", train),
        "shifted by 2 samples": shifted(channel, whole),
        "rising-edge pile-up": rising_edge(channel, train),
    }


@cache
def trained_channels() -> dict[str, tuple[Channel, Trained]]:
    generated = Channel.generated(1000, record_samples=FAST_SAMPLES, fault_fraction=0)
    channels = recordings() | {"generated": generated}
    return {name: (own, Trained(own.pulses, own.presamples)) for name, own in channels.items()}


def lines_table(_: Path) -> Rows:
    """Each detector is trained on 2,000 manganese records with a steady bath, a tenth of them
    faulty. The test is 1,000 clean records of each line, whose energy is given over Mn K-alpha's.
    """
    for name, keys in DETECTORS.items():
        for bath, (kept, judged) in zip(DRIFTS, other_lines(**keys).swapaxes(1, 2), strict=True):
            yield {
                "Detector": name,
                "Gain": f"{-bath:+.1%}",
                **{f"{r}": f"{share:.1%}" for r, share in zip(LINE_RATIOS, kept, strict=True)},
                "K-alpha judged": f"{judged[LINE_RATIOS.index(1)]:.0%}",
            }


def busy_table(_: Path) -> Rows:
    """4,000 generated records of one line to train on, and 4,000 to test, among other pulses."""
    for rate in (0, 0.3, 0.5):
        kept, width, outliers = busy_run(rate)
        yield {
            "Pulses in a record's length": rate,
            "Kept": f"{kept:.0%}",
            "FWHM (codes)": f"{width:.2f}",
            "Over 3 FWHM off": f"{outliers:.2%}",
        }


def kept_table(_: Path) -> Rows:
    """Clean records pass the MASS cuts at 8 sigma. A rare line has two records of the highest
    quarter in training. An unseen line is the lowest or highest 15%, left out of training. Shifted
    records are 2 samples early or late, whichever is worse. Rising-edge pile-up is a high record
    averaged with itself half a rise later, and is 2% of the training data; there lower is better.
    """
    dense = partial(Trained, model=DENSE)
    for name, (channel, whole) in trained_channels().items():
        shares = {name: shares_kept(channel, whole, Trained)}
        if name == "regress_chan3":
            whole = dense(channel.pulses, channel.presamples)
            shares[f"{name}, dense network"] = shares_kept(channel, whole, dense)
        for row, own in shares.items():
            yield {"Share kept": row} | {test: f"{share:.0%}" for test, share in own.items()}


def tails_table(_: Path) -> Rows:
    """Tails of every size are added to good records. The error is the worst mean of those kept, for
    any size of which 5% or more are kept.
    """
    channel, tagger = trained_channels()["regress_chan3"]
    good = tagger.tag(channel.pulses).whole
    restless = channel.pulses[:, : channel.quiet].std(1) > 10
    results = {
        "regress_chan3's real rising-edge pile-up, kept": f"{good[RISING_EDGE_RECORDS].sum()} of 7",
        "Its pre-triggers with an rms over 10, kept": f"{good[restless].sum()} of {restless.sum()}",
        "Its clean records kept, after training on 60% bad": f"{mostly_bad(channel, 0.6):.0%}",
    }
    for name, own in trained_channels().items():
        results[f"Height error from a tail, {name}"] = f"{tail_error(*own):.2f} line widths"
    for test, result in results.items():
        yield {"Test": test, "Result": result}


TABLES = {"lines": lines_table, "busy": busy_table, "kept": kept_table, "tails": tails_table}

if __name__ == "__main__":
    publish_tables("tes-verdicts.md", TABLES)
