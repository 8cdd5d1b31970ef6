"""The config of a user's own model. `pulsegate hls model.keras` takes every default."""

from typing import Any, Literal

from pydantic import Field

from pulsegate.designs import BaseConfig, Section


class HlsConfig(Section):
    """As hls4ml takes it."""

    IOType: Literal["io_stream", "io_parallel"] = Field(
        "io_stream", description="`io_parallel` makes a beat a whole item"
    )
    Interleave: int = Field(
        1, ge=1, description="the channels that take turns on an endless stream"
    )
    Model: dict[str, Any] = Field({}, description="`Precision`, `ReuseFactor` and `Strategy`")
    LayerType: dict[str, dict[str, Any]] = Field({}, description="the same, by class of layer")
    LayerName: dict[str, dict[str, Any]] = Field({}, description="the same, by layer")


class Config(BaseConfig):
    model: str = Field(description="a .keras, .h5, .json or .onnx file, relative to this file")
    model_weights: str | None = Field(
        None, description="a .json model's weights; NAME_weights.h5 or NAME.weights.h5 if unset"
    )
    formats_from: str | None = Field(
        None, description="sample inputs, which set the formats that the model leaves float"
    )
    hls_config: HlsConfig = HlsConfig()
