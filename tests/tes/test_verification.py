import pytest

from pulsegate.errors import PulsegateError
from pulsegate.flows.simulation import run_benches
from pulsegate.instruments.tes.verification.benches import benches, soak
from support.tes import tes_design


def test_every_bench_passes_on_the_rtl(tmp_path):
    summary = run_benches(benches(tes_design(), [], records=2), tmp_path, jobs=1)
    assert (summary["benches"], summary["tests"]) == (3, 10)


def test_a_score_outside_the_tolerance_names_its_record_and_stage():
    with pytest.raises(PulsegateError, match=r"record \d+ .*stage scorer"):
        benches(tes_design(tolerance={"score": 1e-6}), [])


@pytest.mark.slow
def test_a_short_soak_accounts_for_every_sample():
    totals = soak(tes_design(), 1_500_000, seed=0)
    assert totals["records"] == totals["sent"] + totals["dropped"]
    assert min(totals.values()) > 0
