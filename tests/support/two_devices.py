"""Trains a small gamma design on two logical CPUs: `python two_devices.py DESIGN OUT`.

It is a script because a back end fixes its devices when it starts.
"""

import os
import sys
from pathlib import Path

import pulsegate.network.keras_setup  # noqa: F401
from pulsegate.designs import load_design
from pulsegate.instruments.gamma.config import Config

JAX = os.environ["KERAS_BACKEND"] == "jax"
if JAX:
    import jax

    # XLA has a thread for each core. Once the host is far ahead, one for each device waits to
    # launch a step, so on two cores none would be left to run it.
    os.environ["PJRT_NPROC"] = "8"
    jax.config.update("jax_num_cpu_devices", 2)
else:
    import tensorflow as tf

    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)

from pulsegate.instruments.gamma.training import fitting  # noqa: E402
from pulsegate.instruments.gamma.training import train as training  # noqa: E402

fit = fitting.fit


def fit_and_check_replicas(model, *args, **options):
    loss = fit(model, *args, **options)
    kernel = model.get_layer("head0").kernel.value
    replicas = [shard.data for shard in kernel.addressable_shards] if JAX else kernel.values
    first, second = (replica if JAX else replica.numpy() for replica in replicas)
    assert first.tolist() == second.tolist(), "the replicas have drifted apart"
    return loss


fitting.fit = fit_and_check_replicas
training.train(load_design(sys.argv[1], lambda _: Config), [], Path(sys.argv[2]))
