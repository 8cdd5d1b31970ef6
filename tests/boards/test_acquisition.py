"""The host against a whole simulated board: every byte crosses its serial pins."""

import signal

import numpy as np
import pytest

from pulsegate.boards import Acquisition, SimulatedBoard, sources
from pulsegate.boards.connection import Connection
from pulsegate.boards.link import Link
from pulsegate.boards.protocol import FLAG, OWN_BIT, PortRegister, Register
from pulsegate.errors import PulsegateError
from pulsegate.flows.expectation import MismatchError
from support.boards import RECORD, cable, stamp_core, stamps, subtracting_core
from support.cores import TABLE

PATIENT = 300  # seconds, so that a busy machine never looks like a silent board
RANDOM = np.random.default_rng(0)
CODES = RANDOM.integers(-(2**15), 2**15, 3000)
ADC = np.column_stack([RANDOM.permutation(np.arange(-8192, 8192, 16)), np.arange(8191, 7167, -1)])
RESULTS = {"outputs": ["results"], "timeout": PATIENT}

pytestmark = pytest.mark.slow  # each needs a whole board's Verilog


@pytest.fixture(scope="module")
def core():
    return stamp_core()


@pytest.fixture(scope="module")
def port(core):
    with SimulatedBoard(core, "redpitaya", adc=ADC) as board:
        yield board.port


def pieces(codes, size=333):
    return ({"samples": codes[at : at + size]} for at in range(0, len(codes), size))


def test_a_replay_gives_every_port_its_beats_with_the_settings_written(core, port):
    with Acquisition(core, port, timeout=PATIENT) as board:
        board.driver.set(offset=-7)
        run = list(board.replay(pieces(CODES[:-1])))  # an odd count, which ends inside a record
    numbers, lasts, codes = stamps(run)
    assert np.array_equal(numbers, np.arange(len(CODES) - RECORD))
    assert np.array_equal(lasts, numbers % RECORD == RECORD - 1)
    assert np.array_equal(codes, (CODES[:-RECORD] - 7).astype(np.int16))
    assert np.array_equal(np.concatenate([p["low"] for p in run]), CODES[:-1] << 52 >> 52)
    assert board.summary["passed"]
    assert board.summary["packets_lost"] == board.summary["link_retries"] == 0


def test_a_setting_between_pieces_holds_from_there_on(core, port):
    chunks = [{"samples": CODES[:2000]}, {"offset": 9, "samples": CODES[2000:]}]
    with Acquisition(core, port, **RESULTS) as board:
        codes = stamps(board.replay(chunks))[2]
    assert np.array_equal(codes, (CODES + 9 * (np.arange(len(CODES)) >= 2000)).astype(np.int16))


def test_a_second_run_starts_from_reset_at_the_real_baud_rate(core):
    with SimulatedBoard(core, "redpitaya", bit_clocks=42) as simulated:
        for offset in ({"offset": 5}, {}):
            with Acquisition(core, simulated.port, **RESULTS) as board:
                board.driver.set(**offset)
                numbers, _, codes = stamps(board.replay(pieces(CODES[:8])))
            assert numbers[0] == 0
            assert np.array_equal(codes, CODES[:8] + offset.get("offset", 0))


def test_inputs_of_other_widths_are_replayed_side_by_side():
    narrow, wide = CODES % 256, CODES * 2**24 + 1
    chunks = [{"narrow": narrow[:2001]}, {"wide": wide}, {"narrow": narrow[2001:]}]
    with Acquisition(subtracting_core(), "simulated") as board:
        out = np.concatenate([packets["out"] for packets in board.replay(chunks)])
    assert np.array_equal(out, wide - TABLE[narrow])
    assert board.summary["board"] == "ulx3s (simulated)"


def test_a_flipped_bit_in_the_board_is_found():
    simulated = SimulatedBoard(core := subtracting_core())
    [memory] = simulated.folder.glob("*.mem")
    rows = memory.read_text().split()
    rows[21] = f"{int(rows[21], 16) ^ 1:x}"
    memory.write_text("\n".join(rows))
    with (
        simulated,
        Acquisition(core, simulated.port, timeout=PATIENT) as board,
        pytest.raises(MismatchError, match="emulator on out, at packet 21, beat 0"),
    ):
        list(board.replay([{"narrow": np.arange(30), "wide": np.arange(30)}]))


