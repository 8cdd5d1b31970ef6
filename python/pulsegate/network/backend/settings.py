"""The keys of an hls4ml config. Each is honoured, or refused by its name."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

from hls4ml.backends import FPGABackend
from hls4ml.model.types import UnspecifiedPrecisionType
from hls4ml.utils.config import _get_precision_from_quantizer

from ..graph import Folding
from ..layers.base import FixedPoint
from .quantizers import format_of

_SECTIONS = ("Model", "LayerType", "LayerName", "Flows", "IOType")
_VARIABLES = ("default", "result", "weight", "bias", "scale", "depthwise", "pointwise")
_SPLIT_VARIABLES = ("depthwise_result", "pointwise_result")
_FLAGS = ("Trace", "TraceOutput", "BitExact", "AllowDAFallback", "AllowV2Fallback")
_FOR_PYTORCH = ("ChannelsLastConversion", "TransposeOutputs")  # see rereading.py


def config_faults(graph: Any) -> Iterator[str]:
    config = graph.config.config["HLSConfig"]
    yield from (f"the key {key} is not supported" for key in config if key not in _SECTIONS)
    if (io_type := _io_type(graph)) not in ("io_stream", "io_parallel"):
        yield f"IOType is io_stream or io_parallel, not {io_type!r}"
    yield from _section_faults("Model", config["Model"], [])
    nodes = list(graph.get_layers())
    nested = any(node.class_name == "LayerGroup" for node in nodes)  # whose layers are not here yet
    for section in ("LayerType", "LayerName"):
        for name, keys in config.get(section, {}).items():
            meant = [node for node in nodes if name in _known_as(node, section)]
            if not meant and not nested:
                yield f"{section}.{name} matches no layer of the model"
            yield from _section_faults(f"{section}.{name}", keys, meant)


def default_format(graph: Any) -> FixedPoint | None:
    precision = _by_variable(graph.config.config["HLSConfig"]["Model"]).get("default", "auto")
    return format_of(FPGABackend.convert_precision_string(precision))


def given_format(node: Any, variable: str) -> FixedPoint | None:
    """What the config asks for, unless that only repeats one of the model's quantizers."""
    config = node.model.config
    precision, _ = config.get_precision(node, variable)
    if isinstance(precision, UnspecifiedPrecisionType):
        return None
    # For a type of layer, hls4ml writes the precision of the first such layer's quantizer.
    by_name = "Precision" in config.config["HLSConfig"].get("LayerName", {}).get(node.name, {})
    implied = {_implied(n, variable) for n in ([node] if by_name else node.model.get_layers())}
    return None if str(precision) in implied else format_of(precision)


def folding(node: Any) -> Folding:
    config = node.model.config
    keys = config.config["HLSConfig"]["Model"] | config.get_layer_config(node)
    fastest = keys.get("Strategy", "").lower() == "latency"
    return Folding(config.get_reuse_factor(node), fastest, keys.get("ParallelizationFactor", 1))


def is_parallel(graph: Any) -> bool:
    return bool(_io_type(graph) == "io_parallel")


def _io_type(graph: Any) -> Any:
    return graph.config.config["HLSConfig"].get("IOType", graph.config.config["IOType"])


def _known_as(node: Any, section: str) -> tuple[str, ...]:
    if section == "LayerName":
        return (node.name,)
    return node.class_name, node.get_attr("class_name")


def _section_faults(section: str, keys: Mapping[str, Any], nodes: list[Any]) -> Iterator[str]:
    for key, value in keys.items():
        if key == "Precision":
            for variable, precision in _by_variable(keys).items():
                if fault := _precision_fault(variable, precision, nodes):
                    yield f"{section}.Precision.{variable}: {fault}"
        elif not _is_honoured(key, value):
            yield f"{section}.{key}: {value!r} is not supported"


def _is_honoured(key: str, value: Any) -> bool:
    match key:
        case "ReuseFactor" | "ParallelizationFactor":
            return isinstance(value, Integral) and int(value) >= 1
        case "Strategy":
            return str(value).lower() in ("latency", "resource")
        case "BramFactor":
            return isinstance(value, int | float) and value >= 0
    return key in _FLAGS + _FOR_PYTORCH


def _precision_fault(variable: str, precision: Any, nodes: list[Any]) -> str | None:
    implied = {_implied(node, variable) for node in nodes} - {None}
    if precision == "auto" or str(precision) in implied:
        return None
    if variable not in _VARIABLES + _SPLIT_VARIABLES:
        return "it is not supported; sums are exact, and tables are sized for their curves"
    if implied and variable != "result":
        return "the model's own quantizer sets it"
    try:
        format_of(FPGABackend.convert_precision_string(precision))
    except NotImplementedError as error:
        return f"{error} is not supported"
    except (ValueError, AttributeError, KeyError, IndexError):
        return f"{precision!r} is not a precision such as ap_fixed<16,6>"
    return None


def _by_variable(keys: Mapping[str, Any]) -> Mapping[str, Any]:
    precision = keys.get("Precision", {})
    return precision if isinstance(precision, Mapping) else {"default": precision}


def _implied(node: Any, variable: str) -> str | None:
    """The precision that `config_from_keras_model` writes for a quantizer."""
    if variable == "result":
        quantizer = node.get_attr("activation_quantizer")
        return quantizer and str(_get_precision_from_quantizer(quantizer))
    quantizer = node.get_attr(f"{variable}_quantizer")
    return quantizer and str(getattr(quantizer, "theirs", quantizer).hls_type)
