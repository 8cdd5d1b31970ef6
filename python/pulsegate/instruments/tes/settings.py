"""What a trained design knows: the values that `train` learned, under the config's overrides."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from pulsegate.designs import Design
from pulsegate.designs.store import TRAINED_FILE
from pulsegate.errors import PulsegateError

from .config import LONGEST_RECORD, SHORTEST_RECORD, Adc, Config, Polarity
from .energy import Calibration
from .formats import HIGHEST_THRESHOLD, SCORE_FRACTION
from .layout import Layout

FLAGS = ("short", "long", "flat", "clipped", "auto", "", "unloaded", "crowded")  # lowest bit first
SCORE_BITS = 32
# By the kind of score: the VAE has the first, and the dense one the others.
SCORE_FRACTIONS = {"sigmas": SCORE_FRACTION, "residual": 8, "paper": 32}
SCORE_UNITS = {"sigmas": "sigmas", "residual": "ADC codes²", "paper": "normalised MSE"}
MOST_EXTRA_DELAY = 16  # an array's trigger may fire this long after the pre-trigger's end


def highest_score(kind: str) -> float:
    return (2**SCORE_BITS - 1) * 2.0 ** -SCORE_FRACTIONS[kind]


class EdgeFilter(BaseModel):
    """The difference of two running averages, on which an array's core triggers."""

    fast_shift: int = Field(ge=0, le=15)
    slow_shift: int = Field(ge=1, le=15)
    noise_codes: float = Field(gt=0, allow_inf_nan=False)
    delay: int = Field(ge=1, le=LONGEST_RECORD)  # where it fires in the training records
    leak_shift: int = Field(default=0, ge=0, le=15)
    # How far a lone pulse's edge rises a second time. If None, it fires only from rest.
    ringing_codes: float | None = Field(default=None, ge=0, allow_inf_nan=False)


class Blocks(BaseModel):
    presamples: int = Field(ge=0, lt=LONGEST_RECORD)  # of the layout
    edge: EdgeFilter
    graded: bool = False
    rise_frames: int = Field(default=16, ge=1, le=LONGEST_RECORD)  # from a pulse's start to its top


class Learned(BaseModel):
    """The `learned` block of a trained folder."""

    record_samples: int = Field(ge=SHORTEST_RECORD, le=LONGEST_RECORD)
    signed: bool
    polarity: Polarity
    flat_span_codes: int = Field(ge=0, le=65535)
    threshold: float = Field(gt=0, allow_inf_nan=False)
    # These two are None where the files did not say.
    sample_period_s: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    presamples: int | None = Field(default=None, ge=0, le=LONGEST_RECORD)
    good_fraction: float = Field(default=1.0, ge=0, le=1)  # of the training records
    blocks: Blocks | None = None  # None for the dense network
    calibration: Calibration | None = None


@dataclass(frozen=True)
class Digitizer:
    """How raw codes are to be read."""

    signed: bool
    negative: bool
    low_code: int
    high_code: int
    flat_span_codes: int

    @classmethod
    def of(cls, adc: Adc, signed: bool, polarity: Polarity, flat_span_codes: int) -> "Digitizer":
        """From what was learned, unless the config says otherwise."""
        limits = np.iinfo(np.int16 if signed else np.uint16)
        low = limits.min if adc.low_code is None else adc.low_code
        high = limits.max if adc.high_code is None else adc.high_code
        if not limits.min <= low < high <= limits.max:
            raise PulsegateError(
                f"adc.low_code, adc.high_code: {low} and {high} must be in rising order, within "
                f"this design's codes of {limits.min} to {limits.max}"
            )
        flat = flat_span_codes if adc.flat_span_codes is None else adc.flat_span_codes
        return cls(signed, (adc.polarity or polarity) == "negative", low, high, flat)

    def pulses(self, codes: np.ndarray) -> np.ndarray:
        """The records as positive-going floats."""
        return np.multiply(codes, -1.0 if self.negative else 1.0)

    def scorable(self, codes: np.ndarray) -> np.ndarray:
        """Which records are neither flat nor at a rail."""
        low, high = codes.min(1).astype(int), codes.max(1).astype(int)
        return (self.low_code < low) & (high - low > self.flat_span_codes) & (high < self.high_code)

    def offset_binary(self, code: int) -> int:
        return code + 32768 * self.signed


@dataclass(frozen=True)
class Settings:
    learned: Learned
    digitizer: Digitizer
    kind: str  # of score
    threshold: float

    @classmethod
    def of(cls, design: Design[Config]) -> "Settings":
        """Refuses a config whose keys do not describe its weights."""
        design.trained_file(TRAINED_FILE)  # raises if there are no weights, or they do not fit
        config, trained = design.config, design.trained_config or design.config
        try:
            learned = Learned.model_validate(design.learned)
        except ValidationError as error:
            key = ".".join(map(str, error.errors()[0]["loc"]))
            raise PulsegateError(
                f"{design.folder} is damaged: learned.{key} is not as `train` writes it"
            ) from error
        threshold = learned.threshold if config.score.threshold is None else config.score.threshold
        adc = trained.adc.model_copy(update=config.adc.model_dump(exclude_none=True))
        digitizer = Digitizer.of(adc, learned.signed, learned.polarity, learned.flat_span_codes)
        kind = "sigmas" if learned.blocks else trained.score.kind
        if threshold >= (limit := HIGHEST_THRESHOLD if learned.blocks else highest_score(kind)):
            raise PulsegateError(
                f"{design.name}: score.threshold is {threshold:g}, and must be under {limit:g} "
                f"{SCORE_UNITS[kind]}"
            )
        return cls(learned, digitizer, kind, threshold)

    @property
    def record_samples(self) -> int:
        return self.learned.record_samples

    @property
    def dense(self) -> bool:
        return self.learned.blocks is None

    @property
    def layout(self) -> Layout:
        assert self.learned.blocks, "the dense network has no layout"
        return Layout(self.record_samples, self.learned.blocks.presamples, self.digitizer.signed)

    @property
    def delay(self) -> int:
        """From a record's first sample to an array's trigger."""
        assert self.learned.blocks, "the dense network has no trigger"
        return min(self.learned.blocks.edge.delay, self.layout.presamples + MOST_EXTRA_DELAY)

    @property
    def score_step(self) -> float:
        return 2.0 ** -SCORE_FRACTIONS[self.kind]

    @property
    def highest_score(self) -> float:
        return highest_score(self.kind)

    @property
    def threshold_code(self) -> int:
        return int(self.threshold / self.score_step)
