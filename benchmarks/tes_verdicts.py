"""Whether the tagger's verdicts distort a spectrum, in fixed point: docs/tes-verdicts.md.

python benchmarks/tes_verdicts.py DATA_FOLDER
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from doc_tables import publish
from pulsegate.instruments.tes.config import Generator
from pulsegate.instruments.tes.signals.simulator import Detector, saturated
from pulsegate.instruments.tes.training.survey import Pulse
from tes_common import DENSE, FWHM_PER_SIGMA, RECORDINGS, RISING_EDGE_RECORDS, Channel, Trained
from tes_sensitivity import tail_of

PAGE = "tes-verdicts.md"
Train = Callable[[np.ndarray, int], Trained]
DENSE_RECORDINGS = ("regress_chan3", "nsls2 chan1")  # those with several lines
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
    good = channel.pulses[tagger.tag(channel.pulses).good]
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
    good = channel.pulses[tagger.tag(channel.pulses).good]
    before, tail = tagger.tag(good)["height"], tail_of(channel.pulses[channel.clean])
    width = (
        FWHM_PER_SIGMA * tagger.tag(good[0] + channel.noise - channel.noise.mean())["height"].std()
    )
    noise, errors = np.median(good[:, : channel.quiet].std(1)), [0.0]
    for size in 2.0 ** np.arange(0, 9, 0.5):
        tags = tagger.tag(good + size * noise * tail)
        if tags.good.mean() >= 0.05:
            errors.append(abs(np.mean((tags["height"] - before)[tags.good])))
    return float(max(errors) / width)


def generated_line(height: float, count: int = 300, samples: int = 1024) -> np.ndarray:
    """Clean records whose peaks are so many codes high."""
    detector, rng = Detector(Generator(record_samples=samples)), np.random.default_rng(7)
    heats = np.geomspace(1, 300_000, 4000)
    heat = np.full(count, np.interp(height, saturated(heats), heats))
    pulses = saturated(detector.pulse(heat, detector.presamples + rng.random(count)))
    return 6000 + pulses + detector.noise(count, rng)


def other_lines(train: Train = Trained, samples: int = 1024) -> dict[str, str]:
    """After training on Mn K-alpha alone, or with 1% of another line."""
    channel = Channel.generated(1000, source="mn-kalpha", record_samples=samples)
    height = float(np.median(channel.peaks))
    line = partial(generated_line, samples=samples)
    tagger, shares = train(channel.pulses, channel.presamples), {}
    for ratio in (0.2, 0.3, 0.6, 0.9, 1.1, 1.5, 2):
        tags = tagger.tag(line(ratio * height))
        flagged = np.mean(tags.flags != 0)
        shares[f"{ratio}"] = f"{tags.good.mean():.0%}" + (
            f", {flagged:.0%} flagged" if flagged else ""
        )
    rare = line(1.3 * height)
    tagger = train(np.vstack([channel.pulses, rare[:10]]), channel.presamples)
    return shares | {"1.3, 1% of training": f"{tagger.kept(rare[10:]):.0%}"}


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


def main(data: Path) -> None:
    channels = {name: Channel.recorded(data, name) for name in RECORDINGS}
    channels["generated"] = Channel.generated(1000, record_samples=FAST_SAMPLES, fault_fraction=0)
    whole = {name: Trained(c.pulses, c.presamples) for name, c in channels.items()}
    publish(PAGE, "tails", tails_and_bad_data(channels, whole))
    kept = {name: shares_kept(c, whole[name], Trained) for name, c in channels.items()}
    dense = partial(Trained, model=DENSE)
    for name in DENSE_RECORDINGS:
        channel = channels[name]
        kept[f"{name}, dense"] = shares_kept(
            channel, dense(channel.pulses, channel.presamples), dense
        )
    publish(PAGE, "kept", [
        {"Share kept": test} | {name: f"{shares[test]:.0%}" for name, shares in kept.items()}
        for test in kept["generated"]
    ])  # fmt: skip
    publish(PAGE, "lines", [
        {"Height over Mn K-alpha's": "default", **other_lines()},
        {"Height over Mn K-alpha's": "dense", **other_lines(dense)},
    ])  # fmt: skip


def tails_and_bad_data(
    channels: dict[str, Channel], whole: dict[str, Trained]
) -> list[dict[str, str]]:
    channel = channels["regress_chan3"]
    good = whole["regress_chan3"].tag(channel.pulses).good
    restless = channel.pulses[:, : channel.quiet].std(1) > 10
    results = {
        "regress_chan3's real rising-edge pile-up, kept": f"{good[RISING_EDGE_RECORDS].sum()} of 7",
        "Its pre-triggers with an rms over 10, kept": f"{good[restless].sum()} of {restless.sum()}",
        "Its clean records kept, after training on 52% bad": f"{mostly_bad(channel, 0.52):.0%}",
        "The same, 60% bad": f"{mostly_bad(channel, 0.6):.0%}",
    }
    for name, own in channels.items():
        error = f"{tail_error(own, whole[name]):.2f} line widths"
        results[f"Worst height error from an added tail, {name}"] = error
    return [{"Test": test, "Result": result} for test, result in results.items()]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]))
