"""The U-Net of a design with filters, on signals of a simulator that it was not trained with."""

import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import pulsegate
from pulsegate.designs.store import QUANTIZED_FILE
from pulsegate.firmware.loading import WEIGHTS_FILE
from pulsegate.firmware.packets import decode
from pulsegate.instruments.gamma.firmware.frames import frames_in
from pulsegate.instruments.gamma.firmware.processor import EVIDENCE, Processor
from pulsegate.instruments.gamma.firmware.processor_core import build_core
from pulsegate.instruments.gamma.reference.sums import EDGES, FACTORS, network_inputs
from pulsegate.instruments.gamma.training import correction
from pulsegate.instruments.gamma.training.correction_model import KNOTS, build_model
from pulsegate.instruments.gamma.training.trials import lowest_share
from support.detectors import net_region, scintillator
from support.known_spectra import Source, measure, misplaced, pulls
from support.spectrometer import builtin

DESIGN, DETECTOR = builtin("gamma-nai"), scintillator("NaI", "photomultiplier")
CONFIG, KEV = DESIGN.config, DESIGN.config.kev(np.arange(DESIGN.config.channels) + 0.5)
EUROPIUM = Source({40: 0.2, 122: 0.15, 245: 0.03, 344: 0.08, 779: 0.02, 1408: 0.01}, 20, 1200, 270)


@cache
def processor():
    return Processor.whole(DESIGN)


def frame_of(cps, samples=1_000_000, **settings):
    codes = DETECTOR.record(cps, samples).codes
    beats = processor().start(EVIDENCE, **settings)(codes)
    [frame] = frames_in(CONFIG, None, decode(processor().core.stream("results"), beats["results"]))
    return frame, processor().evidence_in(beats, samples)


@cache
def at_a_high_rate():
    return measure(DESIGN, DETECTOR, EUROPIUM, 1e6, 8, draws=4_000_000)


@cache
def wild_model():
    """With random weights, which are no worse than a bad training's."""
    model, rng = build_model(CONFIG, quantized=True), np.random.default_rng(0)
    for weights in model.trainable_weights:
        weights.assign(rng.normal(0, 0.3, weights.shape))
    return model


@pytest.mark.parametrize("name", ["gamma-labr3", "gamma-nai", "gamma-sdd"])
def test_it_is_in_the_built_in_core(name):
    assert builtin(name).config.filters.method == "network"


def test_the_core_gives_what_numpy_makes_of_its_tallies_and_the_network():
    frame, found = frame_of(1e6)
    [(counts, variance)] = correction.estimator(DESIGN.quantized_model)([found])
    assert frame.corrected and np.abs(counts - found.sums.counts()).max() > 3
    assert frame.counts == pytest.approx(counts, abs=0.05)
    assert frame.variance == pytest.approx(variance, rel=0.01, abs=0.05)
    plain, _ = frame_of(1e6, corrected=0)
    assert not plain.corrected
    assert plain.counts == pytest.approx(found.sums.counts(), abs=0.002)


def test_it_misplaces_far_fewer_counts_than_the_classical_correction():
    found = at_a_high_rate()
    ours, theirs = (misplaced(CONFIG, found.total(m).counts, found.arrived) for m in found.spectra)
    assert theirs > 0.03 and ours < 0.7 * theirs


def test_sigma_holds_for_regions_of_any_width_in_a_frame_and_in_a_sum():
    found, first = at_a_high_rate(), round(lowest_share(CONFIG) * CONFIG.channels)
    for spectrum in found.spectra["network"][0], found.total("network"):
        by_width = pulls(spectrum, found.expected * spectrum.live_time_s, first)
        assert 0.7 < np.sqrt(np.mean(np.r_[by_width[1], by_width[4], by_width[16]] ** 2)) < 1.4
        assert np.abs(np.hstack(list(by_width.values()))).max() < 5


def test_the_systematic_error_does_not_shrink_as_frames_are_added():
    frames, total = at_a_high_rate().spectra["network"], at_a_high_rate().total("network")
    one, all_ = (np.linalg.norm(s.systematic) / s.counts.sum() for s in (frames[0], total))
    assert all_ == pytest.approx(one, rel=0.15) and one > 0


def test_the_correction_fades_at_a_low_rate_and_is_off_beyond_the_training():
    frame, found = frame_of(4e4, 4_000_000)
    assert frame.corrected
    assert np.abs(frame.counts - found.sums.counts()).sum() < 0.01 * frame.counts.sum()
    too_fast = 1.3 * CONFIG.training.highest_rate / CONFIG.sample_period_s
    for (frame, found), flags in (frame_of(too_fast), 1), (frame_of(5e5, 100_000), 0):
        assert (frame.corrected, len(frame.flags)) == (False, flags)
        assert frame.counts == pytest.approx(found.sums.counts(), abs=0.002)


def test_no_weights_can_draw_a_line_or_erase_one():
    _, found = frame_of(1e6)
    inputs = [x[None] for x in network_inputs(found.matrix, found.counters)]
    factors = np.asarray(wild_model()(inputs)).reshape(EDGES, FACTORS)
    assert np.abs(factors).max() > 1
    bends = np.abs(np.diff(factors[:, 0], 2)) > 0.02
    assert set(1 + np.flatnonzero(bends)) <= set(KNOTS)

    sums, line = found.sums, np.exp(-0.5 * ((KEV - 1000) / 20) ** 2)
    nothing = replace(sums, weights=0 * line, squares=0 * line, terms=0 * sums.terms)
    assert not nothing.corrected(factors)[0].any()
    # Lone pulses are not in the matrix, so more of them leave the factors as they are.
    weight, region = sums.squares.sum() / sums.weights.sum(), net_region(KEV, 1000, 60)
    more = replace(sums, weights=sums.weights + line, squares=sums.squares + weight * line)
    gained = region @ (more.corrected(factors)[0] - sums.corrected(factors)[0])
    assert gained == pytest.approx(region @ line, rel=(weight - 1) / 4)


def test_other_weights_load_into_the_same_core(tmp_path):
    folder = shutil.copytree(DESIGN.folder, tmp_path / "other")
    wild_model().save(folder / QUANTIZED_FILE)
    summary, core = pulsegate.weights(folder, out=tmp_path / "other.npy"), build_core(DESIGN)
    assert summary["design_id"] == f"{core.design_id:#010x}"
    assert (tmp_path / "other.npy").read_bytes() != core.host_files[WEIGHTS_FILE]
