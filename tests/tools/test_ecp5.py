import copy

import pytest

from pulsegate.tools.ecp5 import absorb_product_registers, replicate_operand_registers


def cell(kind, inputs, outputs, **parameters):
    directions = dict.fromkeys(inputs, "input") | dict.fromkeys(outputs, "output")
    connections = {port: [bit] for port, bit in (inputs | outputs).items()}
    return {
        "type": kind,
        "parameters": parameters,
        "connections": connections,
        "port_directions": directions,
    }


def register(source, output, reset="0", enable="1 "):
    return cell("TRELLIS_FF", {"CLK": 2, "DI": source, "LSR": reset}, {"Q": output}, CEMUX=enable)


def module(**cells):
    multiplier = cell("MULT18X18D", {"A0": 3}, {"P0": 10, "P1": 11, "P2": 12})
    return {"ports": {}, "cells": {"multiplier": multiplier, "low": register(10, 20), **cells}}


def test_plain_registers_move_into_the_multiplier():
    netlist = module(high=register(11, 21))
    absorb_product_registers(netlist)
    [multiplier] = netlist["cells"].values()
    assert multiplier["parameters"] == {"REG_OUTPUT_CLK": "CLK0"}
    assert [multiplier["connections"][port] for port in ("P0", "P1", "CLK0")] == [[20], [21], [2]]


@pytest.mark.parametrize(
    "other",
    [register(11, 21, reset=4), register(11, 21, enable="CE"), cell("LUT4", {"A": 10}, {"Z": 21})],
)
def test_a_product_with_any_other_reader_is_left_alone(other):
    netlist = module(other=other)
    before = copy.deepcopy(netlist)
    absorb_product_registers(netlist)
    assert netlist == before


def test_each_multiplier_gets_its_own_copy_of_a_plain_operand_register():
    lanes = {f"lane{i}": cell("MULT18X18D", {"A0": 20, "A1": 20, "B0": 21}, {}) for i in range(3)}
    cells = {"shared": register(10, 20), "held": register(11, 21, enable="CE"), **lanes}
    replicate_operand_registers({"cells": cells})
    inputs_of = {
        c["connections"]["Q"][0]: c["connections"]["DI"]
        for c in cells.values()
        if "Q" in c["connections"]
    }
    wires = [lane["connections"] for lane in lanes.values()]
    assert len({lane["A0"][0] for lane in wires}) == 3
    assert all(
        inputs_of[w["A0"][0]] == [10] and w["A1"] == w["A0"] and w["B0"] == [21] for w in wires
    )
