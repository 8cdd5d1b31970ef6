"""The keys of a `tes` design."""

from typing import Literal, Self

from pydantic import Field, model_validator

from pulsegate.designs import BaseConfig, Section

SHORTEST_RECORD = 128  # the score's serial arithmetic takes about 110 clocks a record
LONGEST_RECORD = 16384  # the accumulators are sized for this

Polarity = Literal["positive", "negative"]


class Adc(Section):
    """Run-time settings that describe the digitizer."""

    polarity: Polarity | None = Field(
        default=None, description="which way pulses go; as `train` found it if unset"
    )
    low_code: int | None = Field(
        default=None,
        ge=-32768,
        le=65535,
        description="the lower rail; the least 16-bit code if unset",
    )
    high_code: int | None = Field(
        default=None,
        ge=-32768,
        le=65535,
        description="the upper rail; the greatest 16-bit code if unset",
    )
    flat_span_codes: int | None = Field(
        default=None,
        ge=0,
        le=65535,
        description="a record that spans no more codes holds no pulse, and is bad; "
        "`train` sets it from the noise if unset",
    )


class Model(Section):
    """The autoencoder: two hidden layers, the latent vector, two hidden layers, the record."""

    width: int = Field(default=32, ge=2, le=256, description="units in each hidden layer")
    latent: int = Field(default=8, ge=1, le=16, description="size of the latent vector")
    output: Literal["linear", "sigmoid"] = Field(
        default="linear", description="the last activation"
    )
    weight_bits: int = Field(default=18, ge=8, le=18, description="width of the weights")
    activation_bits: int = Field(
        default=18, ge=8, le=18, description="width of the hidden activations"
    )

    @model_validator(mode="after")
    def _latent_fits(self) -> Self:
        if self.width < 2 * self.latent:
            raise ValueError("width must be at least twice latent")
        return self


class Score(Section):
    kind: Literal["residual", "paper"] = Field(
        default="residual",
        description="`residual`: the residual's variance plus its squared matched-filter peak, "
        "in ADC codes squared; `paper`: the mean squared error of the normalised record",
    )
    keep_fraction: float = Field(
        default=0.99,
        ge=0.5,
        lt=1,
        description="share of good pulses that `train` sets the cut to keep",
    )
    threshold: float | None = Field(
        default=None, ge=0, description="the highest good score; as `train` set it if unset"
    )


class Training(Section):
    steps: int = Field(default=3000, ge=1, le=10**7, description="batches of float training")
    quantized_steps: int = Field(
        default=200, ge=0, le=10**7, description="batches of quantization-aware training"
    )
    records: int = Field(
        default=4000,
        ge=50,
        le=100_000,
        description="the most records to use, spread over the data; never over 16 million samples",
    )


class Generator(Section):
    """The simulated detector behind `generate`, and behind any command given no data."""

    record_samples: int = Field(
        default=1024,
        ge=SHORTEST_RECORD,
        le=LONGEST_RECORD,
        description="length of a record; a trained design generates its own length",
    )
    sample_period_s: float = Field(default=7.2e-6, gt=0, description="time between samples")
    source: Literal["fluorescence", "mn-kalpha"] = Field(
        default="fluorescence",
        description="lines from 1.5 to 9 keV on a continuum, or Mn K-alpha alone",
    )
    noise_codes: float = Field(default=6.0, gt=0, le=1000, description="rms of the noise")
    fault_fraction: float = Field(
        default=0.1, ge=0, le=1, description="share of records with a fault"
    )


class Tolerance(Section):
    """How far fixed point may be from float before `compare` and `sim` fail."""

    score: float = Field(
        default=0.05,
        gt=0,
        description="greatest error of a score, over the larger of it and the threshold",
    )
    verdict_agreement: float = Field(
        default=0.99, gt=0, le=1, description="least share of equal verdicts"
    )


class Config(BaseConfig):
    adc: Adc = Adc()
    model: Model = Model()
    score: Score = Score()
    training: Training = Training()
    generator: Generator = Generator()
    tolerance: Tolerance = Tolerance()