@pytest.fixture
def link(port):
    link = Link(port, 3_000_000, PATIENT)
    link.greet()
    yield link
    link.close()


def replay_all(connection, chunks):
    replay = sources.Replay(connection, chunks, None)
    replay.step()
    while not replay.is_finished():
        replay.step()


def test_a_stall_and_a_wrong_counter_are_found_but_a_slow_host_is_neither(core, link, monkeypatch):
    monkeypatch.setattr(sources, "patience_clocks", lambda _: 100)  # less than a request takes
    replay_all(Connection(core, link, []), [{"samples": CODES[:900]}, {"offset": 1}] * 2)

    muted = Connection(core, link, [core.stream("results")])
    muted.command_port(core.stream("results"), PortRegister.OPEN, 0)
    with pytest.raises(MismatchError, match="stalled after 8 samples"):
        replay_all(muted, pieces(CODES[:8]))

    ahead = Connection(core, link, [])
    ahead.command_port(core.stream("samples"), PortRegister.DATA, 0)
    ahead.command_port(core.stream("samples"), PortRegister.OPEN, 2)
    with pytest.raises(MismatchError, match="counter taken is 2 on the board and 0 in the"):
        replay_all(ahead, [])


def test_another_design_is_refused_and_its_run_goes_on(core, link):
    own = Connection(core, link, [])
    with pytest.raises(PulsegateError, match=f"holds design {core.design_id:#010x}, and this"):
        Connection(subtracting_core(), link, [])
    own.poll()
    Connection(core, link, [])
    with pytest.raises(PulsegateError, match="the board was reset"):
        own.poll()


def damaging(seed, share):
    """Flips, drops and doubles bytes. A lost FLAG is left to its own test, as it costs a wait."""
    random = np.random.default_rng(seed)

    def damage(data):
        changes = [lambda b: [b ^ 1 << random.integers(8)], lambda b: [], lambda b: [b, b]]
        return bytes(
            changed
            for byte in data
            for changed in (
                changes[random.integers(3)](byte)
                if byte != FLAG and random.random() < share
                else [byte]
            )
        )

    return damage


def test_a_noisy_cable_changes_no_result(core, port):
    with (
        cable(port, damaging(1, 3e-4), damaging(2, 2e-4)) as noisy,
        Acquisition(core, noisy, **RESULTS) as board,
    ):
        assert np.array_equal(stamps(board.replay(pieces(CODES)))[2], CODES)
    assert board.summary["link_retries"] >= 5
    assert board.summary["passed"]


def test_a_request_whose_reply_never_comes_is_repeated_and_not_executed_twice(core, port):
    lose = []

    def to_host(data):
        if not lose:
            return data
        if FLAG in data:
            lose.clear()
        return b""

    with cable(port, to_host=to_host) as lossy:
        link = Link(lossy, 3_000_000, 10)
        link.greet()
        connection = Connection(core, link, [])
        link.read(1 << OWN_BIT | Register.SESSION)
        lose.append(True)
        samples = 1 << OWN_BIT | 16
        link.write(samples, [1, 2, 3])
        connection.poll()
        link.close()
    assert link.retries >= 1
    assert list(connection.status.levels.values()) == [3]


def test_what_came_before_the_plug_was_pulled_is_kept(core, port, caplog):
    run = []
    with (
        cable(port, to_host=lambda data: None if len(run) >= 2 else data) as short,
        Acquisition(core, short, **RESULTS) as board,
    ):
        run.extend(packets for packets in board.replay(pieces(CODES)) if len(packets["results"]))
        assert board.ask(lambda driver: driver.counters()) is None
    codes = stamps(run)[2]
    assert 0 < len(codes) < len(CODES)
    assert np.array_equal(codes, CODES[: len(codes)])
    assert board.summary["ended"].startswith("link lost")
    assert board.summary["packets_lost"] > 0  # made, and still in the board's buffer
    assert not board.summary["passed"]
    assert "the results up to then are kept" in caplog.text


