"""A board's top level: its pins and clocks around the shell, with the files for its tools."""

import re
from contextlib import chdir
from pathlib import Path

from litex.build.generic_platform import GenericPlatform
from litex.build.io import DifferentialInput
from litex.gen import LiteXModule
from litex.soc.cores.clock import ECP5PLL, S7MMCM
from litex_boards.platforms import radiona_ulx3s, redpitaya, tul_pynq_z2
from migen import ClockDomain, Constant, Instance, Signal
from migen.genlib.resetsync import AsyncResetSynchronizer

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core
from pulsegate.lowering import write_verilog

from ..catalogue import RED_PITAYA, SHELL, TOP, ULX3S, Board
from .shell import Shell

# These name clocks, so they follow LiteX's own constraints. The delay is Red Pitaya's figure.
_ADC_CONSTRAINTS = """
set_property IOB TRUE [get_ports {adc_data_*}]
set_input_delay -max 3.400 -clock [get_clocks -of_objects [get_ports clk125_p]] \
[get_ports {adc_data_*}]
set_clock_groups -asynchronous -group [get_clocks -of_objects [get_ports clk125_p]] \
-group [get_clocks -of_objects [get_nets sys_clk]]
"""
_REFUSE_LATE_PATHS = """foreach check {{-setup -hold}} {{
  set slack [get_property SLACK [get_timing_paths $check]]
  if {{$slack < 0}} {{ error "timing is not met: the $check slack is $slack ns" }}
}}"""


def write_shell(core: Core, board: Board, folder: Path) -> list[Path]:
    """Write the shell, the core and its memory files, and return the Verilog files."""
    sources, shell = write_verilog(core, folder), Shell(core, board)
    verilog = _platform(board).get_verilog(shell, ios=shell.pins, name=SHELL)
    (folder / f"{SHELL}.v").write_text(_undated(verilog.main_source))
    return [*sources, folder / f"{SHELL}.v"]


def write_project(core: Core, board: Board, folder: Path, clock_mhz: float, baud: int) -> None:
    """Write all the Verilog and the constraints; for a Zynq, Vivado's script too."""
    folder, platform = folder.absolute(), _platform(board)
    write_shell(core, board, folder)
    for path in sorted(folder.iterdir()):
        platform.add_source(str(path), "verilog" if path.suffix == ".v" else "memory")
    if board != ULX3S:
        platform.toolchain.bitstream_commands.append(_REFUSE_LATE_PATHS)
    try:
        with chdir(folder):  # LiteX moves there, and not back after an error
            top = _Top(platform, board, clock_mhz * 1e6, baud)
            platform.build(top, build_dir=".", build_name=TOP, run=False)
    except (ValueError, AssertionError) as error:  # how LiteX's PLLs refuse
        raise PulsegateError(
            f"the {board.name}'s PLL cannot make {clock_mhz:g} MHz: change target.clock_mhz"
        ) from error

    for unused in (f"build_{TOP}.sh", f"{TOP}.ys"):
        (folder / unused).unlink(missing_ok=True)
    (folder / f"{TOP}.v").write_text(_undated((folder / f"{TOP}.v").read_text()))
    if board != ULX3S:
        script = folder / f"{TOP}.tcl"
        portable = script.read_text().replace(f"{folder}/", "").replace(f"{folder.resolve()}/", "")
        script.write_text(portable + "\n")
    if board == RED_PITAYA:
        with (folder / f"{TOP}.xdc").open("a") as constraints:
            constraints.write(_ADC_CONSTRAINTS)


class _Top(LiteXModule):
    def __init__(self, platform: GenericPlatform, board: Board, clock_hz: float, baud: int) -> None:
        self.cd_sys, self.cd_adc = ClockDomain("sys"), ClockDomain("adc")
        crystal, codes = platform.request(platform.default_clk_name), [Signal(14), Signal(14)]
        if board == ULX3S:
            self.pll, serial = ECP5PLL(), platform.request("serial")
            self.comb += platform.request("wifi_gpio0").eq(1)  # or the ESP32 resets the FPGA
        else:
            self.pll, serial = S7MMCM(speedgrade=-1), platform.request("usb_uart")
            # The processors do nothing here, but without this cell their side is not configured.
            self.specials += Instance("PS7", name="processors", attr={"keep"})
        if board == RED_PITAYA:
            adc, pair, crystal = platform.request("adc"), crystal, Signal()
            codes = [adc.data_a, adc.data_b]
            self.comb += adc.cdcs.eq(1)  # the ADC's duty-cycle stabiliser
            self.cd_sys.clk.attr.add("keep")
            self.specials += [
                DifferentialInput(pair.p, pair.n, crystal),
                Instance("BUFG", i_I=crystal, o_O=self.cd_adc.clk),
                AsyncResetSynchronizer(self.cd_adc, ~self.pll.locked),
            ]
        self.pll.register_clkin(crystal, 1e9 / platform.default_clk_period)
        self.pll.create_clkout(self.cd_sys, clock_hz, margin=1e-6)
        self.comb += platform.request("user_led", 0).eq(self.pll.locked)
        self.specials += Instance(
            SHELL,
            name="shell",
            i_sys_clk=self.cd_sys.clk,
            i_sys_rst=self.cd_sys.rst,
            i_adc_clk=self.cd_adc.clk,
            i_adc_rst=self.cd_adc.rst,
            i_adc_first=codes[0],
            i_adc_second=codes[1],
            i_baud_step=Constant(round(2**32 * baud / clock_hz), 32),
            i_rx=serial.rx,
            o_tx=serial.tx,
            o_active=platform.request("user_led", 1),
        )


def _platform(board: Board) -> GenericPlatform:
    if board == ULX3S:
        return radiona_ulx3s.Platform(device="LFE5U-85F")
    return (redpitaya if board == RED_PITAYA else tul_pynq_z2).Platform()


def _undated(verilog: str) -> str:
    """The same design must give the same text, for the cache and for users' version control."""
    return re.sub(r"(?m)^// (Date +:|LiteX sha1 :| Auto-Generated by LiteX on).*\n", "", verilog)
