"""Opening a file of Keras 2 or 3, with none of the code that it may hold."""

import io
import json
import re
import zipfile
from pathlib import Path
from typing import Any

import h5py

from pulsegate.errors import PulsegateError

from ...faults import Faults
from ...keras_models import CUSTOM_OBJECTS, import_hgq, keras, load_model
from ..keras_layers import class_faults
from .keras_2 import upgraded
from .keras_2_weights import ArchiveWeights, NamedWeights
from .keras_3 import KerasModel

_OF_CODE = re.compile('"(Lambda|TFSMLayer|TorchModuleWrapper|JaxLayer|FlaxLayer)"')


def open_keras(file: Path, weights: Path | None) -> KerasModel:
    is_archive = zipfile.is_zipfile(file)  # before TensorFlow 2.13, a .keras file was HDF5
    architecture = json.loads(file.read_bytes()) if weights else _architecture(file, is_archive)
    text = json.dumps(architecture)
    has_layers = "layers" in architecture["config"] or isinstance(architecture["config"], list)
    is_old = '"batch_input_shape"' in text
    faults = class_faults(architecture, is_old) if has_layers else Faults()
    if is_old or not is_archive or _OF_CODE.search(text):  # any other is loaded, to find all faults
        faults.refuse()
    if '"hgq' in text:
        import_hgq()

    if is_old and is_archive:
        with zipfile.ZipFile(file) as archive:
            stored = h5py.File(io.BytesIO(archive.read("model.weights.h5")))
        model = upgraded(architecture, ArchiveWeights(stored))
    elif is_old:
        with h5py.File(weights or file) as stored:
            model = upgraded(architecture, NamedWeights(stored.get("model_weights", stored)))
    elif weights:
        model = keras.saving.deserialize_keras_object(architecture, CUSTOM_OBJECTS, safe_mode=True)
        model.load_weights(weights)
    elif is_archive:
        try:
            model = load_model(file)
        except PulsegateError:
            faults.refuse()
            raise
    else:
        model = keras.saving.load_model(file, CUSTOM_OBJECTS, compile=False, safe_mode=True)
    return KerasModel(model)


def _architecture(file: Path, is_archive: bool) -> Any:
    if is_archive:
        with zipfile.ZipFile(file) as archive:
            return json.loads(archive.read("config.json"))
    if not h5py.is_hdf5(file):
        raise PulsegateError(f"{file} does not load: it is not a file of Keras, or is cut short")
    with h5py.File(file) as stored:
        if "model_config" not in stored.attrs:
            raise PulsegateError(f"{file} holds only weights: give the model's .json file")
        return json.loads(stored.attrs["model_config"])
