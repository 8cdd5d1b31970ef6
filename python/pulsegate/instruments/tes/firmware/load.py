"""A channel's load: its settings and its weights, in the order in which the kernels take them."""

import zlib
from dataclasses import dataclass

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.loading import sealed
from pulsegate.network.weight_words import packed, weight_words

from ..config import EDGE_SIGMAS, Config
from ..formats import (
    FEATURE_FRACTION,
    FEATURES,
    FILTER_REASONS,
    GAINS,
    HIDDEN,
    LINEAR_FILTERS,
    RIPPLE,
    SCORE_FRACTION,
    SEGMENTS,
    VAE_LAYERS,
    Fixed,
)
from ..grades import FILL_TERMS, FIRST_SHORT, RATE, SCALING, SHORT_GRADES, WEIGHT, Grades
from ..layout import BLOCKS, Layout
from ..settings import Settings
from ..weight_files import read_weights
from ..weights import Vae, Weights
from .networks import filter_bank, vae_network

SETTING_WORDS, CONSTANT_WORDS = 3, SEGMENTS + 3
GAIN_WORDS = SEGMENTS * len(FILTER_REASONS) // 8
GRADER_WORDS, MENDER_WORDS = 16, SHORT_GRADES * BLOCKS
SCALING_WORDS = SHORT_GRADES * len(FEATURES)
UNLOADED_EDGE_CODES = 8192

_LEVEL_FRACTION = 4  # of the edge trigger's level
_REBOUND_LEVELS = 2  # noise sets the low too, so a rise from it needs twice the edge's level
_NO_REBOUND = 2.0**17


@dataclass(frozen=True)
class ChannelSettings:
    """What a load holds beside the weights. Levels and rails are in offset binary."""

    threshold: float
    negative: bool = False
    low_rail: int = 0
    high_rail: int = 65535
    flat_span: int = 0
    fast_shift: int = 0  # the edge trigger's two averages forget 2^-shift of their past a sample
    slow_shift: int = 1
    on_edge: bool = False
    edge_level: float = 0.0  # also what a signal must fall by before it can trigger again
    rebound: float = _NO_REBOUND  # the rise from its last low at which the edge fires on a pulse
    leak_shift: int = 0
    level: int | None = None  # of the positive-going codes
    auto_frames: int = 0
    delay: int = 1  # from a record's first sample to its trigger
    unloaded: bool = False

    @classmethod
    def of(cls, design: Design[Config]) -> "ChannelSettings":
        settings, trigger = Settings.of(design), design.config.trigger
        assert settings.learned.blocks, "the dense network's weights are part of its core"
        digitizer, edge, level = (
            settings.digitizer,
            settings.learned.blocks.edge,
            trigger.level_code,
        )
        if level is not None:
            if not digitizer.low_code < level < digitizer.high_code:
                raise PulsegateError(f"trigger.level_code: {level} is not between the rails")
            level = digitizer.offset_binary(level) ^ 0xFFFF * digitizer.negative
        edge_level = (trigger.edge_sigmas or EDGE_SIGMAS) * edge.noise_codes
        ringing = _NO_REBOUND if edge.ringing_codes is None else edge.ringing_codes
        return cls(
            threshold=settings.threshold,
            negative=digitizer.negative,
            low_rail=digitizer.offset_binary(digitizer.low_code),
            high_rail=digitizer.offset_binary(digitizer.high_code),
            flat_span=digitizer.flat_span_codes,
            fast_shift=edge.fast_shift,
            slow_shift=edge.slow_shift,
            on_edge=trigger.edge_sigmas is not None,
            edge_level=edge_level,
            rebound=min(_REBOUND_LEVELS * edge_level + ringing, _NO_REBOUND),
            leak_shift=edge.leak_shift,
            level=level,
            auto_frames=trigger.auto_samples or 0,
            delay=settings.delay,
        )

    @property
    def threshold_code(self) -> int:
        return int(self.threshold * 2**SCORE_FRACTION)

    def words(self) -> np.ndarray:
        """As `channel_settings` in hls/tes/formats.hpp reads them."""
        edge = min(round(self.edge_level * 2**_LEVEL_FRACTION), 2**20 - 1)
        switches = self.negative | self.on_edge << 1
        switches |= (self.level is not None) << 2 | self.fast_shift << 3 | self.slow_shift << 7
        switches |= self.leak_shift << 11
        rebound = int(self.rebound * 2**_LEVEL_FRACTION)
        shift = max(rebound.bit_length() - 8, 0)
        digitizer = self.low_rail | self.high_rail << 16 | self.flat_span << 32 | switches << 48
        trigger = edge | (self.level or 0) << 20 | self.delay << 36
        trigger |= rebound >> shift << 51 | shift << 59
        # The driver of a core for one channel copies the threshold to its register.
        return np.array([digitizer, trigger, self.auto_frames | self.threshold_code << 32])


