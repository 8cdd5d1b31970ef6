"""Writes reference.md from the command line, the API and the config schemas."""

import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import get_args

import docstring_parser
import yaml
from pydantic import BaseModel

import pulsegate
from pulsegate.cli import COMMANDS, command_parser, headline
from pulsegate.designs import BaseConfig
from pulsegate.files.recordings.sidecar import Sidecar
from pulsegate.firmware.host.driver import CoreDriver
from pulsegate.instruments import INSTRUMENTS, config_class

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """\
# Reference: commands, Python API and config

<!-- Written by make_reference.py. -->

## Designs

`DESIGN` is one of:

| Form | Meaning |
|---|---|
| a built-in name | a file in `firmware_configs/`, such as `tes` or `gamma`; write `./tes` for a folder of that name |
| a YAML file | the [config keys](#config-keys) below; `weights` names the trained design that it reuses |
| a folder written by `train` | `config.yaml`; the weights, as `.keras` or `.npy` files; and `trained.json`, with `format_version` (now 3; versions 1 and 2 open too), the keys as trained, the learned thresholds and the provenance. Nothing is pickled |
| a model file | [your own model](own-model.md), as `.keras`, `.h5`, `.json` or `.onnx` |
| a folder of channels' designs | what `train tes --data FOLDER` writes; it builds and runs as [one array](tes.md) |

## Commands

Each command is a function of the same name in `pulsegate`, and each flag a keyword with
underscores. The function returns the summary that the command prints, and raises
`pulsegate.PulsegateError` where the command prints an error. The exit status is 1 after an error
or when `passed` is false, and 2 for a misspelt command line.

```python
import pulsegate

pulsegate.train("tes", "run_chan1.ljh", out="chan1", keep_fraction=0.98)
summary = pulsegate.compare("chan1", "run_chan1.ljh", out="report")
print(summary["verdict_agreement"], pulsegate.hls("chan1", out="ip")["resources"])
```

`train`, `compare` and `run` take a NumPy array wherever they take a recording, and read it as they
would a `.npy` file of it. With no `out`, `run` writes nothing and returns an array for each column
of its CSV file in `columns`, and for spectra those of `NAME.frames.csv` in `frame_columns`.

```python
columns = pulsegate.run("chan1", records)["columns"]  # records x samples, in ADC codes
clean = records[columns["good"]]
```

An argument of the wrong type raises `TypeError`. Leave the data out to use generated data, which
the summary then says under `data`. An empty list of files is an error.

`make hls`, `make sim`, `make compare` and `make train` take `DESIGN=` and `DATA=`, and write to
`build/COMMAND/DESIGN`. With no `DESIGN` they take both instruments, or `tes` alone for `train`
and when `DATA` is given.
"""


def commands() -> Iterator[str]:
    for name in COMMANDS:
        shown = call(name, getattr(pulsegate, name))
        yield f"\n### {name}\n\n{headline(name)} In Python: `{shown}`.\n"
        if actions := command_parser(name)._actions[1:]:
            yield "\n| Argument | Meaning |\n|---|---|\n"
        for action in actions:
            yield f"| `{[*action.option_strings, action.metavar][0]}` | {action.help} |\n"


def building_blocks() -> Iterator[str]:
    """Every other public name, from its NumPy-style docstring."""
    yield "\n## Building a core\n\nThese are in `pulsegate` too. [Your own core](own-core.md) uses them.\n"
    for name in sorted(set(pulsegate.__all__) - {*COMMANDS, "PulsegateError"}, key=str.lower):
        public = getattr(pulsegate, name)
        text = docstring_parser.parse(inspect.getdoc(public) or "", docstring_parser.Style.NUMPYDOC)
        yield f"\n### {name}\n\n{(text.description or '').strip()}\n"
        rows = [(f"`{p.arg_name}`", p.type_name, p.description) for p in text.params]
        rows += [("returns", r.type_name, r.description) for r in text.many_returns]
        if rows:
            yield "\n| Parameter | Type | Meaning |\n|---|---|---|\n"
        for row in rows:
            yield f"| {' | '.join(map(cell, row))} |\n"


def driver() -> Iterator[str]:
    yield f"\n## The driver\n\n{inspect.getdoc(CoreDriver)}\n\n| Method | Does |\n|---|---|\n"
    for name, method in inspect.getmembers(CoreDriver, inspect.isroutine):
        if not name.startswith("_"):
            yield f"| `{call(name, method)}` | {cell(inspect.getdoc(method))} |\n"


def call(name: str, function: Callable[..., object]) -> str:
    forms = {"KEYWORD_ONLY": "{}=...", "VAR_KEYWORD": "**{}"}
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    return f"{name}({', '.join(forms.get(p.kind.name, '{}').format(p.name) for p in parameters)})"


def cell(text: str | None) -> str:
    return " ".join((text or "").split()).replace("|", "&#124;")


def keys(schema: type[BaseModel], prefix: str = "", defaults: object = None) -> Iterator[str]:
    for name, field in schema.model_fields.items():
        if not prefix and schema is not BaseConfig and name in BaseConfig.model_fields:
            continue
        default = getattr(defaults, name, None if field.is_required() else field.get_default())
        kinds = (field.annotation, *get_args(field.annotation))
        section = next((k for k in kinds if inspect.isclass(k) and issubclass(k, BaseModel)), None)
        if field.description:
            text = yaml.safe_dump([None if section else default], default_flow_style=True)[1:-2]
            value = "" if text == "null" else f"`{text}`"
            yield f"| `{prefix}{name}` | {value} | {cell(field.description)} |\n"
        if section:
            listed = isinstance(default, list | tuple)
            yield from keys(section, f"{prefix}{name}{'[]' * listed}.", None if listed else default)


def reference() -> str:
    parts = [
        INTRODUCTION,
        *commands(),
        *building_blocks(),
        *driver(),
        "\n## Config keys\n\nAn unknown key is an error.\n",
    ]
    schemas: dict[str, type[BaseModel]] = {
        "Every design": BaseConfig,
        **{f"`{name}`": config_class(name) for name in INSTRUMENTS},
        "Sidecar keys": Sidecar,
    }
    for title, schema in schemas.items():
        parts += [f"\n### {title}\n\n| Key | Default | Meaning |\n|---|---|---|\n", *keys(schema)]
    return "".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
