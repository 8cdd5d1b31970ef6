"""Networks at up to a sample a clock, beside alkaid on the same weights and the same Yosys.

Name tables as arguments to measure only those.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import hls4ml
import numpy as np
from alkaid.codegen import RTLModel
from alkaid.trace import FVArrayInput, HWConfig, trace
from alkaid.trace.ops import quantize, relu

from doc_tables import publish_tables
from pulsegate import Core, Kernel, Stream, Target, load_network
from pulsegate.firmware.packets import decode
from pulsegate.flows.equivalence import assert_matches_emulator
from pulsegate.network.inputs import input_arrays, input_codes
from pulsegate.network.keras_models import keras
from pulsegate.network.standalone import network_core, port_beats
from pulsegate.tools import yosys
from pulsegate.tools.synth_xilinx import mapping_script

import qkeras as q  # isort: skip (Keras's backend is chosen by now)

Row = dict[str, object]
# The layers' sizes, the share of weights that is pruned, and the input's bits and integer bits.
MLPS = {"Jet tagger": ((16, 64, 32, 32, 5), 0.75, (10, 2)), "Qubit": ((100, 8, 4, 1), 0, (12, 1))}
PART = "xc7k325tffg900-2"  # its DSP slices are enough for any interval
MLP_MHZ = 70
SIX_BITS = q.quantized_bits(6, 0, alpha=1)
WEIGHTS = {"kernel_quantizer": SIX_BITS, "bias_quantizer": SIX_BITS}
FIR = """
#include "base.hpp"
struct filter {
  ap_int<16> x[16] = {};
  bool step(hls::stream<ap_int<16> >& in, hls::stream<ap_int<16> >& out) {
    static const int h[16] = {%s};
    if (in.empty()) return false;
    for (int i = 15; i > 0; --i) x[i] = x[i - 1];
    x[0] = in.read();
    long long sum = 0;
    for (int i = 0; i < 16; ++i) sum += x[i] * ap_int<16>(h[i]);
    out.write(sum >> 17);
    return true;
  }
};
"""


def seeded(shape: tuple[int | None, ...], layers: list[Any], pruned: float = 0) -> keras.Model:
    model, random = keras.Sequential([keras.Input(shape), *layers]), np.random.default_rng(0)
    weights = []
    for variable in model.get_weights():
        drawn = random.normal(0, 0.25 if variable.ndim > 1 else 0.1, variable.shape)
        if variable.ndim > 1:
            drawn[np.abs(drawn) < np.quantile(np.abs(drawn), pruned)] = 0
        weights.append(np.rint(drawn * 32).clip(-31, 31) / 32)
    model.set_weights(weights)
    return model


@cache
def mlp(name: str) -> tuple[keras.Model, np.ndarray]:
    """The model, and inputs on its grid."""
    (inputs, *hidden, outputs), pruned, (bits, integer) = MLPS[name]
    layers = [q.QActivation(q.quantized_bits(bits, integer))]
    for size in hidden:
        layers += [q.QDense(size, **WEIGHTS), q.QActivation(q.quantized_relu(6, 0))]
    model = seeded((inputs,), [*layers, q.QDense(outputs, **WEIGHTS)], pruned)
    step = 2.0 ** (integer + 1 - bits)
    x = np.random.default_rng(1).normal(0, 0.5, (100_000, inputs)).clip(-1.99, 1.99)
    return model, np.rint(x / step) * step


@cache
def traced(name: str) -> Any:
    """alkaid's logic, with QKeras's rounding of ties."""
    (model, x), (bits, integer) = mlp(name), MLPS[name][2]
    weights = [np.float64(array) for array in model.get_weights()]
    inputs = FVArrayInput((x.shape[1],), HWConfig(1, 1, -1))
    y = quantize(inputs, 1, integer, bits - 1 - integer) @ weights[0] + weights[1]
    for kernel, bias in zip(weights[2::2], weights[3::2], strict=True):
        y = quantize(relu(y), 0, 0, 6, overflow_mode="SAT", round_mode="RND_CONV") @ kernel + bias
    logic = trace(inputs, y)
    if not np.array_equal(logic.predict(x[:1000]), model(x[:1000])):
        raise SystemExit(f"{name}: alkaid's outputs and Keras's differ")
    return logic


def figures(used: dict[str, float], delay_ns: float, latency: int) -> Row:
    return {
        **{kind.upper(): f"{used[kind]:,g}" for kind in ("lut", "ff", "dsp")},
        "Latency, clocks": latency,
        "Logic delay, ns": f"{delay_ns:.2f}",
        "Their product, ns": f"{latency * delay_ns:.0f}",
    }


def measured(core: Core, inputs: dict[str, np.ndarray], wanted: np.ndarray, steps: int) -> Row:
    """Simulates so many items or time steps, and synthesises the core if they give `wanted`."""
    run = assert_matches_emulator(core, inputs, optimise=False, trace=False)
    [port], [taken] = core.outputs, run.accepted.values()
    beats = run.outputs[port.name]
    got = beats.data
    if port.fields:
        got = decode(port, got)["values"] * port.fields[0].scale
    if not np.array_equal(got.ravel(), wanted.ravel()):
        raise SystemExit(f"{core.top}: the RTL's outputs are wrong")
    left, area = beats.clocks.reshape(steps, -1)[:, -1], yosys.measure_area(core)
    assert area.logic_delay_ns
    return {
        "Interval": f"{np.diff(left[steps // 2 :]).mean():.3g}",
        **figures(area.resources, area.logic_delay_ns, int(left[0] - taken[0])),
    }


def our_mlp(name: str, interval: int) -> Row:
    model, x = mlp(name)
    reuse = {"IOType": "io_parallel", "Model": {"ReuseFactor": interval}}
    network = load_network(model, hls_config=reuse, part=PART)
    core = network_core(network, "mlp", Target(part=PART, clock_mhz=MLP_MHZ))
    beats = port_beats(core, input_codes(network, [x[:100]]))
    return measured(core, beats, np.asarray(model(x[:100])), 100)


def alkaids_mlp(name: str) -> Row:
    script = mapping_script(Core("mlp"), "synth_xilinx -family xc7")
    script += [yosys.WRITE_CELLS, *yosys.time_logic("mlp")]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rtl = RTLModel(traced(name), folder / "rtl", "mlp", latency_cutoff=3, ternary_fuse=False)
        rtl.write()
        for file in (folder / "rtl" / "src").rglob("*.v"):
            file.rename(folder / file.name)
        done = yosys.run_on_folder("alkaid's MLP", folder, script)
    delay_ns = yosys.latest_arrival_ns(done / "timing.txt")
    used = yosys.count_resources(yosys.read_cells(done))
    return {"Interval": 1, **figures(used, delay_ns, int(rtl.latency))}


def parallel(work: Path) -> Iterator[Row]:
    """One item a clock. Yosys's `synth_xilinx` for the 7 series sizes both, with one script, and
    gives the logic delay, with no routing. The weights are seeded, with 6 bits. The jet tagger is
    16-64-32-32-5 with 75% of them pruned, and the qubit read-out 100-8-4-1. Our RTL and alkaid's
    emulator give Keras's bits. Ours has AXI-Stream ports with back-pressure, and alkaid's has none.
    Ours is scheduled for 70 MHz, and alkaid's with `latency_cutoff=3`.
    """
    for name in MLPS:
        yield {"Network": name, "Tool": "pulsegate", **our_mlp(name, 1)}
        yield {"Network": name, "Tool": "alkaid", **alkaids_mlp(name)}


def intervals(work: Path) -> Iterator[Row]:
    """The same networks with `io_parallel`, by `ReuseFactor`, sized as in `parallel`. The interval
    is simulated, and the RTL gives Keras's bits.
    """
    for name in MLPS:
        for interval in (1, 2, 4, 8, 16, 32, 64):
            yield {"Network": name, "ReuseFactor": interval, **our_mlp(name, interval)}


def on_stream(model: keras.Model, channels: int) -> Row:
    network = load_network(model, hls_config={"Interleave": channels})
    core = network_core(network, "streamed", Target(sample_rate_hz=100e6))
    x = np.random.default_rng(1).normal(0, 0.5, (200, channels, 1))
    beats = port_beats(core, input_codes(network, input_arrays(network, x)))
    wanted = np.asarray(model(x.swapaxes(0, 1))).swapaxes(0, 1)
    return measured(core, beats, wanted, 200 * channels)


def streams(work: Path) -> Iterator[Row]:
    """Whole cores with their ports, scheduled for 100 MHz and sized as in `parallel`. The interval
    is in clocks a sample. On the whole stream, the RTL gives Keras's or NumPy's bits.
    """
    taps = np.random.default_rng(0).integers(-8000, 8000, 16)
    codes = np.random.default_rng(1).integers(-(2**15), 2**15, 200)
    (header := work / "filter.hpp").write_text(FIR % ", ".join(map(str, taps)))
    core = Core("filtered")
    core.add(Kernel("fir", "filter", header, [Stream("x")], [Stream("y")]))
    row = measured(core, {"x": codes}, np.convolve(codes, taps)[:200] >> 17, 200)
    yield {"Core": "FIR filter in C++, 16 taps of 16 bits", **row}

    causal = {"padding": "causal", "activation": q.quantized_relu(8, 1), **WEIGHTS}
    layers = [q.QConv1D(5, 3, **causal), q.QConv1D(5, 3, dilation_rate=2, **causal)]
    layers += [q.QConv1D(1, 2, dilation_rate=4, **causal)]
    model = seeded((None, 1), [q.QActivation(q.quantized_bits(12, 1)), *layers])
    yield {"Core": "Causal CNN, 100 weights of 6 bits", **on_stream(model, 1)}

    cell = {"activation": q.quantized_tanh(6), "recurrent_activation": q.quantized_sigmoid(6)}
    cell |= {"recurrent_quantizer": SIX_BITS, "state_quantizer": q.quantized_bits(8, 0, alpha=1)}
    gru = q.QGRU(8, return_sequences=True, reset_after=True, **cell, **WEIGHTS)
    model = seeded((None, 1), [q.QActivation(q.quantized_bits(12, 1)), gru])
    yield {"Core": "GRU of 8 units, 16 channels in turn", **on_stream(model, 16)}


def converted(model: keras.Model) -> Any:
    config = hls4ml.utils.config_from_keras_model(model, backend="Pulsegate")
    return hls4ml.converters.convert_from_keras_model(model, hls_config=config, backend="Pulsegate")


def emulators(work: Path) -> Iterator[Row]:
    """Items a CPU second, on one thread, from 100,000 items of real values to real values. The best
    of five calls of `predict`, which is hls4ml's for pulsegate. The two tools' outputs are equal.
    Ours is compiled for the processor, with `-march=native`.
    """

    def rate(predict: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> float:
        seconds = []
        for _ in range(5):
            start = time.process_time()
            predict(x)
            seconds.append(time.process_time() - start)
        return len(x) / min(seconds)

    for name in MLPS:
        (model, x), logic = mlp(name), traced(name)
        tools = converted(model).predict, partial(logic.predict, n_threads=1)
        if not np.array_equal(tools[0](x), tools[1](x)):
            raise SystemExit(f"{name}: our outputs and alkaid's differ")
        ours, theirs = (rate(tool, x) for tool in tools)
        rates = {"pulsegate": f"{ours:,.0f}", "alkaid": f"{theirs:,.0f}"}
        yield {"Network": name, **rates, "Ratio": f"{ours / theirs:.1f}"}


TABLES = {"parallel": parallel, "intervals": intervals, "streams": streams, "emulators": emulators}

if __name__ == "__main__":
    publish_tables("fast-networks.md", TABLES)