def identity(layout: Layout) -> int:
    """Starts a load's checksum, so that a core refuses the weights of another layout or network."""
    return zlib.crc32(repr(VAE_LAYERS | LINEAR_FILTERS).encode(), layout.identity)


def channel_load(design: Design[Config], weights: Weights | None = None) -> np.ndarray:
    """The design's weights, or these, with its config's threshold, rails and trigger."""
    return _load(
        weights or read_weights(design), ChannelSettings.of(design), Settings.of(design).layout
    )


def array_loads(design: Design[Config]) -> np.ndarray:
    """What the driver's `load_weights` takes: a row for each channel, or one load for them all."""
    if design.channels:
        return np.array([channel_load(own) for own in design.channels.values()])
    return channel_load(design)


def unloaded(layout: Layout) -> np.ndarray:
    """Arbitrary weights, so that an array's RTL can be checked on noise with nothing loaded."""
    rng = np.random.default_rng(0)
    encoder, hidden, components, basis, measures, timing, matched = (
        fixed.rounded(
            rng.uniform(-1, 1, (rows, columns))
            * min(fixed.largest, 2**fixed.bits / 2**fixed.fraction * 4 / rows)
        )
        for rows, columns, fixed in (VAE_LAYERS | LINEAR_FILTERS).values()
    )
    weights = Weights(
        Vae(encoder / 256 // 2**-6 * 2**-6, hidden, np.zeros(HIDDEN), components, basis),
        measures,
        np.zeros(measures.shape[1]),
        5000,
        timing,
        matched,
        edges=np.arange(1, SEGMENTS) / 16,
        judged=np.arange(SEGMENTS) % 2 == 0,
        gains=rng.integers(len(GAINS), size=(SEGMENTS, len(FILTER_REASONS))),
        ripple=0,
        ripple_gain=len(GAINS) // 2,
    )
    settings = ChannelSettings(
        threshold=0, slow_shift=2, on_edge=True, edge_level=UNLOADED_EDGE_CODES,
        delay=layout.presamples + 1, unloaded=True,
    )  # fmt: skip
    return _load(weights, settings, layout)


def _load(weights: Weights, settings: ChannelSettings, layout: Layout) -> np.ndarray:
    def bank(name: str, offsets: np.ndarray | None = None) -> np.ndarray:
        return weight_words(filter_bank(name), {name: (getattr(weights, name), offsets)})

    vae = {name: (getattr(weights.vae, name), None) for name in VAE_LAYERS}
    constants = np.r_[
        weights.middle_size,
        np.rint(weights.edges * 2**FEATURE_FRACTION),
        settings.threshold_code,
        np.r_[settings.unloaded, weights.judged] @ 2 ** np.arange(1 + SEGMENTS),
        int(weights.ripple * 2**RIPPLE.fraction) << 8 | int(weights.ripple_gain),
    ]
    grader, mender, scaling = _grade_words(weights.grades or Grades.whole_only(layout))
    parts = [
        settings.words(),
        grader,
        mender,
        bank("measures", weights.offsets),
        constants.astype(np.int64),
        bank("timing"),
        scaling,
        weight_words(
            vae_network(), vae | {"hidden": (weights.vae.hidden, weights.vae.hidden_bias)}
        ),
        bank("matched"),
        packed(weights.gains.reshape(-1, 8).astype(np.int64), 8, 8),
    ]
    return sealed(np.concatenate(parts), identity(layout))


def _grade_words(grades: Grades) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As the grader, the mender and the grades' scale read them."""

    def bits(values: np.ndarray, fixed: Fixed) -> np.ndarray:
        return np.rint(fixed.rounded(values) * 2**fixed.fraction).astype(np.int64) % 2**fixed.bits

    needs = grades.least_before << 16 | grades.least_after
    windows = grades.widening @ 16 ** np.arange(4) << 16 | grades.first << 7 | grades.stop
    rates = bits(grades.rates, RATE).reshape(-1, 2) @ [1, 1 << 16]
    gaps = int(grades.quiet_gap) << 16 | int(grades.least_dip)
    grader = np.r_[gaps, np.c_[needs, windows].ravel(), grades.fill_scale, rates]
    cubics, lowest = np.zeros((SHORT_GRADES, BLOCKS), np.int64), 0
    for term, fixed in enumerate(FILL_TERMS):
        cubics |= bits(grades.fill[..., term], fixed) << lowest
        lowest += fixed.bits
    inside = np.arange(BLOCKS) < grades.stop[FIRST_SHORT - 1 :, None]
    mender = np.where(inside, bits(grades.filters, WEIGHT), cubics)
    return grader.astype(np.int64), mender.ravel(), bits(grades.scaling, SCALING).ravel()
