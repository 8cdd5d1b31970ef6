"""The wheel, installed outside the checkout and used from a path with spaces."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import textwrap
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with a fresh venv, into which the wheel is installed."""
    home = tmp_path_factory.mktemp("install") / "a user's folder"
    venv.create(home / "venv")
    python = home / "venv" / "bin" / "python"
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", home, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    [wheel] = home.glob("*.whl")
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel]
    subprocess.run(install, check=True, capture_output=True)
    # The dependencies are borrowed. A plain path does not bring the editable install with it.
    [packages] = (home / "venv").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert str(packages) in call(
        home, "python", "-c", "import pulsegate.locations as l; print(l.HLS)"
    )
    return home


def call(home, *words):
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    environment["PATH"] = f"{home / 'venv' / 'bin'}{os.pathsep}{environment['PATH']}"
    done = subprocess.run(words, cwd=home, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def test_the_wheel_builds_and_checks_both_instruments(home):
    for design in ("tes", "gamma"):
        call(home, "pulsegate", "hls", design, "--flow", "open", "--out", f"{design} ip")
        report = json.loads((home / f"{design} ip" / "report.json").read_text())
        assert report["clocks_per_sample"] == 1
        assert all((home / f"{design} ip" / file).is_file() for file in report["verilog"])
        assert "passed: True" in call(
            home, "pulsegate", "compare", design, "--out", f"{design} report"
        )
    call(home, "pulsegate", "sim", "tes", "--out", "tes sim")
    assert "<testcase" in (home / "tes sim" / "junit.xml").read_text()
    # The spectrometer's benches take minutes, and its own tests run them from these same files.
    [bundled] = (home / "venv").glob("lib/*/site-packages/pulsegate/bundled/sim")
    for bench in (ROOT / "sim").glob("*.py"):
        assert (bundled / bench.name).read_bytes() == bench.read_bytes()


# Stands for the board in the tutorial's lines on the driver, and checks what they give.
BOARD = """
import sys
sys.path.insert(0, "ip/host")
from pulsegate.flows.harness import Harness

with Harness(core) as mmio:
    mmio.driver.load(noise=30)
    mmio.send("samples", samples, last=32)
    beats = mmio.receive("results", samples.size).data
{}
    assert driver.counters() == run.counters and run.counters["above"] > 0
heights = run.streams["heights"].reshape(-1, 32)
assert np.array_equal(values, model(heights / 4096))
"""


def test_the_tutorial_on_own_cores_gives_a_verified_core_and_its_driver(home):
    page = (ROOT / "docs" / "own-core.md").read_text()
    shell = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.M | re.S))
    on_board, on_host, _ = re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)
    # The page's Python goes on from the script, so it is run in the same process.
    (home / "rest.py").write_text(on_host + BOARD.format(textwrap.indent(on_board, "    ")))
    assert shell.endswith("python denoiser.py\n")
    shell = shell.removesuffix("python denoiser.py\n") + "cat denoiser.py rest.py > all.py\n"
    call(home, "bash", "-euc", shell + "python all.py")

    assert len((home / "denoiser.py").read_text().splitlines()) < 40
    report = json.loads((home / "ip" / "report.json").read_text())
    assert report["clocks_per_sample"] == 1
    assert report["own_kernel_beats"] >= 8192
    assert report["vitis_advice"] == []
