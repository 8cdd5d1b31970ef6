"""Run Keras's optimiser in a few compiled chunks, behind a progress bar."""

from collections.abc import Callable

import pulsegate.network.keras_setup  # noqa: F401

# isort: split
import keras
import numpy as np
from tqdm import tqdm

Loss = Callable[[keras.KerasTensor, keras.KerasTensor], keras.KerasTensor]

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
    """Adam on random batches, with a learning rate that falls to zero."""
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps, warmup_target=learning_rate, warmup_steps=max(1, steps // 20)
    )
    model.compile(
        keras.optimizers.Adam(schedule, beta_2=0.99, epsilon=1e-12),
        loss,
        jit_compile=True,
        steps_per_execution=_CHUNK_STEPS,
    )
    inputs, targets = inputs.astype(np.float32), targets.astype(np.float32)
    # Keras reads ahead in another thread, by an amount that depends on timing. So the batches get
    # a generator of their own, and the caller's advances by one draw.
    own = np.random.default_rng(rng.integers(2**63))
    draws = (own.integers(len(inputs), size=BATCH) for _ in range(steps + 4 * _CHUNK_STEPS))
    with tqdm(total=steps, desc=label, unit="batch", disable=None) as bar:

        def advance(batch: int, logs: dict[str, float]) -> None:
            bar.set_postfix(loss=f"{logs['loss']:.4g}", refresh=False)
            bar.update(min(batch + 1, steps) - bar.n)

        model.fit(
            ((inputs[rows], targets[rows]) for rows in draws),
            steps_per_epoch=steps,
            shuffle=False,
            verbose=0,
            callbacks=[keras.callbacks.LambdaCallback(on_train_batch_end=advance)],
        )
