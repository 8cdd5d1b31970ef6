"""The core of a user's own model."""

from pulsegate.designs import Design
from pulsegate.firmware.core import Core
from pulsegate.network import load_network
from pulsegate.network.standalone import network_core

from .config import Config, model_file


def build_core(design: Design[Config], *, emulation: bool = False) -> Core:
    network = load_network(model_file(design))
    return network_core(network, "pulsegate_model", design.config.target, emulation=emulation)
