import itertools

import numpy as np
import pytest

from pulsegate import PulsegateError
from pulsegate.firmware.clang import compile_cpp
from pulsegate.firmware.core import Core, Field, Kernel, Register, Stream, Word
from support.cores import tiny_core

BYTE = Word(8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda core: {"name": "look"}, "another kernel has that name"),
        (lambda core: {"inputs": [core.stream("values")]}, "values has a reader already"),
        (lambda core: {"outputs": [core.stream("values")]}, "values has a writer already"),
        (lambda core: {"registers": core.registers[1:2]}, "results_sent has a writer already"),
        (lambda core: {"outputs": [Stream("values", BYTE)]}, "is named values"),
        (lambda core: {"outputs": [Stream("design_id", BYTE)]}, "is named design_id"),
        (lambda core: {"outputs": [Stream("wide", Word(4097))]}, "1 to 4096 bits, not 4097"),
        (lambda core: {"registers": [Register("wide", Word(33), "", True)]}, "1 to 32 bits"),
        (lambda core: {"registers": [Register("gain", BYTE, "", True, 256)]}, "0 to 255, not 256"),
        (lambda core: {"registers": [Register("apply", Word(1), "", True)]}, "have the value 1"),
        (lambda core: {"outputs": [Stream("my data", BYTE)]}, "letters, digits and underscores"),
        (lambda core: {"outputs": [Stream("signed", BYTE)]}, "signed is taken in C"),
        (lambda core: {"outputs": [Stream("tiny", BYTE)]}, "has the name of the core"),
        (lambda core: {"outputs": [Stream("vague")]}, "vague has no word"),
        (lambda core: {"inputs": [core.stream("results")]}, "TLAST, which only a port can"),
    ],
)
def test_wrong_wiring_is_refused_and_leaves_the_core_as_it_was(change, message):
    core = tiny_core()
    wiring = {
        "name": "extra",
        "cpp_type": "new_t",
        "header": "base.hpp",
        "inputs": [],
        "outputs": [],
    }
    with pytest.raises(PulsegateError, match=message):
        core.add(Kernel(**wiring | change(core)))
    assert len(core.kernels) == len(tiny_core().kernels)


@pytest.mark.parametrize("value", [0.5, np.array([1, 2.5])])
def test_a_constant_with_a_fraction_is_refused(value):
    with pytest.raises(PulsegateError, match="GAIN must be whole"):
        Core("top").config("config", GAIN=value)


def test_a_config_is_never_replaced_by_another_of_its_name():
    core = tiny_core()
    with pytest.raises(PulsegateError, match="another config named look_config"):
        core.config("look_config", GAIN=1)
    assert core.definitions == tiny_core().definitions


def test_kernels_are_kept_in_the_order_of_the_data_whatever_the_order_of_adding():
    streams = [Stream(f"stream{n}", BYTE) for n in range(5)]
    for order in itertools.permutations(range(4)):
        core = Core("chain")
        for n in order:
            core.add(Kernel(f"k{n}", "any", "base.hpp", [streams[n]], [streams[n + 1]]))
        assert [kernel.name for kernel in core.kernels] == ["k0", "k1", "k2", "k3"]


def test_vitis_gets_a_table_at_its_true_width(tmp_path):
    core = Core("top")
    core.config("taps", weight=[[-(2**17), 5], [7, 9]])
    check = 'static_assert(__is_same(decltype(taps_weight_rom), const ap_int<18>[2][2]), "");'
    (tmp_path / "check.cpp").write_text(f'#include "base.hpp"\n{core.definitions["taps"]}{check}')
    flags = ["-fsyntax-only", "-DPG_LOWERING"]
    compile_cpp(tmp_path / "check.cpp", tmp_path / "none", "lowering", [*flags, "-D__SYNTHESIS__"])
    with pytest.raises(PulsegateError, match="static assertion failed"):
        compile_cpp(tmp_path / "check.cpp", tmp_path / "none", "lowering", flags)


def test_the_design_id_covers_what_a_driver_relies_on():
    def design_id(second="first", word=BYTE, value=1, field=None, swap=False):
        core, names = Core("two"), ["first", second]
        for index, name in enumerate(names[::-1] if swap else names):
            out = Stream(f"out{index}", BYTE, fields=[field or Field("height", "")])
            setting = Register(name, word, "", True, value)
            core.add(Kernel(f"k{index}", "any", "base.hpp", [], [out], [setting]))
        return core.design_id

    changes = [{}, {"second": "other"}, {"second": "other", "swap": True}, {"word": Word(9)}]
    fields = [Field("area", ""), Field("height", "", 2), Field("height", "", signed=True)]
    changes += [{"field": field} for field in fields]
    assert len({design_id(**change) for change in changes}) == len(changes)
    assert design_id(value=2, field=Field("height", "recalibrated", scale=3)) == design_id()
