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


def listings(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S
    )


TUTORIALS = sorted(page.name for page in (ROOT / "docs").glob("*.md") if listings(page, "sh"))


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


@pytest.mark.slow
def test_the_wheel_holds_the_kernels_the_benches_the_designs_and_the_templates(home):
    [installed] = (home / "venv").glob("lib/*/site-packages/pulsegate")
    places = {installed / "bundled" / name: name for name in ("hls", "sim", "firmware_configs")}
    for place, name in (places | {installed: "python/pulsegate"}).items():
        for file in (ROOT / name).rglob("*"):
            if file.is_file() and "__pycache__" not in file.parts:
                assert (place / file.relative_to(ROOT / name)).read_bytes() == file.read_bytes()
    call(home, "pulsegate", "generate", "tes", "--records", "20", "--out", "some records.ljh")
    assert "records: 20" in call(
        home, "pulsegate", "run", "tes", "some records.ljh", "--out", "t.csv"
    )


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in TUTORIALS if page != "own-core.md"])
def test_a_tutorials_commands_work(home, page):
    script = "".join(listings(page, "sh"))
    (folder := home / Path(page).stem).mkdir()
    call(home, "bash", "-euxc", f"cd {folder.name}\n{script}")
    for written in re.findall(r"--out ([^\s;]+)", script):
        assert any(folder.glob(re.sub(r"\$\w+", "*", written))), written  # $n in a loop


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_tutorial_on_own_cores_gives_a_verified_core_and_its_driver(home):
    shell = "".join(listings("own-core.md", "sh"))
    on_board, on_host, _ = listings("own-core.md", "python")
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
