"""The C header, the Python driver and the datasheet, all from a core's registers and fields."""

import inspect
from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

from pulsegate.errors import PulsegateError
from pulsegate.firmware import ports
from pulsegate.firmware.core import Core, Field, Stream
from pulsegate.firmware.packets import layout, unpack
from pulsegate.firmware.rendering import render

from . import driver
from .quoting import c_comment, markdown

_TEMPLATES = Path(__file__).parent / "templates"


def write_host_files(core: Core, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{core.top}_registers.h").write_text(c_header(core), encoding="utf-8")
    (folder / f"{core.top}_driver.py").write_text(python_driver(core), encoding="utf-8")
    for name, content in core.host_files.items():
        if not (folder / name).resolve().is_relative_to(folder.resolve()):
            raise PulsegateError(f"the host file {name} would lie outside the driver's folder")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def c_header(core: Core) -> str:
    return _render("registers.h", core)


def python_driver(core: Core) -> str:
    """The text of a module that needs only NumPy."""
    shared: list[Any] = [unpack, driver.Register, driver.Packet, driver.CoreDriver]
    shared += core.driver_parts
    return _render("driver.py", core, shared=[inspect.getsource(part) for part in shared])


def driver_class(core: Core) -> type[driver.CoreDriver]:
    """The `Driver` of `python_driver(core)`: simulations use the very text that users get."""
    module: dict[str, Any] = {"__name__": f"{core.top}_driver"}
    exec(compile(python_driver(core), f"{core.top}_driver.py", "exec"), module)
    return module["Driver"]


def datasheet(core: Core, report: Mapping[str, Any]) -> str:
    """One page of Markdown; `report` is what `report.json` holds."""
    return _render("datasheet.md", core, report=report, ports=ports)


def _render(template: str, core: Core, **values: object) -> str:
    packets = [stream for stream in core.outputs if stream.fields]
    quoting = {"python": repr, "comment": c_comment, "cell": markdown}
    described = {"core": core, "packets": packets, "layout": layout, "placed": _placed}
    return render(_TEMPLATES / f"{template}.j2", **described, **quoting, **values)


def _placed(stream: Stream) -> list[tuple[int, Field]]:
    """Each field with its first beat."""
    starts = accumulate((field.count * field.beats for field in stream.fields), initial=0)
    return list(zip(starts, stream.typed_fields, strict=False))
