"""The keys of a gamma design that takes a preamplifier's or a photomultiplier's own signal."""

import math
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, model_validator

from pulsegate.designs import Section

LONGEST_MEAN = 4096  # samples
LONGEST_SEGMENT = 1000
LONGEST_TRIGGER = 256
MOST_SECTIONS = 12
LARGEST_GAIN = 2000  # of a section
Channels = Literal[1024, 2048, 4096, 8192, 16384]
_RATE_SEGMENTS = 100  # the live-time weight remembers as long as this many segments last
_QUICK_BASELINE = 1024  # samples; with a restorer this quick, the triggers must be quick too
_MOST_THRESHOLD = 1 << 20  # in codes times the trigger's samples


class Line(Section):
    """A line whose place the core can keep as the detector's gain drifts."""

    height_codes: float = Field(gt=0, lt=1e6, description="its pulses' height")
    fwhm_codes: float = Field(gt=0, lt=1e5, description="its width")
    share: float = Field(0.02, ge=1e-4, le=1, description="its part of all pulses")

    @property
    def steps(self) -> int:
        """The gain moves by the inverse of this at a time."""
        return 1 << min(
            max(math.ceil(math.log2(1024 * self.height_codes / self.fwhm_codes)), 8), 24
        )


class EqualiserSection(Section):
    """Adds `gain` times a moving sum of the current, which may fade as an exponential."""

    delay: int = Field(0, ge=0, le=8192, description="samples before the sum starts")
    length: int = Field(ge=1, le=8192, description="samples in the sum")
    memory: int = Field(
        0, ge=0, le=6, description="1 - 2^-memory of the sum is kept for each further `length`"
    )
    gain: float = Field(ge=-LARGEST_GAIN, le=LARGEST_GAIN, description="its weight")

    @model_validator(mode="after")
    def _memory_is_in_blocks(self) -> Self:
        if self.memory and self.length % 32:
            raise ValueError("with a memory, length must be a multiple of 32")
        return self


@dataclass(frozen=True)
class Trigger:
    samples: int
    threshold_codes: float
    hold_samples: int
    follow_codes: float  # by which each sample of a block can move the quartile


