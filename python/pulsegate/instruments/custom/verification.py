"""`sim`: QKeras = C++ = RTL for a user's own model."""

from collections.abc import Sequence
from pathlib import Path

from pulsegate.designs import Design
from pulsegate.firmware.depths import size_fifos
from pulsegate.flows.simulation import Bench, emulator_bench
from pulsegate.network import load_network
from pulsegate.network.diagnosis import check_against_qkeras

from .config import Config, model_file
from .firmware import build_core
from .inputs import first_codes


def benches(design: Design[Config], files: Sequence[Path], *, records: int = 4) -> list[Bench]:
    codes = first_codes(load_network(model_file(design)), files, records)
    check_against_qkeras(model_file(design), codes)
    core = build_core(design)
    size_fifos(core)
    inputs = {
        port.name: array.ravel() % (1 << port.word.bits)
        for port, array in zip(core.inputs, codes, strict=True)
    }
    return [emulator_bench("model", core, inputs)]
