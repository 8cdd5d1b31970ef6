"""The devices on which Keras trains."""

import logging
from pathlib import Path

from .keras_models import keras

_NVIDIA_DEVICES = Path("/dev")


def devices() -> tuple[str, int]:
    """`gpu` if there is one, else `cpu`, and how many of them the back end shows."""
    if keras.backend.backend() == "jax":
        import jax

        return jax.default_backend(), jax.device_count()
    import tensorflow as tf

    gpus = tf.config.list_logical_devices("GPU")
    return ("gpu", len(gpus)) if gpus else ("cpu", len(tf.config.list_logical_devices("CPU")))


def training_device() -> str:
    """For `train`'s summary. Warns if the machine has a GPU that the back end does not see."""
    kind, count = devices()
    if kind == "cpu" and any(_NVIDIA_DEVICES.glob("nvidia[0-9]*")):
        logging.getLogger("pulsegate").warning(
            "this machine has a GPU, and %s does not see it, so training uses the CPU: "
            "pip install 'pulsegate[gpu]', and check CUDA_VISIBLE_DEVICES",
            keras.backend.backend(),
        )
    return kind if count == 1 else f"{count} x {kind}"
