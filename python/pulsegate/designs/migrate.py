"""What earlier releases stored, as this one stores it. No other code knows of format versions."""

import logging
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pulsegate.errors import PulsegateError
from pulsegate.files.keys import Keys
from pulsegate.files.output.ownership import is_ours, read_manifest

from . import tes_formats

FORMAT_VERSION = 3


@dataclass
class Stored:
    """The contents of a trained folder."""

    keys: Keys  # of config.yaml, which users may edit
    trained_keys: Keys  # the copy in trained.json
    learned: Keys
    arrays: dict[str, Any] = field(default_factory=dict)  # in place of files that it lacks

    @property
    def instrument(self) -> object:
        return self.keys["instrument"]


def current_keys(keys: Keys) -> Keys:
    """Of a config that stands alone. It has no version, so each step knows its own keys."""
    keys = deepcopy(keys)
    if keys["instrument"] == "gamma" and isinstance(keys.get("training"), dict):
        keys["training"].pop("false_line_weight", None)  # the loss has lost that term
    if keys["instrument"] == "gamma" and isinstance(keys.get("filters"), dict):
        _gamma_filters(keys["filters"], keys.get("readout"))
    if keys["instrument"] == "tes":
        tes_formats.name_model(keys)
    return keys


def _gamma_filters(filters: Keys, readout: object) -> None:
    """The threshold on a rough tail was a straight line, and is now a root that starts steeper."""
    if isinstance(filters.get("tail_share"), int | float):
        filters["tail_slope"] = 2 * filters.pop("tail_share")
        noise = readout.get("noise_codes") if isinstance(readout, dict) else None
        if isinstance(noise, int | float) and noise < 0.5:  # equal codes are no fault there
            filters.setdefault("stuck_samples", 0)


def current_folder(config_file: Path, keys: Keys, trained: Mapping[str, Any]) -> Stored:
    """`keys` are those of the folder's config, and `trained` is its trained.json."""
    version = trained["format_version"]
    if version not in range(1, FORMAT_VERSION + 1):
        raise PulsegateError(
            f"{config_file.parent} has format version {version}; this pulsegate reads 1 to "
            f"{FORMAT_VERSION}"
        )
    if version == 1:
        _warn_if_edited(config_file)
    trained_keys = keys if version == 1 else dict(trained["config"])
    stored = Stored(current_keys(keys), current_keys(trained_keys), dict(trained["learned"]))
    if version == 1:
        _from_format_1(stored)
    if version < 3 and stored.instrument == "tes":
        if stored.learned.get("blocks"):
            stored.arrays = tes_formats.block_weights(config_file.parent, stored.learned)
        else:
            for own in (stored.keys, stored.trained_keys):
                own.setdefault("model", {})["kind"] = "dense"
    if version == 2 and stored.instrument == "gamma":
        _without_network(config_file, stored)
    return stored


def _without_network(config_file: Path, stored: Stored) -> None:
    """The network of a design with filters had other inputs and outputs."""
    if (
        isinstance(filters := stored.keys.get("filters"), dict)
        and filters.get("method") == "network"
    ):
        filters["method"] = "classical"
        logging.getLogger("pulsegate").warning(
            "%s is run with the classical method: train it again for this release's network",
            config_file.parent,
        )


def _warn_if_edited(config_file: Path) -> None:
    marks = read_manifest(config_file.parent, "train").get(config_file.name)
    if marks and not is_ours(config_file, marks):
        logging.getLogger("pulsegate").warning(
            "%s has been edited, and a folder of format 1 has no copy to check its keys against. "
            "Results are wrong if a key that the weights depend on was changed",
            config_file,
        )


def _from_format_1(stored: Stored) -> None:
    if stored.instrument != "gamma":
        return
    stored.learned["steady_training"] = True
    for keys in (stored.keys, stored.trained_keys):
        if stored.learned.get("measured_pulses") and keys.get("kev_per_bin") == 1:
            keys["kev_per_bin"] = None  # which is what bins of 1 keV stood for
