import numpy as np
import pytest

from pulsegate.firmware.core import Core, Field, Stream, Word
from pulsegate.firmware.plumbing import packet_fifo
from pulsegate.flows.harness import Harness
from pulsegate.lowering import write_verilog

LENGTHS = {"single": 1, "small": 8, "large": 2100}  # the large one's buffer is two FIFOs


@pytest.fixture
def rtl():
    core = Core("gates")
    for name, beats in LENGTHS.items():
        packets = Stream(f"to_{name}", Word(16), fields=[Field("beats", "its number", beats)])
        packet_fifo(core, packets, name, buffered_packets=1)
    with Harness(core, optimise=False) as harness:
        yield harness


def passed(rtl, name, packets):
    """Send numbered packets, and return the numbers of those that come out, which are whole."""
    rtl.send(f"to_{name}", np.repeat(np.arange(packets), LENGTHS[name]))
    rtl.flush()
    rtl.throttle(name, 0.0)
    rtl.run(2 * LENGTHS[name] + 100)
    beats = rtl.receive(name)
    rows = beats.data.reshape(-1, LENGTHS[name])
    assert (rows == rows[:, :1]).all()
    assert beats.last.sum() == beats.last[LENGTHS[name] - 1 :: LENGTHS[name]].sum() == len(rows)
    counters = rtl.driver.counters()
    assert (counters[f"{name}_sent"], counters[f"{name}_dropped"]) == (
        len(rows),
        packets - len(rows),
    )
    return rows[:, 0].tolist()


@pytest.mark.parametrize("name", LENGTHS)
def test_a_ready_host_loses_nothing_with_packets_back_to_back(rtl, name):
    packets = 3 + 500 // LENGTHS[name]
    assert passed(rtl, name, packets) == list(range(packets))
    assert rtl.stalls(f"to_{name}") == 0


@pytest.mark.parametrize("blocked", [0.6, 1.0])
@pytest.mark.parametrize("name", LENGTHS)
def test_a_slow_host_loses_whole_packets_and_never_stalls_the_input(rtl, name, blocked):
    packets = 6 + 500 // LENGTHS[name]
    rtl.throttle(name, blocked, burst=7)
    numbers = passed(rtl, name, packets)
    assert numbers[0] == 0 and numbers == sorted(set(numbers)) and len(numbers) < packets
    assert rtl.stalls(f"to_{name}") == 0


@pytest.mark.parametrize("name", LENGTHS)
def test_lossless_stalls_the_input_instead(rtl, name):
    packets = 3 + 500 // LENGTHS[name]
    rtl.driver.set(**{f"{name}_lossless": 1})
    rtl.throttle(name, 0.6, burst=7)
    assert passed(rtl, name, packets) == list(range(packets))
    assert rtl.stalls(f"to_{name}") > 0


def test_a_buffer_just_over_a_power_of_two_does_not_double_its_ram(rtl, tmp_path):
    write_verilog(rtl.core, tmp_path)
    top = (tmp_path / "gates.v").read_text()
    assert ".ADDRESS_BITS(11)" in top and ".ADDRESS_BITS(12)" not in top


def test_any_width_and_sign_reaches_the_driver_as_it_went_in():
    core, sent = Core("widths"), {}
    for index, word in enumerate([Word(1), Word(14, True), Word(24), Word(64), Word(130, True)]):
        fields = [Field("one", "", 3), Field("pair", "", beats=2), Field("bits", "", signed=False)]
        name, low, high = f"port{index}", word.low, word.high
        packet_fifo(core, Stream(f"to_{name}", word, fields=fields), name)
        sent[name] = word, [low, high, high // 3, 1, low + 1, low + 1]
    with Harness(core, optimise=False) as rtl:
        for name, (word, codes) in sent.items():
            rtl.send(f"to_{name}", np.array(codes, object))
            beats = rtl.receive(name, len(codes)).data
            length, dtype = rtl.driver.buffer_format(name)
            buffer = beats.view(dtype) if word.bits > 64 else beats.astype(dtype)
            assert len(buffer) == length
            for form in (beats, buffer, buffer.tobytes()):
                assert {k: v.tolist() for k, v in rtl.driver.decode(name, form).items()} == {
                    "one": [codes[:3]],
                    "pair": [1 + (codes[4] << word.bits)],
                    "bits": [codes[5] % 2**word.bits],
                }
    assert [port.word.bits for port in core.outputs] == [8, 16, 32, 64, 256]
