"""The ports of a core's top module. The vendor flow and the open flow give them the same names."""

from .core import Core, Stream

CONTROL = "s_axi_control"
RESET_CLOCKS = 16  # what AMD's AXI guide asks of a system
_TO_CORE = (
    "AWVALID",
    "AWADDR",
    "WVALID",
    "WDATA",
    "WSTRB",
    "BREADY",
    "ARVALID",
    "ARADDR",
    "RREADY",
)
_FROM_CORE = ("AWREADY", "WREADY", "BVALID", "BRESP", "ARREADY", "RVALID", "RDATA", "RRESP")


def input_ports(core: Core) -> list[str]:
    return [
        "ap_clk",
        "ap_rst_n",
        *(f"{CONTROL}_{signal}" for signal in _TO_CORE),
        *(port for stream in core.inputs for port in _with_the_data(stream)),
        *(f"{stream.name}_TREADY" for stream in core.outputs),
    ]


def output_ports(core: Core) -> list[str]:
    return [
        *(f"{CONTROL}_{signal}" for signal in _FROM_CORE),
        *(port for stream in core.outputs for port in _with_the_data(stream)),
        *(f"{stream.name}_TREADY" for stream in core.inputs),
    ]


def address_bits(core: Core) -> int:
    """The width of AWADDR and ARADDR."""
    return max(core.register_map).bit_length()


def data_bytes(stream: Stream) -> int:
    return -(-stream.word.bits // 8)


def _with_the_data(stream: Stream) -> list[str]:
    signals = ["TDATA", "TVALID", *(["TLAST", "TKEEP", "TSTRB"] if stream.framed else [])]
    return [f"{stream.name}_{signal}" for signal in signals]