def test_a_silent_or_missing_port_is_named(core, port, tmp_path):
    with (
        cable(port, to_host=lambda data: b"") as silent,
        pytest.raises(PulsegateError, match=r"no answer on .* is the bitstream loaded"),
    ):
        Acquisition(core, silent, timeout=0.1).__enter__()
    with pytest.raises(PulsegateError, match=r"cannot open .*ttyUSB9"):
        Acquisition(core, str(tmp_path / "ttyUSB9")).__enter__()


@pytest.mark.parametrize(("adc_input", "averaged", "signed"), [(1, 1, True), (2, 8, False)])
def test_the_adc_gives_the_samples_asked_for_with_no_gap(core, port, adc_input, averaged, signed):
    period_s = 8e-9 * averaged
    with Acquisition(core, port, seconds=198 * period_s, adc_input=adc_input, **RESULTS) as board:
        numbers, lasts, codes = stamps(board.sample(period_s, signed=signed))
    assert np.array_equal(numbers, np.arange(200))
    assert np.array_equal(lasts, numbers % RECORD == RECORD - 1)
    assert is_a_stretch(codes - 8192 * (not signed), ADC[:, adc_input - 1], averaged)
    assert board.summary["passed"]


def is_a_stretch(codes, signal_codes, averaged):
    """Whether they are the means of the looped signal, from wherever the ADC started."""
    at = np.arange(len(signal_codes))[:, None] + np.arange(len(codes) * averaged)
    sums = signal_codes[at % len(signal_codes)].reshape(len(at), -1, averaged).sum(2)
    return (sums // averaged == codes).all(1).any()


def test_the_adc_crosses_to_a_slower_clock():
    core = stamp_core(clock_mhz=100)
    with SimulatedBoard(core, "redpitaya", adc=ADC) as simulated:
        with Acquisition(core, simulated.port, seconds=200 * 16e-9, **RESULTS) as board:
            assert is_a_stretch(stamps(board.sample(16e-9))[2], ADC[:, 0], 2)
        with (
            Acquisition(core, simulated.port, **RESULTS) as board,
            pytest.raises(PulsegateError, match=r"1.25e\+08 samples a second, .* 1e\+08"),
        ):
            board.sample(8e-9)


def test_packets_that_the_link_cannot_carry_are_dropped_whole_and_counted(core, port, caplog):
    with Acquisition(core, port, seconds=200_000 * 32e-9, **RESULTS) as board:
        numbers, _, _ = stamps(board.sample(32e-9))
    records = numbers.reshape(-1, RECORD)
    assert np.array_equal(records, records[:, :1] // RECORD * RECORD + np.arange(RECORD))
    assert len(records) == board.summary["packets_received"] < 50_000
    assert board.summary["packets_lost"] == 50_000 - len(records)
    assert board.summary["passed"]
    assert "the link was too slow" in caplog.text


def test_samples_that_a_blocked_core_refuses_are_counted_and_fail_the_run(core, port):
    with Acquisition(core, port, outputs=["low"], seconds=10_000 * 8e-9, timeout=PATIENT) as board:
        taken = sum(len(packets["low"]) for packets in board.sample(8e-9))
    assert 0 < board.summary["samples_lost"] == 10_000 - taken
    assert not board.summary["passed"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_the_adc_and_every_record_is_accounted_for(core, port, number):
    before, raised = signal.getsignal(number), False
    assert before != signal.SIG_IGN  # or nothing would stop the ADC
    with Acquisition(core, port, **RESULTS) as board:
        for packets in board.sample(512e-9):
            if len(packets["results"]) and not raised:
                signal.raise_signal(number)
                raised = True
        taken = board.driver.get("taken")
    summary = board.summary
    # The record that was cut short is counted only if the packet FIFO had begun to drop it.
    assert abs(summary["packets_received"] + summary["packets_lost"] - taken / RECORD) < 1
    assert (summary["ended"], summary["passed"]) == ("interrupted", True)
    assert signal.getsignal(number) is before


def test_what_the_adc_cannot_give_is_refused(core, port):
    with (
        Acquisition(core, port, **RESULTS) as board,
        pytest.raises(PulsegateError, match="every 100 ns, and the ADC gives one every 8 ns"),
    ):
        board.sample(1e-7)


def test_a_board_with_no_adc_says_so():
    with (
        Acquisition(subtracting_core(), "simulated") as board,
        pytest.raises(PulsegateError, match=r"the ulx3s has no ADC .* --replay"),
    ):
        board.sample(8e-9)
