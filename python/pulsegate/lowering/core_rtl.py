"""A whole core as Verilog: a module for each kernel, FIFOs between them, and AXI-Lite."""

import shutil
from pathlib import Path

from pulsegate.cache import cached
from pulsegate.firmware.clang import build_key
from pulsegate.firmware.core import Core, Stream
from pulsegate.firmware.rendering import render

_TEMPLATES = Path(__file__).parent / "templates"
_FIFO_REACTION = 3  # beats that arrive before a FIFO's "full" does


def write_verilog(core: Core, folder: Path) -> list[Path]:
    """Write the Verilog and its memory files, and return the Verilog files."""
    source = render(_TEMPLATES / "steps.cpp.j2", core=core)
    wiring = [(k.name, [a.name for a in k.arguments]) for k in core.kernels]
    key = [
        source,
        str([core.top, core.startup_clocks, core.target, core.streams, core.register_map, wiring]),
    ]
    lowering = sorted([*Path(__file__).parent.glob("*.py"), *_TEMPLATES.iterdir()])
    built = cached(
        "verilog",
        [*key, *lowering, *build_key(core.kernels)],
        lambda target: _lower(core, source, target),
    )
    folder.mkdir(parents=True, exist_ok=True)
    for file in [*built.glob("*.v"), *built.glob("*.mem")]:
        shutil.copyfile(file, folder / file.name)
    return sorted(folder / file.name for file in built.glob("*.v"))


def _lower(core: Core, source: str, folder: Path) -> None:
    # LLVM and networkx are slow to import, and a warm cache needs neither.
    from .conditions import drop_false_dependences
    from .effects import Effect
    from .kernel_rtl import beat_bits, write_kernel
    from .llvm import Module
    from .reshaping import reshape
    from .schedule import schedule
    from .translation import translate

    def refusal(effect: Effect, what: str) -> Exception:
        assert effect.origin
        return module.refusal(effect.origin, what)

    def write(template: str, name: str, **values: object) -> None:
        text = render(_TEMPLATES / template, core=core, beat_bits=beat_bits, **values)
        (folder / f"{name}.v").write_text(text)

    (folder / "steps.cpp").write_text(source)
    module = Module(folder / "steps.cpp")
    in_flight: dict[Stream, int] = {}
    for number, kernel in enumerate(core.kernels):
        step = translate(module, number, kernel)
        drop_false_dependences(step)
        reshape(step)
        name = f"{core.top}_{kernel.name}"
        rtl = write_kernel(kernel, name, step, schedule(step, core.target.clock_mhz, refusal))
        write("kernel.v.j2", name, kernel=kernel, body=rtl.body)
        for file, text in rtl.memories.items():
            (folder / file).write_text(text)
        in_flight |= rtl.in_flight

    slack = {stream: in_flight.get(stream, 0) + _FIFO_REACTION for stream in core.streams}
    address_bits = {s: (s.depth + slack[s] - 1).bit_length() for s in core.streams}
    write("fifo.v.j2", f"{core.top}_fifo")
    write("control.v.j2", f"{core.top}_control")
    write("top.v.j2", core.top, slack=slack, address_bits=address_bits)
