"""The network and the core of a user's own model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.files.inputs import Source
from pulsegate.firmware.core import Core
from pulsegate.network import Network
from pulsegate.network.inputs import as_data
from pulsegate.network.loading import ModelFile
from pulsegate.network.standalone import network_core

from .config import Config
from .inputs import read_values


@dataclass(frozen=True)
class Firmware:
    design: Design[Config]
    model: ModelFile
    network: Network
    formats_from: Sequence[Source]  # empty unless some format was chosen from data

    @classmethod
    def of(
        cls, design: Design[Config], formats_from: Path | None = None, data: Sequence[Source] = ()
    ) -> "Firmware":
        """Formats come from `formats_from`, the config's key or the command's data, in turn."""
        config, folder = design.config, Path(design.name).parent
        weights = folder / config.model_weights if config.model_weights else None
        hls_config = config.hls_config.model_dump(exclude_defaults=True)
        model = ModelFile(folder / config.model, weights, hls_config, config.target.part)
        pinned = formats_from or (config.formats_from and folder / config.formats_from)
        files = [pinned] if pinned else data
        network = model.plain_network(lambda plain: _values(plain, files))
        # `hls` needs no data for inputs that have formats, so those of a command must change none.
        if not files or not (network.wants_data if pinned else network.float_inputs):
            return cls(design, model, network, [])
        return cls(design, model, model.network(as_data(network, _values(network, files))), files)

    def core(self, *, emulation: bool = False) -> Core:
        target = self.design.config.target
        return network_core(self.network, "pulsegate_model", target, emulation=emulation)

    @property
    def summary(self) -> dict[str, object]:
        """Where the formats came from, if that was data."""
        return {"formats_from": ", ".join(map(str, self.formats_from))} if self.formats_from else {}


def _values(network: Network, files: Sequence[Source]) -> list[np.ndarray]:
    by_input = zip(*(read_values(network, source) for source in files), strict=True)
    return [each[0] if len(each) == 1 else np.concatenate(each) for each in by_input]
