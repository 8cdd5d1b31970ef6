import os
import subprocess
import sys

import pytest

from pulsegate.tools import toolchain
from pulsegate.tools.doctor import describe, examine


def test_everything_required_is_found():
    findings = examine()
    assert [finding.tool for finding in findings if finding.required and not finding.found] == []
    assert "MISSING" not in describe(findings)


def test_a_bare_machine_is_told_how_to_get_each_tool(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PULSEGATE_CACHE", str(tmp_path / "cache"))
    text = describe(examine())
    assert "put Verilator 5.046 or later on PATH" in text
    assert "settings64.sh" in text
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(("version", "used"), [("5.006", False), ("5.046", True), ("6.000", True)])
def test_verilator_on_path_is_used_if_new_enough(tmp_path, monkeypatch, version, used):
    (tmp_path / "verilator").write_text(f"#!/bin/sh\necho Verilator {version} 2030-01-01\n")
    (tmp_path / "verilator").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert (toolchain.verilator_on_path() is not None) == used


def test_a_missing_compiler_and_tclsh_are_fetched(tmp_path):
    (tmp_path / "main.cpp").write_text('#include <cstdio>\nint main() { std::puts("built"); }')
    script = (
        "import subprocess as s; import programs as t;"
        "t.put_compiler_on_path(); s.run(['g++', 'main.cpp'], check=True); s.run('./a.out');"
        "s.run([t.tclsh()], input=b'puts run')"
    )
    found = os.pathsep.join(sys.path)
    bare = {**os.environ, "PATH": str(tmp_path), "PYTHONPATH": found}
    said = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=bare)
    assert said.split() == [b"built", b"run"]
