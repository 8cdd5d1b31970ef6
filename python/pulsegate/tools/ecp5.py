"""The two steps of mapping to an ECP5 that Yosys leaves out."""

import itertools
from collections import defaultdict
from copy import deepcopy
from typing import Any

Cell = dict[str, Any]


def absorb_product_registers(module: dict[str, Any]) -> None:
    """Replace the plain flip-flops behind each multiplier by its own output register.

    `module` is a flat module of Yosys's JSON. Left in the fabric, the register has the long wires
    to and from a multiplier in one clock.
    """
    cells: dict[str, Cell] = module["cells"]
    readers = defaultdict(list)
    for name, cell in cells.items():
        for port, bits in cell["connections"].items():
            for bit in bits if cell["port_directions"][port] == "input" else ():
                readers[bit].append((name, port))
    pins = {bit for port in module["ports"].values() for bit in port["bits"]}

    for multiplier in [cell for cell in cells.values() if cell["type"] == "MULT18X18D"]:
        wires = multiplier["connections"]
        used = {p: readers[bit] for p, [bit] in wires.items() if p[0] == "P" and readers[bit]}
        if not used or any(wires[port][0] in pins for port in wires if port[0] == "P"):
            continue
        if not all(
            len(to) == 1 and _only_delays(cells[to[0][0]], to[0][1]) for to in used.values()
        ):
            continue
        for port, [(name, _)] in used.items():
            register = cells.pop(name)["connections"]
            wires[port] = register["Q"]
        control = {"CLK0": register["CLK"], "CE0": ["1"], "RST0": ["0"]}
        wires.update(control)
        multiplier["port_directions"].update(dict.fromkeys(control, "input"))
        multiplier["parameters"]["REG_OUTPUT_CLK"] = "CLK0"


def replicate_operand_registers(module: dict[str, Any]) -> None:
    """Give each multiplier its own copy of a plain operand flip-flop that it shares with others.

    A layer's lanes spread across the chip, and one register cannot lie near them all.
    """
    cells: dict[str, Cell] = module["cells"]
    plain = {c["connections"]["Q"][0]: name for name, c in cells.items() if _only_delays(c, "DI")}
    pins: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, cell in cells.items():
        for port, bits in cell["connections"].items() if cell["type"] == "MULT18X18D" else ():
            if port[0] in "AB" and port[1:].isdigit() and bits[0] in plain:
                pins[bits[0]][name].append(port)

    nets = [bits for cell in cells.values() for bits in cell["connections"].values()]
    nets += [net["bits"] for net in module.get("netnames", {}).values()]
    fresh = itertools.count(1 + max(b for bits in nets for b in bits if isinstance(b, int)))
    for bit, multipliers in pins.items():
        for multiplier, ports in list(multipliers.items())[1:]:
            twin = cells[f"{plain[bit]}_copy{(net := next(fresh))}"] = deepcopy(cells[plain[bit]])
            twin["connections"]["Q"] = [net]
            cells[multiplier]["connections"].update({port: [net] for port in ports})


def _only_delays(cell: Cell, port: str) -> bool:
    """Whether this is the input of a flip-flop with no enable and no reset."""
    if (cell["type"], port) != ("TRELLIS_FF", "DI"):
        return False
    return cell["parameters"]["CEMUX"].strip() == "1" and cell["connections"]["LSR"] == ["0"]
