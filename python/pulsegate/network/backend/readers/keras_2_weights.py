"""Finding a layer's weights in the files of Keras 2."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np

from ..keras_layers import unwrapped

Entries = Sequence[Mapping[str, Any]]


class Weights(ABC):
    """Those of one layer, or of one model."""

    @abstractmethod
    def of(self, entries: Entries) -> list["Weights"]:
        """Those of each of a model's layers."""

    @abstractmethod
    def load(self, layers: Sequence[Any]) -> None:
        """Into a layer, and the activation that was a part of it."""


@dataclass
class NamedWeights(Weights):
    """An .h5 file: a group for each layer of the outermost model, in which variables have paths."""

    group: Any  # of HDF5, or None
    depth: int = 0
    owner: str = ""

    def of(self, entries: Entries) -> list[Weights]:
        found: list[Weights] = []
        for entry in entries:
            group = self.group if self.depth else self.group.get(entry["config"]["name"])
            found.append(NamedWeights(group, self.depth + 1, unwrapped(entry)["config"]["name"]))
        return found

    def load(self, layers: Sequence[Any]) -> None:
        listed = self.group.attrs.get("weight_names", []) if self.group else []
        paths = [path if isinstance(path, str) else path.decode() for path in listed]
        if self.depth > 1:
            own = re.compile(rf"(^|/)(prune_low_magnitude_)?{re.escape(self.owner)}/")
            paths = list(filter(own.search, paths))
        stored = [(p.rpartition("/")[2].partition(":")[0], self.group[p][()]) for p in paths]
        masks = [array for name, array in stored if name.startswith("mask")]
        for variable in _variables(layers):
            names = {variable.name, f"depthwise_{variable.name}"}
            found = [array for name, array in stored if name in names]
            if len(found) != 1:
                raise NotImplementedError(
                    f"a file with {len(found)} arrays for its {variable.name}"
                )
            _assign(variable, found[0], masks)


@dataclass
class ArchiveWeights(Weights):
    """A .keras file: layers are numbered within their class, and variables within their layer."""

    group: h5py.Group | None

    def of(self, entries: Entries) -> list[Weights]:
        counts, found = Counter[str](), list[Weights]()
        inner = self.group and self.group.get(
            "layers", self.group.get("_layer_checkpoint_dependencies")
        )
        for entry in entries:
            kind = _snake_case(entry["class_name"].rpartition(">")[2])
            name = f"{kind}_{counts[kind]}" if counts[kind] else kind
            counts[kind] += 1
            found.append(ArchiveWeights(inner and inner.get(name)))
        return found

    def load(self, layers: Sequence[Any]) -> None:
        variables, stored = _variables(layers), list[np.ndarray]()
        for path in ("vars", "batchnorm/vars", "activation/vars"):
            arrays = (self.group and self.group.get(path)) or {}
            stored += [np.asarray(arrays[str(n)]) for n in range(len(arrays))]
        stored = [array for array in stored if array.ndim]
        if len(stored) != len(variables):
            raise NotImplementedError(f"a file with {len(stored)} arrays for its {len(variables)}")
        for variable, array in zip(variables, stored, strict=True):
            _assign(variable, array, [])


def _variables(layers: Sequence[Any]) -> list[Any]:
    """Not the counts of steps, nor the seeds, which only training reads."""
    return [variable for layer in layers for variable in layer.weights if len(variable.shape)]


def _assign(variable: Any, array: np.ndarray, masks: list[np.ndarray]) -> None:
    """A pruning wrapper keeps a mask for each kernel that it prunes, in the kernels' order."""
    if "kernel" in variable.name and masks and masks[0].shape == array.shape:
        array = array * masks.pop(0)
    variable.assign(array)


def _snake_case(name: str) -> str:
    name = re.sub("(.)([A-Z][a-z]+)", r"\1_\2", name)
    return re.sub("([a-z])([A-Z])", r"\1_\2", name).lower()
