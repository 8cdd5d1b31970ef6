"""Runs the listing in docs/flows.md on the tagger's RTL, with a stand-in for PYNQ."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from pulsegate.designs import load_design
from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.emulator import Emulator
from pulsegate.firmware.host.files import write_host_files
from pulsegate.firmware.packets import decode
from pulsegate.flows.harness import Harness
from pulsegate.instruments.tes.config import Config
from pulsegate.instruments.tes.firmware.core import build_core

PAGE = Path(__file__).parents[2] / "docs" / "flows.md"


def stand_in_for_pynq(rtl):
    buffers = []

    def receive():
        buffer = buffers.pop()
        beats = rtl.receive("results", len(buffer))
        assert beats.last[-1], "a DMA transfer ends only with TLAST"
        buffer[:] = beats.data

    def send(buffer):
        rtl.send("samples", buffer, last=len(buffer))

    dma = SimpleNamespace(
        sendchannel=SimpleNamespace(transfer=send, wait=rtl.flush),
        recvchannel=SimpleNamespace(transfer=buffers.append, wait=receive),
    )
    overlay = SimpleNamespace(axi_dma_0=dma, tes_tagger_0=SimpleNamespace(mmio=rtl))
    return SimpleNamespace(Overlay=lambda bitstream: overlay, allocate=np.zeros)


@pytest.mark.slow
def test_the_listing_prints_what_the_emulator_gives(tmp_path, monkeypatch, capsys):
    core = build_core(load_design("tes-pynq-z2", lambda instrument: Config))
    size_fifos(core)
    time = np.maximum(np.arange(core.item_samples) - core.item_samples // 4, 0)
    pulse = np.exp(-time / 150) - np.exp(-time / 15)
    records = (3000 + np.outer([4000, 9000], pulse)).astype(np.uint16)
    np.save(tmp_path / "records.npy", records)
    write_host_files(core, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    with Harness(core) as rtl:
        monkeypatch.setitem(sys.modules, "pynq", stand_in_for_pynq(rtl))
        exec(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[-1], {})

    emulated = Emulator(core).run({"samples": records}, last=core.item_samples)
    port = core.stream("results")
    fields = decode(port, emulated.streams["results"])
    scale = next(field.scale for field in port.fields if field.name == "score")
    printed = np.loadtxt(capsys.readouterr().out.splitlines()[:2])
    assert printed.T.tolist() == [[0, 1], list(fields["score"] * scale), list(fields["good"])]
