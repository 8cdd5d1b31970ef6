"""Fitting a model to frames, on whatever devices there are, with checkpoints."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Protocol

import pulsegate.network.keras_setup  # noqa: F401

# isort: split
import keras
import numpy as np
from tqdm import tqdm

from pulsegate.errors import PulsegateError
from pulsegate.network.devices import devices

from .losses import rate_loss, spectrum_loss
from .optimizer import Soap

CHECKPOINT_STEPS = 500


class Frames(Protocol):
    def __len__(self) -> int: ...
    def inputs(self, rows: np.ndarray) -> Any: ...
    def targets(self, rows: np.ndarray) -> Any: ...


def data_parallel() -> AbstractContextManager[Any]:
    """A scope in which models are mirrored on every device, and each takes part of a batch."""
    kind, count = devices()
    if count == 1:
        return nullcontext()
    if keras.backend.backend() == "jax":
        return keras.distribution.DataParallel(auto_shard_dataset=False).scope()
    import tensorflow as tf

    return tf.distribute.MirroredStrategy([f"{kind.upper()}:{i}" for i in range(count)]).scope()


def fit(
    model: keras.Model,
    frames: Frames,
    *,
    steps: int,
    batch_frames: int,
    learning_rate: float,
    seed: int,
    checkpoints: Path,
    losses: Sequence[Callable[[Any, Any], Any]] = (spectrum_loss, rate_loss),
    weight_decay: float | None = None,
) -> float:
    """Train from the checkpoint if there is one, and return the mean loss of the last steps."""
    epochs = math.ceil(steps / CHECKPOINT_STEPS)
    epoch_steps = math.ceil(steps / epochs)
    warmup = epochs * epoch_steps // 20
    schedule = keras.optimizers.schedules.CosineDecay(
        learning_rate / 30,
        epochs * epoch_steps - warmup,
        alpha=0.01,
        warmup_target=learning_rate,
        warmup_steps=warmup,
    )
    # TensorFlow cannot take the optimizer's branch inside XLA on several devices.
    jit = keras.backend.backend() == "jax"
    optimizer = Soap(schedule, global_clipnorm=1.0, weight_decay=weight_decay)
    model.compile(optimizer, list(losses), jit_compile=jit)
    model.optimizer.build(model.trainable_variables)
    checkpoints.mkdir(parents=True, exist_ok=True)
    done, loss = _restore(model, checkpoints)

    replicas = devices()[1]
    batch = replicas * math.ceil(batch_frames / replicas)
    total, initial = epochs * epoch_steps, done * epoch_steps
    with tqdm(None, checkpoints.name, total, initial=initial, unit="step", disable=None) as bar:
        for epoch in range(done, epochs):
            rows = np.random.default_rng([seed, epoch]).integers(
                len(frames), size=(epoch_steps, batch)
            )
            history = model.fit(_Batches(frames, rows), shuffle=False, verbose=0)
            loss = float(history.history["loss"][-1])
            _save(model, checkpoints, epoch + 1, loss)
            bar.set_postfix(loss=f"{loss:.3f}")
            bar.update(epoch_steps)
    if not math.isfinite(loss):
        raise PulsegateError("training diverged: lower training.learning_rate")
    return loss


class _Batches(keras.utils.PyDataset):
    def __init__(self, frames: Frames, rows: np.ndarray) -> None:
        super().__init__(workers=2)  # batches are gathered while the device works
        self.frames, self.rows = frames, rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, step: int) -> tuple[Any, Any]:
        return self.frames.inputs(self.rows[step]), self.frames.targets(self.rows[step])


def _state(model: keras.Model) -> list[Any]:
    return [*model.weights, *model.optimizer.variables]


def _save(model: keras.Model, folder: Path, epoch: int, loss: float) -> None:
    values = [variable.numpy() for variable in _state(model)]
    np.savez(folder / "partial.npz", *values, epoch=epoch, loss=loss)
    (folder / "partial.npz").replace(folder / "state.npz")


def _restore(model: keras.Model, folder: Path) -> tuple[int, float]:
    if not (folder / "state.npz").exists():
        return 0, math.nan
    with np.load(folder / "state.npz") as stored:
        for i, variable in enumerate(_state(model)):
            variable.assign(stored[f"arr_{i}"])
        return int(stored["epoch"]), float(stored["loss"])
