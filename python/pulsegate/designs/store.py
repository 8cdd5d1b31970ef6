"""Finding a design by name or path, and the folder that `train` writes."""

import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import yaml

from pulsegate.errors import PulsegateError
from pulsegate.files.keys import Keys, read_keys, validated
from pulsegate.locations import CONFIGS

from .config import BaseConfig
from .migrate import FORMAT_VERSION, current_folder, current_keys

CONFIG_FILE = "config.yaml"
TRAINED_FILE = "trained.json"
FLOAT_FILE = "float.keras"
QUANTIZED_FILE = "quantized.keras"
_SIGNS_OF_TRAINING = (TRAINED_FILE, CONFIG_FILE, "*.keras", ".train*.pulsegate-*")

log = logging.getLogger("pulsegate")

C = TypeVar("C", bound=BaseConfig)
Schemas = Callable[[str], type[BaseConfig]]


@dataclass(frozen=True)
class Design(Generic[C]):
    """A config, with the models and the learned values that `train` stored for it."""

    name: str  # as the user gave it
    config: C
    folder: Path | None = None  # of the trained files; None until trained
    learned: Mapping[str, Any] = field(default_factory=dict)  # thresholds, calibration, ...
    provenance: Mapping[str, Any] = field(default_factory=dict)
    trained_config: C | None = None  # what the models were trained with
    # Of an array's folder: each channel's design by its name. The other fields are the first's.
    channels: Mapping[str, "Design[C]"] = field(default_factory=dict)
    # Weights that an earlier release stored in other files, and that a migration has read.
    arrays: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @property
    def weights_fault(self) -> str | None:
        """Which key of the config the weights were not trained for, if any."""
        if self.trained_config is None or self.trained_config == self.config:
            return None
        return self.config.weights_fault(self.trained_config)

    @property
    def float_model(self) -> Path:
        return self.trained_file(FLOAT_FILE)

    @property
    def quantized_model(self) -> Path:
        return self.trained_file(QUANTIZED_FILE)

    def trained_file(self, name: str) -> Path:
        """Every use of the weights passes here, so here they are checked against the config."""
        if self.folder is None:
            raise PulsegateError(
                f"{self.name} has no weights: run `pulsegate train {self.name} --out FOLDER` "
                "and use that folder, or set the `weights` key"
            )
        if fault := self.weights_fault:
            raise PulsegateError(
                f"{self.name}: {fault}; run `pulsegate train {self.name} --out FOLDER`"
            )
        if not (self.folder / name).is_file():
            raise PulsegateError(f"{self.folder} is incomplete: {name} is missing")
        return self.folder / name


def builtin_names() -> list[str]:
    return sorted(path.stem for path in CONFIGS.glob("*.yaml"))


def load_design(name: str | Path, schemas: Schemas) -> Design[Any]:
    """Open a built-in name, a YAML file or a trained folder. `schemas` maps an instrument."""
    path = CONFIGS / f"{name}.yaml" if name in builtin_names() else Path(name)
    own = (Path(name).glob(pattern) for pattern in (TRAINED_FILE, f"*/{TRAINED_FILE}"))
    if name in builtin_names() and any(map(any, own)):
        log.warning(f"{name} is the built-in design; write ./{name} for your folder of that name")
    if not path.exists():
        raise PulsegateError(
            f"no design {name}: give a YAML file, a trained folder or one of "
            + ", ".join(builtin_names())
        )
    if path.is_dir():
        return _load_trained(str(name), path, schemas)
    if path.name == CONFIG_FILE and path.with_name(TRAINED_FILE).exists():
        return _load_trained(str(name), path.parent, schemas)
    keys = current_keys(_read_keys(path))
    if not isinstance(weights := keys.get("weights"), str):
        return Design(str(name), _validated(keys, path, schemas))
    schema, folder = schemas(str(keys["instrument"])), _weights_folder(path, weights)
    trained = _load_trained(str(name), folder, schemas)
    if trained.config.instrument != keys["instrument"]:
        raise PulsegateError(f"{path}: weights: {folder} is a {trained.config.instrument} design")
    keys = _with_fixed_keys(
        trained.config.lend(keys), trained.config.model_dump(mode="json"), schema
    )
    return replace(trained, config=_validated(keys, path, schemas))


def _weights_folder(path: Path, weights: str) -> Path:
    """The user's folder, even a damaged or emptied one, comes before a built-in of its name."""
    folder = path.parent / weights
    if weights not in builtin_names():
        return folder
    if not _was_a_design(folder):
        return CONFIGS / "weights" / _read_keys(CONFIGS / f"{weights}.yaml")["weights"]
    log.warning(
        f"{path}: `weights: {weights}` is taken for {folder}, and not for the built-in design. "
        f"Write `./{weights}`, which means that folder even if it is moved away"
    )
    return folder


def _was_a_design(folder: Path) -> bool:
    if not folder.is_dir():
        return folder.is_symlink() and not folder.exists()
    return not any(folder.iterdir()) or any(any(folder.glob(s)) for s in _SIGNS_OF_TRAINING)


def _with_fixed_keys(keys: Keys, trained: Keys, schema: type[BaseConfig], at: str = "") -> Keys:
    """A config that borrows weights need not repeat the keys that those depend on."""
    keys = dict(keys)
    for name, value in trained.items():
        if schema.fixed_among(value, at + name):
            if isinstance(value, dict) and isinstance(keys.get(name, {}), dict):
                keys[name] = _with_fixed_keys(keys.get(name, {}), value, schema, f"{at}{name}.")
            keys.setdefault(name, value)
    return keys


def save_design(
    folder: Path, config: BaseConfig, learned: Mapping[str, Any], provenance: Mapping[str, Any]
) -> None:
    """Complete a folder in which the weights have been saved."""
    keys = config.model_dump(mode="json", exclude={"weights"})
    (folder / CONFIG_FILE).write_text(yaml.safe_dump(keys, sort_keys=False))
    trained = {"format_version": FORMAT_VERSION, "learned": learned, "provenance": provenance}
    trained["config"] = keys  # users may edit the other copy
    (folder / TRAINED_FILE).write_text(json.dumps(trained, indent=1) + "\n")


def _load_trained(name: str, folder: Path, schemas: Schemas) -> Design[Any]:
    config_file = folder / CONFIG_FILE
    try:
        trained = json.loads((folder / TRAINED_FILE).read_bytes())
        provenance = dict(trained["provenance"])
        stored = current_folder(config_file, _read_keys(config_file), trained)
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise PulsegateError(
            f"{folder} is not a folder written by `train`: {TRAINED_FILE} or {CONFIG_FILE} cannot "
            "be read"
        ) from error
    config = _validated(stored.keys, config_file, schemas)
    trained_config = _validated(stored.trained_keys, folder / TRAINED_FILE, schemas)
    if config.instrument != trained_config.instrument:
        raise PulsegateError(f"{folder} holds the weights of a {trained_config.instrument} design")
    return Design(
        name, config, folder, stored.learned, provenance, trained_config, arrays=stored.arrays
    )


def _read_keys(path: Path) -> Keys:
    keys = read_keys(path)
    if not isinstance(keys, dict) or "instrument" not in keys:
        raise PulsegateError(f"{path} is not a design: the key `instrument` is missing")
    return keys


def _validated(keys: Keys, path: Path, schemas: Schemas) -> BaseConfig:
    return validated(schemas(str(keys.get("instrument"))[:40]), keys, path)
