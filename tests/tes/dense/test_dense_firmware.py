import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pulsegate.errors import PulsegateError
from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.packets import decode
from pulsegate.flows.equivalence import assert_matches_emulator
from pulsegate.flows.hls_project import write_hls_project
from pulsegate.flows.simulation import run_benches
from pulsegate.flows.stimulus import Stimulus
from pulsegate.instruments.tes.dense.reference import normalise
from pulsegate.instruments.tes.firmware.agreement import FloatTagger
from pulsegate.instruments.tes.firmware.core import build_core
from pulsegate.instruments.tes.firmware.dense import network_taps
from pulsegate.instruments.tes.firmware.tagging import FirmwareTagger
from pulsegate.instruments.tes.verification.benches import benches
from pulsegate.instruments.tes.verification.framing import awkward_records, joined
from support.c_simulation import run_test_bench
from support.tes import FORMAT_1, simulate, tes_design

CODES = simulate(8, fault_fraction=0).codes


@pytest.fixture(scope="module")
def firmware():
    return FirmwareTagger(tes_design(FORMAT_1))


@pytest.fixture(scope="module")
def core():
    core = build_core(tes_design(FORMAT_1))
    size_fifos(core)
    return core


def results(firmware, records, **registers):
    samples, last = joined(records)
    run = firmware.emulator.run(
        {"samples": samples}, last=last, settings={"results_lossless": 1, **registers}
    )
    return decode(firmware.core.stream("results"), run.streams["results"]), run.counters


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 65535), st.integers(0, 65535))
def test_any_span_is_normalised_to_one_step(firmware, one, other):
    codes = np.random.default_rng(0).integers(min(one, other), max(one, other) + 1, (1, 1024))
    normalised = firmware.streams(codes)[network_taps(firmware.core)[0]]
    assert np.abs(normalised - normalise(codes)[0] * 2**17).max() <= 1


def test_offset_and_polarity_do_not_change_a_score(firmware):
    registers = {register.name: register.value for register in firmware.core.registers}
    flipped = {name: registers[name] for name in ("apply", "threshold", "high_code")}
    plain = results(firmware, CODES)[0]["score"]
    assert np.array_equal(results(firmware, CODES + 20000)[0]["score"], plain)
    assert np.array_equal(results(firmware, ~CODES, negative=1, **flipped)[0]["score"], plain)


def test_a_growing_fault_saturates_the_score_and_never_wraps(firmware):
    heights = np.geomspace(300, 30000, 40)
    codes = (CODES[0] + heights[:, None] * (np.arange(1024) > 700)).astype(np.uint16)
    scores = firmware.tag(codes).score
    assert np.all(np.diff(scores) >= 0) and scores[-1] == firmware.settings.highest_score


def test_lanes_follow_the_sample_rate():
    def multipliers(**target):
        return sum(k.multipliers for k in build_core(tes_design(FORMAT_1, target=target)).kernels)

    assert multipliers(sample_rate_hz=138e3) <= 16 and 64 < multipliers() <= 180


@pytest.mark.slow
def test_rtl_takes_one_sample_a_clock_and_answers_in_2800(core):
    run = assert_matches_emulator(core, {"samples": np.tile(CODES, (3, 1))}, last=1024, trace=False)
    accepted = run.accepted["samples"]
    assert np.ptp(accepted) == len(accepted) - 1
    latency = run.outputs["results"].clocks[3::4] - accepted[1023::1024]
    assert latency.max() <= 2800
    assert np.ptp(latency[4:]) == 0  # no FIFO is slowly filling


@pytest.mark.slow
def test_every_bench_passes_on_the_rtl(tmp_path):
    summary = run_benches(benches(tes_design(FORMAT_1), [], records=2), tmp_path, jobs=1)
    assert (summary["benches"], summary["tests"]) == (4, 18)


@pytest.mark.slow
def test_the_project_gives_the_same_results_with_the_real_ap_types(core, tmp_path):
    samples, last = joined([CODES[0], *awkward_records(CODES[1]).values()])
    write_hls_project(core, Stimulus({"samples": samples}, last, {}), tmp_path)
    assert "20 beats are right" in run_test_bench(tmp_path)


@pytest.mark.parametrize(("kind", "use"), [("quantized", build_core), ("float", FloatTagger)])
def test_a_model_for_other_records_is_refused(tmp_path, kind, use):
    design = tes_design(FORMAT_1)
    with pytest.raises(PulsegateError, match=f"{kind}.keras is not the model .* 512 samples"):
        use(replace(design, learned=design.learned | {"record_samples": 512}))
    folder = shutil.copytree(design.folder, tmp_path / "design")
    shutil.copy(folder / f"{kind}.keras", folder / f"filters_{kind}.keras")
    with pytest.raises(PulsegateError, match=f"filters_{kind}.keras is not the model"):
        use(tes_design(folder))
