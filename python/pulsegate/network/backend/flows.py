"""The backend as hls4ml sees it: its passes, and what a ModelGraph's methods call."""

from typing import Any

from hls4ml.backends import FPGABackend
from hls4ml.backends.backend import Backend
from hls4ml.model.flow import register_flow
from hls4ml.model.optimizer import model_optimizer
from hls4ml.model.optimizer.passes.batchnorm_opt import FuseConsecutiveBatchNormalization
from hls4ml.model.optimizer.passes.bn_fuse import FuseBatchNormalization
from hls4ml.model.optimizer.passes.seperable_to_dw_conv import SeparableToDepthwiseAndConv
from hls4ml.model.types import FixedPrecisionType

from pulsegate.errors import PulsegateError

from . import NAME, handlers  # noqa: F401

LAYERS_FLOW = "pulsegate:layers"  # as far as our layer graph, with no formats chosen


class FuseUnseenBatchNormalization(FuseBatchNormalization):
    """hls4ml's pass, but not where it would change an output or drop a precision."""

    def match(self, node: Any) -> bool:
        from .settings import given_format
        from .translation import is_last_axis

        if not super().match(node) or node.inputs[0] in node.model.outputs:
            return False
        channels = (node.get_output_variable().shape[-1],)
        if not is_last_axis(node) or {w.data.shape for w in node.get_weights()} != {channels}:
            return False
        return not any(given_format(node, name) for name in ("result", "scale", "bias"))

    def transform(self, model: Any, node: Any) -> bool:
        parent = node.get_input_node()
        if fused := bool(super().transform(model, node)):
            parent.set_attr("source", node.get_attr("source"))
        return fused


class FuseUnseenScales(FuseConsecutiveBatchNormalization):
    """Likewise."""

    def match(self, node: Any) -> bool:
        return bool(super().match(node)) and node.inputs[0] not in node.model.outputs


class SplitSeparable(SeparableToDepthwiseAndConv):
    """hls4ml's pass, which would forget what the framework calls the result."""

    def transform(self, model: Any, node: Any) -> bool:
        super().transform(model, node)
        model.graph[f"{node.name}_pointwise"].set_attr("source", node.get_attr("source"))
        return True


class PulsegateBackend(Backend):
    def __init__(self) -> None:
        super().__init__(NAME)
        self.register_pass("fuse_batch_normalization", FuseUnseenBatchNormalization)
        self.register_pass("fuse_scales", FuseUnseenScales)
        self.register_pass("split_separable", SplitSeparable)
        read = register_flow("read", ["pulsegate:read_again"], backend=NAME)
        check = register_flow("check", ["pulsegate:check_config"], [read], backend=NAME)
        # Those of hls4ml's passes that change no result. Its others lower the precision.
        passes = ["pulsegate:split_separable", "pulsegate:fuse_scales"]
        passes += ["pulsegate:fuse_batch_normalization"]
        optimize = register_flow("optimize", passes, [check], backend=NAME)
        layers = register_flow("layers", ["pulsegate:translate_layers"], [optimize], backend=NAME)
        self._flow = register_flow("ip", ["pulsegate:choose_formats"], [layers], backend=NAME)

    def _init_file_optimizers(self) -> dict[str, Any]:
        return {}

    def get_default_flow(self) -> str:
        return str(self._flow)

    def create_initial_config(
        self,
        part: str = "xc7z020clg400-1",
        clock_period: float = 10,
        sample_rate_hz: float | None = None,
        io_type: str = "io_stream",
        **others: Any,
    ) -> dict[str, Any]:
        if others:
            raise PulsegateError(f"the backend {NAME} does not take {', '.join(sorted(others))}")
        target = {"Part": part, "ClockPeriod": clock_period, "SampleRateHz": sample_rate_hz}
        return target | {"IOType": io_type, "HLSConfig": {}}

    def convert_precision_string(self, precision: Any) -> Any:
        try:
            return FPGABackend.convert_precision_string(precision)
        except (ValueError, AttributeError, KeyError, IndexError) as error:
            cause = f"{precision!r} is not a precision such as ap_fixed<16,6>"
            raise PulsegateError(cause) from error

    def create_layer_class(self, layer_class: Any) -> Any:
        from .nodes import node_class

        return node_class(layer_class)

    @model_optimizer()
    def read_again(self, graph: Any) -> bool:
        from .rereading import read_again

        graph.original = read_again(graph)
        return False

    @model_optimizer()
    def check_config(self, graph: Any) -> bool:
        from ..faults import Faults
        from .settings import config_faults

        config, faults = graph.config.config, Faults()
        faults += [f"hls_config: {fault}" for fault in config_faults(graph)]
        if config.get("OutputPredictions"):
            faults.append("output_data_tb is not supported: the emulator gives those outputs")
        faults.refuse()
        return False

    @model_optimizer()
    def translate_layers(self, graph: Any) -> bool:
        from .translation import translate

        graph.layer_graph, graph.layer_names = translate(graph)
        return False

    @model_optimizer()
    def choose_formats(self, graph: Any) -> bool:
        """Give each result its type: the narrowest that cannot overflow, unless it is rounded."""
        from .project import Project

        project = graph.project = Project(graph)
        graph.trace, graph._compile = project.trace, project.compile  # hls4ml has no hook for these
        network = project.network
        tensors = dict(zip(network.input_layers, network.inputs, strict=True))
        tensors |= network.layer_outputs
        for node in graph.get_layers():
            if tensor := tensors.get(graph.layer_names[node.name]):
                word = tensor.word
                precision = FixedPrecisionType(word.bits, word.bits - tensor.fraction, word.signed)
                node.get_output_variable().type.precision = precision
        return False

    def write(self, graph: Any) -> None:
        graph.project.write()

    def predict(self, graph: Any, x: Any) -> Any:
        return graph.project.predict(x)

    def build(self, graph: Any, **options: Any) -> dict[str, Any]:
        return dict(graph.project.build(**options))
