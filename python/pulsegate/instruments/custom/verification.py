"""`sim`: the model = C++ = RTL for a user's own model."""

from collections.abc import Sequence
from pathlib import Path

from pulsegate.designs import Design
from pulsegate.firmware.depths import size_fifos
from pulsegate.flows.simulation import Bench, emulator_bench
from pulsegate.network.diagnosis import check_network
from pulsegate.network.standalone import check_folding, port_beats

from .config import Config
from .firmware import Firmware
from .inputs import first_codes


def benches(
    design: Design[Config],
    files: Sequence[Path],
    *,
    records: int = 4,
    formats_from: Path | None = None,
) -> list[Bench]:
    firmware = Firmware.of(design, formats_from, files)
    network = firmware.network
    codes = first_codes(network, files, records)
    check_network(firmware.model, network, codes)
    core = firmware.core()
    size_fifos(core)
    check_folding(network, core, codes)
    return [emulator_bench("model", core, port_beats(core, codes))]
