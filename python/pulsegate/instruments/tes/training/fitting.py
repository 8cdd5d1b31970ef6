"""Run Keras's optimiser in a few compiled chunks, behind a progress bar."""

from collections.abc import Callable
from typing import TypeVar

import pulsegate.network.keras_setup  # noqa: F401

# isort: split
import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

Loss = Callable[[keras.KerasTensor, keras.KerasTensor], keras.KerasTensor]
Model = TypeVar("Model", bound=keras.Model)

BATCH = 64
_CHUNK_STEPS = 100


def fit(
    model: keras.Model,
    inputs: np.ndarray,
    targets: np.ndarray,
    *,
    loss: Loss,
    learning_rate: float,
    steps: int,
    rng: np.random.Generator,
    label: str,
) -> None:
    run_steps(compiled(model, loss, learning_rate, steps), inputs, targets, steps, rng, label)


def compiled(model: Model, loss: Loss, learning_rate: float, steps: int) -> Model:
    """For Adam, with a learning rate that falls to zero."""
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps, warmup_target=learning_rate, warmup_steps=max(1, steps // 20)
    )
    model.compile(
        keras.optimizers.Adam(schedule, beta_2=0.99, epsilon=1e-12),
        loss,
        jit_compile=True,
        steps_per_execution=_CHUNK_STEPS,
    )
    return model


def run_steps(
    model: keras.Model,
    inputs: np.ndarray,
    targets: np.ndarray,
    steps: int,
    rng: np.random.Generator,
    label: str,
) -> None:
    """On random batches, with the optimiser as new."""
    for state in model.optimizer.variables:
        state.assign(keras.ops.zeros_like(state))
    examples = [tf.constant(array, tf.float32) for array in (inputs, targets)]
    draws = tf.data.Dataset.from_tensor_slices(rng.integers(len(inputs), size=(steps, BATCH)))
    batches = draws.repeat().map(lambda rows: tuple(tf.gather(own, rows) for own in examples))
    with tqdm(total=steps, desc=label, unit="batch", disable=None) as bar:

        def advance(batch: int, logs: dict[str, float]) -> None:
            bar.set_postfix(loss=f"{logs['loss']:.4g}", refresh=False)
            bar.update(min(batch + 1, steps) - bar.n)

        model.fit(
            batches,
            steps_per_epoch=steps,
            shuffle=False,
            verbose=0,
            callbacks=[keras.callbacks.LambdaCallback(on_train_batch_end=advance)],
        )
