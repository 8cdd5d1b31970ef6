"""The keys of a gamma design that takes a preamplifier's or a photomultiplier's own signal."""

from typing import Literal, Self

from pydantic import Field, model_validator

from pulsegate.designs import Section

LONGEST_MEAN = 2048  # samples
LONGEST_SEGMENT = 1000
Channels = Literal[1024, 2048, 4096, 8192, 16384]


class Line(Section):
    """A line whose place the core can keep as the detector's gain drifts."""

    height_codes: float = Field(gt=0, lt=1e6, description="its pulses' height")
    fwhm_codes: float = Field(gt=0, lt=1e5, description="its width")


class Filters(Section):
    """Filters that take the place of the views' segmenters. `train --data` sets all of these."""

    decay_samples: float | None = Field(
        ge=0.5, le=1e7, description="the tail's; null for a reset preamplifier (run-time setting)"
    )
    track_decay: bool = Field(False, description="follow the decay time as far as an eighth off")
    leakage_codes: float = Field(0.0, ge=-1000, le=1000, description="the ramp, in codes a sample")
    baseline_samples: int = Field(
        1 << 16, ge=1 << 6, le=1 << 22, description="the baseline restorer's memory, a power of 2"
    )
    trigger_samples: int = Field(ge=1, le=128, description="the rise of the trigger's trapezoid")
    noise_codes: float = Field(gt=0, le=4000, description="that trapezoid's rms noise")
    threshold_codes: float = Field(
        gt=0, le=8000, description="a segment starts where it exceeds this (run-time setting)"
    )
    tail_share: float = Field(
        0.0, ge=0, le=1, description="plus this share of a tail that is rough with photoelectrons"
    )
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
    ceiling: int = Field(
        ge=-(1 << 15), lt=1 << 16, description="the code past which there is no room for a pulse"
    )
    channels: Channels = Field(description="the spectrum's length")
    codes_per_channel: float = Field(
        gt=1 / 63, le=1000, description="change `kev_per_bin` with it (run-time setting)"
    )
    held_line: Line | None = Field(None, description="the line on which to hold the gain")
    method: Literal["network", "classical"] = Field(
        "classical", description="the default, which `train` sets to the better (run-time setting)"
    )

    @property
    def full_scale_codes(self) -> float:
        return self.codes_per_channel * self.channels

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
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
