"""Standard models as firmware, beside stock hls4ml."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import pulsegate
import stock_hls4ml
from doc_tables import publish_tables
from pulsegate.firmware.emulator import Emulator
from pulsegate.network import Network, load_network
from pulsegate.network.keras_models import keras_outputs, load_model
from pulsegate.network.standalone import bare_core
from standard_models import ARCHITECTURES, sample_inputs, standard_model

PAGE = "own-model.md"
STOCK_PRECISION = {"Model": {"Precision": "ap_fixed<16,6>"}}
LEAST_ITEMS, INPUT_VALUES = 100, 80_000

Predict = Callable[[np.ndarray], np.ndarray]


def model_files(work: Path) -> Iterator[tuple[str, Path]]:
    for index, name in enumerate(ARCHITECTURES):
        standard_model(name).save(file := work / f"model{index}.keras")
        yield name, file


def emulated(network: Network) -> Predict:
    """From real values to real values, on one core, as stock hls4ml's `predict` works."""
    emulator, [port], [result] = Emulator(bare_core(network)), network.inputs, network.outputs
    return lambda x: result.values(emulator.run({port.name: port.codes(x)}).streams[result.name])


def cpu_seconds(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return time.process_time() - start


def accuracy(name: str, file: Path, work: Path) -> dict[str, object]:
    """Formats are chosen on one sample of inputs, and errors measured on another."""
    model = load_model(file)
    items = max(LEAST_ITEMS, INPUT_VALUES // int(np.prod(model.inputs[0].shape[1:])))
    x, sample = sample_inputs(model, items), sample_inputs(model, items, seed=2)
    [wanted] = keras_outputs(model, [x])

    def error(predict: Predict) -> str:
        rms = np.sqrt(np.mean((predict(x).ravel() - wanted.ravel()) ** 2))
        return f"{rms:.1e}" if rms else "0"

    def rate(predict: Predict, repeats: int) -> float:
        return items / min(cpu_seconds(partial(predict, x)) for _ in range(repeats))

    ours = emulated(load_network(file, data=sample))
    try:
        stock = stock_hls4ml.as_users_convert(model, work / file.stem)
        stock.compile()
        theirs, their_rate = error(stock.predict), rate(stock.predict, 1)
    except Exception as failure:  # hls4ml raises plain Exception, among others
        print(f"stock hls4ml fails on {name}: {failure!r}")
        theirs, their_rate = "fails", 0
    our_rate = rate(ours, 5)
    row: dict[str, object] = {
        "Model": name,
        "Stock error": theirs,
        "Ours at `<16,6>`": error(emulated(load_network(file, hls_config=STOCK_PRECISION))),
        "Ours by default": error(ours),
        "Stock items/s": f"{their_rate:,.0f}" if their_rate else "",
        "Our items/s": f"{our_rate:,.0f}"
        + f" ({our_rate / (their_rate or 1):.0f}x)" * bool(their_rate),
    }
    print(row, flush=True)
    return row


def hardware(name: str, file: Path, work: Path) -> dict[str, object]:
    np.save(data := work / f"{file.stem}.npy", sample_inputs(load_model(file), 100))
    compared = pulsegate.compare(file, data, out=work / file.stem / "report")
    report = pulsegate.hls(file, out=work / file.stem / "ip", flow="open", formats_from=data)
    pulsegate.sim(file, data, out=work / file.stem / "sim", records=2)
    if not compared["passed"]:
        raise SystemExit(f"{name} fails: {compared['verdict']}")
    used, values = report["resources"], load_network(file).inputs[0].size
    row: dict[str, object] = {
        "Model": name,
        **{kind.upper(): f"{used[kind]:,g}" for kind in ("dsp", "lut", "bram36")},
        "Clocks an item": f"{report['clocks_per_sample'] * values:,.0f}",
        "Latency, clocks": f"{report['latency_clocks']:,}",
    }
    print(row, flush=True)
    return row


def accuracies(work: Path) -> Iterator[dict[str, object]]:
    """RMS errors against Keras, and items a CPU second on one core.

    The architectures are those of hls4ml's tutorial and of MLPerf Tiny, with seeded, untrained
    weights and normally distributed inputs. Our default formats are chosen on other inputs. Stock
    hls4ml has its Vitis backend, `io_stream` and `fixed<16,6>`, and borrows our handlers of Keras 3
    layers. Our emulator is compiled with `-march=native`, and its `predict` without.
    """
    return (accuracy(name, file, work) for name, file in model_files(work))


def cores(work: Path) -> Iterator[dict[str, object]]:
    """The open flow for an xc7z020 at 100 MHz: Yosys's cells and Verilator's clocks."""
    return (hardware(name, file, work) for name, file in model_files(work))


TABLES = {"accuracy": accuracies, "hardware": cores}

if __name__ == "__main__":
    publish_tables(PAGE, TABLES)