class Filters(Section):
    """Filters that take the place of the views' segmenters. `train --data` sets all of these."""

    decay_samples: float | None = Field(
        ge=0.5, le=1e7, description="the tail's; null for a reset preamplifier (run-time setting)"
    )
    sections: tuple[EqualiserSection, ...] = Field(
        (), max_length=MOST_SECTIONS, description="the equaliser, for what else a tail holds"
    )
    boost: int = Field(0, ge=0, le=10, description="beside them, the current times 2 to this power")
    track_decay: bool = Field(False, description="follow the decay time as far as an eighth off")
    leakage_codes: float = Field(0.0, ge=-1000, le=1000, description="the ramp, in codes a sample")
    baseline_samples: int = Field(
        1 << 16, ge=1 << 6, le=1 << 22, description="the baseline restorer's memory, a power of 2"
    )
    baseline_smoothing_samples: Literal[1, 2, 4, 8, 16] = Field(
        1, description="it reads the current's mean over so many samples, which has less noise"
    )
    trigger_samples: int = Field(
        ge=1, le=LONGEST_TRIGGER, description="the rise of the fast trigger's trapezoid"
    )
    noise_codes: float = Field(gt=0, le=4000, description="that trapezoid's rms noise")
    threshold_codes: float = Field(
        gt=0, le=8000, description="a segment starts where it exceeds this (run-time setting)"
    )
    tail_slope: float = Field(
        0.0, ge=0, le=100, description="its first slope against the light of a tail that is rough"
    )
    tail_limit_codes: float | None = Field(
        None, gt=0, le=1e5, description="no pulse is counted while a tail adds more than this to it"
    )
    light_samples: Literal[1, 2, 4, 8, 16, 32, 64, 128, 256, 512] = Field(
        1, description="the light is the signal's mean over so many samples"
    )
    light_is_current: bool = Field(
        False, description="or else the current's sum, on a preamplifier"
    )
    slow_samples: int = Field(
        0,
        ge=0,
        le=LONGEST_TRIGGER,
        description="the rise of the slow trigger's trapezoid; 0 for none",
    )
    slow_threshold_codes: float = Field(1.0, gt=0, le=8000, description="and its threshold")
    hold_samples: int = Field(
        ge=0, le=LONGEST_SEGMENT, description="and ends this long after it is under half of that"
    )
    shortest_samples: Literal[1, 2, 4, 8, 16] = Field(
        1, description="a segment lasts at least this long: the most samples that a beat can hold"
    )
    lead_samples: int = Field(
        ge=0, le=LONGEST_SEGMENT, description="a gap ends this long before a segment starts"
    )
    overlap_samples: int = Field(
        ge=0, le=LONGEST_SEGMENT, description="a gap is this much longer than the idle spell"
    )
    gap_samples: int = Field(
        ge=1, le=LONGEST_SEGMENT, description="idle samples that a pulse needs on each side"
    )
    mean_samples: int = Field(
        ge=1, le=LONGEST_MEAN, description="the most of a gap that is averaged: the shaping time"
    )
    single_samples: int = Field(
        ge=1, le=LONGEST_SEGMENT, description="the longest segment that a lone pulse makes"
    )
    typical_samples: float = Field(ge=1, le=LONGEST_SEGMENT, description="and the mean")
    resets: bool = Field(False, description="a fall of twice the threshold is a reset")
    recovery_samples: int = Field(
        ge=0, le=1 << 20, description="dead time after a reset or a clipped sample"
    )
    stuck_samples: int = Field(
        256, ge=0, le=1 << 20, description="so many equal codes flag a frame; 0 for no test"
    )
    highest_rate: float | None = Field(
        None,
        gt=0,
        le=0.5,
        description="pulses a sample above which frames are flagged (run-time setting)",
    )
    ceiling: int = Field(
        ge=-(1 << 15), lt=1 << 16, description="the code past which there is no room for a pulse"
    )
    channels: Channels = Field(description="the spectrum's length")
    codes_per_channel: float = Field(
        gt=1 / 63, le=1000, description="change `kev_per_bin` with it (run-time setting)"
    )
    held_line: Line | None = Field(None, description="the line on which to hold the gain")
    method: Literal["network", "classical"] = Field(
        "classical", description="with `classical` the core holds no network"
    )

    @property
    def full_scale_codes(self) -> float:
        return self.codes_per_channel * self.channels

    @property
    def leak(self) -> float:
        """The share of a tail that goes in a sample."""
        return -math.expm1(-1 / self.decay_samples) if self.decay_samples else 0.0

    @property
    def fast_trigger(self) -> Trigger:
        return self._trigger(
            self.trigger_samples, self.threshold_codes, self.hold_samples, self.noise_codes
        )

    @property
    def slow_trigger(self) -> Trigger:
        threshold = self.slow_threshold_codes
        return self._trigger(self.slow_samples or 1, threshold, self.rise_samples, threshold / 6)

    def _trigger(self, samples: int, threshold: float, hold: int, noise: float) -> Trigger:
        patience = 2 if self.baseline_samples <= _QUICK_BASELINE else 8
        unit = 256 * samples  # the firmware's steps are a power of 2 of these to a code
        step = 2 ** min(max(round(math.log2(noise * unit / 16 / patience)), 0), 20)
        return Trigger(samples, threshold, hold, step / unit)

    @property
    def rise_samples(self) -> int:
        """About the longest that a pulse's charge takes to arrive."""
        return max(self.single_samples - 2 * self.trigger_samples - self.hold_samples, 1)

    @property
    def slow_lead_samples(self) -> int:
        """A pulse begins at most this long before the slow trigger finds it."""
        return self.slow_samples + self.rise_samples if self.slow_samples else 0

    @property
    def slow_segment_samples(self) -> int:
        """It covers the time in which a larger pulse would have hidden the small one."""
        hidden = 2 * (self.slow_samples - self.trigger_samples + self.rise_samples)
        return self.single_samples + max(self.slow_lead_samples, hidden) if self.slow_samples else 0

    @property
    def hidden_codes(self) -> float:
        """A pulse under this height goes unnoticed on the rough tail of a much larger one."""
        return self.threshold_codes + self.tail_limit_codes if self.tail_limit_codes else 0.0

    @property
    def small_codes(self) -> float:
        """A pulse under this height merges with others in its own way."""
        return max(self.hidden_codes, 3 * self.threshold_codes)

    @property
    def blind_samples(self) -> int:
        """After a reset, until the trigger and the first gap hold real samples."""
        return max(2 * self.trigger_samples, self.lead_samples + self.overlap_samples)

    @property
    def prompt_samples(self) -> int:
        """Those after a pulse's time whose mean is its prompt part."""
        most = min((self.mean_samples - self.overlap_samples) // 4, self.single_samples, 64)
        return 1 << max(most, 1).bit_length() - 1

    @property
    def prompt_end_samples(self) -> int:
        """They start when the rise is over, if the energy filter's mean is long enough for that."""
        return min(
            self.rise_samples // 2 + self.prompt_samples, self.mean_samples - self.overlap_samples
        )

    @property
    def rate_memory(self) -> int:
        """The open samples that the live-time weight remembers."""
        samples = _RATE_SEGMENTS * (self.typical_samples + self.gap_samples)
        return 1 << max(9, round(math.log2(samples)))

    @property
    def decay_memory(self) -> int:
        """The decay tracker forgets as the signal's distances from its mean sum to this."""
        return self.baseline_samples << 2 + max(10, round(math.log2(self.full_scale_codes)))

    @property
    def dead_zone_codes(self) -> int:
        """Smaller distances may be noise."""
        return round(32 * self.noise_codes * math.sqrt(self.trigger_samples))

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        for trigger in self.fast_trigger, self.slow_trigger:
            if trigger.threshold_codes * trigger.samples >= _MOST_THRESHOLD:
                raise ValueError("a threshold times its trigger's samples must be under 2^20")
        if self.slow_segment_samples > LONGEST_SEGMENT:
            raise ValueError("slow_samples is too long for single_samples")
        if self.baseline_samples.bit_count() != 1:
            raise ValueError("baseline_samples must be a power of 2")
        if self.overlap_samples + self.gap_samples > self.mean_samples:
            raise ValueError("mean_samples must be at least overlap_samples + gap_samples")
        if max(self.typical_samples, self.shortest_samples) > self.single_samples:
            raise ValueError("typical_samples and shortest_samples cannot exceed single_samples")
        if self.track_decay and (self.decay_samples or 0) < 32:
            raise ValueError("track_decay needs decay_samples of 32 or more")
        return self


class Readout(Section):
    """The simulated detector of a design with filters, for `generate` and for training."""

    kind: Literal["rc", "reset", "photomultiplier"] = Field(description="what makes the signal")
    codes_per_kev: float = Field(gt=0, le=1e6, description="a step's height")
    fwhm_at_1_mev_kev: float = Field(ge=0, le=1000, description="a line's width before any noise")
    shortest_rise_samples: float = Field(gt=0, le=LONGEST_SEGMENT, description="of the charge")
    longest_rise_samples: float = Field(gt=0, le=LONGEST_SEGMENT, description="of the charge")
    smoothing_samples: float = Field(0.0, ge=0, le=1000, description="the amplifier's rise time")
    decay_samples: float | None = Field(None, ge=0.5, le=1e7, description="null if there is none")
    coupling_samples: float | None = Field(
        None, ge=1, le=1e9, description="the time constant of AC coupling; null for DC"
    )
    noise_codes: float = Field(ge=0, le=1e4, description="rms of the white noise")
    current_noise_codes: float = Field(0.0, ge=0, le=1e4, description="rms charge in a sample")
    shot_noise_codes: float = Field(
        0.0, ge=0, le=1e4, description="the light's variance over its level: a photoelectron's area"
    )
    leakage_codes: float = Field(0.0, ge=-1000, le=1000, description="mean charge in a sample")
    reset_codes: float | None = Field(
        None, gt=0, le=1 << 16, description="the rise from the baseline that sets off a reset"
    )
    reset_samples: float = Field(1.0, ge=1, le=1e6, description="the length of a reset's fall")

    @model_validator(mode="after")
    def _rises_are_ordered(self) -> Self:
        if self.shortest_rise_samples > self.longest_rise_samples:
            raise ValueError("shortest_rise_samples cannot exceed longest_rise_samples")
        return self
