"""A whole core as Verilog: a module for each kernel, FIFOs between them, and AXI-Lite."""

import shutil
from pathlib import Path

from pulsegate.cache import cached
from pulsegate.errors import PulsegateError
from pulsegate.firmware import parts
from pulsegate.firmware.clang import build_key
from pulsegate.firmware.core import Core, Stream
from pulsegate.firmware.rendering import render

from .fifos import LINK, Writer, beat_bits, is_rare

_TEMPLATES = Path(__file__).parent / "templates"
_ADVICE = "vitis_advice.txt"


def write_verilog(core: Core, folder: Path) -> list[Path]:
    """Write the Verilog and its memory files, and return the Verilog files."""
    built = _lowered(core)
    folder.mkdir(parents=True, exist_ok=True)
    for file in [*built.glob("*.v"), *built.glob("*.mem")]:
        shutil.copyfile(file, folder / file.name)
    return sorted(folder / file.name for file in built.glob("*.v"))


def check_kernels(core: Core) -> None:
    """Refuse, with file and line, C++ that cannot be lowered or that breaks a rule for Vitis."""
    _lowered(core)


def vitis_advice(core: Core) -> list[str]:
    """What would make Vitis miss the clock or print warnings, each with file and line."""
    return (_lowered(core) / _ADVICE).read_text(encoding="utf-8").splitlines()


def _lowered(core: Core) -> Path:
    if not core.kernels:
        raise PulsegateError(f"{core.top} has no kernels")
    source = render(_TEMPLATES / "steps.cpp.j2", core=core)
    wiring = [(k.name, [a.name for a in k.arguments]) for k in core.kernels]
    described = [
        core.top,
        core.target,
        core.streams,
        core.register_map,
        core.startup_clocks,
        core.item_samples,
        parts.block_rom_bits(core),
        wiring,
    ]
    lowering = sorted([*Path(__file__).parent.glob("*.py"), *_TEMPLATES.iterdir()])
    key = [source, str(described), Path(parts.__file__), *lowering, *build_key(core.headers)]
    return cached("verilog", key, lambda folder: _lower(core, source, folder))


def _lower(core: Core, source: str, folder: Path) -> None:
    # LLVM and networkx are slow to import, and a warm cache needs neither.
    from .conditions import drop_false_dependences
    from .effects import Effect
    from .joining import can_follow, choose_fifos
    from .kernel_rtl import write_kernel, writers_of
    from .llvm import Module
    from .reshaping import reshape
    from .schedule import schedule
    from .translation import translate
    from .vitis_rules import check_rules, mismatched_widths
    from .vitis_timing import slow_loops

    def refusal(effect: Effect, what: str) -> Exception:
        assert effect.origin
        return module.refusal(effect.origin, what)

    def write(template: str, name: str, **values: object) -> None:
        text = render(_TEMPLATES / template, core=core, beat_bits=beat_bits, **values)
        (folder / f"{name}.v").write_text(text, encoding="utf-8")

    (folder / "steps.cpp").write_text(source)
    module = Module(folder / "steps.cpp")
    steps = [translate(module, number, kernel) for number, kernel in enumerate(core.kernels)]
    for step in steps:
        drop_false_dependences(step)
    check_rules(module, core, steps)

    writers: dict[Stream, Writer] = {}
    advice, plans = list(mismatched_widths(module)), []
    followers = [k for k, step in zip(core.kernels, steps, strict=True) if can_follow(k, step)]
    for kernel, step in zip(core.kernels, steps, strict=True):
        reshape(step, parts.multiplier_bits(core.target.part))
        streams = [*kernel.inputs, *kernel.outputs]
        rare = {position for position, stream in enumerate(streams) if is_rare(core, stream)}
        plan = schedule(step, core.target.clock_mhz, rare, refusal)
        advice += slow_loops(module, step, plan, core.target)
        writers |= writers_of(kernel, step, plan)
        plans.append(plan)
    fifos = choose_fifos(core, writers, followers)
    for kernel, step, plan in zip(core.kernels, steps, plans, strict=True):
        joined = any(fifos[stream] == [LINK] for stream in kernel.inputs)
        rtl = write_kernel(core, kernel, step, plan, module.place, joined)
        write("kernel.v.j2", f"{core.top}_{kernel.name}", kernel=kernel, body=rtl.body)
        for file, text in rtl.memories.items():
            (folder / file).write_text(text)
    sentences = "".join(f"{sentence}\n" for sentence in dict.fromkeys(advice))
    (folder / _ADVICE).write_text(sentences, encoding="utf-8")

    write("fifo.v.j2", f"{core.top}_fifo")
    write("control.v.j2", f"{core.top}_control")
    write("top.v.j2", core.top, fifos=fifos)
